// All that the runtime relies on in LangGraph beyond its documented API: reserved channels and config keys, and the loop
// that runs a graph. Workflows run on our own pinned copy, and tests/runtime/internals.test.ts fails if an upgrade
// changes any of this. The file loads no LangGraph, so that looking at state and forking stay quick.
import type { RunnableConfig } from "@langchain/core/runnables";
import type { BaseStore, CompiledStateGraph } from "@langchain/langgraph";

/** Graphs of the functional API have no `builder`. */
export type Graph = CompiledStateGraph<unknown, unknown, string>;

/** Reserved channels. */
export const START = "__start__";
export const SENDS = "__pregel_tasks";
export const INTERRUPT = "__interrupt__";
export const ERROR = "__error__";
/** Written beside `ERROR` if the node has a handler, which then runs in its place. */
export const HANDLED_ERROR = "__error_source_node__";
export const NO_WRITES = "__no_writes__";
/** The start of the name of the channel that makes a node due, and of one that waits for several nodes. */
export const TRIGGER = "branch:to:";
export const JOIN = "join:";
/** Pending writes under this task id are applied before the checkpoint's nodes run. */
export const NO_TASK = "00000000-0000-0000-0000-000000000000";

/** How the functional API's channels are shown. */
export const FUNCTIONAL_NAMES: Record<string, string> = {
  __start__: "input",
  __previous__: "previous",
  __end__: "result",
};

export const isStateKey = (channel: string): boolean => channel === "__root__" || !/^(__|branch:|join:)/.test(channel);

export const isUntracked = (graph: Graph, key: string): boolean =>
  graph.channels[key]?.lc_graph_name === "UntrackedValue";

export const taskIdOf = (config: RunnableConfig | undefined): string | undefined =>
  config?.configurable?.__pregel_task_id;

/** Whether a subgraph goes on from its checkpoint, if it has one. */
export const isResuming = (config: RunnableConfig): boolean => config.configurable?.__pregel_resuming === true;

/** Has a subgraph take its input, though the graph around it is resuming. */
export function startAfresh(config: RunnableConfig): void {
  delete config.configurable?.__pregel_resuming;
}

/** The `configurable` values of a run. `answers` go to interrupts by their ids. */
export const runSettings = (watch: LoopWatcher, answers: Record<string, unknown>): Record<string, unknown> => ({
  // Subgraphs read their durability from here.
  __pregel_durability: "sync",
  // With a map, even an empty one, LangGraph hashes the id of every task.
  __pregel_resume_map: Object.keys(answers).length > 0 ? answers : undefined,
  [WATCHER]: watch,
});

/** Nodes to stop at: all, or these. */
export type NodeChoice = "*" | readonly string[] | undefined;

/** One call of a graph or subgraph, also of one that a node calls by hand. */
export interface Loop {
  graph: Graph;
  namespace: string;
  interruptBefore: NodeChoice;
  interruptAfter: NodeChoice;
  /** For a subgraph, that of the task that called it. */
  config: RunnableConfig;
  store: BaseStore | undefined;
  /** Adds to the `configurable` of every task in it. */
  configure(values: Record<string, unknown>): void;
}

export interface LoopHooks {
  /** Awaited once in each superstep, before its nodes are set going. */
  beforeNodes(): Promise<void>;
  /** Awaited after that, as late as can be: before any code of the user's runs for those nodes. */
  beforeCode(): Promise<void>;
  /** Awaited before a `task()` of the functional API starts. */
  beforeTask(name: string): Promise<void>;
  onRetry(task: { id: string; name: string }, attempt: number): void;
  /** Awaited before the caller goes on, unless the loop threw. `output` is set if it ran to its end. */
  afterLoop(ended: { output: unknown } | undefined): Promise<void>;
}

export type LoopWatcher = (loop: Loop) => LoopHooks;

const WATCHER = "__meta_harness_watcher";

interface PregelTask {
  id: string;
  retry_policy?: unknown;
  timeout?: unknown;
  name: string;
  proc: {
    invoke(input: unknown, config: unknown): Promise<unknown>;
    /** In a sequence of a node and its writers, the node. An untraced one does nothing observable but call `func`. */
    first?: { trace?: boolean; func?(input: unknown, config: unknown): unknown };
  };
}

interface LoopParts {
  loop: Pick<Loop, "config" | "interruptBefore" | "interruptAfter"> & {
    status: string;
    /** Set if the run has callbacks. */
    manager?: { handlers: unknown[] };
    output: unknown;
    tasks: Record<string, PregelTask>;
    checkpointPendingWrites: [taskId: string, channel: string, value: unknown][];
    store?: { store: BaseStore };
    acceptPush(...given: unknown[]): Promise<PregelTask | undefined>;
  };
  runner: { tick(options: unknown): Promise<void> };
}

function watchAttempts(task: PregelTask, { onRetry }: LoopHooks, before?: () => Promise<void>): void {
  const { proc } = task;
  let attempts = 0;
  task.proc = {
    async invoke(input, config) {
      if (++attempts > 1) onRetry(task, attempts);
      await before?.();
      return proc.invoke(input, config);
    },
  };
}

const copyWith = <Base extends object>(base: Base, changes: Partial<Base>): Base =>
  Object.assign(Object.create(Object.getPrototypeOf(base)), base, changes);

/** Lets LangGraph set a plain function's node going, and has only the function wait. False for any other task. */
function holdInside(task: PregelTask, before: () => Promise<void>): boolean {
  const { first } = task.proc;
  // The wait must not count towards a time-out.
  if (!first?.func || first.trace !== false || task.timeout !== undefined) return false;
  // Only LangGraph's own wrapper of a function is copied. Another class may have private fields, which a copy lacks.
  if (!Object.hasOwn(Object.getPrototypeOf(first), "_tracedInvoke")) return false;
  const func = (input: unknown, config: unknown): unknown => before().then(() => first.func?.(input, config));
  task.proc = copyWith(task.proc, { first: copyWith(first, { func }) });
  return true;
}

/** Two answers at one checkpoint may update one key. A channel without a reducer would refuse the pair, so the later wins. */
function dropOverwritten(graph: Graph, loop: LoopParts["loop"]): void {
  loop.checkpointPendingWrites = loop.checkpointPendingWrites.filter(
    ([taskId, channel], index, all) =>
      taskId !== NO_TASK ||
      graph.channels[channel]?.lc_graph_name !== "LastValue" ||
      all.findLastIndex((write) => write[0] === NO_TASK && write[1] === channel) === index,
  );
}

function attach(graph: Graph, { loop, runner }: LoopParts, watch: LoopWatcher): LoopHooks {
  const hooks = watch({
    graph,
    namespace: loop.config.configurable?.checkpoint_ns ?? "",
    interruptBefore: loop.interruptBefore,
    interruptAfter: loop.interruptAfter,
    config: loop.config,
    get store() {
      return loop.store?.store;
    },
    set store(store) {
      if (loop.store && store) loop.store.store = store;
    },
    configure(values) {
      loop.config = { ...loop.config, configurable: { ...loop.config.configurable, ...values } };
    },
  });
  dropOverwritten(graph, loop);
  const [tick, acceptPush] = [runner.tick.bind(runner), loop.acceptPush.bind(loop)];
  runner.tick = async (options) => {
    await hooks.beforeNodes();
    const tasks = Object.values(loop.tasks);
    // A callback would hear that the node has started.
    const mayStart = !loop.manager?.handlers.length && graph.stepTimeout === undefined;
    if (!mayStart || !tasks.every((task) => holdInside(task, hooks.beforeCode))) await hooks.beforeCode();
    for (const task of tasks) if (task.retry_policy ?? graph.retryPolicy) watchAttempts(task, hooks);
    return tick(options);
  };
  loop.acceptPush = async (...given) => {
    const task = await acceptPush(...given);
    if (task) watchAttempts(task, hooks, () => hooks.beforeTask(task.name));
    return task;
  };
  return hooks;
}

/**
 * Has each loop that runs under `runSettings` report to their watcher; other graphs in the process are left alone. No
 * public hook sees a graph that a node calls by hand, or can hold a node back until its checkpoint is on disk.
 */
export function watchLoops(Pregel: { prototype: object }): void {
  const prototype = Pregel.prototype as { _runLoop(this: Graph, parts: LoopParts): Promise<void>; [WATCHER]?: true };
  const runLoop = prototype._runLoop;
  // Another copy of this package may share the LangGraph.
  if (prototype[WATCHER]) return;
  Object.defineProperty(prototype, WATCHER, { value: true });
  prototype._runLoop = async function (parts) {
    const { loop } = parts;
    const watch: LoopWatcher | undefined = loop.config.configurable?.[WATCHER];
    const hooks = watch && attach(this, parts, watch);
    await runLoop.call(this, parts);
    await hooks?.afterLoop(loop.status === "done" ? { output: loop.output } : undefined);
  };
}
