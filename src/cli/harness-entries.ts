import { existsSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  applyProposal,
  type Edit,
  entryIdOf,
  findEntry,
  HISTORY_FILE,
  type Proposal,
  proposalFrom,
  type Refined,
  type Refinement,
  readHistory,
  rollBack,
} from "../agent/continual/edit.ts";
import { entriesOf, readState, STATE_FILE } from "../agent/continual/state-file.ts";
import { HarnessError } from "../agent/harness/interpreter.ts";
import { compileHarness, type HarnessFiles, readHarnessFiles } from "../agent/harness/load.ts";
import { InputError } from "../base/errors.ts";
import { readText } from "../base/text.ts";
import { resolveHarness } from "../search/resolve-harness.ts";
import { table } from "../ui/output.ts";
import type { Cli } from "./action.ts";

interface Target {
  harness: string;
}

type EditOptions = Target & Partial<Edit> & { delete?: boolean; from?: string; evidence?: string; expect?: string };

async function filesOf(cli: Cli, { harness }: Target): Promise<HarnessFiles> {
  if (!existsSync(harness) && !harness.includes("/")) throw noFolder(harness);
  const client = await cli.client();
  const { blobs } = client.draft();
  return readHarnessFiles(blobs, await resolveHarness(client, harness, blobs));
}

const noFolder = (harness: string): InputError =>
  new InputError(
    "no_harness_folder",
    `${harness} is not a harness's folder. Name one with --harness; "init" makes one, and "export RUN/NAME --format harness" writes out a candidate.`,
  );

function editableFiles({ harness }: Target): HarnessFiles {
  if (!statSync(harness, { throwIfNoEntry: false })?.isDirectory()) throw noFolder(harness);
  const present = [STATE_FILE, HISTORY_FILE].filter((name) => existsSync(join(harness, name)));
  return Object.fromEntries(present.map((name) => [name, readText(join(harness, name))]));
}

function recordOf({ id, summary, rationale, expectedOutcome, rollbackOf, appliedEdits }: Refinement) {
  const edits = appliedEdits
    .filter((edit) => edit.applied)
    .map(({ action, kind, id, before, after }) => ({ action, kind, id, before: before ?? null, after: after ?? null }));
  return {
    id,
    summary,
    evidence: rationale,
    expected_outcome: expectedOutcome,
    rollback_of: rollbackOf ?? null,
    edits,
  };
}

function save(cli: Cli, { harness }: Target, { files, refinement }: Refined): void {
  // History first: a crash between the two then leaves a record too many, never an edit that cannot be undone.
  for (const name of [HISTORY_FILE, STATE_FILE]) {
    const path = join(harness, name);
    writeFileSync(`${path}.${process.pid}`, files[name] ?? "");
    renameSync(`${path}.${process.pid}`, path);
  }
  cli.output.result(recordOf(refinement), `${refinement.id}: ${refinement.summary}`);
  cli.output.next("benchmark", "--harness", harness);
}

export async function show(cli: Cli, target: Target): Promise<void> {
  const files = await filesOf(cli, target);
  const entries = entriesOf(readState(files));
  const { hooks, problem } = await compileHarness(files).then(
    ({ settings }) => ({ hooks: Object.keys(settings), problem: null }),
    (error) => {
      if (error instanceof HarnessError) return { hooks: [], problem: error.message };
      throw error;
    },
  );
  const rows = entries.map(({ kind, id, version, title, content }) => [kind, id, version, title, content]);
  const lines = [
    `Files: ${Object.keys(files).join(", ")}`,
    problem ? `The agent cannot run it. ${problem}` : `Overrides: ${hooks.join(", ") || "none"}`,
    rows.length > 0 ? `\n${table(["KIND", "ID", "VERSION", "TITLE", "CONTENT"], rows)}` : "Entries: none",
  ];
  cli.output.result({ files: Object.keys(files), hooks, problem, entries }, lines.join("\n"));
}

export async function history(cli: Cli, target: Target): Promise<void> {
  const records = readHistory(await filesOf(cli, target)).map(recordOf);
  const rows = records.map(({ id, summary, evidence }) => [id, summary, evidence]);
  cli.output.result(records, rows.length > 0 ? table(["ID", "SUMMARY", "EVIDENCE"], rows) : "No edits yet.");
}

function proposalOf(files: HarnessFiles, options: EditOptions): Proposal {
  const { from, kind, id, title, content, reference } = options;
  if (from !== undefined) {
    if (!statSync(from, { throwIfNoEntry: false })?.isFile()) throw new InputError("no_file", `${from} is not a file.`);
    return proposalFrom(files, readText(from), from);
  }
  if (!kind || !(id ?? title))
    throw new InputError("bad_edit", "Give --kind with --id or --title, or give --from FILE.");
  const exists = findEntry(readState(files), kind, entryIdOf(options));
  const action = options.delete ? "delete" : exists ? "update" : "create";
  const edits: Edit[] = [{ action, kind, id, title, content, reference, arguments: options.arguments }];
  return { summary: "", rationale: "", expectedOutcome: "", edits };
}

export function edit(cli: Cli, options: EditOptions): void {
  const files = editableFiles(options);
  const proposal = proposalOf(files, options);
  proposal.rationale = options.evidence ?? proposal.rationale;
  proposal.expectedOutcome = options.expect ?? proposal.expectedOutcome;
  save(cli, options, applyProposal(files, proposal, new Date()));
}

export function rollback(cli: Cli, id: string, options: Target & { evidence?: string; force?: boolean }): void {
  save(cli, options, rollBack(editableFiles(options), id, { ...options, now: new Date() }));
}
