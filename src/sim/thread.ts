import { parentPort } from "node:worker_threads";
import { JOBS } from "./jobs.ts";

// Every lease ends with an error object, and nothing here reads deep stacks.
Error.stackTraceLimit = 2;

parentPort?.on("message", ({ job, args }: { job: keyof typeof JOBS; args: unknown[] }) => {
  const run = JOBS[job] as (...args: unknown[]) => Promise<unknown>;
  run(...args).then(
    (result) => parentPort?.postMessage({ result }),
    (error: unknown) => parentPort?.postMessage({ error }),
  );
});
