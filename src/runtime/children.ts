import { MetaHarnessError } from "../base/errors.ts";
import { hashOf } from "../store/blobs.ts";
import { type Child, type ChildChange, findChildren, resultsOf } from "../store/operations/children.ts";
import { type BranchRow, failureOf } from "../store/operations/rows.ts";
import { isEnded } from "../store/records.ts";
import type { ChildOptions, ChildOutcome, Spawnable } from "./branch-context.ts";
import type { ClaimedBranch } from "./claimed-branch.ts";
import type { WorkflowRef } from "./client-api.ts";
import { asName, builtinRef, define, inheritanceFrom, packInput, specOf } from "./definition.ts";
import type { BuiltinName } from "./workflow.ts";

export const MAX_KEY_LENGTH = 400;

/** Derived, so that `spawn` can give the id before the commit, and gives the same one when the step runs again. */
const idFor = (...parts: string[]): string => hashOf(JSON.stringify(parts)).slice(0, 16);

const idOf = (change: ChildChange): string => (change.action === "share" ? change.lineId : change.id);

export function checkKey(key: unknown, what: string): void {
  if (typeof key === "string" && key !== "" && key.length <= MAX_KEY_LENGTH) return;
  throw new MetaHarnessError("bad_key", `${what} must be text of 1 to ${MAX_KEY_LENGTH} characters.`);
}

function refOf(branch: ClaimedBranch, workflow: Spawnable): WorkflowRef {
  const own = branch.spec.workflow;
  if (branch.code && "code" in own) return { ...own, export: branch.code.exportOf(workflow) };
  if (typeof workflow === "string" || "builtin" in workflow)
    return builtinRef(branch.around.ports.builtins, workflow as string | BuiltinName);
  throw new MetaHarnessError("bad_child", "A built-in workflow spawns other built-ins by name.");
}

function lookUp(branch: ClaimedBranch, references: readonly string[]): Promise<(Child | undefined)[]> {
  return branch.around.store.read(findChildren, branch.row.run_id, branch.row.scope, branch.spec.inherits, references);
}

/** A fork shares a child that completed, and carries on any other as a child of its own. */
function adopt(branch: ClaimedBranch, { key, fingerprint, tip }: Child): ChildChange {
  if (tip.status === "completed") return { action: "share", key, fingerprint, lineId: tip.line_id };
  const spec = specOf(tip);
  const own = branch.spec.workflow;
  if ("code" in own && "code" in spec.workflow) spec.workflow = { ...own, export: spec.workflow.export };
  if (tip.forkable) spec.inherits = inheritanceFrom(tip, tip.head_step ?? -1);
  const id = idFor(branch.row.scope, key);
  const from = tip.forkable ? tip : undefined;
  return { action: "spawn", key, fingerprint, id, name: tip.name, definition: define(spec, tip.input), from };
}

function note(branch: ClaimedBranch, changes: ChildChange[], change: ChildChange): string {
  changes.push(change);
  if ("key" in change) branch.unsavedChildren.set(change.key, change);
  return idOf(change);
}

export interface SpawnRequest extends ChildOptions {
  key: string;
  workflow: Spawnable;
  input: unknown;
}

/** Adds the child to `changes`, for the commit of the step that spawned it. */
export async function spawnChild(
  branch: ClaimedBranch,
  changes: ChildChange[],
  request: SpawnRequest,
): Promise<string> {
  const { key, workspace, restartsWhole } = request;
  checkKey(key, "A child's key");
  const workflow = refOf(branch, request.workflow);
  const input = packInput(branch.blobs.packer, { input: request.input, config: branch.input.config });
  const fingerprint = idFor("builtin" in workflow ? workflow.builtin : workflow.export, input, workspace ?? "");
  const [known] = branch.spec.inherits.length > 0 ? await lookUp(branch, [key]) : [];
  if (known?.scope === branch.row.scope) return known.tip.line_id;
  const unsaved = branch.unsavedChildren.get(key);
  if (unsaved) return note(branch, changes, unsaved);
  if (known?.fingerprint === fingerprint) return note(branch, changes, adopt(branch, known));

  const id = idFor(branch.row.scope, key);
  const { stepTimeoutMs } = branch.spec;
  const sandbox = request.sandbox ?? branch.spec.sandbox;
  const definition = define(
    { workflow, turn: id, inherits: [], workspace, sandbox, stepTimeoutMs, restartsWhole },
    input,
  );
  return note(branch, changes, {
    action: "spawn",
    key,
    fingerprint,
    id,
    name: asName(request.name ?? key),
    definition,
  });
}

/** Resuming a parent gives each failed child that it still needs another try. */
const deservesRetry = (parent: BranchRow, child: BranchRow): boolean =>
  child.status === "failed" && parent.scope !== parent.id && child.position < parent.position;

/** The outcomes if all the children have ended, else the lines to wait for. */
export async function settleChildren(
  branch: ClaimedBranch,
  changes: ChildChange[],
  references: readonly string[],
): Promise<{ outcomes: ChildOutcome[] } | { lines: string[] }> {
  const unsaved = new Map(branch.unsavedChildren);
  const keyById = new Map([...unsaved].map(([key, change]) => [idOf(change), key]));
  const keys = references.map((reference) => keyById.get(reference) ?? reference);
  const found = await lookUp(branch, keys);
  const lines: string[] = [];
  const ended: BranchRow[] = [];
  for (const [index, child] of found.entries()) {
    const key = child?.key ?? (keys[index] as string);
    const inherited = child && branch.spec.inherits.some(({ scope }) => scope === child.scope);
    let change = !child || inherited ? unsaved.get(key) : undefined;
    if (!change && inherited) change = adopt(branch, child);
    if (change) note(branch, changes, change);
    if (change?.action === "spawn") lines.push(change.id);
    else if (!child) {
      throw new MetaHarnessError("unknown_child", `No child has the key or id ${JSON.stringify(key)}. Spawn it first.`);
    } else if (deservesRetry(branch.row, child.tip)) {
      note(branch, changes, { action: "retry", id: idFor(child.tip.id), failedId: child.tip.id });
      lines.push(child.tip.line_id);
    } else if (isEnded(child.tip.status)) ended.push(child.tip);
    else lines.push(child.tip.line_id);
  }
  if (lines.length > 0) return { lines };
  const results = await branch.around.store.read(resultsOf, branch.row.run_id, ended);
  const outcomes = ended.map(({ id: branchId, status, error }, index): ChildOutcome => {
    if (status === "completed") return { branchId, status, result: results[index] };
    return status === "failed"
      ? { branchId, status, ...failureOf(error as string) }
      : { branchId, status: "cancelled", error: "It was cancelled." };
  });
  return { outcomes };
}
