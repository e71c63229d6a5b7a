import { messageOf } from "../../base/errors.ts";
import type { Control } from "../../runtime/client-api.ts";
import type { Run, WorkerRecord } from "../../store/records.ts";
import type { Store } from "../../store/store.ts";
import type { Form } from "./form.ts";
import { List } from "./list.ts";
import { RunWatch } from "./run-watch.ts";
import { type Line, span, type Tone } from "./text.ts";
import type { Target, View } from "./view.ts";
import { branchesView } from "./views/branches.ts";
import { candidatesView } from "./views/candidates.ts";
import { findingsView } from "./views/findings.ts";
import { runsView } from "./views/runs.ts";
import { type Spot, timelineView } from "./views/timeline.ts";
import { TRANSCRIPT_PANE } from "./views/transcript.ts";
import { workersView } from "./views/workers.ts";
import type { WorkerProcesses } from "./worker-processes.ts";

export const TABS = ["Runs", "Branches", "Timeline", "Candidates", "Findings", "Workers"] as const;
export type Tab = (typeof TABS)[number];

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
  tab: Tab = "Runs";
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

  private readonly lists = new Map<Tab, List<unknown>>();
  private readonly trail: Tab[] = [];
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
    await this.enter("Branches");
  }

  async openTimeline(branchId: string, spot?: Spot): Promise<void> {
    this.followBranch(branchId, spot);
    await this.enter("Timeline");
    if (!spot) return;
    this.list.select(spot.checkpointId);
    this.list.pane = TRANSCRIPT_PANE;
  }

  async showBranch(branchId: string): Promise<void> {
    (this.lists.get("Branches") as List<unknown>).search = "";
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

  private async enter(tab: Tab): Promise<void> {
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
    this.setView("Candidates", candidatesView(this, watch));
    this.setView("Findings", findingsView(this, watch));
    this.followBranch(run.branchId);
  }

  private followBranch(branchId: string, spot?: Spot): void {
    if ((branchId === this.timelineBranch && !spot) || !this.watch) return;
    this.timelineBranch = branchId;
    this.setView("Timeline", timelineView(this.client, this.watch, branchId, spot));
  }

  private setView<Item>(tab: Tab, view: View<Item>): void {
    this.lists.set(tab, new List(view as View<unknown>));
  }

  private async read(): Promise<void> {
    this.workers = await this.client.workers();
    await this.watch?.refresh();
    const { list } = this;
    await list.reload();
    if (this.tab !== "Branches") return;
    await this.watch?.refreshLeases(list.shown.map((row) => list.view.id(row)));
  }
}
