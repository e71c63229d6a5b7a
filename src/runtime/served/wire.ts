// LangGraph's values in the shapes of the Agent Server's API. Workers write streams in them, and the server states.
import type { RunnableConfig } from "@langchain/core/runnables";
import type { StateSnapshot } from "@langchain/langgraph";
import { messageOf } from "../../base/errors.ts";

function withPlainMessages(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key] as { toDict?(): { type: string; data: object } } | null | undefined;
  if (typeof original?.toDict !== "function") return typeof value === "bigint" ? String(value) : value;
  const { type, data } = original.toDict();
  return { ...data, type };
}

export const apiJson = (value: unknown): string => JSON.stringify(value, withPlainMessages) ?? "null";

export function checkpointOf(config: RunnableConfig | undefined): Record<string, unknown> | null {
  const { thread_id, checkpoint_id, checkpoint_ns = "", checkpoint_map = null } = config?.configurable ?? {};
  return checkpoint_id === undefined ? null : { thread_id, checkpoint_id, checkpoint_ns, checkpoint_map };
}

export function threadStateOf(snapshot: StateSnapshot): Record<string, unknown> {
  const tasks = snapshot.tasks.map(({ id, name, error, interrupts, path, state, result = null }) => ({
    id,
    name,
    error: error === undefined ? null : ((error as Error).message ?? messageOf(error)),
    interrupts,
    path,
    checkpoint: state && !("values" in state) ? state.configurable : null,
    state: state && "values" in state ? threadStateOf(state) : null,
    result,
  }));
  return {
    values: snapshot.values,
    next: snapshot.next,
    tasks,
    metadata: snapshot.metadata,
    created_at: snapshot.createdAt ?? null,
    checkpoint: checkpointOf(snapshot.config),
    parent_checkpoint: checkpointOf(snapshot.parentConfig),
  };
}
