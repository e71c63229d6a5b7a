// Our own agent works in a sandbox under the harness's hooks, and the task's tests grade what it leaves.
import { checkHarness } from "../../agent/harness/load.ts";
import { assetPath } from "../../base/assets.ts";
import { readText } from "../../base/text.ts";
import { checkModel } from "../../model/call.ts";
import { isFixtureModel, resolveModel } from "../../model/spec.ts";
import { hasSolution } from "../../tasks/task.ts";
import type { Evaluator } from "../evaluator.ts";
import { checkTestsStart } from "../grading/ready.ts";
import { trialSandbox } from "../trial-sandbox.ts";
import { describeWorkspaceTask, loadWorkspaceTasks } from "../workspace-tasks.ts";
import { branchFor, committedBy } from "./branch.ts";
import { spendOf } from "./spend.ts";

const REFERENCE_FILE = "harness-reference.md";

export const fixtureTasksPath = (set: "search" | "holdout"): string => assetPath("fixtures", "tasks", set);

export const builtinEvaluator: Evaluator = {
  kind: "builtin",
  usage: "builtin",
  async resolve(request, _, base) {
    const kept = request.model === undefined ? base?.model : undefined;
    const { input, output, cacheRead = input, cacheWrite = input } = kept?.price ?? {};
    const model = await resolveModel({
      ...request,
      model: request.model ?? kept?.id ?? "scripted",
      baseUrl: request.baseUrl ?? kept?.baseUrl,
      reasoningEffort: request.reasoningEffort ?? kept?.reasoningEffort,
      maxOutputTokens: request.maxOutputTokens ?? kept?.maxOutputTokens,
      price: request.price ?? (kept?.price && [input, output, cacheRead, cacheWrite].join()),
    });
    // With no model at work, or only the scripted one on a harness that no model wrote, nothing untrusted runs.
    const fixture = isFixtureModel(model) && !request.untrusted;
    return { evaluator: { kind: "builtin" }, model, sandbox: await trialSandbox(request, base, { fixture }) };
  },
  loadTasks: ({ path = fixtureTasksPath("search"), limit }, { sandbox }, context) =>
    loadWorkspaceTasks({ path, limit }, sandbox, context),
  defaultTasksPath: () => fixtureTasksPath("search"),
  describeTask: describeWorkspaceTask,
  hasSolution,
  layout: () => ({ defaultPath: assetPath("fixtures", "harness"), entry: "harness.ts" }),
  harnessProblem: (blobs, harness) => checkHarness(blobs, harness),
  async checkReady({ model, sandbox }, { tasks, asksModel, signal }, { blobs }) {
    if (isFixtureModel(model)) return;
    await checkTestsStart(blobs, tasks, { sandbox, solutionsMustPass: true, signal });
    if (asksModel) await checkModel(model, { tools: true });
  },
  guide: async () => ({
    text: `A harness is a folder with a \`harness.ts\`. \`${REFERENCE_FILE}\` lists what that file may do.`,
    files: { [REFERENCE_FILE]: readText(assetPath("fixtures", REFERENCE_FILE)) },
  }),
  conditions: ({ model, sandbox }) => ({
    sandbox: sandbox.mode,
    fixture: isFixtureModel(model),
    isolated: sandbox.mode !== "subprocess",
    builtinAgent: true,
  }),
  durable: {
    takes: () => true,
    forkable: (task) => !task.harbor,
    branchFor,
    spentBy: async (branchId) => spendOf((await committedBy(branchId))?.effects ?? []),
  },
};
