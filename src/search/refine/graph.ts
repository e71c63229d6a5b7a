import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import type { BenchmarkInput } from "../../benchmark/settings.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import { searchChannels } from "../graph.ts";
import {
  benchmarkNode,
  gateNode,
  proposeNode,
  reportNode,
  startNode,
  updateFrontierNode,
  validateNode,
} from "../nodes.ts";
import { startingCandidate } from "../route.ts";
import { candidateScore } from "../score.ts";
import { settingsOf } from "../settings.ts";
import { conclusionOf, describeScreening } from "./account.ts";
import { evidenceFor, hintFor } from "./brief.ts";
import { diagnose } from "./diagnose.ts";
import { nextRefineStage, STAGES, startOf } from "./route.ts";
import { screen } from "./screen.ts";
import type { Diagnosis, RefineSettings, RefineState } from "./state.ts";

type Node = (state: RefineState, settings: RefineSettings) => Promise<Partial<RefineState>>;

/** When the source's score does not fit, such as after a split, its trials are replayed for as long as they do. */
const rescoreNode: Node = async (state, { evaluation, tasks, sourceBenchmark }) => {
  const start = startingCandidate(state);
  if (!start || sourceBenchmark === null) return {};
  const host = hostBranch();
  const input: BenchmarkInput = { settings: evaluation, tasks, harness: start.harness, parent: sourceBenchmark };
  const branchId = await host.spawn("rescore", "benchmark", input, { name: `0:${start.name}` });
  await host.join("rescore");
  const score = { ...(await candidateScore(host.reader, host.blobs, branchId)), model: state.model };
  return { pending: [{ ...start, score }] };
};

const diagnoseNode: Node = async (state, settings) => {
  const diagnosis = await diagnose(startOf(state), settings);
  for (const { occurrences: _, ...finding } of diagnosis.findings) hostBranch().emit("pattern_found", finding);
  return { diagnosis };
};

const proposeFixNode: Node = async (state, settings) => {
  const diagnosis = state.diagnosis as Diagnosis;
  const hint = [hintFor(diagnosis), state.hint].join("\n\n");
  const evidence = await evidenceFor(hostBranch().reader, diagnosis, settings);
  return proposeNode({ ...state, hint }, { ...settings, evidence });
};

/** The screen's forks do the work of a smoke trial. */
const validateFixNode: Node = (state, settings) =>
  validateNode(state, { ...settings, skipSmoke: settings.skipSmoke || state.diagnosis?.screen_skipped === null });

const screenNode: Node = async (state, settings) => {
  const { sites, screen_skipped: reason } = state.diagnosis as Diagnosis;
  const valid = state.pending.flatMap(({ name, harness, problem }) => (harness && !problem ? { name, harness } : []));
  if (valid.length === 0) return {};
  if (reason !== null) {
    hostBranch().emit("screen_skipped", { reason });
    return {};
  }
  const screenings = await screen(startOf(state), valid, sites, settings);
  for (const screening of screenings) hostBranch().emit("candidate_screened", screening);
  const pending = state.pending.map((candidate) => {
    const dropped = screenings.find((one) => one.candidate === candidate.name && !one.kept);
    return dropped
      ? { ...candidate, problem: `It did not pass the screen: ${describeScreening(dropped)}.` }
      : candidate;
  });
  return { pending, screens: [...state.screens, ...screenings] };
};

const concludeNode: Node = async (state) => {
  const conclusion = conclusionOf(state);
  hostBranch().emit("refinement_concluded", conclusion);
  return conclusion;
};

const withSettings = (node: Node) => async (state: RefineState) =>
  node(state, (await settingsOf(hostBranch().blobs, state)) as RefineSettings);

const onward = (state: RefineState) => nextRefineStage(state) ?? "conclude";

const State = Annotation.Root({
  ...searchChannels,
  diagnosis: Annotation<RefineState["diagnosis"]>,
  screens: Annotation<RefineState["screens"]>,
  outcome: Annotation<RefineState["outcome"]>,
  account: Annotation<RefineState["account"]>,
});

export const refineGraph = new StateGraph(State)
  .addNode("start", withSettings(startNode))
  .addNode("rescore", withSettings(rescoreNode))
  .addNode("diagnose", withSettings(diagnoseNode))
  .addNode("propose", withSettings(proposeFixNode))
  .addNode("validate", withSettings(validateFixNode))
  .addNode("screen", withSettings(screenNode))
  .addNode("benchmark", withSettings(benchmarkNode))
  .addNode("update_frontier", withSettings(updateFrontierNode))
  .addNode("gate", withSettings(gateNode))
  .addNode("conclude", withSettings(concludeNode))
  .addNode("report", withSettings(reportNode))
  .addEdge(START, "start")
  .addEdge("start", "rescore")
  .addEdge("rescore", "benchmark")
  .addEdge("propose", "validate")
  .addEdge("validate", "screen")
  .addEdge("screen", "benchmark")
  .addEdge("benchmark", "update_frontier")
  .addConditionalEdges("update_frontier", onward, [...STAGES, "conclude"])
  .addConditionalEdges("diagnose", onward, [...STAGES, "conclude"])
  .addConditionalEdges("gate", onward, [...STAGES, "conclude"])
  .addEdge("conclude", "report")
  // Taken again when a fork changes the final state, so that a higher budget makes another attempt.
  .addConditionalEdges("report", (state) => nextRefineStage(state) ?? END, [...STAGES, END]);
