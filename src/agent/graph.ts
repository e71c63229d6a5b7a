import { Annotation, END, type StateGraph } from "@langchain/langgraph";
import type { ModelSpec } from "../model/spec.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { type Host, runNode } from "./node.ts";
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

interface AgentOptions<State> {
  /** The node that follows `submit`. By default the graph ends. */
  next?: string;
  /** Where the tools run, if not in the branch's own sandbox. The workspace is then never snapshotted. */
  sandbox?(state: State): Promise<Pick<Sandbox, "exec">> | undefined;
}

const STAGES: Stage[] = ["orient", "plan", "act", "tools", "verify", "submit"];

/**
 * Adds the agent's nodes to a graph. Enter at `orient`; `submit` sets `outcome` and goes on to `next`.
 * A lasting outage of the model is thrown with the code `model_outage`, and a sandbox's errors as they are.
 */
export function addAgent<Definition, State extends AgentValues, Update, Nodes extends string>(
  graph: StateGraph<Definition, State, Update, Nodes>,
  { next = END, sandbox }: AgentOptions<State> = {},
): StateGraph<Definition, State, Update, Nodes | Stage> {
  function hostOf(state: State): Host {
    const branch = hostBranch();
    const { blobs, signal } = branch;
    return {
      blobs,
      signal,
      emit: (type, data) => branch.emit(type, data),
      reserve: (worstCase, options) => branch.reserve(worstCase, options),
      pause: (reason, message, key) => branch.pause(reason, message, key),
      progress: (text) => branch.progress(text),
      exec: async (command, options) => ((await sandbox?.(state)) ?? branch).exec(command, { ...options, signal }),
      snapshot: async () => ((await sandbox?.(state)) ? undefined : branch.snapshot()),
    };
  }

  // LangGraph's types follow a chain of calls, not a loop.
  const open = graph as unknown as StateGraph<typeof agentChannels, State, Partial<AgentValues>, string>;
  for (const stage of STAGES) {
    const route = (state: State): string => (stage === "submit" && state.outcome ? next : (state.stage ?? "orient"));
    open.addNode(stage, (state: AgentValues) => runNode(hostOf(state as State), state, stage));
    open.addConditionalEdges(stage, route, stage === "submit" ? [...STAGES, next] : STAGES);
  }
  return graph as StateGraph<Definition, State, Update, Nodes | Stage>;
}
