// What the API calls runs. Each is a turn of a thread: queued here, run by any worker, and read back through the relay.
import { v7 as timeUuid } from "@langchain/core/utils/uuid";
import { InputError } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import { define, packInput } from "../../runtime/definition.ts";
import type { FollowOptions, StreamChunk } from "../../runtime/relay.ts";
import { ThreadHistory } from "../../runtime/served/history.ts";
import { REFUSED, THREAD_EVENT } from "../../runtime/served/thread-events.ts";
import { type ApiCommand, type ServedInput, type ServedRequest, THROWN } from "../../runtime/served/turn.ts";
import { type BlobRow, toBlobRow } from "../../store/operations/blobs.ts";
import { readThread, type ThreadRow, unknownThread } from "../../store/operations/threads.ts";
import {
  cancelTurn,
  discardTurn,
  hideTurn,
  listTurns,
  type MultitaskStrategy,
  type NewTurn,
  queueServedTurn,
  readTurn,
  type TurnRow,
} from "../../store/operations/turns.ts";
import type { Branch, Status } from "../../store/records.ts";
import { Packer, readValues } from "../../store/values/pack.ts";
import type { ApiConfig, Assistant, Assistants } from "./assistants.ts";
import type { Caller } from "./caller.ts";
import { labelled, type Metadata } from "./labels.ts";
import { type ServedApp, servedGraph, timeOf } from "./served-app.ts";
import { type CheckpointName, metadataOf, type Threads, unknownCheckpoint } from "./threads.ts";

export interface RunRequest extends Pick<ServedRequest, "interrupt_before" | "interrupt_after" | "strict_resume"> {
  assistant_id: string;
  input?: unknown;
  command?: ApiCommand;
  config?: ApiConfig;
  context?: Metadata;
  metadata?: Metadata;
  checkpoint?: CheckpointName;
  stream_mode: string[];
  stream_subgraphs?: boolean;
  stream_resumable?: boolean;
  multitask_strategy?: MultitaskStrategy;
  if_not_exists?: "create" | "reject";
  on_completion?: "delete" | "keep";
}

export interface ApiEvent {
  /** Where a reader rejoins. The events that end a stream have none. */
  id?: number;
  event: string;
  /** JSON. */
  data: string;
}

const RUN_STATUS: Record<Status, string> = {
  created: "pending",
  running: "running",
  waiting: "running",
  completed: "success",
  failed: "error",
  cancelled: "interrupted",
};

const UNSHOWN_MODES = [THROWN, REFUSED, THREAD_EVENT, "retry"];

/** The server sets these. From a caller they could pose as a user, or reach LangGraph's machinery. */
const RESERVED_KEY = /^(__|langgraph_auth_|checkpoint_(id|ns|map)$|(run|thread|graph|assistant)_id$)/;

/** Each layer's values lie over those of the layers before it. */
function mergedConfig(...layers: (ApiConfig | undefined)[]): ApiConfig & { configurable: Metadata } {
  const entries = layers.flatMap((layer) => Object.entries(layer?.configurable ?? {}));
  const configurable = Object.fromEntries(entries.filter(([key]) => !RESERVED_KEY.test(key)));
  return { ...Object.assign({}, ...layers), configurable };
}

const userConfig = ({ user }: Caller): Metadata | undefined =>
  user && {
    // As JSON, since it is stored for the worker.
    langgraph_auth_user: JSON.parse(JSON.stringify(user)),
    langgraph_auth_user_id: user.identity,
    langgraph_auth_permissions: user.permissions,
  };

const unknownRun = (id: string): InputError => new InputError("unknown_run", `Run ${id} not found`);

const thrownIn = (chunks: readonly StreamChunk[]): string | undefined =>
  chunks.flatMap(({ mode, text }) => (mode === THROWN ? [JSON.parse(text)] : [])).at(-1);

export class Runs {
  constructor(
    private readonly app: ServedApp,
    private readonly threads: Threads,
    private readonly assistants: Assistants,
  ) {}

  /** Without a thread the run is stateless. */
  async create(caller: Caller, threadId: string | undefined, request: RunRequest): Promise<TurnRow> {
    const assistant = await this.assistants.toRun(caller, request.assistant_id);
    const { assistant_id, graph_id } = assistant;
    const { input, command, multitask_strategy = "enqueue", if_not_exists = "reject", stream_mode } = request;
    const { interrupt_before, interrupt_after, strict_resume, stream_subgraphs: subgraphs = false } = request;
    const run_id = timeUuid();
    const kwargs = { input, command, config: request.config ?? {}, context: request.context, stream_mode };
    const value = { thread_id: threadId, assistant_id, run_id, metadata: request.metadata ?? {}, kwargs };
    Object.assign(value, { status: "pending", multitask_strategy, if_not_exists });
    const thread = await this.threadFor(caller, value, assistant, request);

    const config = mergedConfig(assistant.config, JSON.parse(thread.config), kwargs.config);
    const ids = { run_id, thread_id: thread.id, graph_id, assistant_id };
    const configurable = { ...(caller.user && { user_id: caller.user.identity }), ...config.configurable, ...ids };
    const context = { ...(assistant.context as Metadata), ...kwargs.context };
    const metadata = { ...assistant.metadata, ...metadataOf(thread), graph_id, assistant_id, ...value.metadata };
    const served = { run_id, command, strict_resume, interrupt_before, interrupt_after, subgraphs, tags: config.tags };
    const shown = {
      config: { ...config, configurable, metadata },
      context,
      stream_mode,
      interrupt_before,
      interrupt_after,
    };
    const flags = { temporary: thread.temporary === 1, subgraphs, resumable: request.stream_resumable ?? false };
    await this.queue(thread, graph_id, {
      input: {
        input,
        config: {
          configurable: { ...configurable, ...userConfig(caller) },
          context,
          recursionLimit: config.recursion_limit,
          maxConcurrency: config.max_concurrency,
        },
        streamModes: stream_mode,
        served: { ...served, metadata: { ...metadata, ...ids } },
      },
      from: request.checkpoint,
      fields: JSON.stringify({ assistant_id, metadata, multitask_strategy, kwargs: { ...shown, ...flags } }),
      strategy: multitask_strategy,
      carriesOn: (input ?? command) === undefined,
      metadata: (before) => labelled({ ...JSON.parse(before), graph_id, assistant_id }),
      config: JSON.stringify(config),
    });
    return (await this.app.store.read(readTurn, run_id)) ?? Promise.reject(unknownRun(run_id));
  }

  /** A worker applies the updates, as a turn that is not listed, so that they are fenced and ordered like any other. */
  async updateState(
    caller: Caller,
    threadId: string,
    supersteps: NonNullable<ServedRequest["supersteps"]>,
    checkpoint?: CheckpointName,
  ): Promise<Metadata> {
    const thread = await this.threads.open(caller, threadId, "update");
    const { graph_id } = metadataOf(thread);
    if (graph_id === undefined)
      throw new InputError(
        "bad_request",
        `Thread ${thread.id} has no graph ID. Run it first, or create it with graphId.`,
      );
    const served = { run_id: timeUuid(), metadata: { graph_id }, supersteps, checkpoint };
    const config = await this.threads.turnConfigOf(thread);
    Object.assign(config.configurable, { run_id: served.run_id, graph_id }, userConfig(caller));
    const branchId = await this.queue(thread, graph_id, {
      input: { input: null, config, served },
      from: checkpoint?.checkpoint_id === undefined ? undefined : checkpoint,
      ...{ fields: null, strategy: "reject", carriesOn: true, config: undefined },
      metadata: (before) => labelled(JSON.parse(before)),
    }).catch((error: InputError) =>
      Promise.reject(error.code === "thread_busy" ? new InputError("still_live", "Thread is busy") : error),
    );
    const { branch } = await this.ended(branchId);
    if (branch.status !== "completed") {
      await this.app.store.write(discardTurn, branchId);
      throw new InputError(
        "bad_request",
        `The update was not applied: ${branch.error ?? "another run took its place"}`,
      );
    }
    const now = (await this.app.store.read(readThread, thread.id)) ?? thread;
    const checkpoint_ns = checkpoint?.checkpoint_ns ?? "";
    const made = await new ThreadHistory(this.app.store, now).find(checkpoint_ns, undefined);
    return { checkpoint: { thread_id: thread.id, checkpoint_ns, checkpoint_id: made?.id } };
  }

  /** A run is open to whoever may do `action` to its thread. A stateless run's caller may not know the thread. */
  async open(
    caller: Caller,
    threadId: string | undefined,
    id: string,
    action = "read",
    value: Metadata = {},
  ): Promise<TurnRow> {
    const turn = await this.app.store.read(readTurn, id);
    if (!turn || (threadId ?? turn.thread_id) !== turn.thread_id) throw unknownRun(id);
    await this.threads
      .open(caller, turn.thread_id, action, value)
      .catch((error: InputError) => Promise.reject(error.code === "unknown_thread" ? unknownRun(id) : error));
    return turn;
  }

  async list(
    caller: Caller,
    threadId: string,
    statuses: readonly string[] | undefined,
    limit: number,
    offset: number,
  ): Promise<TurnRow[]> {
    const thread = await this.threads.open(caller, threadId);
    const wanted = Object.entries(RUN_STATUS).flatMap(([ours, shown]) =>
      statuses?.includes(shown) === false ? [] : [ours as Status],
    );
    return this.app.store.read(listTurns, thread.id, wanted, limit, offset);
  }

  async present(turn: TurnRow): Promise<Metadata> {
    const { kwargs, ...fields } = JSON.parse(turn.fields);
    const [{ input, served }] = (await this.app.store.read(readValues, turn.run_id, [turn.input])) as [ServedInput];
    return {
      run_id: turn.id,
      thread_id: turn.thread_id,
      status: RUN_STATUS[turn.status],
      ...fields,
      kwargs: { input, command: served.command, ...kwargs },
      created_at: timeOf(turn.created_at),
      updated_at: timeOf(turn.ended_at ?? turn.created_at),
    };
  }

  cancel(turn: TurnRow, action: "interrupt" | "rollback" = "interrupt"): Promise<void> {
    return this.app.store.write(cancelTurn, turn, action === "rollback");
  }

  async delete(turn: TurnRow): Promise<void> {
    await this.cancel(turn);
    await this.app.store.write(hideTurn, turn.branch_id);
  }

  /** The run's events past `after`, a page at a time, and then how it ended. */
  async *events(turn: TurnRow, options: Pick<FollowOptions, "after" | "signal">): AsyncIterable<ApiEvent[]> {
    let thrown = "Error";
    for await (const chunks of this.app.client.chunks(turn.branch_id, options)) {
      thrown = thrownIn(chunks) ?? thrown;
      yield chunks
        .filter(({ mode }) => !UNSHOWN_MODES.includes(mode))
        .map(({ position, mode, text }) => ({ id: position, event: mode, data: text }));
    }
    if (options.signal?.aborted) return;
    const { status, error } = await this.app.client.status(turn.branch_id);
    const failure = error === null ? [] : [{ event: "error", data: JSON.stringify({ error: thrown, message: error }) }];
    yield [...failure, { event: "end", data: JSON.stringify({ run_id: turn.id, status: RUN_STATUS[status] }) }];
  }

  /** The thread's values once the run has ended. */
  async result(turn: TurnRow, signal: AbortSignal): Promise<unknown> {
    const { branch, thrown } = await this.ended(turn.branch_id, signal);
    if (branch.status === "completed") return branch.result;
    if (branch.error !== null) return { __error__: { error: thrown, message: branch.error } };
    const thread = await this.app.store.read(readThread, turn.thread_id);
    return (thread && (await this.threads.present(thread)).values) ?? {};
  }

  private async ended(branchId: string, signal?: AbortSignal): Promise<{ branch: Branch; thrown: string }> {
    let thrown = "Error";
    for await (const chunks of this.app.client.chunks(branchId, { signal })) thrown = thrownIn(chunks) ?? thrown;
    return { branch: await this.app.client.status(branchId), thrown };
  }

  private async threadFor(
    caller: Caller,
    value: { thread_id: string | undefined; metadata: Metadata },
    { graph_id, assistant_id }: Assistant,
    { if_not_exists, on_completion }: RunRequest,
  ): Promise<ThreadRow> {
    const id = value.thread_id;
    const filter = await caller.permit("threads:create_run", value);
    const found = id === undefined ? undefined : await this.app.store.read(readThread, id);
    if (found && filter.admits(metadataOf(found))) return found;
    if (id !== undefined && (found || if_not_exists !== "create")) throw unknownThread(id);
    const metadata = { graph_id, assistant_id, ...value.metadata };
    if (id === undefined && on_completion !== "keep") return this.threads.createTemporary(timeUuid(), metadata);
    try {
      return await this.threads.create(caller, { thread_id: id, metadata });
    } catch (error) {
      // Another request has just made it, perhaps another user's.
      const made =
        id !== undefined &&
        (error as InputError).code === "already_exists" &&
        (await this.app.store.read(readThread, id));
      if (made && filter.admits(metadataOf(made))) return made;
      throw error;
    }
  }

  /** Gives the turn's branch. */
  private async queue(
    thread: ThreadRow,
    graphId: unknown,
    given: Pick<NewTurn, "fields" | "strategy" | "carriesOn" | "metadata" | "config"> & {
      input: ServedInput;
      from: CheckpointName | undefined;
    },
  ): Promise<string> {
    const { app } = this;
    const { input, from, ...rest } = given;
    const { workflow } = servedGraph(app, graphId);
    const earlier =
      from && (await new ThreadHistory(app.store, thread).find(from.checkpoint_ns ?? "", from.checkpoint_id));
    if (from && !earlier) throw unknownCheckpoint(thread, from.checkpoint_id);
    const blobs = new Map<string, BlobRow>();
    const packer = new Packer((bytes) => {
      const hash = hashOf(bytes);
      if (!blobs.has(hash)) blobs.set(hash, toBlobRow(hash, bytes));
      return hash;
    });
    const branchId = app.client.draft().runId;
    const spec = { workflow, turn: branchId, inherits: [] };
    const definition = define(spec, packInput(packer, input));
    const turn = { ...rest, id: input.served.run_id, branchId, definition, base: earlier?.at };
    await app.store.write(queueServedTurn, thread, { ...turn, blobs: [...blobs.values()], code: app.code });
    app.onQueued({ runId: thread.run_id, branchId });
    return branchId;
  }
}
