import { isDeepStrictEqual } from "node:util";
import { InputError } from "../base/errors.ts";
import type { BenchmarkInput } from "../benchmark/settings.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { Blobs } from "../store/blobs.ts";
import type { Task } from "../tasks/task.ts";
import type { CandidateScore } from "./candidate.ts";
import { readSearch } from "./read.ts";
import { candidateScore } from "./score.ts";

function traitsOf({ harness, tasks, settings }: BenchmarkInput): Record<string, unknown> {
  return {
    harness,
    tasks: (tasks as Task[]).map(({ hash }) => hash).sort(),
    model: settings.model.id,
    // A stored copy has lost the keys that were undefined.
    evaluator: JSON.parse(JSON.stringify(settings.evaluator)),
    sandbox: settings.sandbox.mode,
    trials: settings.trials,
  };
}

/** The score that an earlier benchmark or search gave the same harness, on the same tasks, in the same way. */
export async function reusedScore(
  reader: Reader,
  blobs: Blobs,
  run: string,
  wanted: BenchmarkInput,
): Promise<CandidateScore> {
  const branch = await reader.status(run);
  const scores = (await readSearch(reader, run))?.candidates.flatMap(({ score }) => score?.branch_id ?? []);
  const benchmarks = branch.workflow === "benchmark" && branch.status === "completed" ? [branch.branchId] : scores;
  let nearest: string[] | undefined;
  for (const branchId of benchmarks ?? []) {
    const traits = traitsOf((await reader.input(branchId)) as BenchmarkInput);
    const differing = Object.entries(traitsOf(wanted)).filter(([name, own]) => !isDeepStrictEqual(own, traits[name]));
    if (differing.length === 0) {
      return { ...(await candidateScore(reader, blobs, branchId)), model: wanted.settings.model.id };
    }
    if (differing.length < (nearest?.length ?? Number.POSITIVE_INFINITY)) nearest = differing.map(([name]) => name);
  }
  const why = nearest ? `differs from this search in its ${nearest.join(", ")}` : "has no completed benchmark";
  throw new InputError("baseline_mismatch", `--baseline ${run} ${why}. Match it, or leave --baseline out.`);
}
