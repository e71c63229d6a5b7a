// The same work for every contender.
import { randomBytes } from "node:crypto";

export const COUNTER_STEPS = 1000;
export const WORKFLOW_STEPS = 2000;
export const QUEUED = { workflows: 200, steps: 10, concurrency: 50 };
export const THREADS = { count: 32, steps: 200 };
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

/** How long after the start of a fork its first new step runs. */
export async function firstStepMs(forkAndFinish) {
  const startedAt = performance.now();
  let took;
  globalThis.onStep = () => {
    took ??= performance.now() - startedAt;
  };
  await forkAndFinish();
  globalThis.onStep = undefined;
  return took;
}
