import { trialsOf } from "../benchmark/read.ts";
import { formatScore, isPassRate, mean, scoreOf } from "../benchmark/score.ts";
import { zAbove } from "../gate/power.ts";
import { plural } from "../gate/words.ts";
import type { Reader } from "../runtime/client-api.ts";
import { actualDelta, type Candidate, type CandidateScore } from "../search/candidate.ts";
import { frontierOf } from "../search/frontier.ts";
import { readSearches, type Search } from "../search/read.ts";
import type { Run } from "../store/records.ts";
import type { Trial } from "../traces/result.ts";
import { patchBetween } from "../workspace/diff.ts";
import { EMPTY_TREE } from "../workspace/tree.ts";
import { percent } from "./figures.ts";

/** What the TUI and the report show of one line of a search, or of a benchmark or import as if it were one. */
export interface Standings extends Pick<Search, "candidates" | "frontier" | "looks" | "promoted" | "fixture"> {
  name: string;
  branchId: string;
  search: Search | undefined;
  units: Units;
}

/** One way to write all the scores of a line, or a numeric score that happens to be 0 everywhere would read as 0%. */
export interface Units {
  isShare: boolean;
  level(score: number): string;
  change(difference: number): string;
}

/** Below this, the spread of the scores says too little for an interval. */
const FEWEST_TASKS_FOR_INTERVAL = 10;

function unitsOf(candidates: readonly Candidate[]): Units {
  const isShare = candidates.every(({ score }) => !score || isPassRate(score));
  const size = (difference: number): string =>
    isShare ? `${(difference * 100).toFixed(1)} pts` : formatScore(difference);
  return {
    isShare,
    level: isShare ? percent : formatScore,
    change: (difference) => `${difference > 0 ? "+" : ""}${size(difference)}`,
  };
}

const entrantOf = ({ agent, harness, model }: Trial): string =>
  [agent, harness?.slice(0, 8), model].filter(Boolean).join(" ");

/** An import may hold the trials of several agents. */
function candidatesOf(run: Run, trials: Trial[]): Candidate[] {
  return [...new Set(trials.map(entrantOf))].map((name) => {
    const own = trials.filter((trial) => entrantOf(trial) === name);
    const { accuracy, model, ...score } = scoreOf(run.runId, own);
    const partial = run.status !== "completed";
    const unknown = { duration_ms: null, traces: null, trials: null, partial, stopped: false };
    return {
      name,
      iteration: 0,
      parent: null,
      harness: score.harness ?? name,
      hypothesis: "",
      changes: "",
      predicted_delta: null,
      problem: accuracy === null ? "No trial was scored." : null,
      score:
        accuracy === null
          ? null
          : { ...score, score: score.score ?? 0, accuracy, model: model ?? "", branch_id: run.branchId, ...unknown },
    };
  });
}

export function standingsOf(search: Search): Standings {
  const { name, branchId } = search.branch;
  return { ...search, name, branchId, search, units: unitsOf(search.candidates) };
}

/** The main line first. None for a run that scores nothing. */
export async function readStandings(reader: Reader, run: Run): Promise<Standings[]> {
  const searches = await readSearches(reader, run.runId);
  if (searches.length > 0) return searches.map(standingsOf);
  const trials = await trialsOf(reader, run.branchId);
  if (trials.length === 0) return [];
  const candidates = candidatesOf(run, trials);
  const fixture = trials.some((trial) => trial.fixture);
  const { name, branchId } = run;
  const frontier = frontierOf(candidates);
  const units = unitsOf(candidates);
  return [{ name, branchId, search: undefined, fixture, candidates, frontier, looks: [], promoted: null, units }];
}

export async function trialsOfCandidate(reader: Reader, line: Standings, { score, name }: Candidate): Promise<Trial[]> {
  const trials = score?.branch_id ? await trialsOf(reader, score.branch_id) : [];
  return line.search ? trials : trials.filter((trial) => entrantOf(trial) === name);
}

export const parentOf = ({ candidates }: Standings, { parent }: Candidate): Candidate | undefined =>
  candidates.find(({ name }) => name === parent);

/** Against its parent; a candidate without one is shown whole. Only a search is sure to hold its harnesses' files. */
export async function sourceDiff(
  reader: Reader,
  runId: string,
  line: Standings,
  candidate: Candidate,
): Promise<string> {
  if (!line.search || candidate.harness === null) return "";
  return patchBetween(reader.blobsOf(runId), parentOf(line, candidate)?.harness ?? EMPTY_TREE, candidate.harness);
}

export function patchTone(line: string): "faint" | "accent" | "good" | "bad" | "plain" {
  if (/^(diff --git|--- |\+\+\+ )/.test(line)) return "faint";
  if (line.startsWith("@@")) return "accent";
  return line.startsWith("+") ? "good" : line.startsWith("-") ? "bad" : "plain";
}

export const partialText = ({ stopped, tasks }: CandidateScore): string =>
  `${stopped ? "stopped after" : "only"} ${plural(tasks.length, "task")}`;

export const metricsText = (metrics: Record<string, number> = {}): string =>
  Object.entries(metrics)
    .map(([name, value]) => `${name} ${formatScore(value)}`)
    .join(", ");

/** Against its parent, on the tasks that both have met. */
export function gainOf(line: Standings, candidate: Candidate): { text: string; tone: "good" | "bad" | "faint" } {
  const gain = actualDelta(candidate, line.candidates);
  return { text: gain === null ? "" : line.units.change(gain), tone: !gain ? "faint" : gain > 0 ? "good" : "bad" };
}

/**
 * At 95%, with the task as the unit, since trials of one task are too alike to count as independent. It is Wilson's
 * for a share of passes, and Student's otherwise.
 */
export function scoreInterval({ score, tasks }: CandidateScore, isShare: boolean): [number, number] | undefined {
  const scores = tasks.flatMap((task) => task.score ?? []);
  const [size, z] = [scores.length, zAbove(0.025)];
  if (isShare) {
    const weight = z ** 2 / size;
    const middle = (score + weight / 2) / (1 + weight);
    const half = (z * Math.sqrt((score * (1 - score)) / size + weight / (4 * size))) / (1 + weight);
    return [Math.max(0, middle - half), Math.min(1, middle + half)];
  }
  if (size < FEWEST_TASKS_FOR_INTERVAL) return undefined;
  const freedom = size - 1;
  // Student's quantile by its series in the normal one, which is within 0.2% from nine degrees of freedom.
  const t = z + (z ** 3 + z) / (4 * freedom) + (5 * z ** 5 + 16 * z ** 3 + 3 * z) / (96 * freedom ** 2);
  const half = t * Math.sqrt(mean(scores.map((own) => (own - score) ** 2)) / freedom);
  return [score - half, score + half];
}
