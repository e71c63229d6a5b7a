import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { withoutSecrets } from "../../base/secrets.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import { treeOf } from "../../tasks/task.ts";
import { crashed, unscored } from "../../traces/result.ts";
import type { Trace } from "../../traces/trace-file.ts";
import { restoreTree } from "../../workspace/restore.ts";
import type { Evaluator, EvaluatorSettings, TrialInput } from "../evaluator.ts";
import { secretPaths } from "../secret-paths.ts";
import { inScratch, type OutsideOptions } from "./run.ts";
import { costOf } from "./spend.ts";

/** One trial, laid out on disk for an outside program. The paths go when it ends. */
export interface Attempt<Settings extends EvaluatorSettings> {
  input: TrialInput<Settings>;
  /** Null with the agents `oracle` and `noop`. */
  candidate: string | null;
  task: string;
  /** An empty folder. */
  output: string;
  /** For `runOutside`. */
  confined: Pick<OutsideOptions, "signal" | "hide" | "show">;
}

const NOTHING: Trace = { events: [], result: {}, warnings: [] };

/** The evaluator is at fault. What the trial is known to have done and spent is kept. */
export function noVerdict(error: string, trace = NOTHING): Trace {
  return { ...trace, result: { ...trace.result, ...unscored(withoutSecrets(error)) } };
}

/** A candidate that hangs must not score better than one that fails. */
export function outOfTime(seconds: number, trace = NOTHING): Trace {
  const judgement = crashed(`The trial was stopped after ${seconds} s.`, "time_limit");
  return { ...trace, result: { ...trace.result, ...judgement } };
}

/** The candidate has a scratch folder to itself, so that no path from it leads to the task. */
function layOut<Settings extends EvaluatorSettings>(
  input: TrialInput<Settings>,
  run: (attempt: Attempt<Settings>) => Promise<Trace>,
): Promise<Trace> {
  const { blobs, signal } = hostBranch();
  return inScratch((ofCandidate) =>
    inScratch(async (ofTask) => {
      const [candidate, tasks, output] = [join(ofCandidate, "candidate"), join(ofTask, "task"), join(ofTask, "output")];
      if (input.harness) await restoreTree(blobs, input.harness, candidate);
      await restoreTree(blobs, treeOf(input.task), tasks);
      mkdirSync(output);
      const task = join(tasks, readdirSync(tasks)[0] as string);
      const hide = input.sandbox.mode === "bubblewrap" ? secretPaths(input.heldOutPaths ?? []) : undefined;
      const confined = { signal, hide, show: [ofCandidate, ofTask] };
      return run({ input, candidate: input.harness && candidate, task, output, confined });
    }),
  );
}

export function outsideRunner<Settings extends EvaluatorSettings>(
  run: (attempt: Attempt<Settings>) => Promise<Trace>,
): Evaluator<Settings>["runner"] {
  return {
    batched: false,
    metered: false,
    open: async (input) => ({
      async run(task) {
        const trace = await layOut({ ...input, task }, run);
        const cost_usd = input.harness ? await costOf(input.model, trace) : 0;
        return { ...trace, result: { ...trace.result, cost_usd } };
      },
    }),
  };
}
