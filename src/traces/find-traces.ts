import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { isAtifLines } from "./atif-lines.ts";
import { readTrajectories } from "./atif-read.ts";
import { fieldIn, isHarborTrial, readHarborTrial, trialFoldersIn } from "./harbor-trial.ts";
import { readPrimeLog } from "./prime-log.ts";
import { readTraceText, type Trace, whyUnreadable } from "./trace-file.ts";

const MAX_TRIALS = 100_000;
const NOT_LOGS = new Set([".git", "node_modules", ".meta-harness"]);

/** With the real paths of the files that it was read from. */
type LogTrace = Trace & { files?: Set<string> };

export interface Remark {
  path: string;
  reason: string;
}

/** A trial without its events, which are read again when they are stored, so that one trial is in memory at a time. */
export interface FoundTrace {
  path: string;
  result: Trace["result"] & { task: string };
  read(): Trace;
}

/** Harbor names every trajectory `trajectory.json`, so that one is named by its folder. */
function taskOf(path: string): string {
  const name = basename(path).replace(/(^|\.)(trajectory\.)?(atif\.)?(jsonl?|ndjson)$/i, "");
  const folder = dirname(resolve(path));
  return name || basename(/^(agent|artifacts)$/.test(basename(folder)) ? dirname(folder) : folder);
}

/** Everything that can be imported at or below a path. Links to folders are not followed. */
export class TraceFinder {
  readonly found: FoundTrace[] = [];
  readonly skipped: Remark[] = [];
  readonly warnings: Remark[] = [];
  private last?: { path: string; traces: LogTrace[] };

  constructor(path: string) {
    if (statSync(path).isDirectory()) this.addFolder(path);
    else if (basename(path) === "result.json") this.addFolder(dirname(path));
    else this.addFiles([path]);
  }

  private add(path: string, trace: Trace, read: () => Trace): void {
    if (this.found.length === MAX_TRIALS) throw new RangeError(`it holds more than ${MAX_TRIALS} trials`);
    this.found.push({ path, result: { task: taskOf(path), ...trace.result }, read });
    for (const reason of trace.warnings) this.warnings.push({ path, reason });
  }

  private addTrial(folder: string): void {
    this.add(folder, readHarborTrial(folder), () => readHarborTrial(folder));
  }

  private addFolder(folder: string): void {
    if (isHarborTrial(folder)) {
      this.addTrial(folder);
      return;
    }
    const trials = new Set(trialFoldersIn(folder));
    const planned = Number(fieldIn(folder, "result.json", "n_total_trials")) || 0;
    for (const trial of trials) this.addTrial(trial);
    this.addMissing(folder, planned - trials.size);

    const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
    const isJob = planned > 0 || (trials.size > 0 && existsSync(join(folder, "config.json")));
    const logs = entries.filter((entry) => !isJob && !entry.isDirectory() && /\.(jsonl?|ndjson)$/i.test(entry.name));
    this.addFiles(logs.map(({ name }) => join(folder, name)));
    for (const entry of entries) {
      const path = join(folder, entry.name);
      if (entry.isDirectory() && !trials.has(path) && !NOT_LOGS.has(entry.name)) this.addFolder(path);
    }
  }

  /** The trials that a job planned and has no folder for count as unscored, or its score would look complete. */
  private addMissing(job: string, count: number): void {
    if (count <= 0) return;
    this.warnings.push({ path: job, reason: `${count} of the job's trials have no folder, and count as unscored` });
    const result = { task: "(missing)", error: "The job planned this trial and has no folder for it." };
    const trace: Trace = { events: [], warnings: [], result };
    for (let added = 0; added < count; added++) this.add(job, trace, () => trace);
  }

  /** A file that another one continues in, or names as its subagent, is part of that trial and not one of its own. */
  private addFiles(paths: readonly string[]): void {
    const parts = new Set<string>();
    const readable = new Map<string, { path: string; traces: Trace[] }>();
    for (const path of paths) {
      try {
        const real = realpathSync(path);
        if (parts.has(real)) continue;
        const traces = this.tracesIn(path);
        if (traces.length === 0) throw new Error("it holds no step of an agent");
        for (const file of traces.flatMap(({ files = [] }) => [...files])) if (file !== real) parts.add(file);
        readable.set(real, { path, traces: traces.map((trace) => ({ ...trace, events: [] })) });
      } catch (error) {
        this.skipped.push({ path, reason: whyUnreadable(error) });
      }
    }
    for (const [real, { path, traces }] of readable) {
      if (parts.has(real)) continue;
      for (const [at, trace] of traces.entries()) this.add(path, trace, () => this.tracesIn(path)[at] as Trace);
    }
  }

  /** The last file is kept, since one of JSON Lines may hold many trials. */
  private tracesIn(path: string): LogTrace[] {
    if (this.last?.path !== path) {
      const isPrime = /\.jsonl$/i.test(path) && !isAtifLines(readTraceText(path));
      const traces: LogTrace[] = isPrime ? [readPrimeLog(path)] : readTrajectories(path);
      const withSteps = traces.filter(({ events }) => events.length > 0);
      const [cause] = traces.flatMap(({ warnings }) => warnings);
      if (withSteps.length === 0 && cause) throw new Error(`it holds no step that can be read. ${cause}`);
      this.last = { path, traces: withSteps };
    }
    return this.last.traces;
  }
}
