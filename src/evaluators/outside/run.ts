// Evaluators run with the worker's environment, model keys included, and what they write is stored.
import { existsSync } from "node:fs";
import { MetaHarnessError } from "../../base/errors.ts";
import { runProgram } from "../../sandbox/program.ts";
import type { ExecResult } from "../../sandbox/sandbox.ts";
import { removeFolder, scratchFolder } from "../../sandbox/scratch.ts";

/** Harbor removes its containers on SIGTERM, and Docker gives each ten seconds to stop. */
const GRACE_MS = 30_000;
const MAX_OUTPUT_BYTES = 8 * 2 ** 20;

const OUR_OWN = /^(META_HARNESS_(DB|TOKEN)|PG[A-Z]+)$/;

export interface OutsideOptions {
  cwd: string;
  timeoutMs: number;
  env?: Record<string, string>;
  stdin?: string;
  signal?: AbortSignal;
  /** Paths to keep out of its sight, with every scratch folder but those in `show`. */
  hide?: readonly string[];
  show?: readonly string[];
}

export function runOutside(file: string, args: string[], options: OutsideOptions): Promise<ExecResult> {
  if (!existsSync(options.cwd)) {
    throw new MetaHarnessError("no_project", `The evaluator runs in ${options.cwd}, which this worker does not have.`);
  }
  const inherited = Object.entries(process.env).filter(([name]) => !OUR_OWN.test(name));
  const env = { ...Object.fromEntries(inherited), ...options.env } as Record<string, string>;
  return runProgram(file, args, { ...options, env, graceMs: GRACE_MS, maxOutputBytes: MAX_OUTPUT_BYTES });
}

export async function inScratch<Result>(work: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = scratchFolder("evaluator");
  try {
    return await work(folder);
  } finally {
    await removeFolder(folder);
  }
}

/** The end of what a program printed, where it says why it failed. */
export function lastWords({ stdout, stderr }: ExecResult): string {
  const lines = (stderr.trim() || stdout.trim()).split("\n").slice(-12);
  return lines.join("\n").slice(-2_000) || "It printed nothing.";
}
