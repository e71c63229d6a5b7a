// Each task's output under one harness, beside its output under an earlier one.
import { stringifyJson } from "../base/json.ts";
import { formatScore } from "../benchmark/score.ts";
import { BENCHMARK } from "../benchmark/settings.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { Candidate } from "../search/candidate.ts";
import { storedSettings } from "../search/read.ts";
import { subjectOf } from "../search/score.ts";
import type { Row } from "../tasks/rows.ts";
import type { Trial } from "../traces/result.ts";
import { type Standings, trialsOfCandidate } from "./standings.ts";

/** One harness on one task. */
export interface Attempts {
  /** The mean. Null if no trial was scored. */
  score: number | null;
  trials: Trial[];
  /** The line's scores are shares of passes. */
  isShare: boolean;
}

export interface TaskChange {
  task: string;
  /** Only a row has these. */
  input?: string;
  expected?: string;
  before?: Attempts;
  after: Attempts;
  /** `unknown` if either side has no score. */
  change: "worse" | "better" | "same" | "unknown";
}

const ORDER: TaskChange["change"][] = ["worse", "better", "same", "unknown"];

async function attemptsOf(reader: Reader, line: Standings, candidate: Candidate): Promise<Map<string, Attempts>> {
  const tasks = candidate.score?.tasks ?? [];
  const byTask = new Map(
    tasks.map(({ id, score }): [string, Attempts] => [id, { score, trials: [], isShare: line.units.isShare }]),
  );
  for (const trial of await trialsOfCandidate(reader, line, candidate)) byTask.get(trial.task)?.trials.push(trial);
  return byTask;
}

async function rowsOf(reader: Reader, { search, branchId }: Standings): Promise<Map<string, Row | undefined>> {
  const { runId, workflow } = await reader.status(branchId);
  if (!search && workflow !== BENCHMARK.builtin) return new Map();
  const { tasks } = await (search
    ? storedSettings(reader.blobsOf(runId), search.settings)
    : subjectOf(reader, branchId));
  return new Map(tasks.map(({ id, row }) => [id, row]));
}

/** A single column goes without its name. */
function columnsText(columns: Record<string, unknown> = {}): string | undefined {
  const entries = Object.entries(columns);
  const textOf = (value: unknown): string => (typeof value === "string" ? value : stringifyJson(value));
  const lines = entries.map(([name, value]) => (entries.length > 1 ? `${name}: ${textOf(value)}` : textOf(value)));
  return lines.length > 0 ? lines.join("\n") : undefined;
}

/** The tasks that `after` met: the largest losses, then the largest gains, then the others from the lowest score up. */
export async function taskChanges(
  reader: Reader,
  line: Standings,
  after: Candidate,
  before?: Candidate,
): Promise<TaskChange[]> {
  const earlier = before && before !== after ? await attemptsOf(reader, line, before) : undefined;
  const rows = await rowsOf(reader, line);
  const changes = [...(await attemptsOf(reader, line, after))].map(([task, own]) => {
    const old = earlier?.get(task);
    const gain = own.score === null || typeof old?.score !== "number" ? null : own.score - old.score;
    const change = gain === null ? "unknown" : gain < 0 ? "worse" : gain > 0 ? "better" : "same";
    const [input, expected] = [columnsText(rows.get(task)?.input), columnsText(rows.get(task)?.expected)];
    const rank = gain ? -Math.abs(gain) : (own.score ?? -Number.MAX_VALUE);
    return { task, input, expected, before: old, after: own, change, rank } as const;
  });
  return changes.sort((a, b) => ORDER.indexOf(a.change) - ORDER.indexOf(b.change) || a.rank - b.rank);
}

/** "passed", "2 of 3 passed", or a score that is no share of passes. */
export function attemptsText({ score, trials, isShare }: Attempts): string {
  if (score === null) return "unscored";
  const scored = trials.filter(({ status }) => status !== "unscored");
  const passed = scored.filter(({ status }) => status === "passed").length;
  if (scored.length > 0 && scored.every(({ crashed }) => crashed)) return "crashed";
  if (!isShare || scored.length === 0) return formatScore(score);
  return scored.length > 1 ? `${passed} of ${scored.length} passed` : passed > 0 ? "passed" : "failed";
}

export function attemptsTone({ score, trials }: Attempts): "good" | "bad" | "amber" | "plain" {
  const passed = trials.filter(({ status }) => status === "passed").length;
  if (score === null || (passed > 0 && passed < trials.length)) return "amber";
  return passed > 0 ? "good" : score > 0 ? "plain" : "bad";
}
