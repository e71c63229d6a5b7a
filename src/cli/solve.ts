import { checkHarness } from "../agent/harness/load.ts";
import type { SolveValues } from "../agent/solve.ts";
import type { AgentInput, AgentOutcome, Assignment } from "../agent/state.ts";
import type { AppClient } from "../api/client.ts";
import { storeWorkspace } from "../api/start-workflow.ts";
import { isUntrustedHarness } from "../api/untrusted-harness.ts";
import { InputError } from "../base/errors.ts";
import { startingHarnessPath } from "../demo/variants.ts";
import type { Preparation, SetupRequest } from "../evaluators/evaluator.ts";
import { layoutOf } from "../evaluators/program/access.ts";
import { timeLimitOf } from "../evaluators/program/agent/branch.ts";
import { resolveAgent } from "../evaluators/program/agent/settings.ts";
import type { AgentSolveInput } from "../evaluators/program/agent/solve.ts";
import { isFixtureModel, type ModelOptions, resolveModel } from "../model/spec.ts";
import type { StartRequest } from "../runtime/client-api.ts";
import { checkSandbox, resolveSandbox } from "../sandbox/open.ts";
import type { SandboxChoice } from "../sandbox/sandbox.ts";
import { resolveHarness } from "../search/resolve-harness.ts";
import { EMPTY_TREE } from "../workspace/tree.ts";
import type { Cli } from "./action.ts";
import { foreground } from "./foreground.ts";

type OwnAgentOptions = Pick<SetupRequest, "program" | "trialTimeout" | "mount" | "env" | "network" | "allowModel">;

export interface SolveOptions extends Partial<ModelOptions>, OwnAgentOptions {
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

type Work = Pick<StartRequest, "workflow" | "input" | "sandbox" | "workspace">;

interface Preparing extends Preparation {
  client: AppClient;
  assignment: Assignment;
}

async function byBuiltinAgent(options: SolveOptions, { client, blobs, note, assignment }: Preparing): Promise<Work> {
  if (!options.model) throw new InputError("no_model", "solve needs a model. Give --model anthropic/ID or openai/ID.");
  const model = await resolveModel({ ...options, model: options.model });
  const sandbox = await resolveSandbox(
    { mode: options.sandbox, image: options.image },
    { fixture: isFixtureModel(model) && !(await isUntrustedHarness(client, options.harness)) },
  );
  if (!options.detach) await checkSandbox(sandbox);
  const harness = await resolveHarness(client, options.harness ?? startingHarnessPath(), blobs);
  const problem = await checkHarness(blobs, harness);
  if (problem) throw new InputError("bad_harness", `The harness cannot be used. ${problem}`);
  const workspace = await storeWorkspace(client, blobs, options.workspace, { note });
  const input: AgentInput = { harness, model, assignment };
  return { workflow: "solve", input, workspace, sandbox };
}

async function byOwnAgent(options: SolveOptions, preparing: Preparing): Promise<Work> {
  const { client, blobs, note, assignment } = preparing;
  const setup = await resolveAgent({ ...options, maxCost: options.maxCost ?? undefined }, preparing);
  const { defaultPath, leftOut } = layoutOf(setup);
  // An agent that is installed has no files of its own.
  const hasFiles = options.harness !== undefined || setup.evaluator.program.command.includes("META_HARNESS_CANDIDATE");
  const source = options.harness ?? (defaultPath as string);
  const harness = hasFiles ? await resolveHarness(client, source, blobs, { foreign: true, leftOut, note }) : EMPTY_TREE;
  const workspace = await storeWorkspace(client, blobs, options.workspace, { note });
  const input: AgentSolveInput = {
    ...setup,
    ...assignment,
    harness,
    workspace,
    timeLimitMs: timeLimitOf(setup.evaluator),
  };
  return { workflow: "agent-solve", input, workspace, sandbox: setup.sandbox };
}

export async function solve(cli: Cli, instruction: string, options: SolveOptions): Promise<void> {
  if (instruction.trim() === "") throw new InputError("no_instruction", "The instruction is empty. Say what to do.");
  const { program, trialTimeout, mount, env, network, allowModel } = options;
  if (program === undefined && (trialTimeout || mount || env || network || allowModel)) {
    const flags = "--trial-timeout, --mount, --env, --network and --allow-model";
    throw new InputError("bad_usage", `${flags} are for your own agent. Name it with --program command:CMD.`);
  }
  const client = await cli.client();
  const draft = client.draft();
  const testTimeoutMs = options.testTimeout && options.testTimeout * 1000;
  const work = await (program === undefined ? byBuiltinAgent : byOwnAgent)(options, {
    client,
    blobs: draft.blobs,
    database: client.location,
    note: (text) => cli.output.note(text),
    assignment: { instruction, testCommand: options.test || null, testTimeoutMs },
  });
  const { runName, maxCost: maxCostUsd, maxTokens } = options;
  const started = await client.start({ ...work, draft, runName, maxCostUsd, maxTokens });
  await foreground(cli, started, options);
  const outcome = ((await client.status(started.branchId)).result as SolveValues | null)?.outcome;
  if (outcome && fellShort(outcome)) process.exitCode = 1;
}
