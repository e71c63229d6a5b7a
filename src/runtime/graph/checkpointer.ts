import type { RunnableConfig } from "@langchain/core/runnables";
import {
  BaseCheckpointSaver,
  type ChannelVersions,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointPendingWrite,
  type CheckpointTuple,
  compareWritesSortKeys,
  getCheckpointId,
  maxChannelVersion,
  type PendingWrite,
  WRITES_IDX_MAP,
} from "@langchain/langgraph-checkpoint";
import { MetaHarnessError } from "../../base/errors.ts";
import type { BranchThread } from "./branch-thread.ts";
import type { GraphState } from "./graph-state.ts";
import { SENDS, startAfresh } from "./internals.ts";
import "./langchain-classes.ts";

/** Finds the branch, held under a lease, that a thread is written to. */
export interface Threads {
  open(threadId: string): BranchThread | Promise<BranchThread>;
  ids(): Iterable<string>;
}

function required(config: RunnableConfig, name: string): string {
  const value = config.configurable?.[name];
  if (value === undefined) throw new MetaHarnessError("bad_config", `The config has no configurable.${name}.`);
  return value;
}

const namespaceOf = (config: RunnableConfig): string => config.configurable?.checkpoint_ns ?? "";

const configFor = (threadId: string, namespace: string, id: string): RunnableConfig => ({
  configurable: { thread_id: threadId, checkpoint_ns: namespace, checkpoint_id: id },
});

/** A subgraph compiled with `checkpointer: true` keeps its checkpoint from one visit to the next. */
const isOfEarlierVisit = ({ metadata }: CheckpointTuple, config: RunnableConfig): boolean =>
  Object.entries(metadata?.parents ?? {}).some(([outer, id]) => config.configurable?.checkpoint_map?.[outer] !== id);

function orderedWrites(state: GraphState, namespace: string, id: string): CheckpointPendingWrite[] {
  return Object.entries(state.writes(namespace, id))
    .flatMap(([taskId, { path, writes }]) => writes.map((write) => ({ path, taskId, write })))
    .sort((a, b) => compareWritesSortKeys([a.path, a.taskId, a.write[0]], [b.path, b.taskId, b.write[0]]))
    .map(({ taskId, write }) => [taskId, write[1], write[2]]);
}

/** A checkpoint that the state holds, as LangGraph takes it. Without an id, the namespace's newest. */
export function tupleOf(
  state: GraphState,
  threadId: string,
  namespace: string,
  id: string | undefined,
): CheckpointTuple | undefined {
  const found = state.find(namespace, id);
  if (!found) return undefined;
  const { saved, values } = found;
  const checkpoint = { ...saved.rest, id: saved.id, channel_values: values } as Checkpoint;
  if (checkpoint.v < 4 && saved.parentId !== undefined) {
    // Before version 4, sends were only pending writes of the parent.
    const sends = orderedWrites(state, namespace, saved.parentId).filter((write) => write[1] === SENDS);
    const versions = Object.values(checkpoint.channel_versions);
    values[SENDS] = sends.map((write) => write[2]);
    checkpoint.channel_versions[SENDS] = versions.length > 0 ? maxChannelVersion(...versions) : 1;
  }
  return {
    config: configFor(threadId, namespace, saved.id),
    checkpoint,
    metadata: saved.metadata as CheckpointMetadata,
    pendingWrites: orderedWrites(state, namespace, saved.id),
    ...(saved.parentId !== undefined && { parentConfig: configFor(threadId, namespace, saved.parentId) }),
  };
}

/** LangGraph's saver over a branch's state, so that each of its writes is a fenced commit. */
export class Checkpointer extends BaseCheckpointSaver {
  constructor(private readonly threads: Threads) {
    super();
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const threadId = config.configurable?.thread_id;
    if (threadId === undefined) return undefined;
    const { state } = await this.threads.open(threadId);
    const tuple = tupleOf(state, threadId, namespaceOf(config), getCheckpointId(config) || undefined);
    // After any resume LangGraph would take a subgraph's last visit for this one, and skip its work.
    if (tuple && isOfEarlierVisit(tuple, config)) startAfresh(config);
    return tuple;
  }

  async *list(
    config: RunnableConfig,
    { limit, before, filter }: CheckpointListOptions = {},
  ): AsyncGenerator<CheckpointTuple> {
    const { thread_id: onlyThread, checkpoint_ns: onlyNamespace, checkpoint_id: onlyId } = config.configurable ?? {};
    const beforeId = before?.configurable?.checkpoint_id;
    let left = limit ?? Number.POSITIVE_INFINITY;
    for (const threadId of onlyThread === undefined ? [...this.threads.ids()] : [onlyThread]) {
      const { state } = await this.threads.open(threadId);
      for (const namespace of state
        .namespaces()
        .filter((name) => onlyNamespace === undefined || name === onlyNamespace)) {
        for (const id of state.ids(namespace).reverse()) {
          if ((onlyId && id !== onlyId) || (beforeId && id >= beforeId)) continue;
          const tuple = tupleOf(state, threadId, namespace, id);
          const metadata: Record<string, unknown> = tuple?.metadata ?? {};
          if (!tuple || Object.entries(filter ?? {}).some(([key, value]) => metadata[key] !== value)) continue;
          if (left-- <= 0) return;
          yield tuple;
        }
      }
    }
  }

  async put(
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    newVersions: ChannelVersions,
  ): Promise<RunnableConfig> {
    const threadId = required(config, "thread_id");
    const parentId = config.configurable?.checkpoint_id;
    const { id, channel_values: all, ...rest } = checkpoint;
    // After the first checkpoint every channel is compared: `newVersions` misses a value that was changed in place.
    const values = parentId
      ? all
      : Object.fromEntries(Object.entries(all).filter(([channel]) => channel in newVersions));
    const thread = await this.threads.open(threadId);
    await thread.put(namespaceOf(config), { id, parentId, rest, metadata }, values);
    return configFor(threadId, namespaceOf(config), id);
  }

  async putWrites(config: RunnableConfig, writes: PendingWrite[], taskId: string, path = ""): Promise<void> {
    const [threadId, id] = [required(config, "thread_id"), required(config, "checkpoint_id")];
    const indexed = writes.map(([channel, value], index): [number, string, unknown] => [
      WRITES_IDX_MAP[channel] ?? index,
      channel,
      value,
    ]);
    const thread = await this.threads.open(threadId);
    await thread.putWrites({ namespace: namespaceOf(config), id, taskId, path, writes: indexed });
  }

  async deleteThread(threadId: string): Promise<void> {
    await (await this.threads.open(threadId)).clear();
  }
}
