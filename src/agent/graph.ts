import { Annotation, type StateGraph } from "@langchain/langgraph";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { ModelSpec } from "./model/spec.ts";
import type { AgentOutcome, AgentValues, Assignment, Effect, Stage } from "./state.ts";

/** Spread these into the state of a graph that embeds the agent. */
export const agentChannels = {
  harness: Annotation<string>,
  model: Annotation<ModelSpec>,
  assignment: Annotation<Assignment>,
  effects: Annotation<Effect[]>({ reducer: (effects, added) => effects.concat(added), default: () => [] }),
  fromSetAside: Annotation<boolean | undefined>,
  stage: Annotation<Stage | undefined>,
  outcome: Annotation<AgentOutcome | undefined>,
};

export interface AgentOptions<State> {
  /** The node that follows `submit`. By default the graph ends. */
  next?: string;
  /** Where the tools run, if not in the branch's own sandbox. The workspace is then never snapshotted. */
  sandbox?(state: State): Promise<Pick<Sandbox, "exec">>;
}

/**
 * Adds the agent's nodes to a graph. Enter at `orient`, and add an edge out of `submit`, which sets `outcome`.
 * A lasting outage of the model is thrown with the code `model_outage`, and a sandbox's errors as they are.
 */
export declare function addAgent<Definition, State extends AgentValues, Update, Nodes extends string>(
  graph: StateGraph<Definition, State, Update, Nodes>,
  options?: AgentOptions<State>,
): StateGraph<Definition, State, Update, Nodes | Stage>;
