// Renews leases off the main thread, so that a busy step keeps its lease, and ends a process whose step never yields.
import { writeSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { timeoutMessage } from "../../runtime/deadline.ts";
import { systemClock } from "../../store/clock.ts";
import { openDatabase } from "../../store/open.ts";
import { commit, type Lease, type Outcome } from "../../store/operations/commit.ts";
import { heartbeat, type WorkerIdentity } from "../../store/operations/workers.ts";
import { Store } from "../../store/store.ts";
import { type Guard, type Message, PULSE_MS, RUNNING_BRANCH, type ThreadData } from "./messages.ts";

const BEATS_PER_LEASE = 4;
const BLOCKED_MS = 1_000;
/** The limit for a step that has no time-out of its own. */
const LONGEST_BLOCK_MS = 60 * 60 * 1000;
const ANSWER_TIMEOUT_MS = 2_000;

const { location, pulse } = workerData as ThreadData;
const workers = new Map<string, { worker: WorkerIdentity; leases: readonly Lease[] }>();
const guards = new Map<number, Guard & { dueAt: number }>();
let store: Store | undefined;

async function openStore(): Promise<Store> {
  store ??= new Store(await openDatabase(location), systemClock, { forMs: 5_000 });
  return store;
}

async function keepBeating({ workerId, leaseMs }: WorkerIdentity): Promise<void> {
  for (;;) {
    await delay(leaseMs / BEATS_PER_LEASE);
    const held = workers.get(workerId);
    if (!held) return;
    // The next beat tries again; the worker's own calls report a database that stays away.
    await openStore()
      .then((opened) => opened.write(heartbeat, held.worker, held.leases))
      .catch(() => {});
  }
}

/** The inspector interrupts running JavaScript. A native call, such as `execSync`, leaves it without an answer. */
async function onMainThread(expression: string): Promise<{ value?: unknown } | undefined> {
  const session = new (await import("node:inspector/promises")).Session();
  session.connectToMainThread();
  const reply = await Promise.race([session.post("Runtime.evaluate", { expression }), delay(ANSWER_TIMEOUT_MS)]);
  session.disconnect();
  return reply?.result;
}

async function endProcess(culprit: Lease, error: string): Promise<void> {
  for (const lease of [...workers.values()].flatMap(({ leases }) => leases)) {
    const guilty = lease.branchId === culprit.branchId;
    const outcome: Outcome = guilty ? { status: "failed", error } : { status: "created", cause: "worker_blocked" };
    await (await openStore()).write(commit, lease, { id: `${lease.fence}:blocked`, outcome }).catch(() => {});
  }
  writeSync(
    2,
    `error: Branch ${culprit.branchId} failed. ${JSON.stringify(error).slice(1, -1).replaceAll('\\"', '"')}\n`,
  );
  await onMainThread("process.reallyExit(1)");
  process.kill(process.pid, "SIGKILL");
}

async function judgeBlock(blockedMs: number): Promise<void> {
  const overdue = [...guards.values()].filter((guard) => guard.dueAt <= performance.now());
  if (overdue.length === 0 && blockedMs < LONGEST_BLOCK_MS) return;
  const answer = await onMainThread(`globalThis[Symbol.for(${JSON.stringify(RUNNING_BRANCH)})]()`);
  const ending = "It blocked the event loop, so its worker's process was ended.";
  const guard = overdue.find(({ lease }) => !answer || lease.branchId === answer.value);
  if (guard) return endProcess(guard.lease, `${timeoutMessage(guard.step, guard.timeoutMs)} ${ending}`);
  const lease = [...workers.values()]
    .flatMap(({ leases }) => leases)
    .find(({ branchId }) => branchId === answer?.value);
  const unguarded = lease && ![...guards.values()].some((other) => other.lease.branchId === lease.branchId);
  if (unguarded && blockedMs >= LONGEST_BLOCK_MS)
    return endProcess(lease, `A step ran for an hour without yielding. ${ending}`);
}

parentPort?.on("message", (message: Message) => {
  if (message.kind === "retire") workers.delete(message.workerId);
  else if (message.kind === "hold") {
    if (!workers.has(message.worker.workerId)) void keepBeating(message.worker);
    workers.set(message.worker.workerId, message);
  } else if (message.guard)
    guards.set(message.id, { ...message.guard, dueAt: performance.now() + message.guard.timeoutMs });
  else guards.delete(message.id);
});

// Counted in our own ticks, so that a process that was stopped as a whole does not look blocked when it wakes.
for (let seen = -1, blockedMs = 0; ; ) {
  await delay(2 * PULSE_MS);
  const now = Atomics.load(pulse, 0);
  blockedMs = now === seen ? blockedMs + 2 * PULSE_MS : 0;
  seen = now;
  if (blockedMs >= BLOCKED_MS) await judgeBlock(blockedMs);
}
