// Runs a LangGraph graph as a branch. LangGraph does the running; this file gives it a checkpointer and a store, holds
// each node back until what it builds on is committed, and turns interrupts and breakpoints into a wait.
import { setMaxListeners } from "node:events";
import type { RunnableConfig } from "@langchain/core/runnables";
import {
  type BaseStore,
  GraphInterrupt,
  GraphRecursionError,
  getConfig,
  InMemoryStore,
  type StreamMode,
} from "@langchain/langgraph";
import { Pregel } from "@langchain/langgraph/pregel";
import { MetaHarnessError } from "../../base/errors.ts";
import { nextTurn } from "../../store/clock.ts";
import type { ItemChange } from "../../store/operations/items.ts";
import { type HostContext, type Running, runningStep } from "../branch-context.ts";
import type { ClaimedBranch } from "../claimed-branch.ts";
import { startDeadline } from "../deadline.ts";
import type { Ending, Need } from "../needs.ts";
import { ServedTurn, servedRequestOf } from "../served/turn.ts";
import { contextOf, type Step } from "../step-context.ts";
import { amend } from "./amend.ts";
import { BranchThread } from "./branch-thread.ts";
import { Checkpointer } from "./checkpointer.ts";
import { type Amendment, ROOT, type Values } from "./graph-state.ts";
import {
  type Graph,
  isResuming,
  isUntracked,
  type Loop,
  type LoopHooks,
  runSettings,
  taskIdOf,
  watchLoops,
} from "./internals.ts";
import { ItemStore } from "./item-store.ts";
import { Questions } from "./questions.ts";
import { nodeKeyOf, noteCaller, ToolKeys } from "./task-keys.ts";
import { checkNextNodes, checkNodesOf, configOf, stateKeysOf, stopsOf, type Topology, topologyOf } from "./topology.ts";

watchLoops(Pregel);

/** Where a graph that loops for ever stops, unless it or its config sets a limit. */
const DEFAULT_STEP_LIMIT = 10_000;

/** The modes in which a subgraph's chunks stand on their own. The others would pass for the outer graph's. */
const SUBGRAPH_MODES = ["messages", "custom", "tools"];

/** Gives the store that serves in place of an in-memory one. */
type RunningGraph = Running & { storeFor?(seeds: InMemoryStore): BaseStore };

/** Code that uses the store's own variable in a node must see what `config.store` sees. */
function redirect(seeds: InMemoryStore): void {
  if (Object.hasOwn(seeds, "batch")) return;
  const inMemory = seeds.batch.bind(seeds);
  seeds.batch = (operations) =>
    (runningStep.getStore() as RunningGraph | undefined)?.storeFor?.(seeds).batch([...operations] as never) ??
    inMemory(operations);
}

/** A node while it runs. */
interface Task {
  step: Step;
  context: HostContext;
  /** What it has suspended on. They no longer count once it has finished. */
  needs: Need[];
  tools: ToolKeys;
}

/** One run of a LangGraph graph, from the branch's state until it ends or must wait. */
class GraphRun {
  private readonly thread: BranchThread;
  private readonly questions: Questions;
  private readonly graph: Graph;
  private readonly tasks = new Map<string, Task>();
  /** The calls of subgraphs that have breakpoints, by namespace. */
  private readonly guarded = new Map<string, Loop>();
  /** Follows the branch's signal only during the run: after a cached node, LangGraph leaves a later abort unhandled. */
  private readonly stopper = new AbortController();
  private stopDeadline = (): void => {};
  private steps = 0;
  private ended: { output: unknown } | undefined;

  constructor(
    private readonly branch: ClaimedBranch,
    private readonly topology: Topology,
  ) {
    const { root } = topology;
    this.thread = new BranchThread(branch, {
      commitsInput: !root.builder,
      served: servedRequestOf(branch)?.metadata,
      // A commit takes until the next turn of the event loop to be on its way.
      whileSaving: () => nextTurn(branch.around.ports.clock),
      stopsAt: (namespace, saved) => stopsOf(this.guarded.get(namespace), saved),
      onTaskSaved: (taskId) => this.absorb(taskId),
      onProgress: (next) => this.restartDeadline(next),
    });
    this.questions = new Questions(branch, this.thread, topology);
    this.graph = root.withConfig({}) as Graph;
    this.graph.checkpointer = new Checkpointer({ open: () => this.thread, ids: () => [branch.row.line_id] });
    this.graph.store = this.storeFor(root.store);
  }

  async run(): Promise<Ending> {
    const { branch } = this;
    const running: RunningGraph = {
      isStep: true,
      lease: branch.lease,
      context: () => this.currentContext(),
      storeFor: (seeds) => this.storeFor(seeds),
    };
    const stop = (): void => this.stopper.abort(branch.signal.reason);
    setMaxListeners(0, this.stopper.signal);
    branch.signal.addEventListener("abort", stop);
    try {
      branch.signal.throwIfAborted();
      return await runningStep.run(running, () => this.advance());
    } catch (error) {
      if (!branch.signal.aborted) {
        for (const { step } of this.tasks.values()) step.children.length = 0;
        this.thread.collect({ withInterrupts: false });
        for (const taskId of this.tasks.keys()) this.absorb(taskId);
        branch.savesOnFailure ||= !branch.hasWorkspace;
      }
      throw error;
    } finally {
      branch.signal.removeEventListener("abort", stop);
      this.stopDeadline();
    }
  }

  private async advance(): Promise<Ending> {
    const { branch, thread, topology, questions } = this;
    const config = { ...configOf(branch.input, branch.row.line_id), signal: this.stopper.signal };
    const served = servedRequestOf(branch);
    if (served) return this.serve(new ServedTurn(branch, served, thread, this.graph, topology), config);
    const resuming = branch.state.get(["turn"]) === branch.spec.turn;
    if (resuming) checkNextNodes(topology, thread.state);
    // A new turn drops one that its predecessor never got to.
    const amendment = branch.state.get<Amendment>(["amendment"]);
    branch.state.remove(["amendment"]);
    if (resuming && amendment) await amend(this.graph, topology, thread.state, amendment, config);
    const answers = resuming ? questions.takeAnswers() : {};
    // LangGraph takes any resume as leave to pass a breakpoint, also one after a crash.
    if (resuming && questions.isAtBreakpoint) return { needs: questions.open(), next: thread.next };
    this.describeGraph();

    this.restartDeadline(thread.next);
    await this.stream(resuming ? null : (branch.input.input ?? {}), this.streamOptions(config, answers));
    thread.collect({ withInterrupts: true });
    return this.ended ? { result: this.resultOf(this.ended.output) } : this.ending(config);
  }

  private async serve(turn: ServedTurn, config: RunnableConfig): Promise<Ending> {
    this.describeGraph();
    await turn.run((answers) => this.streamOptions(config, answers));
    this.thread.collect({ withInterrupts: true });
    const needs = this.ended ? [] : this.takeNeeds();
    return needs.length === 0 ? turn.ending(config) : { needs, next: this.thread.next };
  }

  /** For those who read the state without the graph's code. */
  private describeGraph(): void {
    this.branch.state.set(["kind"], "graph");
    this.branch.state.set(["keys"], stateKeysOf(this.topology));
  }

  /** `answers` go to interrupts by their ids. */
  private streamOptions(config: RunnableConfig, answers: Values): RunnableConfig & { durability: "sync" } {
    // An unset one would replace the graph's own.
    const given = Object.fromEntries(Object.entries(config).filter(([, value]) => value !== undefined));
    const settings = runSettings((loop) => this.watch(loop), answers);
    return { ...given, durability: "sync", configurable: { ...config.configurable, ...settings } };
  }

  private async stream(input: unknown, config: RunnableConfig): Promise<void> {
    const { branch, graph } = this;
    const { stream } = branch;
    const own = config.recursionLimit ?? graph.config?.recursionLimit;
    const recursionLimit = own ?? (branch.code ? DEFAULT_STEP_LIMIT : Number.MAX_SAFE_INTEGER);
    try {
      const streamMode = (stream?.modes as StreamMode[] | undefined) ?? ["custom"];
      const chunks = await graph.stream(input as never, { ...config, recursionLimit, streamMode, subgraphs: true });
      for await (const [namespace, mode, chunk] of chunks) {
        if (namespace.length === 0 || SUBGRAPH_MODES.includes(mode)) stream?.send(mode, chunk);
      }
    } catch (error) {
      // A graph that a node calls may have reached a lower limit of its own.
      if (own !== undefined || !(error instanceof GraphRecursionError) || this.steps < recursionLimit) throw error;
      throw new MetaHarnessError(
        "step_limit",
        `The graph took ${recursionLimit} steps without ending. resume lets it take as many more; ` +
          "to set another limit, give --config a recursionLimit.",
      );
    }
  }

  private watch(loop: Loop): LoopHooks {
    const { branch, thread } = this;
    const { namespace, graph } = loop;
    if (namespace !== ROOT && isResuming(loop.config) && thread.state.isLive(namespace))
      checkNodesOf(graph, thread.state.nextOf(namespace));
    noteCaller(loop);
    if (namespace !== ROOT && (loop.interruptBefore?.length || loop.interruptAfter?.length))
      this.guarded.set(namespace, loop);
    // LangGraph lets a subgraph use its own store where the graphs around it have none.
    if (graph.store && graph !== this.graph && !this.topology.root.store && loop.store === this.graph.store)
      loop.store = this.storeFor(graph.store);
    return {
      // A graph without I/O would otherwise keep the worker from its other branches and from signals.
      beforeNodes: () => {
        this.steps++;
        return nextTurn(branch.around.ports.clock);
      },
      beforeCode: async () => {
        await thread.committed();
        branch.signal.throwIfAborted();
      },
      beforeTask: async (name) => {
        // The writes of the task before reach the checkpointer a little after its result reaches the caller.
        await nextTurn(branch.around.ports.clock);
        await thread.barrier();
        if (!graph.builder) this.restartDeadline([name]);
      },
      onRetry: ({ id, name }, attempt) => {
        this.tasks.get(id)?.tools.reset();
        branch.stream?.send("retry", { step: name, attempt });
      },
      afterLoop: async (ended) => {
        this.guarded.delete(namespace);
        if (graph === this.graph) this.ended = ended;
        await thread.committed();
      },
    };
  }

  /** A store of another kind is durable already. */
  private storeFor(compiled: BaseStore | undefined): BaseStore {
    if (compiled && !(compiled instanceof InMemoryStore)) return compiled;
    if (compiled) redirect(compiled);
    const { branch } = this;
    const access = { store: branch.around.store, write: (item: ItemChange) => branch.write({ item }) };
    return new ItemStore(access, branch.code?.index ?? compiled?.indexConfig, compiled);
  }

  private resultOf(output: unknown): unknown {
    const { graph } = this;
    const keys = graph.outputChannels;
    if (typeof keys === "string") return this.thread.state.find(ROOT)?.values[keys];
    const isKept = ([key]: [string, unknown]): boolean => keys.includes(key) && !isUntracked(graph, key);
    return Object.fromEntries(Object.entries(output as Values).filter(isKept));
  }

  /** What the nodes that have suspended wait for. Their children go into the commit that starts the wait. */
  private takeNeeds(): Need[] {
    for (const { step } of this.tasks.values()) this.branch.absorb({ children: step.children });
    return [...this.tasks.values()].flatMap((task) => task.needs);
  }

  /** For a graph that has stopped short of LangGraph's own end. */
  private async ending(config: RunnableConfig): Promise<Ending> {
    const { thread, questions } = this;
    const needs = [...this.takeNeeds(), ...questions.open()];
    if (needs.length > 0) return { needs, next: thread.next };
    const { values, next } = await this.graph.getState(config);
    // A breakpoint after the last node leaves nothing to do.
    if (next.length === 0) return { result: this.resultOf(values) };
    return { needs: questions.unanswered([{ value: { before: thread.next, after: [] } }]), next: thread.next };
  }

  private currentContext(): HostContext {
    const config = getConfig();
    const taskId = taskIdOf(config) ?? "graph";
    const task = this.tasks.get(taskId) ?? this.newTask(taskId, nodeKeyOf(config));
    const suffix = task.tools.suffix();
    if (suffix === "") return task.context;
    return contextOf(this.branch, Object.create(task.step, { key: { value: task.step.key + suffix } }));
  }

  private newTask(taskId: string, key: string): Task {
    const { branch } = this;
    const needs: Need[] = [];
    const step: Step = {
      key,
      events: [],
      children: [],
      get signal() {
        const own = getConfig()?.signal;
        return own ? AbortSignal.any([branch.signal, own]) : branch.signal;
      },
      async suspend(need) {
        needs.push(need);
        // Without a question it stops the graph and writes nothing, so the node runs again.
        throw new GraphInterrupt();
      },
    };
    const task = { step, needs, context: contextOf(branch, step), tools: new ToolKeys(taskId) };
    this.tasks.set(taskId, task);
    return task;
  }

  private absorb(taskId: string): void {
    const known = this.tasks.get(taskId);
    if (known) this.branch.absorb(known.step);
    this.tasks.delete(taskId);
  }

  private restartDeadline(next: readonly string[]): void {
    const { branch } = this;
    this.stopDeadline();
    this.stopDeadline = startDeadline(branch, next.join(", "), branch.spec.stepTimeoutMs, (error) =>
      branch.stop(error),
    );
  }
}

export async function runGraph(exported: object, branch: ClaimedBranch): Promise<Ending> {
  return new GraphRun(branch, await topologyOf(exported, configOf(branch.input, branch.row.line_id))).run();
}
