import { setMaxListeners } from "node:events";
import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import type { RunnableConfig } from "@langchain/core/runnables";
import { GraphInterrupt, getConfig, InMemoryStore, type StreamMode } from "@langchain/langgraph";
import { hashOf } from "../../base/hash.ts";
import type { ItemChange } from "../../store/operations/items.ts";
import { type HostContext, runningStep } from "../branch-context.ts";
import type { ClaimedBranch } from "../claimed-branch.ts";
import { startDeadline } from "../deadline.ts";
import type { Ending, Need } from "../needs.ts";
import { ServedTurn, servedRequestOf } from "../served/turn.ts";
import { contextOf, type Step } from "../step-context.ts";
import { amend } from "./amend.ts";
import { BranchThread } from "./branch-thread.ts";
import { Checkpointer } from "./checkpointer.ts";
import { type Amendment, ROOT, type Values } from "./graph-state.ts";
import { ItemStore } from "./item-store.ts";
import { breakpoints, checkNextNodes, type Graph, stateKeysOf, type Topology, topologyOf } from "./topology.ts";

/** The modes in which a subgraph's chunks stand on their own. The others would pass for the outer graph's. */
const SUBGRAPH_MODES = ["messages", "custom", "tools"];

/** `--config` holds configurable values, or is shaped like LangGraph's config. */
function configOf(branch: ClaimedBranch): RunnableConfig & { context?: Values } {
  const { configurable, recursionLimit, maxConcurrency, context, ...loose } = branch.input.config;
  const values = { ...loose, ...(configurable as Values) };
  return {
    configurable: { thread_id: branch.row.line_id, ...values },
    context: (context as Values) ?? (Object.keys(values).length > 0 ? values : undefined),
    recursionLimit: recursionLimit as number | undefined,
    maxConcurrency: maxConcurrency as number | undefined,
  };
}

/**
 * A task's id comes from its checkpoint's. Beside parallel work in a workspace, a subgraph's checkpoints are not
 * committed and get new ids in the next attempt, so its nodes are named by their place under the outer task.
 */
function stableKey(taskId: string, config: RunnableConfig | undefined): string {
  const outer = String(config?.configurable?.checkpoint_ns).split("|").slice(0, -1).join("|");
  if (outer.split(":").length !== 2) return taskId;
  return hashOf(JSON.stringify([outer, config?.metadata?.langgraph_step, config?.metadata?.langgraph_path])).slice(
    0,
    32,
  );
}

/** One run of a LangGraph graph, from the branch's state until it ends or must wait. */
class GraphRun {
  private readonly thread: BranchThread;
  private readonly graph: Graph;
  private readonly steps = new Map<string, { step: Step; context: HostContext }>();
  private readonly needs: Need[] = [];
  /** Follows the branch's signal only during the run: after a cached node, LangGraph leaves a later abort unhandled. */
  private readonly stopper = new AbortController();
  private stopDeadline = (): void => {};

  constructor(
    private readonly branch: ClaimedBranch,
    private readonly topology: Topology,
  ) {
    const { root } = topology;
    this.thread = new BranchThread(branch, {
      commitsInput: !root.builder,
      served: servedRequestOf(branch)?.metadata,
      onTaskSaved: (taskId) => this.absorb(taskId),
      onProgress: (next) => this.restartDeadline(next),
    });
    this.graph = root.withConfig({}) as Graph;
    this.graph.checkpointer = new Checkpointer({ open: () => this.thread, ids: () => [branch.row.line_id] });
    // A store of another kind is durable already.
    if (!root.store || root.store instanceof InMemoryStore) {
      const access = { store: branch.around.store, write: (item: ItemChange) => branch.write({ item }) };
      this.graph.store = new ItemStore(access, branch.code?.index ?? root.store?.indexConfig);
    }
  }

  async run(): Promise<Ending> {
    const running = { isStep: true, lease: this.branch.lease, context: () => this.currentContext() };
    const stop = (): void => this.stopper.abort(this.branch.signal.reason);
    setMaxListeners(0, this.stopper.signal);
    this.branch.signal.addEventListener("abort", stop);
    try {
      this.branch.signal.throwIfAborted();
      return await runningStep.run(running, () => this.advance());
    } catch (error) {
      if (!this.branch.signal.aborted) {
        for (const { step } of this.steps.values()) step.children.length = 0;
        this.thread.collect({ withInterrupts: false });
        for (const taskId of this.steps.keys()) this.absorb(taskId);
        this.branch.savesOnFailure = !this.branch.hasWorkspace;
      }
      throw error;
    } finally {
      this.branch.signal.removeEventListener("abort", stop);
      this.stopDeadline();
    }
  }

  private async advance(): Promise<Ending> {
    const { branch, thread, topology } = this;
    const config = { ...configOf(branch), signal: this.stopper.signal };
    const served = servedRequestOf(branch);
    if (served) return this.serve(new ServedTurn(branch, served, thread, this.graph, topology), config);
    const resuming = branch.state.get(["turn"]) === branch.spec.turn;
    if (resuming) checkNextNodes(topology, thread.state);
    // A new turn drops one that its predecessor never got to.
    const amendment = branch.state.get<Amendment>(["amendment"]);
    branch.state.remove(["amendment"]);
    if (resuming) {
      if (amendment) await amend(this.graph, topology, thread.state, amendment, config);
      // LangGraph takes any resume as leave to pass a breakpoint, also one after a crash.
      const stops = this.unanswered(breakpoints(topology, thread.state));
      if (stops.length > 0) return { needs: stops, next: thread.next };
    }
    branch.state.set(["kind"], "graph");
    branch.state.set(["keys"], stateKeysOf(topology));

    this.restartDeadline(thread.next);
    await this.stream(resuming ? null : (branch.input.input ?? {}), config, resuming);
    thread.collect({ withInterrupts: true });
    const needs = [...this.needs, ...this.unanswered([...thread.questions(), ...breakpoints(topology, thread.state)])];
    if (needs.length > 0) {
      for (const { step } of this.steps.values()) branch.absorb({ children: step.children });
      return { needs, next: thread.next };
    }
    return this.ending(config);
  }

  private async serve(turn: ServedTurn, config: RunnableConfig): Promise<Ending> {
    const { branch, thread, needs } = this;
    branch.state.set(["kind"], "graph");
    branch.state.set(["keys"], stateKeysOf(this.topology));
    await turn.run((answers) => this.streamOptions(config, answers));
    thread.collect({ withInterrupts: true });
    if (needs.length === 0) return turn.ending(config);
    for (const { step } of this.steps.values()) branch.absorb({ children: step.children });
    return { needs, next: thread.next };
  }

  private streamOptions(config: RunnableConfig, answers: Values): RunnableConfig & { durability: "sync" } {
    // An unset one would replace the graph's own.
    const given = Object.fromEntries(Object.entries(config).filter(([, value]) => value !== undefined));
    return {
      ...given,
      durability: "sync",
      callbacks: this.branch.stream || !this.graph.builder ? [this.taskWatcher()] : undefined,
      configurable: {
        ...config.configurable,
        // Subgraphs read their durability from here.
        __pregel_durability: "sync",
        __pregel_resume_map: answers,
      },
    };
  }

  private async stream(input: unknown, config: RunnableConfig, resuming: boolean): Promise<void> {
    const { branch, graph } = this;
    const { stream } = branch;
    const open = resuming ? this.thread.questions().filter(({ id }) => id && branch.answers.has(id)) : [];
    const answers = Object.fromEntries(open.map(({ id }) => [id, branch.answers.get(id as string)]));
    const chunks = await graph.stream(input as never, {
      ...this.streamOptions(config, answers),
      recursionLimit: config.recursionLimit ?? graph.config?.recursionLimit ?? Number.MAX_SAFE_INTEGER,
      streamMode: (stream?.modes as StreamMode[] | undefined) ?? ["custom"],
      subgraphs: true,
    });
    for await (const [namespace, mode, chunk] of chunks) {
      if (namespace.length === 0 || SUBGRAPH_MODES.includes(mode)) stream?.send(mode, chunk);
    }
  }

  /** LangGraph awaits this before each task: it holds back the functional API's tasks, and sees retries. */
  private taskWatcher(): BaseCallbackHandler {
    const attempts = new Map<string, number>();
    const { branch, thread, graph } = this;
    const restartDeadline = this.restartDeadline.bind(this);
    const watcher = BaseCallbackHandler.fromMethods({
      async handleChainStart(_chain, _inputs, _runId, _parentRunId, tags, metadata) {
        if (!tags?.some((tag) => tag.startsWith("graph:step:"))) return;
        const task = String(metadata?.langgraph_checkpoint_ns);
        const attempt = (attempts.get(task) ?? 0) + 1;
        attempts.set(task, attempt);
        if (attempt > 1) branch.stream?.send("retry", { step: metadata?.langgraph_node, attempt });
        if (graph.builder) return;
        // The writes of the task before reach the checkpointer a little after its result reaches the caller.
        await new Promise<void>((resolve) => branch.around.ports.clock.after(0, resolve));
        await thread.barrier();
        restartDeadline([String(metadata?.langgraph_node)]);
      },
    });
    return Object.assign(watcher, { awaitHandlers: true, raiseError: true });
  }

  private async ending(config: RunnableConfig): Promise<Ending> {
    const { values, next } = await this.graph.getState(config);
    if (next.length > 0) {
      // A breakpoint in a graph that a node calls by hand, which we could not see ahead.
      const value = { before: this.thread.next, after: [] };
      return { needs: this.unanswered([{ value }]), next: this.thread.next };
    }
    const keys = this.graph.outputChannels;
    if (typeof keys === "string") return { result: this.thread.state.find(ROOT)?.values[keys] };
    return { result: Object.fromEntries(Object.entries(values).filter(([key]) => keys.includes(key))) };
  }

  /** A stop without an id, such as a `NodeInterrupt`, takes no value and asks anew each time it is met. */
  private unanswered(questions: readonly { id?: string; value: unknown }[]): Need[] {
    const { answers } = this.branch;
    let count = 0;
    const freshId = (): string => {
      do count++;
      while (answers.has(`continue-${count}`));
      return `continue-${count}`;
    };
    return questions
      .filter(({ id }) => id === undefined || !answers.has(id))
      .map(({ id = freshId(), value }) => ({ reason: "answer", id, value }));
  }

  private currentContext(): HostContext {
    const config = getConfig();
    const taskId: string = config?.configurable?.__pregel_task_id ?? "graph";
    const known = this.steps.get(taskId);
    if (known) return known.context;
    const { branch } = this;
    const step: Step = {
      key: stableKey(taskId, config),
      events: [],
      children: [],
      get signal() {
        const own = getConfig()?.signal;
        return own ? AbortSignal.any([branch.signal, own]) : branch.signal;
      },
      suspend: async (need) => {
        this.needs.push(need);
        // Without a question it stops the graph and writes nothing, so the node runs again.
        throw new GraphInterrupt();
      },
    };
    const context = contextOf(branch, step);
    this.steps.set(taskId, { step, context });
    return context;
  }

  private absorb(taskId: string): void {
    const known = this.steps.get(taskId);
    if (known) this.branch.absorb(known.step);
    this.steps.delete(taskId);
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
  return new GraphRun(branch, await topologyOf(exported, configOf(branch))).run();
}
