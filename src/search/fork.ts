// A harness that a fork brings into a search is held to what the starting one was.
import { harnessProblem } from "../benchmark/prepare.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import type { Blobs } from "../store/blobs.ts";
import { checkHeldOutIsHidden } from "./holdout.ts";
import { storedSettings } from "./read.ts";
import { tasksToCheck } from "./state.ts";

export async function planSearchFork(state: Record<string, unknown>, { blobs }: { blobs: Blobs }) {
  // A graph's first checkpoint comes before its input is applied.
  if (typeof state.settings !== "string") return {};
  const settings = await storedSettings(blobs, state.settings);
  const { evaluation, holdout } = settings;
  const { leftOut = [] } = evaluatorOf(evaluation).layout(evaluation);
  return {
    leftOut: [...leftOut, ...(holdout?.paths ?? []), "meta-harness.toml"],
    unisolated: evaluation.sandbox.mode === "subprocess" && !settings.unconfined && !settings.fixture,
    async problemWith(harness: string) {
      // The search keeps its sandbox, so only the files are in question.
      await checkHeldOutIsHidden(blobs, harness, { ...settings, unconfined: true });
      const problem = await harnessProblem(blobs, evaluation, harness);
      // For other tasks that check is of the tests and the model, which have not changed.
      if (!problem && settings.tasks[0]?.row) {
        const check = { harness, ...tasksToCheck(settings), asksModel: false };
        await evaluatorOf(evaluation).checkReady?.(evaluation, check, { blobs });
      }
      return problem;
    },
  };
}
