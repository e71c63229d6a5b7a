import { messageOf } from "../../base/errors.ts";
import type { Control } from "../../runtime/client-api.ts";
import type { Candidate } from "../../search/candidate.ts";
import { isEnded, type Run, type WorkerRecord } from "../../store/records.ts";
import type { Store } from "../../store/store.ts";
import { Progress } from "../progress.ts";
import { readStandings, type Standings } from "../standings.ts";
import { inBackground } from "./background.ts";
import type { Form } from "./form.ts";
import { List } from "./list.ts";
import { RunWatch } from "./run-watch.ts";
import { type Line, span, type Tone } from "./text.ts";
import type { Target, View } from "./view.ts";
import { branchesView } from "./views/branches.ts";
import { candidatesView } from "./views/candidates.ts";
import { findingsView } from "./views/findings.ts";
import { resultView } from "./views/result.ts";
import { runsView } from "./views/runs.ts";
import { tasksView } from "./views/tasks.ts";
import { type Spot, timelineView } from "./views/timeline.ts";
import { TRANSCRIPT_PANE } from "./views/transcript.ts";
import { workersView } from "./views/workers.ts";
import type { WorkerProcesses } from "./worker-processes.ts";

export const TABS = ["Runs", "Branches", "Timeline", "Candidates", "Findings", "Workers", "Result"] as const;
export type Tab = (typeof TABS)[number];
/** The list of tasks has no tab: it opens from the result or from a candidate. */
type Screen = Tab | "Tasks";

const MESSAGE_SHOWN_MS = 8_000;

export interface SessionOptions {
  client: Control & { store: Store };
  processes: WorkerProcesses;
  /** Allows the key that kills a worker. */
  chaos: boolean;
  /** A line that stays under the tabs. */
  banner?(): string;
}

/** What the TUI shows and where the user is in it. Keys change it, and the components draw it. */
export class Session {
  tab: Screen = "Runs";
  watch: RunWatch | undefined;
  workers: WorkerRecord[] | undefined;
  form: Form | undefined;
  /** How far the help is scrolled, while it is open. */
  helpTop: number | undefined;
  zoomed = false;
  workerStartedAt = 0;
  /** Why the last poll failed. What is on screen is then old. */
  outage: string | undefined;
  /** Set by the layout, for the keys that move by a page. */
  pageRows = 10;
  onChange: () => void = () => {};
  onQuit: () => void = () => {};

  private readonly lists = new Map<Screen, List<unknown>>();
  private readonly trail: Screen[] = [];
  private progress: Progress | undefined;
  private timelineBranch: string | undefined;
  private said: { line: Line; at: number } | undefined;
  private reading: Promise<void> = Promise.resolve();

  constructor(readonly options: SessionOptions) {
    this.setView("Runs", runsView(this));
    this.setView("Workers", workersView(this));
  }

  get client(): SessionOptions["client"] {
    return this.options.client;
  }

  get list(): List<unknown> {
    return this.lists.get(this.tab) as List<unknown>;
  }

  get shownTab(): Tab {
    return (this.tab === "Tasks" ? this.trail.at(-1) : this.tab) as Tab;
  }

  /** The pane has the whole screen. */
  get paneOnly(): boolean {
    return this.zoomed || (this.list.view.listsOnlySeveral === true && this.list.total === 1);
  }

  /** Empty unless the open run is a search or a benchmark that has not ended. */
  progressText(width: number): string {
    return this.watch && !isEnded(this.watch.run.status) ? (this.progress?.text(width) ?? "") : "";
  }

  get target(): Target {
    const { selected, view } = this.list;
    return selected === undefined ? {} : view.target(selected);
  }

  /** The run under the cursor, or else the open one. */
  get run(): Run | undefined {
    return this.target.run ?? this.watch?.run;
  }

  get message(): { line: Line; at: number } | undefined {
    return this.said && Date.now() - this.said.at < MESSAGE_SHOWN_MS ? this.said : undefined;
  }

  say(tone: Tone, text: string): void {
    this.said = { line: [span(tone, text)], at: Date.now() };
  }

  /** Reads what the current tab shows. Reads take turns, so that an older one never lands on a newer. */
  refresh(): Promise<void> {
    this.reading = this.reading.then(async () => {
      try {
        await this.read();
        this.outage = undefined;
      } catch (error) {
        this.outage = messageOf(error);
      }
    });
    return this.reading;
  }

  async openRun(reference: string): Promise<void> {
    await this.watchRun(reference);
    const { status, workflow } = (this.watch as RunWatch).run;
    await this.enter(status === "completed" && Progress.follows(workflow) ? "Result" : "Branches");
  }

  async openTasks(line: Standings, candidate: Candidate, earlier?: Candidate): Promise<void> {
    this.setView("Tasks", tasksView(this, line, candidate, earlier));
    await this.enter("Tasks");
  }

  async openTimeline(branchId: string, spot?: Spot): Promise<void> {
    this.followBranch(branchId, spot);
    await this.enter("Timeline");
    if (!spot) return;
    await this.list.move((await this.client.checkpoint(spot.checkpointId)).step);
    this.list.pane = TRANSCRIPT_PANE;
  }

  async showBranch(branchId: string): Promise<void> {
    (this.lists.get("Branches") as List<unknown>).search = "";
    this.watch?.hold(branchId);
    await this.enter("Branches");
    this.list.view.reveal?.(branchId);
    await this.refresh();
    this.list.select(branchId);
  }

  /** A tab about a run or a branch takes the one under the cursor. */
  async goTo(tab: Tab): Promise<void> {
    const aboutRun = tab !== "Runs" && tab !== "Workers";
    const { run, branch } = this.target;
    if (aboutRun && run) await this.watchRun(run.runId);
    if (aboutRun && !this.watch) return this.say("amber", "Pick a run first.");
    if (tab === "Timeline" && branch && this.tab !== tab) this.followBranch(branch);
    await this.enter(tab);
  }

  async goBack(): Promise<void> {
    this.tab = this.trail.pop() ?? "Runs";
    await this.refresh();
  }

  private async enter(tab: Screen): Promise<void> {
    const visited = this.trail.indexOf(tab);
    if (visited !== -1) this.trail.length = visited;
    else if (tab !== this.tab) this.trail.push(this.tab);
    this.tab = tab;
    this.zoomed = false;
    this.onChange();
    await this.refresh();
  }

  private async watchRun(reference: string): Promise<void> {
    const run = await this.client.run(reference);
    if (run.runId === this.watch?.run.runId) return;
    const watch = new RunWatch(this.client, run);
    this.watch = watch;
    this.setView("Branches", branchesView(this, watch));
    this.progress = Progress.follows(run.workflow) ? new Progress(this.client, run) : undefined;
    const standings = inBackground(this.client, watch, (reader) => readStandings(reader, watch.run));
    this.setView("Result", resultView(this, standings));
    this.setView("Candidates", candidatesView(this, watch, standings));
    this.setView("Findings", findingsView(this, watch));
    this.followBranch(run.branchId);
  }

  private followBranch(branchId: string, spot?: Spot): void {
    if ((branchId === this.timelineBranch && !spot) || !this.watch) return;
    this.timelineBranch = branchId;
    this.watch.hold(branchId);
    this.setView("Timeline", timelineView(this.client, this.watch, branchId, spot));
  }

  private setView<Item>(tab: Screen, view: View<Item>): void {
    this.lists.set(tab, new List(view as View<unknown>));
  }

  private async read(): Promise<void> {
    this.workers = await this.client.workers();
    await this.watch?.refresh();
    if (this.watch && !isEnded(this.watch.run.status)) await this.progress?.refresh();
    const { list } = this;
    await list.reload();
    if (this.tab !== "Branches") return;
    await this.watch?.refreshLeases(list.shown.map((row) => list.view.id(row)));
  }
}
