import { type HostContext, hostBranch, runningStep } from "../../runtime/branch-context.ts";
import { sleep } from "../../store/clock.ts";
import type { Lease } from "../../store/operations/commit.ts";
import { SPENT_TOKENS, WORST_TOKENS } from "../checkers/spend.ts";
import type { Program, Task } from "../plan.ts";
import type { MemoryDisk } from "../world/memory-disk.ts";
import type { Actor } from "../world/scheduler.ts";
import type { World } from "../world/world.ts";
import { BROKEN, beginOn, type Files, finishOn, mix, STEP_DONE, tagOf, type Value } from "./values.ts";

/** The workers' processes, by the `location` in their ports: how a step finds the one that runs it. */
export const hosts = new Map<string, { world: World; actor: Actor; crash(): void }>();

const PADDING = "the same in every run ".repeat(30);

export const programNamed = (name: string): Program =>
  hosts.values().next().value?.world.plan.programs[name] as Program;

function filesIn(disk: MemoryDisk, folder: string): Files & { names(): string[] } {
  const exists = (name: string): boolean => disk.stat(`${folder}/${name}`) !== undefined;
  return {
    names: () => disk.list(folder),
    get: (name) => (exists(name) ? String(disk.bytesOf(`${folder}/${name}`)) : undefined),
    delete: (name) => disk.remove(`${folder}/${name}`),
    set(name, content) {
      if (exists(name)) disk.overwrite(`${folder}/${name}`, Buffer.from(content));
      else disk.createFile(`${folder}/${name}`, 0o644, Buffer.from(content));
    },
  };
}

const never = (): Promise<never> => new Promise(() => {});

async function reserve({ spend }: World, { reserve, runId }: HostContext): Promise<() => Promise<void>> {
  spend.note(runId, "asked");
  const reservation = await reserve({ costUsd: 0, tokens: WORST_TOKENS });
  spend.note(runId, "granted");
  return async () => {
    spend.note(runId, "settling");
    await reservation.settle({ costUsd: 0, tokens: SPENT_TOKENS });
    spend.note(runId, "settled");
  };
}

/** The body of the node behind a breakpoint. */
export function passGuard(stage: number): object {
  hosts.get(hostBranch().database)?.world.progress.checkApproved(runningStep.getStore()?.lease as Lease, stage);
  return {};
}

/** The body of every step and node. Like much real code, it ignores its signal. */
export async function perform(program: Program, task: Task, salt: string, carried: string): Promise<Value> {
  const branch = hostBranch();
  const { world, actor, crash } = hosts.get(branch.database) as NonNullable<ReturnType<typeof hosts.get>>;
  if (!actor.alive) return never();
  const lease = runningStep.getStore()?.lease as Lease;
  const { scope } = world.ledger.branch(branch.id);
  const by = tagOf(scope);
  const isFirst = !world.attempted.has(branch.idempotencyKey);
  world.attempted.add(branch.idempotencyKey);
  world.progress.checkStart(lease, task);
  world.progress.checkCode(lease, world.loadedCode.get(branch.blobs));

  if (task.kind === "flaky" && isFirst) throw new Error("It fails once.");
  if (task.kind === "hangs" && isFirst) return never();
  if (task.kind === "pause") await branch.pause("outage", "The model is away.", task.key);
  const settle = task.kind === "spend" ? await reserve(world, branch) : undefined;
  if (task.kind === "broken" && branch.id === scope) {
    await sleep(actor, task.ms % 40);
    throw new Error(BROKEN);
  }

  const folder = program.workspace ? filesIn(world.disk, branch.workspace) : undefined;
  if (folder) branch.signal.throwIfAborted();
  const copies = folder ? [folder, world.progress.checkFiles(lease, folder)] : [];
  for (const files of copies) beginOn(files, task, by);
  const fault = world.faults.at("step", actor);
  if (fault) {
    world.journal.fault(fault.kind, actor.lane, `in ${task.key}`);
    crash();
  }
  if (!isFirst) world.journal.mark("step_ran_again");
  // With a time-out it takes no time, or a stall would leave two attempts at work on the same files.
  if (task.kind !== "hangs" || fault) await sleep(actor, task.kind === "flaky" ? 0 : task.ms);
  await settle?.();
  for (const files of copies) finishOn(files, task, by);
  branch.emit(STEP_DONE, task.key);
  return { digest: mix(task.key, salt, carried), by, ...(task.large && { padding: PADDING }) };
}
