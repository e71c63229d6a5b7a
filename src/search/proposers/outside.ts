// What the proposers that are programs of the user's share. They run with the user's rights, and spend unseen.
import { InputError } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import { withoutSecrets } from "../../base/secrets.ts";
import { overshootOf, SPEND_OVERSHOOT } from "../../evaluators/outside/spend.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import { runProgram } from "../../sandbox/program.ts";
import type { ExecResult } from "../../sandbox/sandbox.ts";
import { removeFolder, scratchFolder } from "../../sandbox/scratch.ts";
import type { Blobs } from "../../store/blobs.ts";
import type { PauseReason } from "../../store/records.ts";
import { restoreTree } from "../../workspace/restore.ts";
import { snapshotFolder } from "../../workspace/snapshot.ts";
import { treeEntry } from "../../workspace/tree.ts";
import { reportedUsage, type Usage } from "../manifest.ts";
import { NOT_SOURCE } from "../resolve-harness.ts";
import { hidingFor } from "./isolation.ts";
import { type Attempt, type Brief, MANIFEST_FILE } from "./proposer.ts";

const MAX_TRANSCRIPT_BYTES = 32 * 1024 * 1024;
const MAX_FOLDER_MIB = 512;
const NOT_COLLECTED = [...NOT_SOURCE, "/candidates/*/traces/", "/candidates/*/trials.jsonl", "/iterations/"];

const REFUSALS: [PauseReason, RegExp][] = [
  [
    "credentials",
    /not logged in|please (run \/?)?log ?in|(invalid|incorrect) (x-)?api[ _-]?key|401 unauthorized|authentication[_ ](failed|error)|token has expired|credit balance|insufficient_quota/i,
  ],
  ["outage", /usage limit|you['’]ve (hit|reached) your|you['’]re out of|quota exceeded|exceeded retry limit/i],
];

const WITHHELD = /^(META_HARNESS_(DB|TOKEN|API_URL)|PG[A-Z]+|CLAUDECODE)$/;

/** What a program says of its own run, in a format that we know. */
export interface OwnAccount {
  error: string | null;
  /** Set if it names the error as one that no other prompt could avoid. */
  pause: PauseReason | null;
  lastWords: string;
  usage: Usage;
}

interface Launch {
  program: string;
  args: string[];
  model: string | null;
  timeoutMs: number;
  read(stdout: string): OwnAccount | undefined;
  /** Ending without such an account is a crash. */
  mustAccount?: boolean;
  /** More variables to keep from it. */
  withheld?: readonly string[];
  /** It may not run without bubblewrap, which then hides these paths too. */
  confinedFrom?: readonly string[];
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

export async function collectFolder(path: string): Promise<Attempt["left"]> {
  const blobs = holdingArea();
  try {
    return { blobs, path, tree: (await snapshotFolder(blobs, path, { ignore: NOT_COLLECTED, plainModes: true })).tree };
  } catch (error) {
    if (error instanceof InputError) return { problem: error.message };
    throw error;
  }
}

/** The worker's own, which holds the proposer's login, but for the way to the database. */
function environmentFor({ iteration }: Brief, { model, withheld = [] }: Launch): Record<string, string | undefined> {
  const inherited = Object.entries(process.env).filter(([name]) => !WITHHELD.test(name) && !withheld.includes(name));
  return {
    ...Object.fromEntries(inherited),
    META_HARNESS_ITERATION: String(iteration),
    META_HARNESS_PROJECT: process.cwd(),
    META_HARNESS_PROPOSER_MODEL: model ?? "",
  };
}

const lastLines = (text: string): string[] => text.trim().split("\n").slice(-3);

/** Only its last words count: earlier output may quote a trace that holds the same phrases. */
function refusalIn(ran: ExecResult, own: OwnAccount | undefined): Attempt["refusal"] {
  const said = own ? [own.error ?? own.lastWords] : [...lastLines(ran.stdout), ...lastLines(ran.stderr)];
  if (own?.pause) return [own.pause, said.join(" ")];
  for (const [reason, pattern] of REFUSALS) {
    const line = said.find((text) => text.length < 1_000 && pattern.test(text));
    if (line) return [reason, line];
  }
  return undefined;
}

function failureOf(launch: Launch, ran: ExecResult, own: OwnAccount | undefined): string | undefined {
  if (ran.timedOut) return `The proposer was stopped after ${launch.timeoutMs / 1_000} s.`;
  if (own?.error) return `The proposer failed: ${withoutSecrets(own.error).slice(0, 500)}`;
  const said = withoutSecrets(lastLines(ran.stderr.trim() || ran.stdout).join(" ")).slice(-500);
  if (ran.exitCode !== 0) return `The proposer exited with status ${ran.exitCode}${said ? `: ${said}` : "."}`;
  return launch.mustAccount && !own ? "The proposer ended without a result." : undefined;
}

/** Runs the program in a scratch copy of the proposer's folder. */
export async function runOutside(brief: Brief, launch: Launch): Promise<Attempt> {
  const host = hostBranch();
  // This cannot hold it to the cap. It only keeps it from starting once the cap is near.
  const reservation = await host.reserve(brief.likelySpend);
  const path = scratchFolder("proposer");
  try {
    await restoreTree(host.blobs, brief.folder, path);
    const { hide, isolated } = hidingFor(brief.heldOutPaths, launch.confinedFrom);
    const startedAt = Date.now();
    const ran = await runProgram(launch.program, launch.args, {
      cwd: path,
      env: environmentFor(brief, launch),
      stdin: brief.prompt,
      timeoutMs: launch.timeoutMs,
      signal: host.signal,
      maxOutputBytes: MAX_TRANSCRIPT_BYTES,
      hide,
    });
    const duration = Date.now() - startedAt;
    const own = launch.read(ran.stdout);
    const left = await collectFolder(path);
    const usage = own?.usage ?? (await reportedUsage(left));
    const failure = failureOf(launch, ran, own);
    const handedIn = !failure && "tree" in left && (await treeEntry(left.blobs, left.tree, MANIFEST_FILE));
    // One that was cut off said nothing of its spend, which was not nothing.
    const unreported = ran.timedOut ? brief.likelySpend : { costUsd: 0, tokens: 0 };
    await reservation.settle({
      costUsd: usage.cost_usd ?? unreported.costUsd,
      tokens: usage.tokens ?? unreported.tokens,
    });
    const overshoot = overshootOf(await host.reader.run(host.runId));
    if (overshoot) host.emit(SPEND_OVERSHOOT, overshoot);
    return {
      left: failure ? { problem: failure } : left,
      refusal: ran.timedOut || handedIn ? undefined : refusalIn(ran, own),
      transcript: ran.stderr === "" ? ran.stdout : `${ran.stdout}\n--- stderr ---\n${ran.stderr}`,
      duration_ms: duration,
      isolated,
      ...usage,
    };
  } finally {
    await removeFolder(path);
  }
}
