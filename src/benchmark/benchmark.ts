// A benchmark scores one harness. It starts its trials as child branches, tries the unscored ones again, and sums them
// up. In a race it does so for a few tasks at a time. The workflow's function deals only in numbers, one for each
// trial, so that it replays quickly at any size: tasks and results are read inside its steps.
import { evaluatorOf, isForkable } from "../evaluators/index.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import { defineWorkflow, type WorkflowContext } from "../runtime/workflow.ts";
import { paged, unpaged } from "../store/paged.ts";
import type { Task } from "../tasks/task.ts";
import type { Trial } from "../traces/result.ts";
import { controlIsScored } from "./control.ts";
import { FEWEST_TASKS_A_MOVE, type Move, nextMove } from "./racing.ts";
import { type Collected, collectedOf, lastAttempts, type Retry, trialsOf, upgraded } from "./read.ts";
import { checkOnWorker } from "./ready.ts";
import { scoreOf } from "./score.ts";
import { type BenchmarkInput, DEFAULT_CONCURRENCY, type StoredBenchmark, setupOf } from "./settings.ts";
import { collectTrials, spawnTrial } from "./spawn.ts";
import { TRIALS } from "./trials.ts";

/** An unscored trial is tried this often before it counts as unscored, and again after each `resume`. */
const ATTEMPTS = 2;
/** These bound the size of one commit, and how many results are in memory. */
const BRANCHES_A_STEP = 100;
const BATCHED_TRIALS_A_STEP = 8_000;
const MAX_BATCH = 1_000;

/** Every task's first trial comes before any second one, so that a benchmark stopped at its cap covers the most tasks. */
interface Slot {
  /** `(trial - 1) * tasks + the task's place`. */
  number: number;
  last?: Retry;
}

const nameOf = (task: string, trial: number): string => `${task}#${trial}`;

function chunks<Item>(items: readonly Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

async function parentTrials(parent: string): Promise<[string, string][]> {
  const scored = (await trialsOf(hostBranch().reader, parent)).filter(({ status }) => status !== "unscored");
  return scored.map(({ task, trial, branch_id }) => [nameOf(task, trial), branch_id]);
}

/** The first task stands for all: a run's tasks are all rows, or none is. */
function isBatched({ settings, tasks }: BenchmarkInput): boolean {
  const { runner, durable } = evaluatorOf(settings);
  return runner?.batched === true && !durable?.takes(("pages" in tasks ? tasks.first : tasks[0]) as Task);
}

class Round {
  constructor(
    private readonly input: BenchmarkInput,
    private readonly number: number,
    private readonly parents: ReadonlyMap<string, string>,
  ) {}

  /** Runs these trials, and gives what each step collected with the slots that stay unscored. */
  async run(context: WorkflowContext, slots: readonly Slot[]): Promise<{ collected: Collected[]; open: Slot[] }> {
    const steps = this.divide(slots);
    for (const branches of steps) await context.step("start", () => this.start(branches));
    const [collected, open]: [Collected[], Slot[]] = [[], []];
    for (const branches of steps) {
      const own = upgraded(await context.step("collect", () => this.collect(branches)));
      const inOrder = branches.flat();
      for (const last of own.unscored) open.push({ number: (inOrder[last.at] as Slot).number, last });
      collected.push(own);
    }
    return { collected, open };
  }

  /** The slots of each branch of each step. A batch holds no task twice, or a cache in its process would hide noise. */
  private divide(slots: readonly Slot[]): Slot[][][] {
    const { settings } = this.input;
    if (!isBatched(this.input)) return chunks(chunks(slots, 1), BRANCHES_A_STEP);
    const size = Math.min(MAX_BATCH, Math.ceil(slots.length / (settings.concurrency ?? DEFAULT_CONCURRENCY)));
    const byTrial = Array.from({ length: settings.trials }, (): Slot[] => []);
    for (const slot of slots) byTrial[this.trialOf(slot) - 1]?.push(slot);
    const batches = byTrial.flatMap((own) => chunks(own, size));
    return chunks(batches, Math.min(BRANCHES_A_STEP, Math.ceil(BATCHED_TRIALS_A_STEP / size)));
  }

  private trialOf({ number }: Slot): number {
    return Math.floor(number / this.input.tasks.length) + 1;
  }

  /** Each branch with its tasks, its name and its key. */
  private async *laidOut(branches: readonly Slot[][]) {
    const count = this.input.tasks.length;
    for (const slots of branches) {
      const places = slots.map(({ number }) => number % count);
      const first = places[0] as number;
      const near = await unpaged(hostBranch().blobs, this.input.tasks, first, (places.at(-1) as number) + 1);
      const tasks = places.map((place) => near[place - first] as Task);
      const trial = this.trialOf(slots[0] as Slot);
      const name = nameOf(
        isBatched(this.input) ? `${tasks.length} rows from ${first + 1}` : (tasks[0] as Task).id,
        trial,
      );
      yield { tasks, trial, name, key: `${this.number}:${name}`, last: slots[0]?.last };
    }
  }

  private async start(branches: readonly Slot[][]): Promise<void> {
    const host = hostBranch();
    const { settings, harness, agent = "harness", fromSetAside } = this.input;
    for await (const { tasks, trial, name: plain, key, last } of this.laidOut(branches)) {
      const name = this.number > 1 ? `${plain} retry ${this.number - 1}` : plain;
      const common = { ...setupOf(settings), trial, harness, agent, fromSetAside };
      if (isBatched(this.input)) {
        await host.spawn(key, TRIALS, { ...common, tasks: await paged(host.blobs, tasks) }, { name });
      } else {
        const origin = { parent: this.parents.get(plain), retries: last?.branch_id };
        await spawnTrial(key, { ...common, task: tasks[0] as Task }, { name, ...origin });
      }
    }
  }

  private async collect(branches: readonly Slot[][]): Promise<Collected> {
    const keys: string[] = [];
    for await (const { key } of this.laidOut(branches)) keys.push(key);
    const trials = await collectTrials(keys);
    return collectedOf(trials, await paged(hostBranch().blobs, trials));
  }
}

async function trialsIn({ continues }: BenchmarkInput, collected: readonly Collected[]): Promise<Trial[]> {
  const { blobs, reader } = hostBranch();
  const parts = continues ? [await trialsOf(reader, continues)] : [];
  for (const { trials } of collected) parts.push(await unpaged(blobs, trials));
  return lastAttempts(parts.flat());
}

async function sumUp(input: BenchmarkInput, runId: string, collected: readonly Collected[]): Promise<StoredBenchmark> {
  const { blobs } = hostBranch();
  const trials = await trialsIn(input, collected);
  const summary = scoreOf(runId, trials);
  return {
    ...summary,
    score: summary.score as number,
    accuracy: summary.accuracy as number,
    settings: input.settings,
    tasks: await paged(blobs, summary.tasks),
    trials: await paged(blobs, trials),
  };
}

type Ended = Extract<Move, { end: string }>["end"];

/** The places of the tasks to meet next, in order, or how the race has ended. */
async function raceOn(input: BenchmarkInput, collected: readonly Collected[]): Promise<number[] | Ended> {
  const { blobs } = hostBranch();
  const race = input.race as NonNullable<BenchmarkInput["race"]>;
  const entrants = JSON.parse(String((await blobs.get([race.entrants]))[0]));
  const ids = (await unpaged(blobs, input.tasks)).map(({ id }) => id);
  const move = nextMove({ ...race, entrants }, scoreOf("", await trialsIn(input, collected)), ids);
  if ("end" in move) return move.end;
  const chosen = new Set(move.tasks);
  return ids.flatMap((id, place) => (chosen.has(id) ? place : []));
}

export const benchmark = defineWorkflow(async (input: BenchmarkInput, context): Promise<StoredBenchmark> => {
  const { settings, tasks, parent, harness } = input;
  if (input.unchecked && harness !== null)
    await context.step("check", async () =>
      checkOnWorker(settings, { harness, tasks: await unpaged(hostBranch().blobs, tasks) }),
    );
  const forkable = "pages" in tasks ? [tasks.first] : tasks;
  const reuses = parent !== undefined && settings.prefixReuse && forkable.some((task) => isForkable(settings, task));
  const parents = new Map(reuses ? await context.step("parent", () => parentTrials(parent)) : []);
  const count = tasks.length * settings.trials;
  const collected: Collected[] = [];
  let [unscored, waits] = [0, 0];

  async function meet(places: readonly number[]): Promise<void> {
    const ofTrial = (_: unknown, trial: number) =>
      places.map((place): Slot => ({ number: trial * tasks.length + place }));
    let open = Array.from({ length: settings.trials }, ofTrial).flat();
    // A move of a race is few of all the trials, so an outage shows as a share of the move.
    const outage = Math.max(0.5, settings.maxUnscored) * Math.max(open.length, FEWEST_TASKS_A_MOVE);
    let isOwnFault = false;
    for (let round = 1; open.length > 0; round++) {
      // A trial that somebody cancelled is tried again only after a `resume`.
      const isWanted = ({ last }: Slot): boolean => round % ATTEMPTS === 1 || !last?.cancelled;
      const ran = await new Round(input, round, parents).run(context, open.filter(isWanted));
      collected.push(...ran.collected);
      open = [...open.filter((slot) => !isWanted(slot)), ...ran.open].sort((a, b) => a.number - b.number);
      if (round % ATTEMPTS !== 0) continue;
      const all = unscored + open.length;
      if (open.length === 0 || (all / count <= settings.maxUnscored && !(input.race && open.length > outage))) break;
      // The last attempts came after the control's trials, so an outage that had just ended is not held against it.
      if (isOwnFault) break;
      const failing = open.map(({ number }) => number % tasks.length);
      const { control } = input;
      if (control && !open.some(({ last }) => last?.cancelled)) {
        isOwnFault = await context.step("control", () => controlIsScored(input, control, failing, round));
        if (isOwnFault) continue;
      }
      const why = `${all} of ${count} trials are unscored, such as ${open[0]?.last?.reason}`;
      const key = `unscored ${ATTEMPTS * ++waits}`;
      await context.step("wait", () => hostBranch().pause("outage", why, key));
    }
    unscored += open.length;
  }

  let move: number[] | Ended = "whole";
  if (!input.race) await meet(Array.from({ length: tasks.length }, (_, place) => place));
  while (input.race) {
    move = await context.step("race", () => raceOn(input, collected));
    if (typeof move === "string") break;
    await meet(move);
  }

  const runId = await context.step("run", () => hostBranch().runId);
  const stopped = move === "stopped" && { stopped: true as const };
  return context.step("sum up", async () => ({ ...(await sumUp(input, runId, collected)), ...stopped }));
});
