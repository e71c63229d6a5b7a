// Finds mistakes before they cost anything, by running the program up to its first model call and no further.
import { InputError } from "../../base/errors.ts";
import { withoutSecrets } from "../../base/secrets.ts";
import { checkModel } from "../../model/call.ts";
import type { ModelHost } from "../../model/send.ts";
import type { BlobReader } from "../../store/blobs.ts";
import { listColumns, type Row } from "../../tasks/rows.ts";
import { EMPTY_TREE } from "../../workspace/tree.ts";
import { NO_MODEL, type Preparation, type ReadyCheck } from "../evaluator.ts";
import { scorerOf } from "../scorers/index.ts";
import { copyOfRows } from "./copies.ts";
import type { Failure, Outcome } from "./function.ts";
import { openInstance } from "./instance.ts";
import { nameOf, type ProgramSetup } from "./settings.ts";

const ROWS_TRIED = 3;
/** If it fails on all of those: so many more, from all over the table. */
const MORE_ROWS_TRIED = 7;
/** A program that works this long has passed the mistakes that are looked for. */
const TRY_SECONDS = 10;

/** Ends a try at the first request that the gateway would have sent on. */
export class ModelCalled extends Error {}

export const refuse = (): never => {
  throw new ModelCalled();
};
export const NO_RUN: ModelHost = {
  reserve: refuse,
  pause: refuse,
  progress() {},
  signal: new AbortController().signal,
};

interface Try {
  /** The import went through, or got as far as calling the model. */
  loads: boolean;
  /** Absent if it called the model. */
  outcome?: Outcome;
  refused?: InputError;
}

async function tryOut(blobs: BlobReader, harness: string, setup: ProgramSetup, row?: Row): Promise<Try> {
  const instance = await openInstance(blobs, harness, setup);
  let loads = false;
  try {
    const { result, refused } = await instance.serve(NO_RUN, { answer: refuse }, async (trial) => {
      const loaded = await instance.load(trial);
      loads = !("error" in loaded);
      if (!loads || !row) return loaded;
      return instance.call(row.input, trial, Math.min(TRY_SECONDS, setup.evaluator.timeoutSeconds));
    });
    return { loads, outcome: withoutSecrets(result), refused };
  } catch (error) {
    if (error instanceof ModelCalled) return { loads: true };
    throw error;
  } finally {
    await instance.close();
  }
}

const failureOf = ({ outcome }: Try): Failure | undefined => (outcome && "error" in outcome ? outcome : undefined);

function installRemedy({ sandbox }: ProgramSetup): string {
  if (sandbox.mode === "docker") return "Under Docker, packages come from the image: give an --image that has it.";
  const own = "If it is a file of yours, give a --harness folder that holds it too.";
  return `Install it in this project, or activate the virtual environment that has it. ${own}`;
}

/** With a gateway that leads nowhere, a program that failed for want of a model shows that it calls one. */
async function wantsModel(blobs: BlobReader, harness: string, setup: ProgramSetup, row?: Row): Promise<boolean> {
  if (setup.model.id !== NO_MODEL) return false;
  const tried = await tryOut(blobs, harness, { ...setup, model: { id: `openai/${NO_MODEL}` } }, row);
  return row ? !tried.outcome || tried.refused !== undefined : tried.loads;
}

export const NEEDS_MODEL = "The program calls a model. Name it with --model openai/ID or --model anthropic/ID.";

export async function loadProblem(blobs: BlobReader, harness: string, setup: ProgramSetup): Promise<string | null> {
  if (harness === EMPTY_TREE) return "It holds no file.";
  if ("command" in setup.evaluator.program) return null;
  const failure = failureOf(await tryOut(blobs, harness, setup));
  if (!failure) return null;
  if (failure.missingModule) return `${failure.error}\n${installRemedy(setup)}`;
  return !failure.aborted && (await wantsModel(blobs, harness, setup)) ? NEEDS_MODEL : failure.error;
}

/** What is wrong with the set-up, as opposed to the program's answer to one row. */
async function mistakeIn(
  tried: Try,
  row: Row,
  at: { blobs: BlobReader; harness: string; setup: ProgramSetup; rows: Row[] },
) {
  const { setup, rows } = at;
  const failure = failureOf(tried);
  if (tried.refused && (failure || tried.refused.code === "wrong_client")) return tried.refused.message;
  if (!failure || failure.aborted) return undefined;
  if (failure.missingModule) return `${failure.error}\n${installRemedy(setup)}`;
  const column = failure.missingColumn;
  if (column && !rows.some(({ input }) => Object.hasOwn(input, column))) {
    const why = Object.hasOwn(row.expected, column) ? "which --expected withholds from it" : "which the rows lack";
    return `It reads the column "${column}", ${why}. It gets: ${listColumns(Object.keys(row.input)) || "an empty row"}.`;
  }
  if (await wantsModel(at.blobs, at.harness, setup, row)) return NEEDS_MODEL;
  return tried.loads ? undefined : failure.error;
}

function rowsToTry(rows: readonly Row[]): Row[] {
  const rest = rows.slice(ROWS_TRIED);
  const step = Math.ceil(rest.length / MORE_ROWS_TRIED);
  return [...rows.slice(0, ROWS_TRIED), ...rest.filter((_, index) => (rest.length - 1 - index) % step === 0)];
}

function surroundingsOf({ evaluator: { home, program } }: ProgramSetup, row: Row): string {
  const columns = listColumns(Object.keys(row.input));
  return (
    `It gets the row as ${"command" in program ? "JSON on stdin" : "its one argument"}, with ${columns ? `the columns ${columns}` : "no column"}. ` +
    `It runs in a copy of the harness's folder, ${home}. Give it other files with --harness or --mount, and variables with --env.`
  );
}

/** Throws `InputError`. */
export async function checkProgram(
  setup: ProgramSetup,
  { harness, tasks, heldOut = [], asksModel }: ReadyCheck,
  { blobs }: Preparation,
): Promise<void> {
  const { program, scorer } = setup.evaluator;
  const rows = tasks.flatMap(({ row }) => row ?? []);
  const copy = await copyOfRows(blobs, harness, tasks, heldOut);
  if (copy) {
    const remedy = "Move it out of the harness's folder, or keep only other rows in it.";
    throw new InputError(
      "answers_in_harness",
      `${copy} holds the rows with their answers, and a candidate could read it. ${remedy}`,
    );
  }

  const cannotRun = (why: string): InputError => new InputError("bad_program", `${nameOf(program)} cannot run. ${why}`);
  const samples: { output: unknown; row: Row }[] = [];
  const failures: Failure[] = [];
  const toTry = rowsToTry(rows);
  for (const [at, row] of toTry.entries()) {
    if (at >= ROWS_TRIED && samples.length > 0) break;
    const tried = await tryOut(blobs, harness, setup, row);
    const mistake = await mistakeIn(tried, row, { blobs, harness, setup, rows });
    if (mistake) throw cannotRun(mistake);
    const failure = failureOf(tried);
    if (!tried.outcome && asksModel) await checkModel(setup.model);
    if (!tried.outcome || failure?.aborted) break;
    if (failure) failures.push(failure);
    else if ("value" in tried.outcome) samples.push({ output: tried.outcome.value, row });
    // Only a scorer that can fail needs more than one output.
    if (!failure && !scorerOf(scorer).checkReady) break;
  }
  // A missing file or variable, or a wrong signature, cannot be told from any other failure.
  if (failures[0] && failures.length === toTry.length) {
    const around = surroundingsOf(setup, toTry[0] as Row);
    throw cannotRun(`It fails on every row that was tried.\n${failures[0].error}\n${around}`);
  }
  await scorerOf(scorer).checkReady?.(scorer, { samples, row: rows[0], asksModel });
}
