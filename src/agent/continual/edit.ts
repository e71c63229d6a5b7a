import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { InputError } from "../../base/errors.ts";
import type { HarnessFiles } from "../harness/load.ts";
import {
  type ContinualState,
  type Entry,
  entriesOf,
  KINDS,
  parseJson,
  parseState,
  readState,
  STATE_FILE,
} from "./state-file.ts";
import { isReference } from "./use.ts";

export const HISTORY_FILE = "refinements.jsonl";

const table = z.record(z.string(), z.unknown());
const kind = z.enum(KINDS);

const editShape = z.object({
  action: z.enum(["create", "update", "delete"]),
  kind,
  id: z.string().optional(),
  title: z.string().optional(),
  content: z.string().optional(),
  path: z.string().optional(),
  reference: table.optional(),
  arguments: table.optional(),
  metadata: table.optional(),
  reason: z.string().optional(),
});

const proposalShape = z.object({
  summary: z.string().default(""),
  /** The evidence. */
  rationale: z.string().default(""),
  expectedOutcome: z.string().default(""),
  edits: z.array(editShape),
});

const refinementShape = proposalShape.omit({ edits: true }).extend({
  id: z.string(),
  rollbackOf: z.string().optional(),
  appliedEdits: z.array(
    editShape.extend({ applied: z.boolean(), before: table.nullish(), after: table.nullish() }).loose(),
  ),
});

export type Edit = z.output<typeof editShape>;
export type Proposal = z.output<typeof proposalShape>;
/** A line of the history, in Prime Agent's form. */
export type Refinement = z.output<typeof refinementShape>;

export interface Refined {
  /** The two files that changed, whole. */
  files: HarnessFiles;
  refinement: Refinement;
}

const refused = (why: string): InputError => new InputError("bad_edit", `${why} Nothing was changed.`);

const idFrom = (title: string): string =>
  title
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, "_")
    .replace(/^_|_$/g, "")
    .slice(0, 80);

export const entryIdOf = (edit: Pick<Edit, "id" | "title">): string =>
  edit.id?.replace(/^(local|global):/, "") ?? idFrom(edit.title ?? "");

export function findEntry(state: ContinualState, entryKind: Edit["kind"], id: string): Entry | undefined {
  const entry = Object.hasOwn(state.entries[entryKind], id) ? state.entries[entryKind][id] : undefined;
  return entry && { ...entry, id, kind: entryKind };
}

/** Oldest first. */
export function readHistory(files: HarnessFiles): Refinement[] {
  return (files[HISTORY_FILE] ?? "")
    .split("\n")
    .flatMap((line, index) =>
      line.trim() ? [parseJson(refinementShape, line, `${HISTORY_FILE}, line ${index + 1},`)] : [],
    );
}

function applyEdit(state: ContinualState, edit: Edit, time: string): Refinement["appliedEdits"][number] {
  const { action, reason, ...fields } = edit;
  const id = entryIdOf(edit);
  if (["", "__proto__", "base_system_prompt"].includes(id)) throw refused(`"${id}" cannot be an entry's id.`);
  const before = findEntry(state, edit.kind, id);
  if (before && action === "create") throw refused(`The ${edit.kind} ${id} exists already.`);
  if (!before && action !== "create") throw refused(`There is no ${edit.kind} with the id ${id}.`);
  if (action === "delete") {
    delete state.entries[edit.kind][id];
    return { ...edit, id, applied: true, before };
  }
  const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
  const blank = { title: "", content: "", path: "general", reference: {}, arguments: {}, metadata: {} };
  const after = {
    ...(before ?? { ...blank, source: "refine", created_at: time }),
    ...given,
    id,
    updated_at: time,
    version: (before?.version ?? 0) + 1,
  };
  if (!after.title.trim() || !after.content.trim()) throw refused(`The ${edit.kind} ${id} needs a title and content.`);
  if (edit.kind === "skill" && !isReference(after.reference)) {
    throw refused(
      `The skill ${id} needs a reference: {"type":"shell","command":…} or {"type":"python","import":…,"callable":…}.`,
    );
  }
  state.entries[edit.kind][id] = after;
  return { ...edit, id, applied: true, before, after };
}

/** Applies all of a proposal's edits or none, and records them with their evidence. */
export function applyProposal(files: HarnessFiles, proposal: Proposal & { rollbackOf?: string }, now: Date): Refined {
  const { edits, ...account } = proposal;
  if (proposal.rationale.trim() === "") throw refused("An edit needs its evidence: give --evidence TEXT.");
  if (edits.length === 0) throw refused("There is nothing to edit.");
  const state = readState(files);
  const time = now.toISOString();
  const appliedEdits = edits.map((edit) => applyEdit(state, edit, time));
  const changes = appliedEdits.map((edit) => `${edit.action} ${edit.kind}:${edit.id}`);

  const taken = new Set(readHistory(files).map((earlier) => earlier.id));
  let stamp = BigInt(time.replace(/\D/g, ""));
  while (taken.has(`refine_${stamp}`)) stamp++;
  const refinement = {
    id: `refine_${stamp}`,
    ...account,
    summary: account.summary || changes.join(", "),
    appliedEdits,
  };
  state.refinements.push({
    id: refinement.id,
    trigger: refinement.summary,
    changes,
    evidence: proposal.rationale,
    outcome: proposal.expectedOutcome,
    created_at: time,
  });
  const history = `${files[HISTORY_FILE]?.trimEnd() ?? ""}\n${JSON.stringify(refinement)}\n`.trimStart();
  return { files: { [STATE_FILE]: `${JSON.stringify(state, null, 2)}\n`, [HISTORY_FILE]: history }, refinement };
}

/** What an edit can set, without the stamps. */
function substanceOf(entry: object | null | undefined): Partial<Edit> | undefined {
  return entry ? editShape.omit({ action: true, kind: true, id: true, reason: true }).parse(entry) : undefined;
}

/** The edit that makes an entry what `wanted` says, or removes it; none if it is that already. */
function editsTowards(state: ContinualState, { kind, id }: Pick<Entry, "kind" | "id">, wanted?: object | null): Edit[] {
  const current = findEntry(state, kind, id);
  if (isDeepStrictEqual(substanceOf(current), substanceOf(wanted))) return [];
  return [{ action: wanted ? (current ? "update" : "create") : "delete", kind, id, ...substanceOf(wanted) }];
}

/** Undoes a refinement by a new one. Unless forced, it will not overwrite what was changed since. */
export function rollBack(
  files: HarnessFiles,
  reference: string,
  { evidence, force, now }: { evidence?: string; force?: boolean; now: Date },
): Refined {
  const history = readHistory(files);
  const matches = history.filter(({ id }) => id.startsWith(reference));
  const target = reference === "last" ? history.at(-1) : matches.length === 1 ? matches[0] : undefined;
  if (!target)
    throw refused(`"${reference}" names no single refinement. List them with: meta-harness harness history.`);
  const state = readState(files);
  const applied = target.appliedEdits
    .filter((edit) => edit.applied)
    .map((edit) => ({ ...edit, id: entryIdOf({ id: edit.id ?? (edit.after?.id as string | undefined) }) }));
  const edits = applied.flatMap((edit) => {
    const sameEntry = applied.filter((other) => other.kind === edit.kind && other.id === edit.id);
    if (edit !== sameEntry[0]) return [];
    if (!force && editsTowards(state, edit, sameEntry.at(-1)?.after).length > 0) {
      throw refused(`The ${edit.kind} ${edit.id} has changed since ${target.id}. Give --force to overwrite it.`);
    }
    return editsTowards(state, edit, edit.before);
  });
  const summary = `Roll back ${target.id}`;
  return applyProposal(
    files,
    { summary, rationale: evidence ?? summary, expectedOutcome: "", edits, rollbackOf: target.id },
    now,
  );
}

/** Reads a proposal, or another state file as the proposal to take over its entries. */
export function proposalFrom(files: HarnessFiles, text: string, source: string): Proposal {
  if (!("entries" in parseJson(table, text, source))) return parseJson(proposalShape, text, source);
  const state = readState(files);
  const edits = entriesOf(parseState(text, source)).flatMap((entry) => editsTowards(state, entry, entry));
  return { summary: `Import ${source}`, rationale: `Imported from ${source}`, expectedOutcome: "", edits };
}
