import { messageOf } from "../../base/errors.ts";
import { Client } from "../../runtime/client/client.ts";
import { prune } from "../../runtime/client/prune.ts";
import type { CodeRef, StartRequest } from "../../runtime/client-api.ts";
import { isEnded } from "../../store/records.ts";
import { buildTree } from "../../workspace/tree.ts";
import type { KnownBranch, Transaction } from "../checkers/ledger.ts";
import type { Action, PlannedRun, Program } from "../plan.ts";
import {
  answerTo,
  FIRST_FILES,
  hasLanes,
  inputFor,
  isBreakpoint,
  isStep,
  MODDED,
  MORE_SALT,
  NEW_CODE,
  OLD_CODE,
  PASSING_FAILURE,
  UPDATED,
  workflowOf,
} from "../workloads/values.ts";
import type { Fleet } from "./fleet.ts";
import { Actor } from "./scheduler.ts";
import { queueTurn, STRATEGIES } from "./threads.ts";
import type { World } from "./world.ts";

/** Refusals that a request earns by losing a race. */
const PRUNED = ["unknown_run", "unknown_branch", "unknown_checkpoint", "unknown_thread"];
const OUTRUN = ["already_ended", "already_answered", "unknown_request", "cancelled", "still_running", "thread_busy"];
const RAISED_CAP = 1_000;

const REJOINS = 0.3;

const codeOf = (program: Program, code: string): CodeRef => ({ code, export: workflowOf(program), file: "sim.ts" });

const choose = <Item>(items: readonly Item[], pick: number): Item | undefined => items[pick % items.length];

/** Users of the shipped client. They follow the plan, answer every question and resume whatever stops for them. */
export class People {
  /** Requests that are planned or under way. */
  busy = 0;
  private readonly actor: Actor;
  private readonly client: Client;
  private readonly subscribers = new Map<string, { seen: number; stopper: AbortController }>();
  private readonly requests = new Map<string, StartRequest>();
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
      if (type === "failed" && !branch.isChild && PASSING_FAILURE.test(data)) soon(() => this.resume(branch));
      if (type !== "waiting") continue;
      const { reason } = JSON.parse(data);
      if (reason === "answer") soon(() => this.answer(branch));
      else if (reason === "outage") soon(() => this.resume(branch));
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
    if (code === "thread_busy") journal.mark("turn_rejected");
    if (PRUNED.includes(code) && ledger.prunedRuns.size > 0) journal.mark("request_met_pruned_run");
    else if (!OUTRUN.includes(code)) journal.violate("I9", `A client's request failed: ${messageOf(error)}`);
  }

  private async startRun({ program: name, maxRunning, maxTokens, moves, streamed, served }: PlannedRun): Promise<void> {
    const program = this.world.plan.programs[name] as Program;
    const draft = this.client.draft();
    const request: StartRequest = {
      workflow: moves ? codeOf(program, OLD_CODE) : workflowOf(program),
      workspace: program.workspace ? await buildTree(draft.blobs, FIRST_FILES) : undefined,
      input: inputFor(name),
      runName: name,
      streamModes: streamed ? ["updates"] : undefined,
    };
    this.requests.set(name, request);
    const branchId = served
      ? await queueTurn(this.world, this.client, request, "enqueue", draft)
      : (await this.client.start({ ...request, draft, maxRunning, maxTokens })).branchId;
    if (streamed && branchId) await this.readStream(branchId, program);
  }

  private plannedRun(name: string): PlannedRun | undefined {
    return this.world.plan.runs.find(({ program }) => program === name);
  }

  private async nextTurn(name: string, pick: number): Promise<void> {
    if (this.world.plan.programs[name]?.graph) return;
    if (!this.plannedRun(name)?.served) await this.client.nextTurn(name, { input: inputFor(name) });
    else
      await queueTurn(
        this.world,
        this.client,
        this.requests.get(name) as StartRequest,
        choose(STRATEGIES, pick) ?? "enqueue",
      );
  }

  /** Reads a branch's stream to its end, and now and then drops the connection and rejoins. */
  private async readStream(branchId: string, program: Program): Promise<void> {
    const { streams, schedule, journal } = this.world;
    let [after, received] = [0, 0];
    for (let rejoins = true; rejoins; ) {
      rejoins = false;
      for await (const chunks of this.client.chunks(branchId, { after })) {
        rejoins = schedule.happens(REJOINS);
        for (const chunk of rejoins ? chunks.slice(0, 1) : chunks) {
          streams.checkReceived(branchId, received++, chunk);
          after = chunk.position;
        }
        if (rejoins) break;
      }
      if (rejoins) journal.mark("stream_rejoined");
    }
    const steps = program.stages.flat().filter(isStep);
    streams.checkEnded(branchId, received, program.graph === "functional" ? [] : steps.map(({ key }) => key));
  }

  /** A run of a user's code goes on with the new version, unless the branch is at work again by then. */
  private async resume(branch: KnownBranch): Promise<void> {
    const { ledger, plan, progress } = this.world;
    const { name, kind } = ledger.branch(branch.line_id);
    if (kind === "root" && this.plannedRun(name)?.moves) {
      const workflow = codeOf(plan.programs[name] as Program, NEW_CODE);
      try {
        progress.moved.add((await this.client.resume(branch.id, { workflow })).branchId);
        return;
      } catch (error) {
        if ((error as { code?: string }).code !== "still_running") throw error;
      }
    }
    await this.client.resume(branch.id);
  }

  private async act({ kind, pick }: Action): Promise<void> {
    const { ledger, journal, network, plan, scheduler } = this.world;
    const root = choose(ledger.roots, pick);
    if (kind === "fork") await this.fork(pick);
    else if (kind === "cancel") await this.cancel(pick);
    else if (kind === "follow" && root) this.follow(root.run_id);
    else if (kind === "foreground" && root)
      await this.client.settled(root.name).finally(this.fleet.startFor(root.run_id));
    else if (kind === "turn" && root) await this.nextTurn(root.name, pick >> 1);
    else if (kind === "prune") {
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
    const program = progress.programAt(source.id);
    const name = `${pick & 1 ? MODDED : "fork"}${++this.forks}`;
    // A checkpoint that no lease wrote may hold an update that is still to be applied, which a second would replace.
    const isUpdating = source.fence === 0 && ledger.branch(source.branch_id).name.startsWith(UPDATED);
    if (isUpdating || program.graph === "functional") await this.client.fork(source.id, { name: `fork${this.forks}` });
    else if (pick & 2 && hasLanes(program)) {
      await this.client.fork(source.id, { name: UPDATED + this.forks, update: { salt: MORE_SALT } });
      this.world.journal.mark("fork_with_update");
    } else {
      const mods = pick & 1 ? { [program.graph ? "salt" : "input.salt"]: name } : {};
      await this.client.fork(source.id, { name, mods });
    }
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

  private async answer(branch: KnownBranch): Promise<void> {
    const { ledger, progress, schedule } = this.world;
    const root = ledger.roots.find(({ run_id }) => run_id === branch.run_id) as KnownBranch;
    const isUserCode = this.plannedRun(root.name)?.moves;
    if (isUserCode && branch.line_id === root.id && ledger.live.has(branch)) await this.resume(branch);
    const [request] = (await this.client.status(branch.id)).waiting?.requests ?? [];
    if (!request) return;
    const { id, value } = request;
    // A child's result is checked against its own salt.
    if (isBreakpoint(id) && isUserCode && !branch.isChild && schedule.happens(0.5))
      progress.updatingAnswers.add(branch.id + id);
    const update = progress.updatingAnswers.has(branch.id + id) ? { salt: MORE_SALT } : undefined;
    await this.client.answer(branch.id, isBreakpoint(id) || answerTo(String(value)), { id, update });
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
