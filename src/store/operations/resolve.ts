import { InputError } from "../../base/errors.ts";
import { all, one, type Tx } from "../sql.ts";
import { type BranchRow, branchRow, type CheckpointRow, checkpointRow, tipOf } from "./rows.ts";

export interface RunRef {
  id: string;
  main_line: string;
}

const quote = (reference: string): string => JSON.stringify(reference.slice(0, 120));

/** The range of ids that start with the reference. */
function prefixRange(reference: string): [string, string] {
  const prefix = /^[0-9a-f]+$/i.test(reference) ? reference.toLowerCase() : "~";
  return [prefix, `${prefix}g`];
}

function only<Match extends { id: string }>(matches: readonly Match[], reference: string): Match | undefined {
  if (matches.length <= 1) return matches[0];
  const ids = matches.map((match) => match.id).join(" and ");
  throw new InputError("ambiguous_id", `${quote(reference)} starts several ids, such as ${ids}. Give more of it.`);
}

export function* runNamed(name: string): Tx<RunRef | undefined> {
  if (name.includes("\0")) return undefined;
  return yield* one<RunRef>`SELECT id, main_line FROM runs WHERE name = ${name}`;
}

/** The newest branch of each line that the name could mean as a thread: a run's, a whole id's, or else forks'. */
export function* threadsNamed(name: string): Tx<BranchRow[]> {
  const run = yield* runNamed(name);
  if (run) return [yield* tipOf(run.main_line)];
  const exact = /^[0-9a-f]{16}$/.test(name)
    ? yield* all<{ line_id: string }>`
      SELECT line_id FROM branches WHERE id = ${name} UNION ALL SELECT main_line FROM runs WHERE id = ${name}`
    : [];
  const lines =
    exact.length > 0
      ? exact
      : yield* all<{ line_id: string }>`SELECT line_id FROM branches WHERE kind = 'fork' AND name = ${name} LIMIT 2`;
  const tips: BranchRow[] = [];
  for (const { line_id } of lines) tips.push(yield* tipOf(line_id));
  return tips;
}

function* runsStarting(reference: string): Tx<RunRef[]> {
  const [from, to] = prefixRange(reference);
  return yield* all<RunRef>`SELECT id, main_line FROM runs WHERE id >= ${from} AND id < ${to} ORDER BY id LIMIT 2`;
}

function* branchesStarting(reference: string): Tx<BranchRow[]> {
  const [from, to] = prefixRange(reference);
  return yield* all<BranchRow>`SELECT * FROM branches WHERE id >= ${from} AND id < ${to} ORDER BY id LIMIT 2`;
}

/** A branch's id also names its run. */
export function* resolveRun(reference: string): Tx<string> {
  const run = (yield* runNamed(reference)) ?? only(yield* runsStarting(reference), reference);
  const id = run?.id ?? only(yield* branchesStarting(reference), reference)?.run_id;
  if (id === undefined)
    throw new InputError("unknown_run", `No run is called ${quote(reference)}. List them with: meta-harness runs`);
  return id;
}

export function* resolveBranch(reference: string): Tx<BranchRow & { byRun: boolean }> {
  const isWholeId = /^[0-9a-f]{16}$/.test(reference);
  const exact = isWholeId && (yield* one<BranchRow>`SELECT * FROM branches WHERE id = ${reference}`);
  if (exact) return { ...exact, byRun: false };
  const named = yield* runNamed(reference);
  const match =
    named ?? only([...(yield* branchesStarting(reference)), ...(yield* runsStarting(reference))], reference);
  if (!match) {
    throw new InputError(
      "unknown_branch",
      `No run or branch is called ${quote(reference)}. List runs with: meta-harness runs`,
    );
  }
  return "main_line" in match ? { ...(yield* tipOf(match.main_line)), byRun: true } : { ...match, byRun: false };
}

export function* checkpointAt(branch: BranchRow, step: number): Tx<CheckpointRow> {
  for (let owner: BranchRow | undefined = branch; owner; ) {
    const own = yield* one<CheckpointRow>`
      SELECT id, run_id, branch_id, parent_id, step, seq, fence, label, next, workspace, created_at
      FROM checkpoints WHERE branch_id = ${owner.id} AND step = ${step}`;
    if (own) return own;
    const base: CheckpointRow | undefined = owner.base_id === null ? undefined : yield* checkpointRow(owner.base_id);
    owner = base && step <= base.step ? yield* branchRow(base.branch_id) : undefined;
  }
  const has = branch.head_step === null ? "it has no checkpoints yet" : `its steps are 0 to ${branch.head_step}`;
  throw new InputError("unknown_checkpoint", `Branch ${branch.id} has no checkpoint at step ${step}: ${has}.`);
}

export function* resolveCheckpoint(reference: string): Tx<CheckpointRow> {
  const [, branch, step] = /^(.+)@(\d{1,15})$/s.exec(reference) ?? [];
  if (branch !== undefined) return yield* checkpointAt(yield* resolveBranch(branch), Number(step));
  const [from, to] = prefixRange(reference);
  const matches = yield* all<{
    id: string;
  }>`SELECT id FROM checkpoints WHERE id >= ${from} AND id < ${to} ORDER BY id LIMIT 2`;
  const match = only(matches, reference);
  if (match) return yield* checkpointRow(match.id);
  throw new InputError(
    "unknown_checkpoint",
    `No checkpoint is called ${quote(reference)}. Give an id or BRANCH@STEP, as listed by: meta-harness checkpoints BRANCH`,
  );
}
