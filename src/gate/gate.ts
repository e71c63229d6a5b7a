import { readBenchmark } from "../benchmark/read.ts";
import type { BenchmarkInput, BenchmarkResult, EvaluationSettings } from "../benchmark/settings.ts";
import { BENCHMARK } from "../benchmark/settings.ts";
import { isForkable } from "../evaluators/index.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import { defineWorkflow } from "../runtime/workflow.ts";
import type { Task } from "../tasks/task.ts";
import type { Reuse, Trial } from "../traces/result.ts";
import { earlierLooks, GATE_WORKFLOW, lookNumber, recordLook } from "./looks.ts";
import { type GatePlan, incumbentTrials } from "./plan.ts";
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
  tasks: Task[];
  settings: EvaluationSettings;
  incumbent: Contender;
  candidate: Contender;
}

export interface GateVerdict extends Verdict {
  look: number;
  looks: number;
  /** Looks that other runs took at some of the same tasks. Alpha is not split among those. */
  earlier_looks: number;
  /** What the candidate's trials shared with this look's trials of the incumbent. */
  reuse: Reuse;
}

/** `refused` says why no look was taken. */
type GateResult = { verdict: GateVerdict; refused: null } | { verdict: null; refused: string };

export const sideOf = (name: string, trials: readonly Trial[]): Side => ({
  name,
  outcomes: trials.map(({ task, reward, tokens }) => ({ task, reward, tokens: tokens || null })),
  fixture: trials.some(({ fixture }) => fixture),
});

function refusal({ looks }: GatePlan): GateResult {
  const refused =
    `The run has used the ${plural(looks, "look")} at its held-out tasks that it planned, and another would raise ` +
    "the chance of a false promotion above alpha. Start a new run; --looks N plans for more.";
  hostBranch().emit("gate_refused", { reason: refused });
  return { verdict: null, refused };
}

async function admit({ plan, tasks, incumbent, candidate }: GateInput): Promise<GateResult | null> {
  const host = hostBranch();
  const look = await lookNumber(host);
  if (look > plan.looks) return refusal(plan);
  await recordLook(host, look, tasks);
  host.emit("gate_started", { plan, look, incumbent, candidate });
  return null;
}

async function runTrials({ plan, tasks, settings, incumbent, candidate }: GateInput): Promise<BenchmarkResult[]> {
  const host = hostBranch();
  const start = (key: string, { harness }: Contender, trials: number, parent?: string): Promise<string> => {
    const input: BenchmarkInput = { settings: { ...settings, trials }, tasks, harness, parent, fromSetAside: true };
    return host.spawn(key, BENCHMARK, input);
  };
  // Never from a parent: the trials that made a harness the incumbent were chosen for their luck.
  const fresh = await start("incumbent", incumbent, incumbentTrials(plan));
  const reuses = settings.prefixReuse && tasks.some((task) => isForkable(settings, task));
  if (reuses) await host.join("incumbent");
  await start("candidate", candidate, plan.trials, reuses ? fresh : undefined);
  const ended = await host.join(["incumbent", "candidate"]).then(() => host.settle(["incumbent", "candidate"]));
  return Promise.all(
    ended.map(async ({ branchId }) => (await readBenchmark(host.reader, branchId)) as BenchmarkResult),
  );
}

async function judge(input: GateInput): Promise<GateResult> {
  const { plan, tasks, incumbent, candidate } = input;
  const host = hostBranch();
  // Counted again, since a fork of a gate inherits its admission.
  const look = await lookNumber(host);
  if (look > plan.looks) return refusal(plan);
  await recordLook(host, look, tasks);
  const [ofIncumbent, ofCandidate] = (await runTrials(input)) as [BenchmarkResult, BenchmarkResult];
  const planned = ofIncumbent.trials.filter(({ trial }) => trial <= plan.trials);
  const compared = compareSides(
    sideOf(incumbent.name, planned),
    sideOf(candidate.name, ofCandidate.trials),
    plan.alpha / plan.looks,
    sideOf(incumbent.name, ofIncumbent.trials).outcomes,
  );
  const earlier = await earlierLooks(host.reader, tasks, host.runId);
  const worn = `Other runs took ${plural(earlier, "look")} at these tasks. Each was another chance of a false promotion.`;
  const verdict: GateVerdict = {
    ...compared,
    notes: earlier > 0 ? [...compared.notes, worn] : compared.notes,
    look,
    looks: plan.looks,
    earlier_looks: earlier,
    reuse: ofCandidate.reuse,
  };
  host.emit("gate_verdict", verdict);
  return { verdict, refused: null };
}

export const gate = defineWorkflow<GateInput, GateResult>(
  async (input, context) =>
    (await context.step("admit", () => admit(input))) ?? context.step("judge", () => judge(input)),
);

/** Inside a step or node: takes one of the run's looks, as a child named `key`. Its trials spend what was set aside. */
export async function takeLook(key: string, input: GateInput): Promise<GateResult & { branch_id: string }> {
  const host = hostBranch();
  const branchId = await host.spawn(key, GATE_WORKFLOW, input);
  return { ...(await host.join<GateResult>(key)), branch_id: branchId };
}
