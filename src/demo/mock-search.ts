// The two fixtures of a search: a proposer that applies prepared changes, and `--mock-bench`, which makes scores up.
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../base/errors.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import type { CandidateScore } from "../search/candidate.ts";
import { addProposer } from "../search/proposers/index.ts";
import { handIn, type Proposer } from "../search/proposers/proposer.ts";
import { type FixtureScorer, setFixtureScorer } from "../search/score.ts";
import { readTreeFile } from "../workspace/tree.ts";
import { MOCK, type MockBench } from "./mock-bench.ts";
import { applyVariant, VARIANTS, type Variant } from "./variants.ts";

const ENTRY = "harness.ts";
const MOCK_TASKS = 20;

function moreTurns(iteration: number): Variant {
  const turns = 60 + iteration;
  return {
    name: `turns-${turns}`,
    kind: "harmless",
    hook: "maxActTurns",
    hypothesis: `Trials still run out of turns, and ${turns} would let them finish.`,
    source: `maxActTurns: ${turns},`,
  };
}

/** What the hint asks for by name, then by pattern, then by hook; then the catalogue's improvements in order. */
function inOrderOfChoice(hint: string): Variant[] {
  const words = new Set(hint.match(/[\w-]+/g));
  const useful = VARIANTS.filter(({ kind }) => kind === "fix" || kind === "improvement");
  return [
    ...VARIANTS.filter(({ name }) => words.has(name)),
    ...useful.filter(({ answers }) => answers && words.has(answers)),
    ...useful.filter(({ hook }) => words.has(hook)),
    ...useful.filter(({ kind }) => kind === "improvement"),
  ];
}

/** It reports no duration, so that a mock search ends in one state every time. */
const mockProposer: Proposer = {
  usage: MOCK,
  fixture: true,

  async resolve(_, { evaluation }) {
    if (evaluatorOf(evaluation).conditions(evaluation).builtinAgent) return {};
    throw new InputError(
      "bad_proposer",
      "The mock proposer can change only our own agent. Give --proposer model, reflect, claude, ask or command:CMD.",
    );
  },

  async propose({ iteration, hint, parent, earlier, siblings }) {
    const { blobs } = hostBranch();
    const source = String(await readTreeFile(blobs, parent.harness, ENTRY));
    const isNew = (variant: Variant): boolean =>
      !earlier.some(({ name }) => name === variant.name) && applyVariant(source, variant) !== source;
    const variant = [...new Set(inOrderOfChoice(hint))].filter(isNew)[siblings] ?? moreTurns(iteration);
    const { name, hypothesis, hook } = variant;
    const left = await handIn(blobs, parent, {
      ...{ name, hypothesis, changes: `Sets ${hook}.` },
      files: { [ENTRY]: applyVariant(source, variant) },
      report: `Fixture: the mock proposer took "${name}" from a prepared list, and read no trace.\n\n${hypothesis}\n`,
    });
    return { left, isolated: true, tokens: 0, cost_usd: 0 };
  },
};

/** min(0.95, 0.60 + 0.20 * (iteration - 1)), as whole tasks out of twenty. */
function mockScore(iteration: number, trials: number, model: string): CandidateScore {
  const solved = Math.min(19, 8 + 4 * iteration);
  const counts = (passes: number, of: number) => ({
    passed: passes * trials,
    failed: (of - passes) * trials,
    unscored: 0,
    score: passes / of,
  });
  return {
    ...counts(solved, MOCK_TASKS),
    accuracy: solved / MOCK_TASKS,
    tokens: (1_000 + 250 * iteration) * MOCK_TASKS * trials,
    tasks: Array.from({ length: MOCK_TASKS }, (_, at) => ({
      id: `mock-${String(at + 1).padStart(2, "0")}`,
      ...counts(Number(at < solved), 1),
    })),
    ...{ model, fixture: true, metrics: {}, crash_score: 0, cost_usd: 0, partial: false, stopped: false },
    ...{ sandbox: null, reuse: null, duration_ms: null, traces: null, trials: null, branch_id: null },
  };
}

const mockBenchmark: FixtureScorer = async (jobs, { fixture, evaluation }) => {
  await sleep((fixture as MockBench).delayMs, undefined, { signal: hostBranch().signal });
  return jobs.map(({ iteration }) => mockScore(iteration, evaluation.trials, evaluation.model.id));
};

export function addMocks(): void {
  addProposer(mockProposer);
  setFixtureScorer(mockBenchmark);
}
