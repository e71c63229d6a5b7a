// The program evaluator runs the user's own program on rows. The program is the harness: a model writes it, so it runs in
// a sandbox, and sees a row without its expected columns. A scorer outside the sandbox grades what it returns.
// On tasks with a workspace, `agent/` takes its place.
import { hashOf } from "../../base/hash.ts";
import { draw } from "../../tasks/draw.ts";
import { type Row, readRows } from "../../tasks/rows.ts";
import type { Task } from "../../tasks/task.ts";
import type { Evaluator, Preparation, Setup, SetupRequest } from "../evaluator.ts";
import { scorerOf } from "../scorers/index.ts";
import { asText } from "../scorers/scorer.ts";
import { conditionsOf, layoutOf } from "./access.ts";
import { agentEvaluator } from "./agent/index.ts";
import type { AgentSettings } from "./agent/record.ts";
import { namesWorkspaces, resolveAgent } from "./agent/settings.ts";
import { checkProgram, loadProblem } from "./check.ts";
import { guideOf } from "./guide.ts";
import { openRowRunner } from "./runner.ts";
import { type ProgramSettings, type ProgramSetup, resolveProgram } from "./settings.ts";

/** A program with no data set is run on this. */
const ONLY_TASK: Task = { id: "main", hash: hashOf("{}"), row: { input: {}, expected: {} } };

const isAgent = (settings: object | undefined): boolean => settings !== undefined && "inWorkspace" in settings;

function resolve(request: SetupRequest, context: Preparation, base?: Setup): Promise<Setup> {
  const { tasks } = request;
  const inWorkspace = tasks === undefined ? isAgent(base?.evaluator) : namesWorkspaces({ ...request, tasks });
  const earlier = inWorkspace === isAgent(base?.evaluator) ? base : undefined;
  return inWorkspace
    ? resolveAgent(request, context, earlier as Setup<AgentSettings> | undefined)
    : resolveProgram(request, context, earlier as ProgramSetup | undefined);
}

export const programEvaluator: Evaluator<ProgramSettings> = {
  kind: "program",
  usage: "program",
  impliedBy: ({ program }) => program !== undefined,
  variantFor: (settings) => (isAgent(settings) ? agentEvaluator : undefined),
  resolve: resolve as typeof resolveProgram,
  async loadTasks({ path, limit }, { evaluator }, { note }) {
    if (path === undefined) return [ONLY_TASK];
    const { problemWith } = scorerOf(evaluator.scorer);
    const rows = readRows(path, { expected: evaluator.expected, problemWith, note });
    return limit === undefined ? rows : draw(rows, limit, "limit");
  },
  async describeTask(_, task) {
    const { input, expected } = task.row as Row;
    const answers = Object.values(expected);
    return {
      identity: task.hash,
      given: Object.values(input).map(asText),
      answers: answers.map(asText),
      row: { input, expected: answers.length > 1 ? expected : answers[0] },
    };
  },
  hasSolution: async () => false,
  layout: layoutOf,
  harnessProblem: loadProblem,
  checkReady: checkProgram,
  guide: async (setup) => ({ text: guideOf(setup) }),
  conditions: conditionsOf,
  scoring: ({ evaluator: { scorer } }) => ({ ...scorer, paths: null, file: null, cwd: null }),
  runner: { open: async (input) => openRowRunner(input), batched: true, metered: true },
};
