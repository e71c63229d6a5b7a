import { Command } from "commander";
import { InputError } from "../../base/errors.ts";
import type { Log } from "../../runtime/ports.ts";
import { toJson } from "../../store/wire.ts";
import { action, amount, wholeNumber } from "../action.ts";
import { beginWorking } from "../interruption.ts";

interface Options {
  workerId?: string;
  concurrency?: number;
  leaseTtl?: number;
  run?: string;
  exitWhenIdle?: boolean;
}

const LEASE_SECONDS = [0.2, 3600] as const;

export const workerCommand = new Command("worker")
  .description("Claim and run branches, logging a line of JSON for each on stderr")
  .option("--worker-id <id>", "the name under which it holds leases")
  .option("--concurrency <n>", "how many branches to run at once (default: 16)", wholeNumber(1, 10_000))
  .option("--lease-ttl <seconds>", "how soon others take over if it dies (default: 15)", amount)
  .option("--run <run>", "work for this run alone")
  .option("--exit-when-idle", "exit when only people can move the remaining branches on")
  .action(
    action(async (cli, { workerId, concurrency, leaseTtl, run, exitWhenIdle }: Options) => {
      if (leaseTtl !== undefined && (leaseTtl < LEASE_SECONDS[0] || leaseTtl > LEASE_SECONDS[1])) {
        throw new InputError("bad_usage", `--lease-ttl takes from ${LEASE_SECONDS.join(" to ")} seconds.`);
      }
      if (workerId !== undefined) (await import("../../runtime/definition.ts")).checkName(workerId, "worker id");
      const log: Log = (level, message, fields) =>
        cli.output.note(toJson({ time: new Date(), level, message, ...fields }));
      const signal = beginWorking((text) => log("warn", text));
      const leaseMs = leaseTtl && Math.round(leaseTtl * 1000);
      const client = await cli.client();
      const runId = run === undefined ? undefined : (await client.run(run)).runId;
      cli.output.guardStdout();
      await client.work({ runId, workerId, concurrency, leaseMs, exitWhenIdle, signal, log });
      cli.output.result({ stopped: signal.aborted ? "signal" : "idle" }, "");
    }),
  );
