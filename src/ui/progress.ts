// How far a benchmark or a search has got: trials done of the total, the running score, the spend and the time left.
// It follows the run's events, so it also counts the work of other processes.
import { setImmediate as letOthersRun } from "node:timers/promises";
import { formatScore, isPassRate } from "../benchmark/score.ts";
import { BENCHMARK, type BenchmarkInput } from "../benchmark/settings.ts";
import { GATE_WORKFLOW } from "../gate/looks.ts";
import { plannedTrials } from "../gate/plan.ts";
import type { Reader } from "../runtime/client-api.ts";
import { trialCount } from "../search/candidate.ts";
import { readSearch, type Search, storedSettings } from "../search/read.ts";
import { FULL_EVAL_TRIALS, hasSearchState, type SearchSettings } from "../search/state.ts";
import type { BranchSummary, Event, Run } from "../store/records.ts";
import { TRIAL_RESULT, type TrialResult } from "../traces/result.ts";
import { count, spendText } from "./figures.ts";
import { oneLine } from "./output.ts";

const EVENTS_A_READ = 2_000;
const FRONTIER_UPDATED = "frontier_updated";
/** A pace taken over less than this is mostly start-up. */
const LEAST_TIMED = { trials: 3, ms: 3_000 };
const NAME_WIDTH = 20;

/** The scored trials of one benchmark. */
interface Tally {
  trials: number;
  sum: number;
  fixture: boolean;
}

/** What a line is likely to take in all, as of its last frontier. */
interface Forecast {
  /** Without the gate's. */
  trials: number;
  gateTrials: number;
  /** The wait for the proposals still to come. Null until one has been timed. */
  proposingMs: number | null;
}

/** Later iterations are taken to need as many trials as those so far did, which allows for racing. */
export function forecastOf(search: Search, { tasks, holdout }: SearchSettings): Forecast {
  const { candidates, sessions, budget, max_trials, closing } = search;
  const whole = tasks.length * search.trials;
  const start = candidates[0]?.score ? trialCount(candidates[0].score) : 0;
  const failed = sessions.filter(({ problem }) => problem !== null);
  const ended = new Set([...candidates, ...failed].flatMap(({ iteration }) => iteration || [])).size;
  const used = Math.max(search.trials_used, whole);
  const each = ended > 0 && used > start ? (used - start) / ended : whole;
  const left = Math.max(0, Math.min(budget - ended, ((max_trials ?? Number.POSITIVE_INFINITY) - used) / each));
  const times = sessions.flatMap(({ duration_ms }) => duration_ms ?? []);
  const meanMs = times.length > 0 ? times.reduce((sum, ms) => sum + ms, 0) / times.length : null;
  return {
    trials: Math.round(used + left * each) + (closing.full_eval ? tasks.length * FULL_EVAL_TRIALS : 0),
    gateTrials: holdout && closing.gate ? Math.ceil(plannedTrials(holdout.plan) / holdout.plan.looks) : 0,
    proposingMs: left === 0 ? 0 : meanMs === null ? null : (left * meanMs) / search.parallel_proposals,
  };
}

export function durationText(ms: number): string {
  const minutes = Math.round(ms / 60_000);
  if (ms < 90_000) return `${Math.max(1, Math.round(ms / 1000))}s`;
  return minutes < 90 ? `${minutes}m` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** Of one line of a run: a benchmark, a search or a fork of either. */
export class Progress {
  private readonly branches = new Map<string, BranchSummary>();
  private readonly tallies = new Map<string, Tally>();
  private run: Run | undefined;
  private seq = 0;
  private forecast: Forecast | undefined;
  private done = 0;
  private doneInGate = 0;
  /** Every score of the line so far is a pass or a failure. */
  private isShare = true;
  /** The benchmark whose score is shown. */
  private shown: BranchSummary | undefined;
  /** The trials that ended while watching, and the time in which a benchmark was at work. */
  private readonly timed = { trials: 0, ms: 0, at: 0 };

  constructor(
    private readonly reader: Reader,
    private readonly line: Pick<BranchSummary, "runId" | "branchId" | "workflow">,
    private readonly nowMs: () => number = () => performance.now(),
  ) {}

  static follows = (workflow: string): boolean => hasSearchState(workflow) || workflow === BENCHMARK.builtin;

  /** The trials that the line is expected to take, without a gate's. */
  get trials(): number {
    return this.forecast?.trials ?? 0;
  }

  /** `onEvent` gets the new trial results and the new events of `types`, so that its caller need not read them again. */
  async refresh(types: readonly string[] = [], onEvent?: (event: Event) => void): Promise<void> {
    const { reader, timed } = this;
    const run = await reader.run(this.line.runId);
    const isFirst = this.run === undefined;
    if (!isFirst && this.isTrying()) timed.ms += this.nowMs() - timed.at;
    timed.at = this.nowMs();
    if (isFirst || run.lastSeq > this.seq) {
      for (const branch of await reader.branchSummaries(run.runId, { changedAfter: this.seq })) {
        this.branches.set(branch.branchId, branch);
      }
    }
    if (isFirst) await this.begin(run);
    this.run = run;

    const doneBefore = this.done;
    let isStale = false;
    while (this.seq < run.lastSeq) {
      const query = { after: this.seq, types: [TRIAL_RESULT, FRONTIER_UPDATED, ...types], limit: EVENTS_A_READ };
      // A later event may be of a branch that is not known yet.
      const events = (await reader.events(run.runId, query)).filter(({ seq }) => seq <= run.lastSeq);
      for (const event of events) {
        if (event.type === TRIAL_RESULT) this.add(event, isFirst);
        isStale ||= event.type === FRONTIER_UPDATED;
        onEvent?.(event);
      }
      this.seq = events.length === EVENTS_A_READ ? (events.at(-1) as Event).seq : run.lastSeq;
      await letOthersRun();
    }
    if (!isFirst) timed.trials += this.done - doneBefore;
    if (isStale) await this.plan();
  }

  /** One line, or nothing if the line runs no trials. To fit `width` it leaves out the candidate's name. */
  text(width = Number.POSITIVE_INFINITY): string {
    const { run, forecast, done, doneInGate, timed } = this;
    if (!run || !forecast?.trials) return "";
    const isSearch = hasSearchState(this.line.workflow);
    const beforeGate = doneInGate > 0 ? done - doneInGate : Math.max(done, forecast.trials);
    const total = beforeGate + Math.max(doneInGate, forecast.gateTrials);
    const proposingMs = doneInGate > 0 ? 0 : forecast.proposingMs;
    const isTimed = timed.trials >= LEAST_TIMED.trials && timed.ms >= LEAST_TIMED.ms && done < total;
    const leftMs = ((total - done) * timed.ms) / timed.trials + (proposingMs ?? 0);
    const lineWith = (named: boolean): string =>
      [
        `${count(done)} of ${isSearch ? "~" : ""}${count(total)} trials`,
        this.scoreText(isSearch, named),
        spendText(run),
        isTimed && `${proposingMs === null ? "over " : ""}${durationText(leftMs)} left`,
      ]
        .filter(Boolean)
        .join(" · ");
    return lineWith(isSearch && lineWith(true).length <= width);
  }

  /** Earlier trials are read again only from the oldest benchmark that has not ended. A search has counted the rest. */
  private async begin(run: Run): Promise<void> {
    this.done = await this.plan();
    const open = this.openBenchmarks();
    const firsts = [...this.branches.values()].filter((branch) => open.includes(this.tip(branch)));
    let from = run.lastSeq;
    for (const { branchId } of firsts) {
      from = Math.min(from, (await this.reader.events(run.runId, { branchId, limit: 1 }))[0]?.seq ?? from);
    }
    this.seq = from;
  }

  /** Gives the trials that a search has counted itself. */
  private async plan(): Promise<number> {
    const { reader } = this;
    const { branchId, runId } = this.line;
    const search = await readSearch(reader, this.tip(this.branches.get(branchId) as BranchSummary).branchId);
    if (!search) {
      const { tasks, settings } = (await reader.input(branchId)) as BenchmarkInput;
      this.forecast = { trials: tasks.length * settings.trials, gateTrials: 0, proposingMs: 0 };
      return 0;
    }
    const settings = await storedSettings(reader.blobsOf(runId), search.settings);
    if (!settings.fixture) this.forecast = forecastOf(search, settings);
    this.isShare &&= search.candidates.every(({ score }) => !score || isPassRate(score));
    return search.trials_used;
  }

  /** A branch that was resumed goes on as its successor. */
  private tip(branch: BranchSummary): BranchSummary {
    const next = this.branches.get(branch.successorBranchId ?? "");
    return next ? this.tip(next) : branch;
  }

  /** The branch and those that started it, up to the line. None if it is of another line, or someone's fork. */
  private chainOf(branchId: string): BranchSummary[] {
    const line = this.tip(this.branches.get(this.line.branchId) as BranchSummary);
    const chain: BranchSummary[] = [];
    for (let branch = this.branches.get(branchId); branch; branch = this.branches.get(branch.parentBranchId ?? "")) {
      chain.push(this.tip(branch));
      if (chain.at(-1) === line) return chain;
      if (branch.kind === "fork" || hasSearchState(branch.workflow)) break;
    }
    return [];
  }

  private openBenchmarks(): BranchSummary[] {
    return [...this.branches.values()].filter(
      ({ workflow, endedAt, branchId }) =>
        workflow === BENCHMARK.builtin && endedAt === null && this.chainOf(branchId).length > 0,
    );
  }

  private isTrying(): boolean {
    return this.openBenchmarks().length > 0 && [...this.branches.values()].some(({ status }) => status === "running");
  }

  /** An unscored trial is tried again, so it is not done. */
  private add({ branchId, data }: Event, isEarlier: boolean): void {
    const { reward, status, fixture } = data as TrialResult;
    const chain = this.chainOf(branchId);
    const benchmark = chain.find(({ workflow }) => workflow === BENCHMARK.builtin);
    if (reward === null || chain.length === 0 || (isEarlier && benchmark?.endedAt !== null)) return;
    this.done += 1;
    if (chain.some(({ workflow }) => workflow === GATE_WORKFLOW)) this.doneInGate += 1;
    if (!benchmark) return;
    const tally = this.tallies.get(benchmark.branchId) ?? { trials: 0, sum: 0, fixture };
    tally.trials += 1;
    tally.sum += reward;
    this.isShare &&= reward === Number(status === "passed");
    this.tallies.set(benchmark.branchId, tally);
    // Of benchmarks that run side by side, one is followed to its end.
    if (this.branches.get(this.shown?.branchId ?? "")?.endedAt !== null) this.shown = benchmark;
  }

  private scoreText(isSearch: boolean, named: boolean): string | undefined {
    const benchmark = this.branches.get(this.shown?.branchId ?? "");
    const tally = this.tallies.get(benchmark?.branchId ?? "");
    if (!benchmark || !tally || (isSearch && benchmark.endedAt !== null)) return undefined;
    const mean = tally.sum / tally.trials;
    const score = this.isShare ? `${(mean * 100).toFixed(1)}%` : formatScore(mean);
    const name = named ? `${oneLine(benchmark.name.replace(/^\d+:|:\d+$/g, ""), NAME_WIDTH)} ` : "";
    return `${name}${score} so far${tally.fixture ? " (fixture)" : ""}`;
  }
}
