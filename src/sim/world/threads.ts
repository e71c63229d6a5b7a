// Turns of a served thread, queued with the store's own operations as the server queues them.
import type { Client } from "../../runtime/client/client.ts";
import type { StartRequest } from "../../runtime/client-api.ts";
import { builtinRef, define, packInput } from "../../runtime/definition.ts";
import { createThread, readThread } from "../../store/operations/threads.ts";
import { type MultitaskStrategy, type NewTurn, queueServedTurn } from "../../store/operations/turns.ts";
import type { World } from "./world.ts";

export const STRATEGIES: readonly MultitaskStrategy[] = ["reject", "enqueue", "interrupt", "rollback"];

const UNLABELLED = { metadata: "{}", labels: [] };

/** The first turn makes the thread. Gives the turn's branch, unless the thread has been pruned. */
export async function queueTurn(
  world: World,
  client: Client,
  { runName: id = "", workflow, workspace, input, streamModes }: StartRequest,
  strategy: MultitaskStrategy,
  draft?: ReturnType<Client["draft"]>,
): Promise<string | undefined> {
  const { store } = client;
  const thread = draft
    ? await store.write(createThread, { ...UNLABELLED, id, runId: draft.runId, temporary: false })
    : await store.read(readThread, id);
  if (!thread) return undefined;
  const { blobs } = draft ?? client.draft();
  const branchId = world.ids.id();
  const ref = typeof workflow === "string" ? builtinRef(world.builtins, workflow) : workflow;
  const turn: Omit<NewTurn, "blobs"> = {
    id: branchId,
    branchId,
    fields: "{}",
    definition: define(
      { workflow: ref, turn: branchId, inherits: [], workspace },
      packInput(blobs.packer, { input, config: {}, streamModes }),
    ),
    code: [],
    strategy,
    base: undefined,
    carriesOn: false,
    metadata: () => UNLABELLED,
    config: undefined,
  };
  world.turns.strategies.set(branchId, strategy);
  await blobs.saveWith((rows) => store.write(queueServedTurn, thread, { ...turn, blobs: rows }));
  return branchId;
}
