import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkHarness } from "../agent/harness/load.ts";
import type { SolveValues } from "../agent/solve.ts";
import type { AgentInput, AgentOutcome } from "../agent/state.ts";
import { storeWorkspace } from "../api/start-workflow.ts";
import { InputError } from "../base/errors.ts";
import { startingHarnessPath } from "../demo/variants.ts";
import { isFixtureModel, type ModelOptions, resolveModel } from "../model/spec.ts";
import { checkSandbox } from "../sandbox/open.ts";
import type { SandboxMode } from "../sandbox/sandbox.ts";
import { resolveHarness } from "../search/resolve-harness.ts";
import { describeEvent, isTrajectoryEvent } from "../traces/trajectory.ts";
import { oneLine, shellQuote } from "../ui/output.ts";
import type { Cli } from "./action.ts";
import { foreground, type Presenter } from "./foreground.ts";

export interface SolveOptions extends Partial<ModelOptions> {
  workspace: string;
  harness?: string;
  test?: string;
  testTimeout?: number;
  sandbox?: SandboxMode;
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
  const sandbox = { mode: options.sandbox ?? "subprocess", image: options.image };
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

function account({ stop, error, turns, verified, tokens, usage }: AgentOutcome): string {
  const ending = error ? `Stopped: ${error}` : stop === "turn_limit" ? "Ran out of turns." : "Finished.";
  const tests = verified === null ? "No tests were run." : verified ? "The tests pass." : "The tests fail.";
  const cost = usage.costUsd === null ? "cost unknown" : `$${usage.costUsd.toFixed(4)}`;
  return `${ending} ${tests} ${turns} turns, ${tokens} tokens, ${cost}.`;
}

export const solvePresenter: Presenter = {
  progress(event) {
    if (!isTrajectoryEvent(event) || (event.type !== "tool_call" && event.type !== "verify")) return undefined;
    const { title, body } = describeEvent(event);
    return oneLine(event.type === "verify" ? title : `${title} ${body}`);
  },

  async summary(cli, branch) {
    const { outcome, patch, model } = (branch.result ?? {}) as Partial<SolveValues>;
    if (!outcome || !model) return { text: `${branch.name} is ${branch.status}.` };
    const { name } = await (await cli.client()).run(branch.runId);
    const lines = [`${account(outcome)}${isFixtureModel(model) ? " (fixture: the scripted model)" : ""}`];
    if (patch) {
      // What is printed has its control characters defused, so only the file is sure to apply.
      const path = join("runs", name, branch.kind === "root" ? "solve.patch" : `solve-${branch.branchId}.patch`);
      mkdirSync(join("runs", name), { recursive: true });
      writeFileSync(path, patch);
      lines.unshift(patch);
      lines.push(`Apply it in the workspace with: git apply ${shellQuote(join(process.cwd(), path))}`);
    } else {
      lines.push("No file was changed.");
    }
    return { text: lines.join("\n"), next: ["events", name] };
  },
};
