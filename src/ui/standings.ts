import { trialsOf } from "../benchmark/read.ts";
import { scoreOf } from "../benchmark/score.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { Candidate } from "../search/candidate.ts";
import { frontierOf } from "../search/frontier.ts";
import { readSearches, type Search, settingsOf } from "../search/read.ts";
import { gateLines } from "../search/summary.ts";
import type { Run } from "../store/records.ts";
import type { Trial } from "../traces/result.ts";
import { patchBetween } from "../workspace/diff.ts";
import { EMPTY_TREE } from "../workspace/tree.ts";

/** What the TUI and the report show of one line of a search, or of a benchmark or import as if it were one. */
export interface Standings extends Pick<Search, "candidates" | "frontier" | "looks" | "promoted" | "fixture"> {
  name: string;
  branchId: string;
  search: Search | undefined;
}

const entrantOf = ({ agent, harness, model }: Trial): string =>
  [agent, harness?.slice(0, 8), model].filter(Boolean).join(" ");

/** An import may hold the trials of several agents. */
function candidatesOf(run: Run, trials: Trial[]): Candidate[] {
  return [...new Set(trials.map(entrantOf))].map((name) => {
    const own = trials.filter((trial) => entrantOf(trial) === name);
    const { accuracy, model, ...score } = scoreOf(run.runId, own);
    const unknown = { duration_ms: null, traces: null, trials: null, partial: false, stopped: false };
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

/** The main line first. None for a run that scores nothing. */
export async function readStandings(reader: Reader, run: Run): Promise<Standings[]> {
  const searches = await readSearches(reader, run.runId);
  if (searches.length > 0) {
    return searches.map((search) => ({
      ...search,
      name: search.branch.name,
      branchId: search.branch.branchId,
      search,
    }));
  }
  const trials = await trialsOf(reader, run.branchId);
  if (trials.length === 0) return [];
  const candidates = candidatesOf(run, trials);
  const fixture = trials.some((trial) => trial.fixture);
  const { name, branchId } = run;
  const frontier = frontierOf(candidates);
  return [{ name, branchId, search: undefined, fixture, candidates, frontier, looks: [], promoted: null }];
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

export const percent = (share: number): string => `${(share * 100).toFixed(1).replace(/\.0$/, "")}%`;

/** What was promoted and on what evidence, or why nothing was. */
export async function conclusionOf(reader: Reader, search: Search): Promise<string> {
  const { account } = search;
  const lines = gateLines(search, await settingsOf(reader.blobsOf(search.branch.runId), search));
  return [...(account ? [account] : []), ...lines].join("\n");
}
