import { Command } from "commander";
import { toWire } from "../../store/wire.ts";
import { action } from "../action.ts";

export const checkCommand = new Command("check")
  .description("Audit stored runs against the invariants")
  .argument("[run]", "only this run")
  .action(
    action(async ({ client, output }, run: string | undefined) => {
      const { check } = await import("../../runtime/client/check.ts");
      const { runs, violations } = await check(await client(), run);
      const lines = violations.map(
        ({ invariant, runId, branchId, message }) =>
          `${invariant}  ${runId ? `run ${runId}` : "items"}${branchId ? `, branch ${branchId}` : ""}: ${message}`,
      );
      const total = `${violations.length} violations in ${runs} ${runs === 1 ? "run" : "runs"}.`;
      output.result({ runs, violations: violations.map(toWire) }, [...lines, total].join("\n"));
      if (violations[0]) process.exitCode = 1;
      output.next(...(violations[0]?.runId ? ["events", violations[0].runId] : ["runs"]));
    }),
  );
