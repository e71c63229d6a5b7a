// A benchmark scores one harness. It starts its trials as child branches, tries the unscored ones again, and sums them
// up. The workflow's function deals only in numbers, one for each trial, so that it replays quickly at any size: tasks
// and results are read inside its steps.
import { evaluatorOf, isForkable } from "../evaluators/index.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import { defineWorkflow, type WorkflowContext } from "../runtime/workflow.ts";
import { paged, unpaged } from "../store/paged.ts";
import type { Task } from "../tasks/task.ts";
import { type Collected, collectedOf, lastAttempts, type Retry, trialsOf, upgraded } from "./read.ts";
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

async function sumUp(input: BenchmarkInput, runId: string, collected: readonly Collected[]): Promise<StoredBenchmark> {
  const { blobs, reader } = hostBranch();
  const parts = input.continues ? [await trialsOf(reader, input.continues)] : [];
  for (const { trials } of collected) parts.push(await unpaged(blobs, trials));
  const trials = lastAttempts(parts.flat());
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

export const benchmark = defineWorkflow(async (input: BenchmarkInput, context): Promise<StoredBenchmark> => {
  const { settings, tasks, parent } = input;
  const forkable = "pages" in tasks ? [tasks.first] : tasks;
  const reuses = parent !== undefined && settings.prefixReuse && forkable.some((task) => isForkable(settings, task));
  const parents = new Map(reuses ? await context.step("parent", () => parentTrials(parent)) : []);
  const count = tasks.length * settings.trials;
  const collected: Collected[] = [];

  let open = Array.from({ length: count }, (_, number): Slot => ({ number }));
  for (let round = 1; open.length > 0; round++) {
    // A trial that somebody cancelled is tried again only after a `resume`.
    const isWanted = ({ last }: Slot): boolean => round % ATTEMPTS === 1 || !last?.cancelled;
    const ran = await new Round(input, round, parents).run(context, open.filter(isWanted));
    collected.push(...ran.collected);
    open = [...open.filter((slot) => !isWanted(slot)), ...ran.open].sort((a, b) => a.number - b.number);
    if (round % ATTEMPTS !== 0) continue;
    if (open.length / count <= settings.maxUnscored) break;
    const why = `${open.length} of ${count} trials are unscored, such as ${open[0]?.last?.reason}`;
    await context.step("wait", () => hostBranch().pause("outage", why, `unscored ${round}`));
  }

  const runId = await context.step("run", () => hostBranch().runId);
  return context.step("sum up", () => sumUp(input, runId, collected));
});
