import { InputError } from "../base/errors.ts";
import { loadTasks, resolveSettings, runLimits } from "../benchmark/prepare.ts";
import { BENCHMARK, type BenchmarkInput } from "../benchmark/settings.ts";
import type { Preparation } from "../evaluators/evaluator.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import type { Control, StartRequest } from "../runtime/client-api.ts";
import { storeHarness } from "../search/resolve-harness.ts";
import { paged } from "../store/paged.ts";
import { BENCHMARK_FIELDS, type BenchmarkSpec } from "./evaluation-spec.ts";
import { parseSpec } from "./parse-spec.ts";
import { isUntrustedHarness } from "./untrusted-harness.ts";

async function parentOf(client: Control, reference: string | undefined): Promise<string | undefined> {
  if (reference === undefined) return undefined;
  const { workflow, branchId } = await client.status(reference);
  if (workflow === BENCHMARK.builtin) return branchId;
  throw new InputError("bad_parent", `--parent needs a benchmark, and ${reference} is a ${workflow}.`);
}

/** Checks the spec and stores the files that it names. Throws `InputError`; queues nothing. */
export async function benchmarkRequest(
  client: Control & { location: string },
  given: BenchmarkSpec,
  surroundings: Omit<Preparation, "blobs"> = {},
): Promise<StartRequest> {
  const { agent, runName, fresh, ...parsed } = parseSpec(BENCHMARK_FIELDS, given);
  // No model is called, so one that the project's settings name needs no key.
  const spec = agent ? { ...parsed, model: undefined, baseUrl: undefined, maxCost: undefined } : parsed;
  const draft = client.draft();
  const { blobs } = draft;
  const context = { ...surroundings, blobs, database: client.location };
  const untrusted = !agent && (await isUntrustedHarness(client, spec.harness));
  const settings = await resolveSettings({ ...spec, untrusted }, context);
  const evaluator = evaluatorOf(settings);
  const harness = agent ? null : (await storeHarness(client, spec, settings, context)).harness;
  const parent = await parentOf(client, spec.parent);
  const tasks = await loadTasks({ path: spec.tasks, limit: spec.limit }, settings, context);
  for (const task of agent === "oracle" && evaluator.durable ? tasks : []) {
    if (await evaluator.hasSolution(blobs, task)) continue;
    throw new InputError("no_solution", `Task ${task.id} has no solution, which --agent oracle needs.`);
  }
  if (harness !== null && !spec.detach)
    await evaluator.checkReady?.(settings, { harness, tasks, asksModel: true }, context);

  const input: BenchmarkInput = {
    settings,
    tasks: await paged(blobs, tasks),
    harness,
    agent: agent ?? "harness",
    parent,
    unchecked: spec.detach,
  };
  return { draft, workflow: BENCHMARK.builtin, input, runName, fresh, ...runLimits(spec) };
}
