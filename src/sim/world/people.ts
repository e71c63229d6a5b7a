import { messageOf } from "../../base/errors.ts";
import { Client } from "../../runtime/client/client.ts";
import { prune } from "../../runtime/client/prune.ts";
import { isEnded } from "../../store/records.ts";
import { buildTree } from "../../workspace/tree.ts";
import type { KnownBranch, Transaction } from "../checkers/ledger.ts";
import type { Action, PlannedRun, Program } from "../plan.ts";
import { answerTo, FIRST_FILES, inputFor, MODDED, PASSING_FAILURE, workflowOf } from "../workloads/values.ts";
import type { Fleet } from "./fleet.ts";
import { Actor } from "./scheduler.ts";
import type { World } from "./world.ts";

/** Refusals that a request earns by losing a race. */
const PRUNED = ["unknown_run", "unknown_branch", "unknown_checkpoint"];
const OUTRUN = ["already_ended", "already_answered", "unknown_request", "cancelled"];
const RAISED_CAP = 1_000;

const choose = <Item>(items: readonly Item[], pick: number): Item | undefined => items[pick % items.length];

/** Users of the shipped client. They follow the plan, answer every question and resume whatever stops for them. */
export class People {
  /** Requests that are planned or under way. */
  busy = 0;
  private readonly actor: Actor;
  private readonly client: Client;
  private readonly subscribers = new Map<string, { seen: number; stopper: AbortController }>();
  private forks = 0;

  constructor(
    private readonly world: World,
    private readonly fleet: Fleet,
  ) {
    this.actor = new Actor(world.scheduler, "client");
    const database = world.network.connect(this.actor);
    this.client = new Client({ database, clock: this.actor, random: world.ids, builtins: world.builtins });
  }

  /** A run whose subscriber has not seen all of its events. */
  get laggingRun(): string | undefined {
    for (const [runId, { seen }] of this.subscribers) if (seen < this.world.eventLogs.lengthOf(runId)) return runId;
    return undefined;
  }

  start(): void {
    const { plan } = this.world;
    for (const run of plan.runs) this.later(run.atMs, () => this.startRun(run));
    for (const action of plan.actions) this.later(action.atMs, () => this.act(action));
  }

  stop(): void {
    for (const { stopper } of this.subscribers.values()) stopper.abort();
  }

  react({ events }: Transaction): void {
    const { schedule, plan } = this.world;
    const soon = (request: () => Promise<unknown>): void =>
      this.later(plan.leaseMs * schedule.fraction() ** 3, request);
    for (const { type, data, branch } of events) {
      if (type === "failed" && !branch.isChild && PASSING_FAILURE.test(data)) soon(() => this.client.resume(branch.id));
      if (type !== "waiting") continue;
      const { reason } = JSON.parse(data);
      if (reason === "answer") soon(() => this.answer(branch));
      else if (reason === "outage") soon(() => this.client.resume(branch.id));
      else if (reason === "spend_cap") soon(() => this.client.resume(branch.id, { maxTokens: RAISED_CAP }));
    }
  }

  private later(ms: number, request: () => Promise<unknown>): void {
    this.busy++;
    this.actor.after(ms, () =>
      request()
        .catch((error: unknown) => this.judge(error))
        .then(() => this.busy--),
    );
  }

  private judge(error: unknown): void {
    const { journal, ledger } = this.world;
    const { code = "" } = error as { code?: string };
    if (code === "already_ended") journal.mark("completion_beat_cancel");
    if (PRUNED.includes(code) && ledger.prunedRuns.size > 0) journal.mark("request_met_pruned_run");
    else if (!OUTRUN.includes(code)) journal.violate("I9", `A client's request failed: ${messageOf(error)}`);
  }

  private async startRun({ program: name, maxRunning, maxTokens }: PlannedRun): Promise<void> {
    const program = this.world.plan.programs[name] as Program;
    const draft = this.client.draft();
    const workspace = program.workspace ? await buildTree(draft.blobs, FIRST_FILES) : undefined;
    const workflow = workflowOf(program);
    await this.client.start({
      draft,
      workflow,
      workspace,
      input: inputFor(name),
      runName: name,
      maxRunning,
      maxTokens,
    });
  }

  private async act({ kind, pick }: Action): Promise<void> {
    const { ledger, journal, network, plan, scheduler } = this.world;
    const root = choose(ledger.roots, pick);
    if (kind === "fork") await this.fork(pick);
    else if (kind === "cancel") await this.cancel(pick);
    else if (kind === "follow" && root) this.follow(root.run_id);
    else if (kind === "foreground" && root)
      await this.client.settled(root.name).finally(this.fleet.startFor(root.run_id));
    else if (kind === "turn" && root && !plan.programs[root.name]?.graph) {
      await this.client.nextTurn(root.name, { input: inputFor(root.name) });
    } else if (kind === "prune") {
      journal.fault(kind, null);
      await prune(this.client.store, { olderThanMs: 0 });
    } else if (kind === "shutdown") {
      const worker = choose(this.fleet.alive, pick);
      worker?.stop();
      if (worker) journal.fault(kind, worker.actor.lane);
    } else if (kind === "database_outage" || kind === "restart_everything") {
      const ms = pick % (2 * plan.leaseMs);
      journal.fault(kind, null, `the database is away for ${ms} ms`);
      network.downUntil = Math.max(network.downUntil, scheduler.now + ms);
      if (kind === "database_outage") return;
      for (const worker of this.fleet.alive) worker.end();
      for (const runId of this.subscribers.keys()) this.follow(runId);
    }
  }

  private async fork(pick: number): Promise<void> {
    const { ledger, progress } = this.world;
    const source = choose(ledger.checkpoints, pick >> 2);
    if (!source) return;
    const name = `${pick & 1 ? MODDED : "fork"}${++this.forks}`;
    const mods = pick & 1 ? { [progress.isGraphAt(source.id) ? "salt" : "input.salt"]: name } : {};
    await this.client.fork(source.id, { name, mods });
  }

  private async cancel(pick: number): Promise<void> {
    const { ledger, journal } = this.world;
    const branch = choose([...ledger.live], pick >> 1);
    if (!branch) return;
    journal.fault("cancel", null, branch.label);
    const byRun = pick & 1 && ledger.roots.some((root) => root.id === branch.line_id);
    const { branchId } = await this.client.cancel(byRun ? branch.name : branch.id);
    const { status, label } = ledger.branch(branchId);
    // One that ended first may have left children to cancel.
    if (!isEnded(status)) journal.violate("I6", `${label} is ${status} after its cancel was confirmed.`, label);
  }

  private async answer({ id: branchId }: KnownBranch): Promise<void> {
    const [request] = (await this.client.status(branchId)).waiting?.requests ?? [];
    if (request) await this.client.answer(branchId, answerTo(String(request.value)), { id: request.id });
  }

  /** A run's second subscriber is its first, reconnecting. */
  private follow(runId: string): void {
    const earlier = this.subscribers.get(runId);
    earlier?.stopper.abort();
    if (earlier) this.world.journal.mark("subscriber_reconnected");
    const subscriber = { seen: earlier?.seen ?? 0, stopper: new AbortController() };
    this.subscribers.set(runId, subscriber);
    const read = async (): Promise<void> => {
      const { signal } = subscriber.stopper;
      for await (const event of this.client.follow(runId, { after: subscriber.seen, signal })) {
        this.world.eventLogs.checkReceived(runId, subscriber.seen, event);
        subscriber.seen = event.seq;
      }
    };
    read().catch((error: unknown) => this.judge(error));
  }
}
