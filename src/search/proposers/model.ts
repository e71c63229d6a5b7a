import type { AgentInput, AgentOutcome } from "../../agent/state.ts";
import type { ModelSpec } from "../../model/spec.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import { resolveSandbox } from "../../sandbox/open.ts";
import type { SandboxSpec } from "../../sandbox/sandbox.ts";
import { TRAJECTORY_TYPES } from "../../traces/trajectory.ts";
import { buildTree } from "../../workspace/tree.ts";
import { asTrace } from "../score.ts";
import { proposerSandbox } from "./isolation.ts";
import { checkProposerModel, MANIFEST_FILE, type Proposer, resolveProposerModel } from "./proposer.ts";

// A harness is written in one call.
const REPLY_TOKENS = 8_192;

// Traces are long, so a tool's result may be longer than in a trial.
const PROPOSER_HARNESS = `import { defineHarness } from "meta-harness";

const LIMIT = 24000;

export default defineHarness({
  systemPrompt: "You improve the code around a fixed model. All that you need is in your working folder. Use relative paths.",
  maxActTurns: 80,
  maxVerifyRetries: 2,
  formatToolResult(_name, result) {
    const text = Object.entries(result).map(([field, value]) => \`\${field}: \${typeof value === "string" ? value : JSON.stringify(value)}\`).join("\\n");
    return text.length > LIMIT ? \`\${text.slice(0, LIMIT)}\\n[cut here: ask for less at a time]\` : text;
  },
});
`;

/** Our own agent, as a child branch: every model turn is a checkpoint, and is reserved against the cap. */
export const modelProposer: Proposer<{ model: ModelSpec; sandbox: SandboxSpec }> = {
  usage: "model",

  resolve: async (request, { evaluation }) => ({
    model: await resolveProposerModel(request, evaluation.model),
    sandbox: await resolveSandbox({ mode: request.sandbox, image: request.image }),
  }),

  checkReady: ({ model }) => checkProposerModel(model, { tools: true }),

  async propose({ key, folder, prompt, heldOutPaths }, { model, timeoutMs, ...settings }) {
    const host = hostBranch();
    const { sandbox, isolated } = await proposerSandbox(settings.sandbox, heldOutPaths);
    const input: AgentInput = {
      harness: await buildTree(host.blobs, { "harness.ts": PROPOSER_HARNESS }),
      model: { ...model, replyTokens: REPLY_TOKENS },
      assignment: { instruction: prompt, testCommand: `cat ${MANIFEST_FILE}`, timeLimitMs: timeoutMs },
    };
    await host.spawn(key, "solve", input, { workspace: folder, sandbox });
    const [ended] = await host.settle<{ outcome: AgentOutcome }>([key]);
    if (!ended) throw new Error(`The proposer's branch ${key} is missing.`);

    const { createdAt, endedAt, headCheckpointId } = await host.reader.status(ended.branchId);
    const outcome = ended.status === "completed" ? ended.result.outcome : undefined;
    const tree = headCheckpointId && (await host.reader.checkpoint(headCheckpointId)).workspace;
    const problem =
      (ended.status !== "completed" && `The proposer's branch ${ended.status}: ${ended.error}`) ||
      (outcome?.stop === "time_limit" && `The proposer was stopped after ${timeoutMs / 1_000} s.`) ||
      (outcome?.stop === "harness_error" && `The proposer failed: ${outcome.error}`);
    return {
      left: problem ? { problem } : { blobs: host.blobs, tree: tree ?? folder, path: "/workspace" },
      transcript: asTrace(await host.reader.history(ended.branchId, TRAJECTORY_TYPES)),
      duration_ms: endedAt === null ? null : endedAt - createdAt,
      turns: outcome?.turns ?? null,
      tokens: outcome?.tokens ?? null,
      cost_usd: outcome?.usage.costUsd ?? null,
      isolated,
    };
  },
};
