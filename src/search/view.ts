import { existsSync } from "node:fs";
import { chmod, mkdir, readdir, readFile, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { isRecord } from "../base/json.ts";
import { folderNameOf } from "../base/output.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { BlobReader } from "../store/blobs.ts";
import type { BranchSummary } from "../store/records.ts";
import { listTree, readEntry } from "../workspace/tree.ts";
import { asFileName } from "./candidate.ts";
import { announce } from "./events.ts";
import { type PutFile, writeFenced } from "./fenced-folder.ts";
import { type HistoryFile, historyFiles, jsonFile } from "./history.ts";
import { readSearch, type Search, settingsOf } from "./read.ts";
import type { SearchSettings } from "./state.ts";

const MANIFEST = "manifest.json";

interface Manifest {
  run_id: string;
  /** The stored trees that were written, by path. They never change, so they are written once. */
  trees: Record<string, string>;
}

async function manifestIn(folder: string): Promise<Manifest | undefined> {
  try {
    const found = JSON.parse(await readFile(join(folder, MANIFEST), "utf8"));
    // Other programs write a manifest.json too.
    return /^[0-9a-f]{16}$/.test(found.run_id) && isRecord(found.trees) ? found : undefined;
  } catch {
    return undefined;
  }
}

/** `runs/<name>`, unless something of the user's has that name. */
async function runFolder(runsFolder: string, name: string, runId: string): Promise<string> {
  const named = join(runsFolder, folderNameOf(name));
  const inside = await readdir(named).catch(({ code }) => (code === "ENOENT" ? [] : undefined));
  const isFree = inside?.every((file) => /^(solve.*\.patch|\.writing-.*)$/.test(file));
  return isFree || (await manifestIn(named)) ? named : `${named}.${runId}`;
}

/** Makes the folder private and marks it as ours, before anything else is put there. */
async function claimFolder(folder: string, runId: string): Promise<void> {
  if (await manifestIn(folder)) return;
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await chmod(folder, 0o700);
  await writeFenced(folder, async (put) => {
    if (!(await manifestIn(folder))) await put(MANIFEST, jsonFile({ run_id: runId, trees: {} }));
  });
}

/** The root or the fork that a line began with: its successors write to the same folder. */
async function originOf(reader: Reader, branch: BranchSummary): Promise<BranchSummary> {
  return branch.predecessorBranchId ? originOf(reader, await reader.status(branch.predecessorBranchId)) : branch;
}

async function newestOf(reader: Reader, branchId: string): Promise<string> {
  const { successorBranchId } = await reader.status(branchId);
  return successorBranchId ? newestOf(reader, successorBranchId) : branchId;
}

/** After `--fresh`, or with another database, the name's folder holds another run's files. They move with that run. */
async function setAsideOtherRun(reader: Reader, folder: string, runId: string): Promise<void> {
  const other = (await manifestIn(folder))?.run_id;
  if (other === undefined || other === runId) return;
  const renamed = (await reader.run(other).catch(() => undefined))?.name;
  const own = renamed && join(dirname(folder), folderNameOf(renamed));
  await rename(folder, own && !existsSync(own) ? own : `${folder}.${other.slice(0, 8)}`);
}

function manifestOf(search: Search, settings: SearchSettings, name: string): Omit<Manifest, "trees"> & object {
  const { evaluation, holdout, proposer } = settings;
  const { iteration, budget, trials, model, hint, harness, frontier, promoted, looks, untested, full_eval } = search;
  const identify = ({ id, hash }: { id: string; hash: string }) => ({ id, hash });
  const described = {
    run_id: search.branch.runId,
    name,
    ...{ iteration, budget, trials, model, hint, harness },
    ...{ max_trials: search.max_trials, racing: search.racing, editable: settings.editable },
    proposer: proposer.kind,
    evaluator: search.evaluator,
    sandbox: settings.fixture ? null : evaluatorOf(evaluation).conditions(evaluation).sandbox,
    fixture: search.fixture || settings.fixture !== null,
    tasks: settings.tasks.map(identify),
    holdout: holdout && { tasks: holdout.tasks.length, split: holdout.split, plan: holdout.plan },
    holdout_isolated: search.holdout_isolated,
    best: frontier.best,
    ...{ promoted, looks, untested },
    full_eval: full_eval && { ...full_eval, held_out: false },
  };
  return described;
}

async function putTree(blobs: BlobReader, put: PutFile, path: string, tree: string): Promise<void> {
  for (const entry of await listTree(blobs, tree)) {
    if (entry.kind === "file") await put(join(path, entry.path), await readEntry(blobs, entry), entry.mode | 0o600);
  }
}

/** An unnamed fork's name already ends with its id. */
const forkFolder = ({ name, branchId }: BranchSummary): string =>
  `${asFileName(name.replace(`-${branchId}`, ""))}-${branchId.slice(0, 8)}`;

/** Where a line's files go: `runs/<name>`, or for a fork a folder below that. Null if the run writes none. */
export async function viewFolder(reader: Reader, search: Search, chosen?: string): Promise<string | null> {
  return (await placeOf(reader, search, chosen))?.folder ?? null;
}

async function placeOf(reader: Reader, search: Search, chosen: string | undefined) {
  const { runId } = search.branch;
  const runsFolder = chosen ?? (await settingsOf(reader.blobsOf(runId), search)).runsFolder;
  if (runsFolder === null) return undefined;
  const { name } = await reader.run(runId);
  const origin = await originOf(reader, search.branch);
  const below = origin.kind === "fork" ? ["forks", forkFolder(origin)] : [];
  const top = await runFolder(runsFolder, name, runId);
  return { top, name, folder: join(top, ...below) };
}

/**
 * Brings a search's folder up to what is committed, and gives its path. It reads the database alone, so any process
 * may call it at any time. With `thorough` it also checks the files that an earlier call wrote.
 */
export async function writeView(
  reader: Reader,
  reference: string,
  { runsFolder: chosen, thorough = false }: { runsFolder?: string; thorough?: boolean } = {},
): Promise<string | null> {
  const first = await readSearch(reader, reference);
  const place = first && (await placeOf(reader, first, chosen));
  if (!first || !place) return null;
  const { top, name, folder } = place;
  const { runId } = first.branch;
  const blobs = reader.blobsOf(runId);
  await setAsideOtherRun(reader, top, runId);
  await claimFolder(top, runId);

  await writeFenced(folder, async (put) => {
    const search = (await readSearch(reader, await newestOf(reader, first.branch.branchId))) ?? first;
    if ((await reader.run(runId)).name !== name) return;
    const written = (!thorough && (await manifestIn(folder))?.trees) || {};
    // An iteration is told once it is whole.
    const sessions = search.sessions.filter(
      ({ iteration }) => !search.underway.some((one) => one.iteration === iteration),
    );
    const files: Map<string, HistoryFile> = historyFiles({ candidates: search.candidates, sessions });
    const trees: Manifest["trees"] = {};
    for (const [path, file] of files) {
      if (typeof file === "string") await put(path, file);
      else if (written[path] !== file.tree || !existsSync(join(folder, path)))
        await putTree(blobs, put, path, file.tree);
      if (typeof file !== "string") trees[path] = file.tree;
    }
    await put(MANIFEST, jsonFile({ ...manifestOf(search, await settingsOf(blobs, search), name), trees }));
  });
  return folder;
}

/** Inside a node. The files are only a view: a full disk or a read-only folder must not end a search. */
export async function refreshView(): Promise<void> {
  const host = hostBranch();
  await writeView(host.reader, host.id).catch((error) => announce("view_failed", { reason: messageOf(error) }));
}
