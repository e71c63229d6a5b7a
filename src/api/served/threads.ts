import { v7 as timeUuid } from "@langchain/core/utils/uuid";
import type { StateSnapshot } from "@langchain/langgraph";
import { InputError } from "../../base/errors.ts";
import type { BranchInput } from "../../runtime/definition.ts";
import { configOf, type Graph } from "../../runtime/graph/topology.ts";
import { ThreadHistory } from "../../runtime/served/history.ts";
import { apiJson, threadStateOf } from "../../runtime/served/wire.ts";
import { lastHead } from "../../store/operations/lifecycle.ts";
import { branchRow, checkpointRow, tipOf } from "../../store/operations/rows.ts";
import { copyThread } from "../../store/operations/thread-history.ts";
import {
  changeThread,
  countThreads,
  createThread,
  deleteThread,
  expiredThreads,
  findThreads,
  type NewThread,
  readThread,
  type ThreadOrder,
  type ThreadQuery,
  type ThreadRow,
  type ThreadStatus,
  unknownThread,
} from "../../store/operations/threads.ts";
import { UNBOUNDED } from "../../store/sql.ts";
import type { Caller, Filter } from "./caller.ts";
import { contains, labelled, labelsOf, type Metadata } from "./labels.ts";
import { compiledGraph, type ServedApp, servedGraph, timeOf } from "./served-app.ts";

const ROWS_PER_SCAN = 200;

export interface ThreadSearch {
  metadata?: Metadata;
  values?: Metadata;
  ids?: string[];
  status?: ThreadStatus;
  sort_by?: "thread_id" | "status" | "created_at" | "updated_at";
  sort_order?: "asc" | "desc";
}

export interface CheckpointName {
  checkpoint_id?: string;
  checkpoint_ns?: string;
}

export interface HistoryQuery {
  limit: number;
  before?: string;
  metadata?: Metadata;
  checkpoint?: CheckpointName;
}

export const metadataOf = (thread: ThreadRow): Metadata => JSON.parse(thread.metadata);

export const unknownCheckpoint = (thread: ThreadRow, id: string | undefined): InputError =>
  new InputError("unknown_checkpoint", `Thread ${thread.id} has no checkpoint ${JSON.stringify(id)}.`);

const NO_STATE: StateSnapshot = { values: {}, next: [], config: {}, tasks: [] };

/** One request's view of a thread's checkpoints, through its graph. */
class States {
  constructor(
    private readonly thread: ThreadRow,
    private readonly graph: Graph,
    private readonly saver: ThreadHistory,
  ) {
    graph.checkpointer = saver;
  }

  async at(checkpoint: CheckpointName = {}, subgraphs = false): Promise<StateSnapshot> {
    const configurable = { ...checkpoint, thread_id: this.thread.id };
    return this.withFailure(await this.graph.getState({ configurable }, { subgraphs }));
  }

  async history({ limit, before, metadata, checkpoint }: HistoryQuery): Promise<StateSnapshot[]> {
    const configurable = { checkpoint_ns: "", ...checkpoint, thread_id: this.thread.id };
    const options = {
      limit,
      filter: metadata,
      before: before ? { configurable: { checkpoint_id: before } } : undefined,
    };
    const states: StateSnapshot[] = [];
    for await (const state of this.graph.getStateHistory({ configurable }, options))
      states.push(this.withFailure(state));
    return states;
  }

  /** A failure is stored with the turn, so it is shown on each task that the turn left unfinished. */
  private withFailure(state: StateSnapshot): StateSnapshot {
    const { failure } = this.saver;
    if (!failure || failure.checkpointId !== state.config.configurable?.checkpoint_id) return state;
    const tasks = state.tasks.map((task) => (task.result === undefined ? { ...task, error: failure.error } : task));
    return { ...state, tasks };
  }
}

export class Threads {
  constructor(private readonly app: ServedApp) {}

  /** Another user's thread is not found, just as one that does not exist. */
  async open(caller: Caller, id: string, action = "read", value: Metadata = {}): Promise<ThreadRow> {
    const filter = await caller.permit(`threads:${action}`, Object.assign(value, { thread_id: id }));
    const thread = await this.app.store.read(readThread, id);
    if (!thread || !filter.admits(metadataOf(thread))) throw unknownThread(id);
    return thread;
  }

  async create(
    caller: Caller,
    {
      thread_id = timeUuid(),
      metadata = {},
      if_exists = "raise",
    }: { thread_id?: string; metadata?: Metadata; if_exists?: string },
  ): Promise<ThreadRow> {
    const [fresh, filter] = await this.permitNew(caller, thread_id, metadata, if_exists);
    const thread = await this.app.store.write(createThread, fresh);
    if (thread.run_id === fresh.runId || (if_exists === "do_nothing" && filter.admits(metadataOf(thread))))
      return thread;
    throw new InputError("already_exists", "Thread already exists");
  }

  /** For a stateless run, which its `create_run` handler has allowed. */
  createTemporary(id: string, metadata: Metadata): Promise<ThreadRow> {
    const { runId } = this.app.client.draft();
    return this.app.store.write(createThread, { id, runId, temporary: true, ...labelled(metadata) });
  }

  async copy(caller: Caller, id: string): Promise<ThreadRow> {
    const source = await this.open(caller, id);
    const thread_id = timeUuid();
    const [fresh] = await this.permitNew(caller, thread_id, { ...metadataOf(source), thread_id }, "raise");
    return this.app.store.write(copyThread, source, fresh);
  }

  async update(caller: Caller, id: string, metadata: Metadata = {}): Promise<ThreadRow> {
    const value = { metadata };
    const thread = await this.open(caller, id, "update", value);
    return this.app.store.write(changeThread, thread, (before) =>
      labelled({ ...JSON.parse(before), ...value.metadata }),
    );
  }

  async delete(caller: Caller, id: string): Promise<void> {
    await this.app.store.write(deleteThread, await this.open(caller, id, "delete"));
  }

  /** Removes the threads of stateless runs whose streams have expired. */
  async removeExpired(): Promise<void> {
    for (let full = true; full; ) {
      const expired = await this.app.store.read(expiredThreads, ROWS_PER_SCAN);
      for (const thread of expired) await this.app.store.write(deleteThread, thread);
      full = expired.length === ROWS_PER_SCAN;
    }
  }

  async search(caller: Caller, search: ThreadSearch, limit: number, offset: number): Promise<ThreadRow[]> {
    const query = await this.queryOf(caller, search, { limit, offset });
    const by = search.sort_by === "thread_id" ? "id" : (search.sort_by ?? "created_at");
    const order: ThreadOrder = { by, direction: search.sort_order ?? "desc" };
    if (!search.values) return this.app.store.read(findThreads, query, order, limit, offset);
    const found: ThreadRow[] = [];
    for (let scanned = 0, full = true; full; scanned += ROWS_PER_SCAN) {
      const rows = await this.app.store.read(findThreads, query, order, ROWS_PER_SCAN, scanned);
      for (const row of rows) {
        if (contains(JSON.parse(apiJson((await this.present(row)).values)), search.values)) found.push(row);
        if (found.length === offset + limit) return found.slice(offset);
      }
      full = rows.length === ROWS_PER_SCAN;
    }
    return found.slice(offset);
  }

  all(caller: Caller, search: ThreadSearch): Promise<ThreadRow[]> {
    return this.search(caller, search, UNBOUNDED, 0);
  }

  async count(caller: Caller, search: ThreadSearch): Promise<number> {
    if (search.values) return (await this.all(caller, search)).length;
    return this.app.store.read(countThreads, await this.queryOf(caller, search, { limit: 0, offset: 0 }));
  }

  /** With `select`, only those fields, and the state is not read unless one of them needs it. */
  async present(thread: ThreadRow, select?: readonly string[]): Promise<Metadata> {
    const shown: Metadata = {
      thread_id: thread.id,
      created_at: timeOf(thread.created_at),
      updated_at: timeOf(thread.updated_at),
      metadata: metadataOf(thread),
      status: thread.status,
      config: JSON.parse(thread.config),
    };
    const needsState = select?.some((key) => key === "values" || key === "interrupts") ?? true;
    // A graph that is gone, or whose function throws, must not hide the other threads of a list. `state` tells the cause.
    const graph = needsState && thread.line_id !== null && (await this.graphOf(thread).catch(() => undefined));
    if (graph) {
      const { values, tasks } = await (await this.statesOf(thread, graph)).at();
      Object.assign(shown, { values, interrupts: Object.fromEntries(tasks.map((task) => [task.id, task.interrupts])) });
    }
    return select ? Object.fromEntries(Object.entries(shown).filter(([key]) => select.includes(key))) : shown;
  }

  async state(thread: ThreadRow, checkpoint: CheckpointName = {}, subgraphs = false): Promise<Metadata> {
    const state = thread.line_id === null ? NO_STATE : await (await this.statesOf(thread)).at(checkpoint, subgraphs);
    if (checkpoint.checkpoint_id && !state.createdAt) throw unknownCheckpoint(thread, checkpoint.checkpoint_id);
    return threadStateOf(state);
  }

  async countQuestions(thread: ThreadRow): Promise<number> {
    if (thread.line_id === null) return 0;
    const { tasks } = await (await this.statesOf(thread)).at();
    return tasks.flatMap((task) => (task.result === undefined ? task.interrupts : [])).length;
  }

  async history(thread: ThreadRow, query: HistoryQuery): Promise<Metadata[]> {
    return thread.line_id === null ? [] : (await (await this.statesOf(thread)).history(query)).map(threadStateOf);
  }

  /** That of the turn which wrote the state, with its user and context, so that a function makes the same graph again. */
  async turnConfigOf({ id, line_id }: ThreadRow): Promise<BranchInput["config"] & { configurable: Metadata }> {
    if (line_id === null) return { configurable: { thread_id: id } };
    const { store, client } = this.app;
    const headId = (await store.read(lastHead, line_id, UNBOUNDED))?.head_id;
    const turn = headId
      ? await store.read(branchRow, (await store.read(checkpointRow, headId)).branch_id)
      : await store.read(tipOf, line_id);
    const { configurable, context } = (await client.inputOf(turn)).config;
    // A copy's turns name the thread that it was copied from.
    return { configurable: { ...(configurable as Metadata), thread_id: id }, context };
  }

  private async graphOf(thread: ThreadRow): Promise<Graph> {
    const { graph_id } = metadataOf(thread);
    const isMade = typeof servedGraph(this.app, graph_id).exported === "function";
    const config = isMade ? configOf({ input: null, config: await this.turnConfigOf(thread) }, thread.id) : {};
    return compiledGraph(this.app, graph_id, config);
  }

  private async statesOf(thread: ThreadRow, graph?: Graph): Promise<States> {
    return new States(thread, graph ?? (await this.graphOf(thread)), new ThreadHistory(this.app.store, thread));
  }

  private async permitNew(
    caller: Caller,
    id: string,
    metadata: Metadata,
    if_exists: string,
  ): Promise<[NewThread, Filter]> {
    const value = { thread_id: id, metadata, if_exists };
    const filter = await caller.permit("threads:create", value);
    return [{ id, runId: this.app.client.draft().runId, temporary: false, ...labelled(value.metadata) }, filter];
  }

  private async queryOf(
    caller: Caller,
    { metadata, values, ids, status }: ThreadSearch,
    page: object,
  ): Promise<ThreadQuery> {
    const filter = await caller.permit("threads:search", structuredClone({ metadata, values, ids, status, ...page }));
    return { labels: [...filter.labels, ...labelsOf(metadata)], ids: ids?.length ? ids : undefined, status };
  }
}
