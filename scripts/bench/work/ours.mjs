// meta-harness through its public library, with its defaults.
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { connect } from "meta-harness";
import { profile } from "./profile.mjs";
import {
  COUNTER_STEPS,
  FORK_AT,
  firstStepMs,
  lastTurns,
  MESSAGES,
  QUEUED,
  seconds,
  sized,
  THREADS,
  WORKFLOW_STEPS,
} from "./shapes.mjs";
import { storedBytes, timeForks } from "./sizes.mjs";

const file = (name) => fileURLToPath(new URL(name, import.meta.url));
const STEPS = file("steps.mjs");
const UNLIMITED = { config: { recursionLimit: 1e6 } };

async function complete(client, target, input, options) {
  const branch = await client.invoke(target, input, options);
  if (branch.status !== "completed") throw new Error(branch.error);
  return branch;
}

async function rate(db, target, inputOf, steps) {
  const client = connect({ db });
  await complete(client, target, inputOf(200));
  return { perSecond: steps / (await seconds(() => complete(client, target, inputOf(steps)))) };
}

export const counter = (db) => rate(db, `${file("graphs.mjs")}:counter`, (limit) => ({ n: 0, limit }), COUNTER_STEPS);
export const steps = (db) => rate(db, STEPS, (count) => count, WORKFLOW_STEPS);

async function allThreads(db, measure) {
  const client = connect({ db });
  const target = `${file("graphs.mjs")}:counter`;
  async function all(limit) {
    await Promise.all(Array.from({ length: THREADS.count }, () => client.start(target, { n: 0, limit })));
    await client.work({ concurrency: THREADS.count, exitWhenIdle: true });
  }
  await all(10);
  const measured = await measure(() => all(THREADS.steps));
  if ((await client.runs()).some(({ status }) => status !== "completed")) throw new Error("a thread did not complete");
  return measured;
}

export const threads = async (db) => ({ perSecond: (THREADS.count * THREADS.steps) / (await allThreads(db, seconds)) });

/** For 1,000 steps, as the other profiles are. */
export async function threadsProfile(db) {
  const spent = Object.entries(await allThreads(db, profile));
  return Object.fromEntries(spent.map(([owner, ms]) => [owner, (ms * 1000) / (THREADS.count * THREADS.steps)]));
}

export async function chat(db) {
  const client = connect({ db });
  const turns = await lastTurns((input) => complete(client, `${file("graphs.mjs")}:chat`, input, { thread: "chat" }));
  return { ...turns, megabytes: (await storedBytes(db)) / 1e6 };
}

export async function queued(db) {
  const client = connect({ db });
  await complete(client, STEPS, 200);
  const took = await seconds(async () => {
    await Promise.all(Array.from({ length: QUEUED.workflows }, () => client.start(STEPS, QUEUED.steps)));
    await client.work({ concurrency: QUEUED.concurrency, exitWhenIdle: true });
  });
  if ((await client.runs()).some(({ status }) => status !== "completed"))
    throw new Error("a workflow did not complete");
  return { perSecond: QUEUED.workflows / took };
}

export async function transcript(db, limit = MESSAGES) {
  const client = connect({ db });
  const target = `${file("graphs.mjs")}:transcript`;
  await complete(client, target, { n: 0, limit: 1 });
  let branch;
  const took = await seconds(async () => {
    branch = await complete(client, target, { n: 0, limit }, UNLIMITED);
  });
  const bytes = await storedBytes(db);
  if (limit !== MESSAGES) return { seconds: took, megabytes: bytes / 1e6 };
  const listMs = 1000 * (await seconds(() => client.checkpoints(branch.branchId)));
  const fork = () => client.fork(`${branch.branchId}@${FORK_AT}`);
  const first = await firstStepMs(async () => client.drive((await fork()).branchId));
  return { seconds: took, megabytes: bytes / 1e6, listMs, firstStepMs: first, ...(await timeForks(db, fork)) };
}

async function profiled(db, graph, warmSteps, limit) {
  const client = connect({ db });
  const target = `${file("graphs.mjs")}:${graph}`;
  await complete(client, target, { n: 0, limit: warmSteps });
  return profile(() => complete(client, target, { n: 0, limit }, UNLIMITED));
}

export const counterProfile = (db) => profiled(db, "counter", 200, COUNTER_STEPS);
export const transcriptProfile = (db) => profiled(db, "transcript", 1, MESSAGES);
export const longTranscriptProfile = (db) => profiled(db, "transcript", 1, 10 * MESSAGES);

export const longTranscript = (db) => transcript(db, 10 * MESSAGES);

/** What a step and a claim cost at ten times the size, and what a worker costs afterwards. */
export async function scaling(db) {
  const client = connect({ db });
  await complete(client, STEPS, 1000);
  const perStep = async (count) => (await seconds(() => complete(client, STEPS, count))) / count;
  const stepRatio = 1 / ((await perStep(sized(1000))) / (await perStep(sized(10_000))));
  const { headCheckpointId } = await complete(client, STEPS, 1);
  const stopper = new AbortController();
  const heapMegabytes = () => globalThis.gc() ?? process.memoryUsage().heapUsed / 1e6;
  async function perBranch(count) {
    for (let n = 0; n < count; n++) await client.fork(headCheckpointId);
    return (await seconds(() => client.work({ exitWhenIdle: true }))) / count;
  }
  const small = await perBranch(sized(1000));
  const working = heapMegabytes();
  const claimRatio = (await perBranch(sized(10_000))) / small;
  const heapGrowthMegabytes = heapMegabytes() - working;
  const idling = client.work({ signal: stopper.signal });
  await delay(2000);
  const before = process.cpuUsage();
  await delay(8000);
  const { user, system } = process.cpuUsage(before);
  stopper.abort();
  await idling;
  return { stepRatio, claimRatio, heapGrowthMegabytes, idleCpuPercent: (user + system) / 8e4 };
}
