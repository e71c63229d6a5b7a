import { resolve } from "node:path";
import { InputError } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import { overshootOf, SPEND_OVERSHOOT } from "../../evaluators/outside/spend.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import { runProgram } from "../../sandbox/program.ts";
import type { ExecResult } from "../../sandbox/sandbox.ts";
import { removeFolder, scratchFolder } from "../../sandbox/scratch.ts";
import type { Blobs } from "../../store/blobs.ts";
import type { PauseReason, Spend } from "../../store/records.ts";
import { restoreTree } from "../../workspace/restore.ts";
import { snapshotFolder } from "../../workspace/snapshot.ts";
import { treeEntry } from "../../workspace/tree.ts";
import { reportedUsage } from "../manifest.ts";
import { NOT_SOURCE } from "../resolve-harness.ts";
import { type Attempt, MANIFEST_FILE } from "./attempt.ts";
import { type ClaudeResult, claudeArguments, readClaudeStream } from "./claude.ts";
import { hidingFor, proposerEnvironment } from "./isolation.ts";
import { claudeProgram, type ProposerSettings } from "./settings.ts";

const MAX_TRANSCRIPT_BYTES = 32 * 1024 * 1024;
const MAX_FOLDER_MIB = 512;
const NOT_COLLECTED = [...NOT_SOURCE, "/candidates/*/traces/", "/iterations/"];

const REFUSALS: [PauseReason, RegExp][] = [
  [
    "credentials",
    /not logged in|please (run \/?)?log ?in|(invalid|incorrect) (x-)?api[ _-]?key|401 unauthorized|authentication[_ ](failed|error)|token has expired|credit balance|insufficient_quota/i,
  ],
  ["outage", /usage limit|you['’]ve (hit|reached) your|you['’]re out of|quota exceeded|exceeded retry limit/i],
];

type OutsideProposer = Extract<ProposerSettings, { kind: "claude" | "command" }>;

interface OutsideSession {
  proposer: OutsideProposer;
  iteration: number;
  folder: string;
  prompt: string;
  heldOutPaths: readonly string[] | null;
  /** What the dearest session so far spent. */
  likelySpend: Spend;
}

/** Holds the folder in memory, so that only what the manifest names reaches the database. */
function holdingArea(): Blobs {
  const held = new Map<string, Buffer>();
  let size = 0;
  return {
    get: async (hashes) => hashes.map((hash) => held.get(hash) as Buffer),
    async put(bytes) {
      size += bytes.length;
      if (size > MAX_FOLDER_MIB * 2 ** 20) {
        throw new InputError("folder_too_large", `The proposer left more than ${MAX_FOLDER_MIB} MiB in its folder.`);
      }
      const hash = hashOf(bytes);
      held.set(hash, Buffer.from(bytes));
      return hash;
    },
  };
}

async function collect(path: string): Promise<Attempt["left"]> {
  const blobs = holdingArea();
  try {
    return { blobs, path, tree: (await snapshotFolder(blobs, path, { ignore: NOT_COLLECTED, plainModes: true })).tree };
  } catch (error) {
    if (error instanceof InputError) return { problem: error.message };
    throw error;
  }
}

async function commandLine(proposer: OutsideProposer): Promise<[string, string[]]> {
  if (proposer.kind === "command") return ["sh", ["-c", proposer.command]];
  const { reader, runId } = hostBranch();
  const { maxCostUsd, spentCostUsd } = await reader.run(runId);
  const program = claudeProgram();
  const moneyLeft = maxCostUsd === null ? null : Math.max(0.01, maxCostUsd - spentCostUsd);
  return [program.includes("/") ? resolve(program) : program, claudeArguments(proposer.model, moneyLeft)];
}

const lastLines = (text: string): string[] => text.trim().split("\n").slice(-3);

/** Only its last words count: earlier output may quote a trace that holds the same phrases. */
function refusalIn(ran: ExecResult, claude: ClaudeResult | undefined): [PauseReason, string] | undefined {
  const said = claude ? [claude.error ?? claude.text] : [...lastLines(ran.stdout), ...lastLines(ran.stderr)];
  if (claude?.pause) return [claude.pause, said.join(" ")];
  for (const [reason, pattern] of REFUSALS) {
    const line = said.find((text) => text.length < 1_000 && pattern.test(text));
    if (line) return [reason, line];
  }
  return undefined;
}

function failureOf(proposer: OutsideProposer, ran: ExecResult, claude: ClaudeResult | undefined): string | undefined {
  if (ran.timedOut) return `The proposer was stopped after ${proposer.timeoutMs / 1_000} s.`;
  if (claude?.error) return `The proposer failed: ${claude.error.slice(0, 500)}`;
  const said = lastLines(ran.stderr.trim() || ran.stdout)
    .join(" ")
    .slice(-500);
  if (ran.exitCode !== 0) return `The proposer exited with status ${ran.exitCode}${said ? `: ${said}` : "."}`;
  return proposer.kind === "claude" && !claude ? "The proposer ended without a result." : undefined;
}

const hasManifest = async (left: Attempt["left"]): Promise<boolean> =>
  "tree" in left && (await treeEntry(left.blobs, left.tree, MANIFEST_FILE)) !== undefined;

/** Claude Code or the user's own command, in a scratch copy of the proposer's folder. */
export async function runOutside(session: OutsideSession): Promise<Attempt> {
  const host = hostBranch();
  const { proposer } = session;
  const [program, args] = await commandLine(proposer);
  // It spends unseen, so this cannot hold it to the cap. It only keeps it from starting once the cap is near.
  const reservation = await host.reserve(session.likelySpend);
  const path = scratchFolder("proposer");
  try {
    await restoreTree(host.blobs, session.folder, path);
    const { hide, isolated } = hidingFor(session.heldOutPaths);
    const startedAt = Date.now();
    const ran = await runProgram(program, args, {
      cwd: path,
      env: proposerEnvironment(session.iteration, proposer.model),
      stdin: session.prompt,
      timeoutMs: proposer.timeoutMs,
      signal: host.signal,
      maxOutputBytes: MAX_TRANSCRIPT_BYTES,
      hide,
    });
    const duration = Date.now() - startedAt;
    const claude = readClaudeStream(ran.stdout);
    const left = await collect(path);
    const usage = claude
      ? { turns: claude.turns, tokens: claude.tokens, cost_usd: claude.costUsd }
      : await reportedUsage("tree" in left ? left : undefined);
    const failure = failureOf(proposer, ran, claude);
    const refusal = !ran.timedOut && (failure || !(await hasManifest(left))) ? refusalIn(ran, claude) : undefined;
    // A session that was cut off said nothing of its spend, which was not nothing.
    const unreported = ran.timedOut ? session.likelySpend : { costUsd: 0, tokens: 0 };
    await reservation.settle({
      costUsd: usage.cost_usd ?? unreported.costUsd,
      tokens: usage.tokens ?? unreported.tokens,
    });
    const overshoot = overshootOf(await host.reader.run(host.runId));
    if (overshoot) host.emit(SPEND_OVERSHOOT, overshoot);
    return {
      left: failure ? { problem: failure } : left,
      refusal,
      transcript: ran.stderr === "" ? ran.stdout : `${ran.stdout}\n--- stderr ---\n${ran.stderr}`,
      duration_ms: duration,
      isolated,
      ...usage,
    };
  } finally {
    removeFolder(path);
  }
}
