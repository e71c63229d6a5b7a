// Finds mistakes before they cost anything, by running the agent up to its first model call and no further.
import { InputError } from "../../../base/errors.ts";
import type { Blobs } from "../../../store/blobs.ts";
import { NO_MODEL } from "../../evaluator.ts";
import { ModelCalled, NEEDS_MODEL, NO_RUN, refuse } from "../check.ts";
import type { AgentJob } from "./record.ts";
import { type Exit, openWorkplace, runCommand } from "./workplace.ts";

/** An agent that works this long has passed the mistakes that are looked for. */
const TRY_MS = 60_000;

/** Gives nothing if the agent got as far as calling the model. */
async function tryOut(blobs: Blobs, job: AgentJob): Promise<{ result: Exit; refused?: InputError } | undefined> {
  const place = await openWorkplace(blobs, job);
  const short = { ...job, timeLimitMs: Math.min(job.timeLimitMs, TRY_MS) };
  try {
    return await place.box.serve(NO_RUN, { answer: refuse }, (trial) => runCommand(place, short, trial));
  } catch (error) {
    if (error instanceof ModelCalled) return undefined;
    throw error;
  } finally {
    await place.close();
  }
}

async function mistakeIn(blobs: Blobs, job: AgentJob): Promise<string | undefined> {
  const { result, refused } = (await tryOut(blobs, job)) ?? {};
  if (refused && (result?.error || refused.code === "wrong_client")) return refused.message;
  if (result?.stop !== "harness_error") return undefined;
  if (job.model.id === NO_MODEL) {
    const withModel = await tryOut(blobs, { ...job, model: { id: `openai/${NO_MODEL}` } });
    if (!withModel || withModel.refused) return NEEDS_MODEL;
  }
  const packages =
    job.sandbox.mode === "docker"
      ? "Under Docker its programs and packages come from the image, or from a --mount."
      : "It finds the programs on your PATH, and this project's virtual environment and node_modules.";
  return `${result.error}\nIt runs in the task's folder, and its own files are in $META_HARNESS_CANDIDATE. ${packages}`;
}

/** Throws `InputError` if the agent fails before its first model call in each of these jobs. */
export async function checkAgent(blobs: Blobs, jobs: readonly AgentJob[]): Promise<void> {
  let problem: string | undefined;
  for (const job of jobs) {
    const mistake = await mistakeIn(blobs, job);
    if (!mistake) return;
    problem ??= `${job.evaluator.program.command} cannot run. ${mistake}`;
  }
  if (problem) throw new InputError("bad_program", problem);
}
