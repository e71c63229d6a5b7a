// A candidate that is running, and answers rows one at a time: a function in one process, or a command for each row.
import { basename } from "node:path";
import { stringifyJson } from "../../base/json.ts";
import type { ServedTrial } from "../../model/gateway/gateway.ts";
import { Transcript } from "../../sandbox/excerpt.ts";
import type { BlobReader } from "../../store/blobs.ts";
import { treeEntry } from "../../workspace/tree.ts";
import { openProgramBox, type ProgramBox } from "./box.ts";
import {
  exitFailure,
  type FunctionName,
  FunctionProcess,
  isPython,
  KEPT_LOG_BYTES,
  MAX_OUTPUT_BYTES,
  type Outcome,
  tooMuch,
} from "./function.ts";
import type { ProgramSetup } from "./settings.ts";
import { compileHarness } from "./typescript.ts";

/** Importing a large library may take longer than any row. */
const LEAST_LOAD_SECONDS = 120;

export interface Instance extends Pick<ProgramBox, "serve" | "close"> {
  /** False once its process has ended by itself. */
  isAlive(): boolean;
  /** Imports the function, once. Like `call`, it belongs inside `serve`. */
  load(trial: ServedTrial): Promise<Outcome>;
  call(input: object, trial: ServedTrial, seconds: number): Promise<Outcome>;
}

const LOADED: Outcome = { value: null, log: "" };

/** Not `AbortSignal.any`: on Node 20, the trial's signal would keep every row's signal alive. */
async function within(
  seconds: number,
  trial: ServedTrial,
  work: (stop: AbortSignal) => Promise<Outcome>,
): Promise<Outcome> {
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  const signals = [trial.signal, trial.countdown(seconds * 1000)];
  for (const signal of signals) signal.addEventListener("abort", abort);
  if (trial.signal.aborted) abort();
  try {
    const outcome = await work(stop.signal);
    return "error" in outcome && outcome.aborted
      ? { ...outcome, error: `It was stopped after ${seconds} s.` }
      : outcome;
  } finally {
    for (const signal of signals) signal.removeEventListener("abort", abort);
  }
}

async function runCommand(
  { sandbox, env }: ProgramBox,
  command: string,
  input: object,
  signal: AbortSignal,
): Promise<Outcome> {
  const process = sandbox.start(command, { env, signal });
  const transcript = new Transcript(KEPT_LOG_BYTES);
  const output: Buffer[] = [];
  let printed = 0;
  const read = (keep: (chunk: Buffer) => void) => (chunk: Buffer) => {
    printed += chunk.length;
    if (printed <= MAX_OUTPUT_BYTES) keep(chunk);
    else void process.kill();
  };
  process.stdout.on(
    "data",
    read((chunk) => output.push(chunk)),
  );
  process.stderr.on(
    "data",
    read((chunk) => transcript.stderr.write(chunk)),
  );
  const drained = [process.stdout, process.stderr].map(
    (stream) => new Promise((resolve) => stream.once("end", resolve)),
  );
  process.stdin.end(`${stringifyJson(input)}\n`);
  const [ending] = await Promise.all([process.ended, ...drained]);
  const log = transcript.stderr.end();
  if (signal.aborted) return { error: "It was stopped.", aborted: true, log };
  if (printed > MAX_OUTPUT_BYTES) return { error: tooMuch("printed"), log };
  if (ending.exitCode !== 0) return { ...exitFailure(ending, log), log };
  return {
    value: Buffer.concat(output)
      .toString()
      .replace(/\r?\n$/, ""),
    log,
  };
}

/** A stored candidate may be run with the file named from the current folder, as `app/classify.py`. */
async function pathInHarness(blobs: BlobReader, harness: string, file: string): Promise<string | undefined> {
  const parts = file.split("/").filter((part) => !["", ".", ".."].includes(part));
  for (const path of parts.map((_, from) => parts.slice(from).join("/"))) {
    if (await treeEntry(blobs, harness, path)) return path;
  }
  return undefined;
}

function functionIn(
  box: ProgramBox,
  blobs: BlobReader,
  harness: string,
  setup: ProgramSetup,
): Omit<Instance, "serve" | "close"> {
  const { home, timeoutSeconds, program } = setup.evaluator;
  const named = program as FunctionName;
  let process: FunctionProcess | undefined;
  return {
    isAlive: () => process?.alive !== false,
    async load(trial) {
      if (process) return LOADED;
      const file = await pathInHarness(blobs, harness, named.file);
      if (!file) return { error: `The harness has no file ${named.file}.`, log: "" };
      const sources = isPython(file) ? {} : await compileHarness(blobs, harness);
      const started = new FunctionProcess(box.sandbox, { file, scripts: box.scripts, env: box.env });
      process = started;
      const load = { root: box.candidate, file, name: named.name, sources, package: basename(home) };
      return within(Math.max(timeoutSeconds, LEAST_LOAD_SECONDS), trial, (stop) => started.request({ load }, stop));
    },
    call: (input, trial, seconds) =>
      within(seconds, trial, (stop) => (process as FunctionProcess).request({ args: [input] }, stop)),
  };
}

export async function openInstance(blobs: BlobReader, harness: string, setup: ProgramSetup): Promise<Instance> {
  const box = await openProgramBox(blobs, harness, setup);
  const { program } = setup.evaluator;
  const shared = { serve: box.serve, close: box.close };
  if (!("command" in program)) return { ...shared, ...functionIn(box, blobs, harness, setup) };
  return {
    ...shared,
    isAlive: () => true,
    load: async () => LOADED,
    call: (input, trial, seconds) => within(seconds, trial, (stop) => runCommand(box, program.command, input, stop)),
  };
}
