// The same work for every contender.
import { randomBytes } from "node:crypto";

export const COUNTER_STEPS = 1000;
export const WORKFLOW_STEPS = 2000;
export const QUEUED = { workflows: 200, steps: 10, concurrency: 50 };
export const MESSAGES = 1000;
export const FORK_AT = 900;

/** 2 KB of random base64. Calls `globalThis.onStep`, by which a fork's first new step is timed. */
export function newText() {
  globalThis.onStep?.();
  return randomBytes(1536).toString("base64");
}

export async function seconds(work) {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

/** Times `fork`, and how long after its start the first new step runs. */
export async function timeFork(fork, finish) {
  const startedAt = performance.now();
  let firstStepMs;
  globalThis.onStep = () => {
    firstStepMs ??= performance.now() - startedAt;
  };
  const forked = await fork();
  const forkMs = performance.now() - startedAt;
  await finish(forked);
  globalThis.onStep = undefined;
  return { forkMs, firstStepMs };
}
