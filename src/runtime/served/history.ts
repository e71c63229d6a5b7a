import type { RunnableConfig } from "@langchain/core/runnables";
import {
  BaseCheckpointSaver,
  type CheckpointListOptions,
  type CheckpointTuple,
  getCheckpointId,
} from "@langchain/langgraph-checkpoint";
import { loadState } from "../../store/operations/state.ts";
import { type GraphCheckpoint, graphCheckpoints, threadHead } from "../../store/operations/thread-history.ts";
import type { ThreadRow } from "../../store/operations/threads.ts";
import type { Store } from "../../store/store.ts";
import { Packer } from "../../store/values/pack.ts";
import { StateTree } from "../../store/values/state-tree.ts";
import { tupleOf } from "../graph/checkpointer.ts";
import { GraphState, ROOT } from "../graph/graph-state.ts";

/**
 * A served thread as a LangGraph saver that only reads, so that the graph itself works out a state's values and tasks.
 * It keeps what it has loaded: make one for each request.
 */
export class ThreadHistory extends BaseCheckpointSaver {
  /** Why the last turn stopped at the newest checkpoint, once that has been read, if it failed. */
  failure: { checkpointId: string | undefined; error: string } | undefined;
  private index: Promise<GraphCheckpoint[]> | undefined;
  private readonly states = new Map<string, Promise<GraphState>>();

  constructor(
    private readonly store: Store,
    private readonly thread: ThreadRow,
  ) {
    super();
  }

  /** Without an id, the namespace's newest. */
  async find(namespace: string, id: string | undefined): Promise<GraphCheckpoint | undefined> {
    return (await this.checkpoints()).findLast((one) => one.namespace === namespace && (id ?? one.id) === one.id);
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const namespace: string = config.configurable?.checkpoint_ns ?? ROOT;
    const id = getCheckpointId(config) || undefined;
    const newest = await this.newest(namespace, id);
    if (newest) return newest;
    const found = await this.find(namespace, id);
    return found && this.tupleAt(found);
  }

  async *list(
    config: RunnableConfig,
    { limit = Number.POSITIVE_INFINITY, before, filter = {} }: CheckpointListOptions = {},
  ): AsyncGenerator<CheckpointTuple> {
    const namespace: string = config.configurable?.checkpoint_ns ?? ROOT;
    const onlyId = getCheckpointId(config);
    const all = (await this.checkpoints()).filter((one) => one.namespace === namespace);
    const end = before ? all.findIndex(({ id }) => id === getCheckpointId(before)) : all.length;
    let left = limit;
    for (const checkpoint of all.slice(0, Math.max(end, 0)).reverse()) {
      if (left <= 0) return;
      if (onlyId && checkpoint.id !== onlyId) continue;
      const newest = checkpoint === all.at(-1) ? await this.newest(namespace, checkpoint.id) : undefined;
      const tuple = newest ?? (await this.tupleAt(checkpoint));
      const metadata: Record<string, unknown> = tuple?.metadata ?? {};
      if (!tuple || Object.entries(filter).some(([key, value]) => metadata[key] !== value)) continue;
      left--;
      yield tuple;
    }
  }

  put(): never {
    throw new Error("Only a worker writes to a thread.");
  }

  putWrites(): never {
    return this.put();
  }

  deleteThread(): never {
    return this.put();
  }

  /** The checkpoint as the thread's head has it, with what was saved since, if it is there. */
  private async newest(namespace: string, id: string | undefined): Promise<CheckpointTuple | undefined> {
    const { line_id, run_id, id: threadId } = this.thread;
    const head = line_id === null ? undefined : await this.store.read(threadHead, line_id);
    if (!head) return undefined;
    const loaded = await this.store.read(loadState, run_id, head.checkpointId, head.edits);
    const state = new GraphState(new StateTree(new Packer(String), loaded));
    if (head.error !== undefined) this.failure = { checkpointId: state.idOf(ROOT), error: head.error };
    return tupleOf(state, threadId, namespace, id);
  }

  /** What a checkpoint's tasks wrote is kept with the checkpoint after it. */
  private async tupleAt({ namespace, id, at }: GraphCheckpoint): Promise<CheckpointTuple | undefined> {
    const child = (await this.checkpoints()).find((one) => one.namespace === namespace && one.parent_id === id);
    const finished = child ? (await this.stateAt(child.at.id)).finished(namespace) : {};
    const state = await this.stateAt(at.id);
    for (const [taskId, writes] of Object.entries(finished)) state.putWrites(namespace, id, taskId, writes);
    return tupleOf(state, this.thread.id, namespace, id);
  }

  private checkpoints(): Promise<GraphCheckpoint[]> {
    const { line_id } = this.thread;
    this.index ??= line_id === null ? Promise.resolve([]) : this.store.read(graphCheckpoints, line_id);
    return this.index;
  }

  /** A walk back through the history needs each state twice in a row. */
  private stateAt(checkpointId: string): Promise<GraphState> {
    const state =
      this.states.get(checkpointId) ??
      this.store
        .read(loadState, this.thread.run_id, checkpointId)
        .then((loaded) => new GraphState(new StateTree(new Packer(String), loaded)));
    this.states.clear();
    this.states.set(checkpointId, state);
    return state;
  }
}
