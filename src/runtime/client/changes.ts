import { readBlobs } from "../../store/operations/blobs.ts";
import type { NewCheckpoint } from "../../store/operations/create.ts";
import { listRuns } from "../../store/operations/look.ts";
import type { CheckpointRow } from "../../store/operations/rows.ts";
import { loadState } from "../../store/operations/state.ts";
import type { Store } from "../../store/store.ts";
import type { Packer } from "../../store/values/pack.ts";
import { StateTree } from "../../store/values/state-tree.ts";
import type { ForkRequest } from "../client-api.ts";
import { type Amendment, GraphState, ROOT } from "../graph/graph-state.ts";
import { applyMods, isGraph, namespaceForUpdate, viewOf } from "../mods.ts";
import type { Builtin } from "../workflow.ts";

/** The checkpoint that holds a fork's or a resume's changes to the state, if it has any. */
export async function changesTo(
  store: Store,
  source: CheckpointRow,
  { mods = {}, update }: Pick<ForkRequest, "mods" | "update">,
  { packer, builtin }: { packer: Packer; builtin: Builtin | undefined },
): Promise<Omit<NewCheckpoint, "id"> | undefined> {
  const keys = Object.keys(mods);
  if (keys.length === 0 && update === undefined) return undefined;
  const tree = new StateTree(packer, await store.read(loadState, source.run_id, source.id));
  applyMods(tree, mods);
  if (builtin?.checkState) {
    const [run] = await store.read(listRuns, {}, source.run_id);
    const blobs = { get: (hashes: readonly string[]) => store.read(readBlobs, source.run_id, hashes) };
    // A built-in's keys have no reducers, so an update replaces them as a mod does.
    await builtin.checkState({ ...viewOf(tree), ...Object(update) }, { blobs, maxCostUsd: run?.maxCostUsd ?? null });
  }

  const next: string[] = JSON.parse(source.next);
  let amendment = tree.get<Amendment>(["amendment"]);
  if (update !== undefined) amendment = { namespace: namespaceForUpdate(tree, update), update };
  // Where nothing is next, only the last node's edges can tell whether the new values call for more.
  else if (isGraph(tree) && (builtin || next.length === 0)) {
    amendment ??= { namespace: new GraphState(tree).activeNamespaces()[0] ?? ROOT };
  }
  if (amendment) tree.set(["amendment"], amendment, "--update");
  const label = keys.length > 0 ? `mod ${keys.join(", ")}` : "before update";
  return { label, next, workspace: source.workspace, ...tree.takeCheckpoint() };
}
