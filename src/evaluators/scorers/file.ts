// The user's own function. Its code is stored with the run, so an edit during a search does not change the scores.
import { existsSync } from "node:fs";
import { totalmem } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { z } from "zod";
import { InputError, MetaHarnessError } from "../../base/errors.ts";
import { secretIn } from "../../base/secrets.ts";
import { readText } from "../../base/text.ts";
import { openSandbox } from "../../sandbox/open.ts";
import { removeFolder, scratchFolder } from "../../sandbox/scratch.ts";
import { listColumns, type Row } from "../../tasks/rows.ts";
import { crashed, graded, type Judgement } from "../../traces/result.ts";
import { copyScripts, FunctionProcess, isPython, type Outcome, parseFunctionName } from "../program/function.ts";
import { AS_MODULE, buildProblem, DEFINE_REQUIRE } from "../program/typescript.ts";
import { type Scorer, type ScorerSettings, type Scoring, shown } from "./scorer.ts";

const TIMEOUT_SECONDS = 600;
const TRY_SECONDS = 10;
/** The sandbox finds the toolchain, and the rest would let a scorer into the store. */
const NOT_PASSED = /^(PATH|META_HARNESS_(DB|TOKEN))$/;

interface Settings extends ScorerSettings {
  /** Absolute. */
  file: string;
  function: string;
  source: string;
  cwd: string;
}

const number = z.union([z.number(), z.boolean(), z.bigint()]).transform(Number);
const gradeShape = z.union([
  number.transform((score) => ({ score })),
  z
    .strictObject({
      score: number.nullish(),
      passed: z.boolean().nullish(),
      metrics: z.record(z.string(), number).nullish(),
      feedback: z.string().nullish(),
    })
    .refine(({ score, passed }) => (score ?? passed ?? null) !== null)
    .transform(({ score, passed, metrics, feedback }) => ({
      score: score ?? Number(passed),
      passed: passed ?? undefined,
      metrics: metrics ?? undefined,
      feedback: feedback ?? undefined,
    })),
]);

const bad = (message: string): InputError => new InputError("bad_scorer", message);

/** JavaScript is stored with the files that it imports, and finds its packages where it lies. */
async function sourceOf(file: string): Promise<string> {
  const text = readText(file);
  if (isPython(file)) return text;
  const { build } = await import("esbuild");
  const options = {
    bundle: true,
    write: false,
    platform: "node",
    packages: "external",
    absWorkingDir: dirname(file),
  } as const;
  const built = await build({ ...AS_MODULE, ...options, entryPoints: [file], banner: { js: DEFINE_REQUIRE } }).catch(
    (failure) => Promise.reject(bad(`The scorer does not compile: ${buildProblem(failure)}.`)),
  );
  return built.outputFiles[0]?.text ?? "";
}

interface Running {
  process: FunctionProcess;
  close(): Promise<void>;
}

async function start({ file, function: name, source, cwd }: Settings): Promise<Running> {
  const scripts = scratchFolder("scorer");
  copyScripts(scripts);
  const limits = { memoryMb: Math.ceil(totalmem() / 2 ** 20) };
  const sandbox = await openSandbox({ mode: "subprocess", limits }, scripts, { project: cwd });
  const env = Object.fromEntries(Object.entries(process.env).filter(([variable]) => !NOT_PASSED.test(variable)));
  const options = { file, scripts, env: env as Record<string, string>, cwd: existsSync(cwd) ? cwd : undefined };
  const running = {
    process: new FunctionProcess(sandbox, options),
    async close() {
      await sandbox.close();
      await removeFolder(scripts);
    },
  };
  const load = { root: dirname(file), file: basename(file), name, sources: { [basename(file)]: source } };
  const loaded = await running.process.request({ load }, AbortSignal.timeout(TIMEOUT_SECONDS * 1000));
  if (!("error" in loaded)) return running;
  await running.close();
  throw bad(`The scorer ${basename(file)} does not load.\n${loaded.error}`);
}

function judgementOf(outcome: Outcome): Judgement {
  // Most often the output is of a shape that the scorer did not expect, which must not be a way to escape a score.
  if ("error" in outcome) {
    const why = outcome.aborted ? `It did not end in ${TIMEOUT_SECONDS} s.` : outcome.error;
    return crashed(`The scorer failed on this output. ${why}`, "scorer_error");
  }
  const grade = gradeShape.safeParse(outcome.value);
  if (grade.success) return graded(grade.data);
  const wanted = "a boolean, a number, or {score, passed, metrics, feedback} with numbers as metrics";
  return crashed(`The scorer returned ${shown(outcome.value)}. It must return ${wanted}.`, "scorer_error");
}

function open(settings: Settings): Required<Scoring> & { load(): Promise<Running> } {
  let running: Running | undefined;
  async function close(): Promise<void> {
    const ending = running;
    running = undefined;
    await ending?.close();
  }
  async function load(): Promise<Running> {
    if (!running?.process.alive) await close();
    running ??= await start(settings);
    return running;
  }
  async function score(output: unknown, { input, expected }: Row): Promise<Judgement> {
    const { process } = await load();
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(), TIMEOUT_SECONDS * 1000);
    const outcome = await process
      .request({ args: [output, { ...input, ...expected }] }, limit.signal)
      .finally(() => clearTimeout(timer));
    if (!running) throw new MetaHarnessError("scorer_closed", "The scorer was stopped during a row.");
    if ("error" in outcome) await close();
    return judgementOf(outcome);
  }
  return { load, score, close };
}

/** The expected value stands in for an output, so only a failure that no output could have caused counts. */
async function tryWithoutOutput({ process }: Running, { input, expected }: Row): Promise<void> {
  const row = { ...input, ...expected };
  const args = [Object.values(expected)[0] ?? "", row];
  const outcome = await process.request({ args }, AbortSignal.timeout(TRY_SECONDS * 1000));
  if (!("error" in outcome)) return;
  if (outcome.missingModule) throw bad(`The scorer cannot run.\n${outcome.error}`);
  if (outcome.missingColumn) {
    const columns = listColumns(Object.keys(row)) || "an empty row";
    throw bad(`The scorer reads the column "${outcome.missingColumn}", which the rows lack. It gets: ${columns}.`);
  }
}

export const fileScorer: Scorer<Settings> = {
  name: "file",
  usage: "FILE:FUNCTION",
  comparesWithOneColumn: false,
  async resolve({ argument = "" }) {
    const named = parseFunctionName(argument, "--scorer");
    const file = resolve(named.file);
    const source = await sourceOf(file);
    const secret = secretIn(source);
    if (secret)
      throw bad(
        `${named.file} is stored with the run, and holds the value of ${secret}. Read it from the environment.`,
      );
    return { file, function: named.name, source, cwd: process.cwd(), paths: [file] };
  },
  async checkReady(settings, { samples, row: anyRow }) {
    const scoring = open(settings);
    try {
      const running = await scoring.load();
      if (samples.length === 0 && anyRow) await tryWithoutOutput(running, anyRow);
      let problem: string | undefined;
      for (const { output, row } of samples) {
        const { error } = await scoring.score(output, row);
        if (!error) return;
        problem ??= `${error}\nThe output was ${shown(output)}.`;
      }
      if (problem) throw bad(problem);
    } finally {
      await scoring.close();
    }
  },
  describe: () => "The user's own function scores each output, and higher is better. Its feedback is with each trial.",
  open,
};
