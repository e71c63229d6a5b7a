import { Command, Option } from "commander";
import { InputError } from "../../base/errors.ts";
import type { Log } from "../../runtime/ports.ts";
import type { ChosenRuns } from "../../runtime/worker.ts";
import { toJson } from "../../store/wire.ts";
import { action, amount, wholeNumber } from "../action.ts";
import { beginWorking } from "../interruption.ts";

interface Options {
  workerId?: string;
  concurrency?: number;
  leaseTtl?: number;
  run?: string;
  exitWhenIdle?: boolean;
  forServer?: boolean;
}

const LEASE_SECONDS = [0.2, 3600] as const;

/** The other end of `SharedWorker`. The worker stops when its server is gone. */
function runsFromServer(): ChosenRuns {
  const runs = {
    ids: [] as string[],
    listen(ring: () => void) {
      const take = (ids: string[]): void => {
        runs.ids = ids;
        ring();
      };
      const stop = (): void => void process.emit("SIGTERM");
      process.on("message", take).once("disconnect", stop);
      process.send?.("listening", (error: Error | null) => error && stop());
      return () => void process.off("message", take).off("disconnect", stop);
    },
  };
  return runs;
}

export const workerCommand = new Command("worker")
  .description("Claim and run branches, logging a line of JSON for each on stderr")
  .option("--worker-id <id>", "the name under which it holds leases")
  .option("--concurrency <n>", "how many branches to run at once (default: 16)", wholeNumber(1, 10_000))
  .option("--lease-ttl <seconds>", "how soon others take over if it dies (default: 15)", amount)
  .option("--run <run>", "work for this run alone")
  .option("--exit-when-idle", "exit when only people can move the remaining branches on")
  .addOption(new Option("--for-server").hideHelp())
  .action(
    action(async (cli, { workerId, concurrency, leaseTtl, run, exitWhenIdle, forServer }: Options) => {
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
      await client.work({
        runId,
        runs: forServer ? runsFromServer() : undefined,
        workerId,
        concurrency,
        leaseMs,
        exitWhenIdle,
        signal,
        log,
      });
      cli.output.result({ stopped: signal.aborted ? "signal" : "idle" }, "");
    }),
  );
