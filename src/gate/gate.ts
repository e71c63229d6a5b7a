// The gate alone promotes a harness. A look runs the incumbent and one candidate afresh on held-out tasks, by a plan
// that was fixed before any of them ran, and tests the difference task by task.
import { readBenchmark } from "../benchmark/read.ts";
import { BENCHMARK, type BenchmarkResult, type EvaluationSettings } from "../benchmark/settings.ts";
import { isForkable } from "../evaluators/index.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import { builtinName, defineWorkflow } from "../runtime/workflow.ts";
import { type Paged, paged, unpaged } from "../store/paged.ts";
import { draw } from "../tasks/draw.ts";
import type { Task } from "../tasks/task.ts";
import type { Reuse, Trial } from "../traces/result.ts";
import { earlierLooks, GATE_WORKFLOW, lookNumber, recordLook } from "./looks.ts";
import { type GatePlan, incumbentTrials, stagesOf } from "./plan.ts";
import { givesUp, type Stage } from "./stages.ts";
import { compareSides, type Side, type Verdict } from "./verdict.ts";
import { plural } from "./words.ts";

interface Contender {
  name: string;
  /** A tree in the run's blobs. */
  harness: string;
}

interface GateInput {
  /** As stored when the run began. Its `trials` replace those of `settings`. */
  plan: GatePlan;
  /** The held-out tasks. */
  tasks: Paged<Task>;
  settings: EvaluationSettings;
  incumbent: Contender;
  candidate: Contender;
}

export interface GateVerdict extends Verdict {
  look: number;
  looks: number;
  /** The stage at which the look ended, from 1, and how many it could have had. */
  stage?: number;
  stages?: number;
  /** Looks that other runs took at some of the same tasks. Alpha is not split among those. */
  earlier_looks: number;
  /** What the candidate's trials shared with this look's trials of the incumbent. */
  reuse: Reuse;
}

/** `refused` says why there is no verdict. */
type GateResult = { verdict: GateVerdict; refused: null } | { verdict: null; refused: string };

const GATE = builtinName<GateInput, GateResult>(GATE_WORKFLOW);

const CANCELLED = "The gate's trials were cancelled, so it has no verdict. The look counts as used.";

export const sideOf = (name: string, trials: readonly Trial[]): Side => ({
  name,
  outcomes: trials.map(({ task, reward, status, crashed, tokens, cost_usd }) => ({
    task,
    reward,
    passed: status === "passed",
    crashed,
    // An outside evaluator may report nothing. A program that skips the model on a row is known to have spent nothing.
    tokens: tokens || (cost_usd === 0 ? 0 : null),
  })),
  fixture: trials.some(({ fixture }) => fixture),
});

function refusal(refused: string): GateResult {
  hostBranch().emit("gate_refused", { reason: refused });
  return { verdict: null, refused };
}

const noLookLeft = ({ looks }: GatePlan): GateResult =>
  refusal(
    `The run has used the ${plural(looks, "look")} at its held-out tasks that it planned, and another would raise ` +
      "the chance of a false promotion above alpha. Start a new run; --looks N plans for more.",
  );

async function admit({ plan, tasks, incumbent, candidate }: GateInput): Promise<GateResult | null> {
  const host = hostBranch();
  const look = await lookNumber(host);
  if (look > plan.looks) return noLookLeft(plan);
  await recordLook(host, look, await unpaged(host.blobs, tasks));
  host.emit("gate_started", { plan, look, incumbent, candidate });
  return null;
}

/** The two benchmarks of the stages so far. Each stage's continue those of the stage before. */
type Pair = { incumbent: string; candidate: string };

/** The branches that completed, or null if somebody cancelled one. One that failed fails the gate, for `resume`. */
async function completed(keys: readonly string[]): Promise<string[] | null> {
  const outcomes = await hostBranch().settle(keys);
  if (outcomes.some(({ status }) => status === "cancelled")) return null;
  if (outcomes.some(({ status }) => status === "failed")) await hostBranch().join(keys);
  return outcomes.map(({ branchId }) => branchId);
}

async function runStage(input: GateInput, number: number, tasks: Task[], before?: Pair): Promise<Pair | null> {
  const host = hostBranch();
  const { plan, settings } = input;
  const keyOf = (side: keyof Pair): string => (number === 1 ? side : `${side}:${number}`);
  const start = async (side: keyof Pair, trials: number, parent?: string): Promise<string> =>
    host.spawn(keyOf(side), BENCHMARK, {
      settings: { ...settings, trials },
      tasks: await paged(host.blobs, tasks),
      harness: input[side].harness,
      parent,
      continues: before?.[side],
      control: side === "candidate" ? input.incumbent.harness : undefined,
      fromSetAside: true,
    });
  // Never from a parent: the trials that made a harness the incumbent were chosen for their luck.
  await start("incumbent", number === 1 ? incumbentTrials(plan) : plan.trials);
  const reuses = settings.prefixReuse && tasks.some((task) => isForkable(settings, task));
  const fresh = reuses ? await completed([keyOf("incumbent")]) : [];
  if (fresh === null) return null;
  await start("candidate", plan.trials, fresh[0]);
  const [incumbent, candidate] = (await completed([keyOf("incumbent"), keyOf("candidate")])) ?? [];
  return incumbent && candidate ? { incumbent, candidate } : null;
}

async function test(input: GateInput, pair: Pair, stage: Stage): Promise<Verdict & { reuse: Reuse }> {
  const { plan, incumbent, candidate } = input;
  const read = async (branchId: string) => (await readBenchmark(hostBranch().reader, branchId)) as BenchmarkResult;
  const [ofIncumbent, ofCandidate] = [await read(pair.incumbent), await read(pair.candidate)];
  const planned = ofIncumbent.trials.filter(({ trial }) => trial <= plan.trials);
  const verdict = compareSides(
    sideOf(incumbent.name, planned),
    sideOf(candidate.name, ofCandidate.trials),
    plan.alpha / plan.looks,
    { repeats: sideOf(incumbent.name, ofIncumbent.trials).outcomes, alphaShare: stage.alpha_share, strict: true },
  );
  return { ...verdict, reuse: ofCandidate.reuse };
}

function earlyNote({ verdict, tasks }: Verdict, plan: GatePlan): string {
  const where = `after ${tasks.toLocaleString("en-US")} of ${plural(plan.tasks, "held-out task")}`;
  return verdict === "inconclusive"
    ? `The gate gave up ${where}: the rest were unlikely to show a gain.`
    : `The gate decided ${where}. The interval allows for that; the difference itself is likely overstated.`;
}

async function judge(input: GateInput): Promise<GateResult> {
  const { plan } = input;
  const host = hostBranch();
  // Counted again, since a fork of a gate inherits its admission.
  const look = await lookNumber(host);
  if (look > plan.looks) return noLookLeft(plan);
  const [tasks, stages] = [await unpaged(host.blobs, input.tasks), stagesOf(plan)];
  await recordLook(host, look, tasks);
  let pair: Pair | null | undefined;
  let met = new Set<Task>();
  for (let number = 1; ; number++) {
    const stage = stages[number - 1] as Stage;
    const upToHere = draw(tasks, stage.tasks, "gate");
    pair = await runStage(
      input,
      number,
      upToHere.filter((task) => !met.has(task)),
      pair ?? undefined,
    );
    if (pair === null) return refusal(CANCELLED);
    met = new Set(upToHere);
    const found = await test(input, pair, stage);
    const last = number === stages.length;
    if (!last && found.verdict === "inconclusive" && !givesUp(stage, found.p_value, found.p_value_worse)) continue;

    const earlier = await earlierLooks(host.reader, tasks, host.runId);
    const worn = `Other runs took ${plural(earlier, "look")} at these tasks. Each was another chance of a false promotion.`;
    const notes = [...found.notes, ...(last ? [] : [earlyNote(found, plan)]), ...(earlier > 0 ? [worn] : [])];
    const verdict = {
      ...found,
      notes,
      look,
      looks: plan.looks,
      stage: number,
      stages: stages.length,
      earlier_looks: earlier,
    };
    host.emit("gate_verdict", verdict);
    return { verdict, refused: null };
  }
}

export const gate = defineWorkflow<GateInput, GateResult>(
  async (input, context) =>
    (await context.step("admit", () => admit(input))) ?? context.step("judge", () => judge(input)),
);

/** Inside a step or node: takes one of the run's looks, as a child named `key`. Its trials spend what was set aside. */
export async function takeLook(key: string, input: GateInput): Promise<GateResult & { branch_id: string }> {
  const host = hostBranch();
  const child = await host.spawn(key, GATE, input);
  const result = (await completed([key])) ? await host.join<GateResult>(key) : refusal(CANCELLED);
  return { ...result, branch_id: child };
}
