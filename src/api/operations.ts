// `benchmark` and `loop` for the library: each starts its run and works on it in this process.
import { InputError, MetaHarnessError } from "../base/errors.ts";
import { readBenchmark } from "../benchmark/read.ts";
import type { BenchmarkResult } from "../benchmark/settings.ts";
import type { SearchState } from "../search/state.ts";
import type { Branch } from "../store/records.ts";
import { benchmarkRequest } from "./benchmark.ts";
import type { AppClient } from "./client.ts";
import type { BenchmarkSpec } from "./evaluation-spec.ts";
import { loopRequest } from "./loop.ts";
import type { LoopSpec } from "./loop-spec.ts";

export interface OperationOptions {
  /** Hands the work back, for any worker to go on with. It does not cancel. */
  signal?: AbortSignal;
  /** Gets what the command would say on stderr before it starts, such as the files left out of the harness. */
  note?(text: string): void;
}

export type SearchBranch = Omit<Branch, "result"> & { result: SearchState | null };

export async function runBenchmark(
  client: AppClient,
  spec: BenchmarkSpec,
  { signal, note }: OperationOptions = {},
): Promise<BenchmarkResult> {
  if (spec?.detach) throw new InputError("bad_spec", "benchmark() gives a score, so it cannot detach.");
  const request = await benchmarkRequest(client, spec, { note });
  const { branchId } = await client.start(request);
  const ended = await client.drive(branchId, { signal, concurrency: request.maxRunning });
  const score = await readBenchmark(client, branchId);
  if (score) return score;
  const causes = (await client.blockers(branchId)).map(
    ({ waiting }) => waiting && "message" in waiting && waiting.message,
  );
  const cause = ended.error ?? causes.find(Boolean) ?? "";
  throw new MetaHarnessError("unfinished", `The benchmark ${branchId} is ${ended.status}. ${cause}`.trim());
}

export async function runLoop(
  client: AppClient,
  spec: LoopSpec,
  { signal, note }: OperationOptions = {},
): Promise<SearchBranch> {
  const request = await loopRequest(client, spec, { note, database: client.location });
  const queued = await client.start(request);
  const options = { signal, concurrency: request.maxRunning };
  return (spec?.detach ? queued : await client.drive(queued.branchId, options)) as SearchBranch;
}
