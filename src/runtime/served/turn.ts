// A turn of a served LangGraph app, on its worker. Unlike a branch that `run` starts, it does not wait at an interrupt:
// it completes, with the question in its state, and the answer comes as the next turn, on whatever code is served by then.
import type { RunnableConfig } from "@langchain/core/runnables";
import { Command, Send } from "@langchain/langgraph";
import { MetaHarnessError } from "../../base/errors.ts";
import { discardTurn } from "../../store/operations/turns.ts";
import type { ClaimedBranch } from "../claimed-branch.ts";
import { type BranchInput, isServedTurn } from "../definition.ts";
import type { BranchThread } from "../graph/branch-thread.ts";
import type { Values } from "../graph/graph-state.ts";
import { breakpoints, checkNextNodes, type Graph, type Topology } from "../graph/topology.ts";
import type { Ending } from "../needs.ts";
import { ApiEvents } from "./events.ts";
import { REFUSED, THREAD_EVENT, ThreadEvents } from "./thread-events.ts";

type Target = string | { node: string; input?: unknown };

export interface ApiCommand {
  resume?: unknown;
  update?: unknown;
  goto?: Target | Target[] | null;
}

export interface StateUpdate {
  values?: unknown;
  command?: ApiCommand | null;
  as_node?: string | null;
}

/** What a caller asked for besides the input and the config, in the API's words. */
export interface ServedRequest {
  run_id: string;
  /** Given to nodes, and kept with each checkpoint. */
  metadata: Values;
  tags?: string[];
  command?: ApiCommand;
  strict_resume?: boolean;
  interrupt_before?: "*" | string[];
  interrupt_after?: "*" | string[];
  subgraphs?: boolean;
  /** Set for a turn that only updates the state. */
  supersteps?: { updates: StateUpdate[] }[];
  checkpoint?: { checkpoint_id?: string; checkpoint_ns?: string };
}

export interface ServedInput extends BranchInput {
  served: ServedRequest;
}

export const servedRequestOf = ({ row, input }: ClaimedBranch): ServedRequest | undefined =>
  isServedTurn(row, input) ? (input as ServedInput).served : undefined;

/** What a turn without input found when it began. After a crash it must answer and pass these, and no later ones. */
interface Start {
  turn: string;
  questions: string[];
  breakpoints: string[];
}

/** The name of what a turn threw. Its message is the branch's error. */
export const THROWN = "thrown";

export const isKeyedById = (resume: unknown): resume is Values =>
  typeof resume === "object" &&
  resume !== null &&
  Object.keys(resume).length > 0 &&
  Object.keys(resume).every((key) => /^[0-9a-f]{32}$/.test(key));

/** Null if there is nothing but the answers, which LangGraph also takes from the config. */
function commandOf({ update, goto }: ApiCommand, resume?: Values): Command | null {
  const targets = [goto ?? []].flat().map((to) => (typeof to === "string" ? to : new Send(to.node, to.input)));
  if (targets.length === 0 && Object.keys(update ?? {}).length === 0) return null;
  return new Command({ update: (update ?? undefined) as Values | undefined, goto: targets, resume });
}

export class ServedTurn {
  private readonly events: ApiEvents;
  private readonly topology: Topology;

  constructor(
    private readonly branch: ClaimedBranch,
    private readonly request: ServedRequest,
    private readonly thread: BranchThread,
    /** This claim's own copy. */
    private readonly graph: Graph,
    topology: Topology,
  ) {
    this.events = new ApiEvents(branch.stream);
    graph.interruptBefore = this.request.interrupt_before ?? graph.interruptBefore;
    graph.interruptAfter = this.request.interrupt_after ?? graph.interruptAfter;
    this.topology = { ...topology, graphs: new Map(topology.graphs).set("", graph) };
  }

  /** `optionsWith` gives the options of LangGraph's `stream`, with the answers to interrupts by their ids. */
  async run(optionsWith: (answers: Values) => RunnableConfig): Promise<void> {
    const { branch, request, events } = this;
    if (request.supersteps) return this.update(request.supersteps, optionsWith({}));
    // The SDK takes a second one for a new attempt, and drops what the step that was cut off had streamed.
    events.send("metadata", { run_id: request.run_id, attempt: branch.lease.fence });
    try {
      const plan = await this.plan();
      if (plan) await this.stream(plan.input, optionsWith(plan.answers));
    } catch (error) {
      if (error instanceof Error) events.send(THROWN, error.name);
      throw error;
    }
  }

  async ending(config: RunnableConfig): Promise<Ending> {
    const { values, next, tasks } = await this.graph.getState(config);
    // A task that has its answer and has finished still lists the question, while others of its step wait.
    const open = new Set(this.thread.questions().map(({ id }) => id));
    const interrupts = tasks.flatMap((task) => task.interrupts).filter(({ id }) => open.has(id));
    // A task that has taken one answer and asks again counts as written, so `next` misses it.
    if (next.length === 0 && interrupts.length === 0) return { result: values };
    return { result: { ...values, __interrupt__: interrupts }, next: this.thread.next };
  }

  /** Gives nothing if an earlier claim had reached a breakpoint, which going on would pass. */
  private async plan(): Promise<{ input: unknown; answers: Values } | undefined> {
    const { branch, thread, topology } = this;
    const { command } = this.request;
    const { turn } = branch.spec;
    const stored = branch.state.get<Start>(["start"]);
    const earlier = stored?.turn === turn ? stored : undefined;
    const hasBegun = earlier !== undefined || branch.state.get(["turn"]) === turn;
    const input = branch.input.input ?? null;
    if (!hasBegun && !command && input !== null) return { input, answers: {} };

    checkNextNodes(topology, thread.state);
    const questions = thread.questions().flatMap(({ id }) => id ?? []);
    const stops = breakpoints(topology, thread.state).map(({ id }) => id);
    if (hasBegun) {
      if (stops.some((id) => !earlier?.breakpoints.includes(id))) return undefined;
      return { input: null, answers: this.answersTo(questions.filter((id) => earlier?.questions.includes(id))) };
    }
    await this.checkAnswered(questions);
    branch.state.set(["start"], { turn, questions, breakpoints: stops } satisfies Start);
    const answers = this.answersTo(questions);
    if (this.events.wants(THREAD_EVENT) && Object.keys(answers).length > 0) {
      const params = { namespace: [], timestamp: Date.now(), data: { interrupt_ids: Object.keys(answers).sort() } };
      this.events.send(THREAD_EVENT, { method: "input.answered", params });
    }
    return { input: commandOf(command ?? {}, Object.keys(answers).length > 0 ? answers : undefined), answers };
  }

  /** By id, since a bare answer that is sent again after a crash would go to a question that nobody has seen. */
  private answersTo(questions: readonly string[]): Values {
    const resume = this.request.command?.resume ?? undefined;
    if (resume === undefined) return {};
    if (!isKeyedById(resume)) return Object.fromEntries(questions.map((id) => [id, resume]));
    return Object.fromEntries(questions.filter((id) => id in resume).map((id) => [id, resume[id]]));
  }

  private async checkAnswered(questions: readonly string[]): Promise<void> {
    const { strict_resume, command } = this.request;
    const resume = command?.resume ?? undefined;
    if (!strict_resume || resume === undefined) return;
    const isKeyed = isKeyedById(resume);
    const interrupt_ids = isKeyed ? Object.keys(resume).filter((id) => !questions.includes(id)) : [];
    if (isKeyed ? interrupt_ids.length === 0 : questions.length === 1) return;
    // It needs no fence: any claim of this turn finds the same questions.
    await this.branch.around.store.write(discardTurn, this.branch.row.id);
    const reason = !isKeyed && questions.length > 1 ? "ambiguous" : "not_pending";
    this.events.send(REFUSED, { reason, interrupt_ids, pending_ids: questions });
    const message = `The answer does not name an open interrupt. Open are: ${questions.join(", ") || "none"}.`;
    throw Object.assign(new MetaHarnessError("unknown_request", message), { name: "UnknownInterruptError" });
  }

  private async stream(input: unknown, base: RunnableConfig): Promise<void> {
    const { graph, events, branch } = this;
    const { run_id, metadata, tags, subgraphs = false } = this.request;
    const { fence } = branch.lease;
    const options = {
      ...base,
      // A trace's id can be used once.
      ...(fence === 1 && { runId: run_id }),
      ...(tags && { tags }),
      metadata: { ...metadata, run_attempt: fence },
      streamMode: events.sources,
      subgraphs,
    };
    if (events.wants(THREAD_EVENT)) {
      const shown = new ThreadEvents();
      for await (const event of await graph.streamEvents(input as never, { ...options, version: "v3" }))
        for (const one of shown.from(event)) events.send(THREAD_EVENT, one, one.method);
      return;
    }
    const take = (chunk: unknown): void =>
      events.take(...((subgraphs ? chunk : [[], ...(chunk as unknown[])]) as Parameters<ApiEvents["take"]>));
    if (!events.wants("events")) {
      for await (const chunk of await graph.stream(input as never, options)) take(chunk);
      return;
    }
    let rootRunId: string | undefined;
    for await (const event of graph.streamEvents(input as never, { ...options, version: "v2" })) {
      rootRunId ??= event.run_id;
      if (event.event === "on_chain_stream" && event.run_id === rootRunId) take(event.data.chunk);
      else if (!event.tags?.includes("langsmith:hidden")) events.send("events", event);
    }
  }

  private async update(supersteps: NonNullable<ServedRequest["supersteps"]>, config: RunnableConfig): Promise<void> {
    const { state, spec } = this.branch;
    const updated = state.get<{ turn: string; count: number }>(["updated"]);
    for (const [index, { updates }] of supersteps.entries()) {
      if (updated?.turn === spec.turn && index < updated.count) continue;
      // It is committed with the update's checkpoint, so that no later claim applies the update again.
      state.set(["updated"], { turn: spec.turn, count: index + 1 });
      const configurable = { ...config.configurable, checkpoint_ns: "", ...(index === 0 && this.request.checkpoint) };
      const given = updates.map(({ values, command, as_node }) => ({
        values: command ? commandOf(command) : values,
        asNode: as_node ?? undefined,
      }));
      await this.graph.bulkUpdateState({ configurable }, [{ updates: given }]);
    }
  }
}
