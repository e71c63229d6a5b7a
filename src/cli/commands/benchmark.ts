import { Command } from "commander";
import { BENCHMARK_FIELDS, type BenchmarkSpec } from "../../api/evaluation-spec.ts";
import { action } from "../action.ts";
import { withFlags } from "../flags.ts";

const command = new Command("benchmark").description("Score one harness on a set of tasks");

export const benchmarkCommand = withFlags(command, BENCHMARK_FIELDS).action(
  action(async (cli, spec: BenchmarkSpec) => {
    const { benchmarkRequest } = await import("../../api/benchmark.ts");
    const { readBenchmark } = await import("../../benchmark/read.ts");
    const { foreground } = await import("../foreground.ts");
    const client = await cli.client();
    const request = await benchmarkRequest(client, spec, { config: cli.config, note: (text) => cli.output.note(text) });
    await foreground(cli, await client.start(request), {
      detach: spec.detach,
      concurrency: request.maxRunning,
      json: ({ branchId }) => readBenchmark(client, branchId),
    });
  }),
);
