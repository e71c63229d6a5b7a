import { checkHarness } from "../agent/harness/load.ts";
import type { SolveValues } from "../agent/solve.ts";
import type { AgentInput, AgentOutcome } from "../agent/state.ts";
import { storeWorkspace } from "../api/start-workflow.ts";
import { InputError } from "../base/errors.ts";
import { startingHarnessPath } from "../demo/variants.ts";
import { isFixtureModel, type ModelOptions, resolveModel } from "../model/spec.ts";
import { checkSandbox, resolveSandbox } from "../sandbox/open.ts";
import type { SandboxChoice } from "../sandbox/sandbox.ts";
import { resolveHarness } from "../search/resolve-harness.ts";
import type { Cli } from "./action.ts";
import { foreground } from "./foreground.ts";

export interface SolveOptions extends Partial<ModelOptions> {
  workspace: string;
  harness?: string;
  test?: string;
  testTimeout?: number;
  sandbox?: SandboxChoice;
  image?: string;
  maxTokens?: number;
  runName?: string;
}

const fellShort = ({ stop, verified }: AgentOutcome): boolean =>
  verified === false || (stop === "turn_limit" ? !verified : stop !== "submitted");

export async function solve(cli: Cli, instruction: string, options: SolveOptions): Promise<void> {
  if (instruction.trim() === "") throw new InputError("no_instruction", "The instruction is empty. Say what to do.");
  if (!options.model) throw new InputError("no_model", "solve needs a model. Give --model anthropic/ID or openai/ID.");
  const model = await resolveModel({ ...options, model: options.model });
  const sandbox = await resolveSandbox(
    { mode: options.sandbox, image: options.image },
    { fixture: isFixtureModel(model) },
  );
  if (!options.detach) await checkSandbox(sandbox);

  const client = await cli.client();
  const draft = client.draft();
  const harness = await resolveHarness(client, options.harness ?? startingHarnessPath(), draft.blobs);
  const problem = await checkHarness(draft.blobs, harness);
  if (problem) throw new InputError("bad_harness", `The harness cannot be used. ${problem}`);
  const workspace = await storeWorkspace(client, draft.blobs, options.workspace, {
    note: (text) => cli.output.note(text),
  });

  const testTimeoutMs = options.testTimeout && options.testTimeout * 1000;
  const input: AgentInput = {
    harness,
    model,
    assignment: { instruction, testCommand: options.test || null, testTimeoutMs },
  };
  const started = await client.start({
    draft,
    workflow: "solve",
    input,
    workspace,
    sandbox,
    runName: options.runName,
    maxCostUsd: options.maxCost,
    maxTokens: options.maxTokens,
  });
  await foreground(cli, started, options);
  const outcome = ((await client.status(started.branchId)).result as SolveValues | null)?.outcome;
  if (outcome && fellShort(outcome)) process.exitCode = 1;
}
