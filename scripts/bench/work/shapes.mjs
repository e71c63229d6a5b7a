// The same work for every contender.
import { randomBytes } from "node:crypto";

/** `count`, or a tenth of it under --small. */
export const sized = (count) => (process.env.BENCH_SMALL ? count / 10 : count);

export const COUNTER_STEPS = sized(1000);
export const WORKFLOW_STEPS = sized(2000);
export const QUEUED = { workflows: sized(200), steps: 10, concurrency: 50 };
export const THREADS = { count: 32, steps: sized(200) };
export const MESSAGES = sized(1000);
export const FORK_AT = sized(900);
const CHAT = { turns: sized(500), timed: sized(20) };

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

/** Takes the turns of a chat, and gives the mean cost of the last ones. The CPU time is that of all threads. */
export async function lastTurns(takeTurn) {
  async function take(count) {
    for (let n = 0; n < count; n++) await takeTurn({ messages: [{ role: "user", content: "And then?" }] });
  }
  await take(CHAT.turns - CHAT.timed);
  const before = process.cpuUsage();
  const took = await seconds(() => take(CHAT.timed));
  const { user, system } = process.cpuUsage(before);
  return { turnCpuMs: (user + system) / 1000 / CHAT.timed, turnMs: (took * 1000) / CHAT.timed };
}
