// The flags of an agent that works in a task's folder, checked and turned into plain data.
import { statSync } from "node:fs";
import { basename } from "node:path";
import { InputError } from "../../../base/errors.ts";
import { humanEvalSources } from "../../../tasks/humaneval.ts";
import type { Preparation, Setup, SetupRequest } from "../../evaluator.ts";
import { grantsOf, privatePaths } from "../access.ts";
import { locate, modelOf, sandboxOf } from "../settings.ts";
import type { AgentSettings } from "./record.ts";

/** Whether `--tasks` names tasks with a workspace, and not rows. HumanEval's lines are rows if a scorer is given. */
export function namesWorkspaces({ tasks, expected, scorer }: SetupRequest & { tasks: string }): boolean {
  if (statSync(tasks, { throwIfNoEntry: false })?.isDirectory() || /^task\.(json|toml)$/.test(basename(tasks)))
    return true;
  if (expected?.length || scorer !== undefined || !/\.jsonl?(\.gz)?$/i.test(tasks)) return false;
  try {
    return humanEvalSources(tasks).length > 0;
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}

export async function resolveAgent(
  request: SetupRequest,
  context: Preparation,
  base?: Setup<AgentSettings>,
): Promise<Setup<AgentSettings>> {
  const earlier = base?.evaluator;
  const located = request.program === undefined ? earlier : locate(request.program, request.harness);
  if (!located || !("command" in located.program)) {
    const rows = "A function takes rows: CSV, TSV, JSON Lines or a JSON list.";
    throw new InputError("bad_program", `An agent that works in a folder is named with --program command:CMD. ${rows}`);
  }
  if (request.expected?.length || request.scorer !== undefined || request.judgeModel !== undefined) {
    const why = "--expected, --scorer and --judge-model are for rows. A task with a workspace is graded by its tests.";
    throw new InputError("bad_scorer", why);
  }
  const model = await modelOf(request, base);
  const hidden = [...new Set([...privatePaths(request, context), ...(earlier?.hidden ?? [])])];
  const grants = { ...grantsOf(request, earlier), project: process.cwd(), home: located.home, hidden };
  const sandbox = await sandboxOf(request, { grants, model, base });
  const timeoutSeconds = request.trialTimeout ?? earlier?.timeoutSeconds;
  const own = { program: located.program, inWorkspace: true, ...(timeoutSeconds && { timeoutSeconds }) } as const;
  return { evaluator: { kind: "program", ...own, ...grants }, model, sandbox };
}
