// Runs a `defineWorkflow` function as a branch. Every claim runs it from its top: calls that have a recorded outcome give
// it, in the first order, and the rest are carried out and recorded.
import { MetaHarnessError, messageOf } from "../../base/errors.ts";
import { withoutSecrets } from "../../base/secrets.ts";
import { sleep } from "../../store/clock.ts";
import { previousResult } from "../../store/operations/state.ts";
import { type BranchContext, type HostContext, runningStep } from "../branch-context.ts";
import { checkKey } from "../children.ts";
import type { ClaimedBranch } from "../claimed-branch.ts";
import { startDeadline } from "../deadline.ts";
import { needsOf } from "../definition.ts";
import type { Ending, Need } from "../needs.ts";
import { contextOf, type Step } from "../step-context.ts";
import type { AskOptions, StepOptions, Workflow, WorkflowContext } from "../workflow.ts";
import { Awaited } from "./awaited.ts";
import { History } from "./history.ts";
import { QuietPoints } from "./quiet-points.ts";
import { ReplayOrder } from "./replay-order.ts";
import { StepState } from "./step-state.ts";

/** A shorter wait is cheaper to sit out than to replay the workflow after. */
const SHORT_WAIT_MS = 1_000;
/** How long steps that the workflow did not await may go on after it has returned. */
const LAST_STEPS_MS = 30_000;
const DEFAULT_BACKOFF_MS = 200;
const DEFAULT_MAX_BACKOFF_MS = 60_000;
const LONGEST_WAIT_MS = 100 * 365 * 24 * 60 * 60 * 1000;

const never = (): Promise<never> => new Promise(() => {});

function checkAmount(value: unknown, what: string): void {
  if (typeof value === "number" && value >= 0 && value <= LONGEST_WAIT_MS) return;
  throw new MetaHarnessError("bad_option", `${what} must be a number from 0 up, not ${String(value)}.`);
}

type CallKind = "step" | "ask" | "sleep" | "spawn" | "join";

/** A call of the workflow that has no recorded result yet. */
interface Call {
  step: Step;
  /** False for a question, a sleep or a join, which can be dropped at any time. */
  hasEffects: boolean;
  /** What it is suspended on. Without any, it keeps the branch on its worker. */
  needs: Need[];
  /** Set while its code runs. */
  stopWork?: (() => void) | undefined;
}

let watchesCombinators = false;

/** One pass through a `defineWorkflow` function: recorded calls give their results, and the rest run. */
class StepRun {
  private readonly order: ReplayOrder;
  private readonly quiet: QuietPoints;
  private readonly calls = new Set<Call>();
  private readonly keys = new Set<string>();
  private readonly counts = new Map<string, number>();
  private ended = false;
  /** What the workflow holds of each call that has not given its outcome yet, by key. */
  private readonly promises = new Map<string, Awaited<unknown>>();
  private readonly history: History;
  /** Called when the workflow has had all its results and can go no further by itself. */
  private onIdle = (): void => {};

  constructor(
    private readonly branch: ClaimedBranch,
    private readonly state: StepState,
  ) {
    const { clock } = branch.around.ports;
    const { workflow } = branch.spec;
    const expected = state.historyOn("code" in workflow ? workflow.code : needsOf(workflow));
    this.history = new History(expected, clock, (error) => branch.stop(error));
    this.order = new ReplayOrder(clock, branch.signal, () => this.onIdle());
    this.quiet = new QuietPoints(branch);
  }

  async run(workflow: Workflow): Promise<Ending> {
    const { branch, state, history } = this;
    const context: WorkflowContext = {
      previous: state.previous,
      step: (name, work, options) => this.call(name, "a step", (key) => this.step(key, work, options ?? {})),
      ask: (name: string, question?: unknown, options?: AskOptions) =>
        this.call<never>(name, "a question", (key) => this.ask(key, question, options ?? {})),
      sleep: (name, ms) => this.call(name, "a sleep", (key) => this.sleep(key, ms)),
      spawn: (key, child, input) => this.onHost("spawn", `spawn:${key}`, (host) => host.spawn(key, child, input)),
      join: (children: unknown) => this.onHost<never>("join", "join", (host) => host.join(children as string)),
    };
    const suspended = new Promise<Ending>((suspend) => {
      this.onIdle = () => this.suspendIfStuck(suspend);
    });
    branch.signal.addEventListener("abort", () => history.stop());
    const returned = (async () => ({ result: await workflow.run(state.input, context) }))();
    try {
      const ending = await Promise.race([returned, suspended]);
      if ("result" in ending) await this.finishLastSteps();
      return ending;
    } catch (error) {
      // A replay that threw short of its history's end says nothing about the failures in it.
      branch.savesOnFailure = !this.quiet.hasUnsavedWork && history.isCaughtUp;
      if (!branch.signal.aborted && branch.savesOnFailure) state.forgetFatalFailures(error);
      throw error;
    } finally {
      this.ended = true;
    }
  }

  /** Steps that were not awaited get time to finish. Those that lost a race, or take too long, are stopped and reported. */
  private async finishLastSteps(): Promise<void> {
    const { branch, history } = this;
    if (this.promises.size > 0) {
      let cancel = (): void => {};
      await new Promise<void>((resolve) => {
        cancel = branch.around.ports.clock.after(LAST_STEPS_MS, resolve);
        branch.signal.addEventListener("abort", () => resolve());
        this.onIdle = () => {
          if (!this.wantedCalls().some((call) => call.hasEffects && call.needs.length === 0)) resolve();
        };
        this.order.poke();
      });
      cancel();
      branch.signal.throwIfAborted();
    }
    if (!history.isCaughtUp) throw history.leftBy("returned");
    for (const { step, hasEffects } of this.calls) {
      if (!hasEffects) continue;
      const data = branch.blobs.packer.text({ step: step.key }, "step");
      branch.absorb({ events: [{ type: "step_stopped", data }], children: [] });
      const reason = `the workflow returned before ${JSON.stringify(step.key)} had finished`;
      branch.around.ports.log("warn", "a step was stopped", { branch_id: branch.row.id, reason });
    }
  }

  private wantedCalls(): Call[] {
    return [...this.calls].filter(({ step }) => this.promises.get(step.key)?.isWanted !== false);
  }

  private get over(): boolean {
    return this.ended || this.branch.signal.aborted;
  }

  private keyFor(name: string): string {
    let count = this.counts.get(name) ?? 0;
    let key: string;
    do key = ++count === 1 ? name : `${name}#${count}`;
    while (this.keys.has(key));
    this.counts.set(name, count);
    this.keys.add(key);
    return key;
  }

  private userKey(name: string, what: string): string {
    checkKey(name, `The name of ${what}`);
    if (name.startsWith("#")) throw new MetaHarnessError("bad_key", `The name of ${what} cannot start with "#".`);
    if (runningStep.getStore()?.isStep) {
      throw new MetaHarnessError(
        "nested_step",
        `${JSON.stringify(name)} is called inside another step. Call it from the workflow's function.`,
      );
    }
    return this.keyFor(name);
  }

  private call<Result>(name: string, what: string, start: (key: string) => Promise<Result>): Promise<Result> {
    try {
      return start(this.userKey(name, what));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** As `outcomeOf`, with a promise that tells whether the workflow still waits for it. */
  private once<Result>(key: string, kind: CallKind, produce: (call: Call) => Promise<unknown>): Promise<Result> {
    if (this.over) return never();
    this.history.meet(key);
    // A call that had lost a race may be waited for again.
    const promise = Awaited.of(
      this.outcomeOf<Result>(key, kind, produce),
      () => this.calls.size > 0 && this.order.poke(),
    );
    this.promises.set(key, promise);
    return promise;
  }

  /** Gives the recorded outcome of a call, after producing and recording it if there is none. */
  private async outcomeOf<Result>(
    key: string,
    kind: CallKind,
    produce: (call: Call) => Promise<unknown>,
  ): Promise<Result> {
    let committed: Promise<void> | undefined;
    if (!this.state.isRecorded(key)) {
      const hasEffects = kind === "step" || kind === "spawn";
      const call: Call = { hasEffects, needs: [], step: this.newStep(key, this.branch.signal, () => call) };
      this.calls.add(call);
      if (!this.history.isCaughtUp) await this.history.hold(key);
      let succeeded = false;
      try {
        const result = await produce(call);
        if (this.over) return never();
        this.state.recordResult(key, result);
        succeeded = true;
      } catch (error) {
        if (this.over) return never();
        this.state.recordFailure(key, error);
      }
      call.stopWork?.();
      this.calls.delete(call);
      this.branch.absorb(succeeded ? call.step : { events: call.step.events, children: [] });
      // A failure is committed with whatever the workflow does about it.
      if (succeeded && (kind === "step" || kind === "ask"))
        committed = this.quiet.save(key).then(() => this.announce(key));
      else this.quiet.commitIfQuiet();
    }
    await this.order.turn(this.state.positionOf(key), committed);
    this.promises.delete(key);
    return this.state.outcomeOf(key) as Result;
  }

  private newStep(key: string, signal: AbortSignal, callOf: () => Call, events: Step["events"] = []): Step {
    const suspend = (need: Need): Promise<never> => {
      const call = callOf();
      call.needs.push(need);
      call.stopWork?.();
      this.quiet.commitIfQuiet();
      this.order.poke();
      return never();
    };
    return { key, signal, events, children: [], suspend };
  }

  private announce(key: string): void {
    const { stream } = this.branch;
    if (stream?.modes.includes("updates")) stream.send("updates", { [key]: this.state.outcomeOf(key) });
    if (stream?.modes.includes("values")) stream.send("values", StepState.view(this.branch.state));
  }

  private step<Result>(key: string, work: () => unknown, options: StepOptions): Promise<Result> {
    const { retries = 0, backoffMs = DEFAULT_BACKOFF_MS, maxBackoffMs = DEFAULT_MAX_BACKOFF_MS } = options;
    const { timeoutMs = this.branch.spec.stepTimeoutMs } = options;
    for (const [option, value] of Object.entries({ backoffMs, maxBackoffMs, timeoutMs: timeoutMs ?? 0 }))
      checkAmount(value, option);
    if (retries !== Number.POSITIVE_INFINITY) checkAmount(retries, "retries");
    return this.once(key, "step", async (call) => {
      const saved = this.state.retryOf(key);
      if (saved) await this.until(call, saved.at);
      for (let attempt = saved?.attempt ?? 1; ; attempt++) {
        // What led here, such as a spawn or a handled failure, must hold before this step has effects.
        if (this.state.takeDecisions() || this.branch.hasUnsavedChildren) {
          this.recordBegun();
          await this.quiet.save(`before ${key}`);
        }
        try {
          return await this.attempt(call, work, timeoutMs);
        } catch (error) {
          if (attempt > retries || this.over) throw error;
          const ceilingMs = Math.min(backoffMs * 2 ** (attempt - 1), maxBackoffMs);
          const at = Math.ceil(this.branch.now() + ceilingMs * (0.5 + this.branch.around.ports.random.fraction() / 2));
          const data = { step: key, attempt: attempt + 1, error: withoutSecrets(messageOf(error)) };
          call.step.events.push({ type: "step_retry", data: this.branch.blobs.packer.text(data, "retry") });
          this.branch.stream?.send("retry", data);
          if (at - this.branch.now() > SHORT_WAIT_MS) {
            this.state.recordRetry(key, { attempt: attempt + 1, at });
            this.branch.absorb({ events: call.step.events, children: [] });
          }
          this.quiet.commitIfQuiet();
          await this.until(call, at);
        }
      }
    });
  }

  private async attempt(call: Call, work: () => unknown, timeoutMs: number | undefined): Promise<unknown> {
    await this.quiet.enter();
    if (this.over) return never();
    const { key, events } = call.step;
    const limit = timeoutMs === undefined ? undefined : new AbortController();
    const abortWithBranch = (): void => limit?.abort(this.branch.signal.reason);
    if (limit) this.branch.signal.addEventListener("abort", abortWithBranch);
    const step = this.newStep(key, limit?.signal ?? this.branch.signal, () => call, events);
    call.step = step;
    call.needs = [];
    let context: HostContext | undefined;
    const running = {
      isStep: true,
      lease: this.branch.lease,
      context: () => (context ??= contextOf(this.branch, step)),
    };
    try {
      return await new Promise((resolve, reject) => {
        const stopDeadline = startDeadline(this.branch, key, timeoutMs, (error) => {
          reject(error);
          limit?.abort(error);
        });
        call.stopWork = () => {
          call.stopWork = undefined;
          stopDeadline();
          this.quiet.leave();
        };
        runningStep.run(running, async () => work()).then(resolve, reject);
      });
    } catch (error) {
      call.stopWork?.();
      throw error;
    } finally {
      this.branch.signal.removeEventListener("abort", abortWithBranch);
    }
  }

  private async until(call: Call, wakeAt: number): Promise<void> {
    const leftMs = wakeAt - this.branch.now();
    if (leftMs <= 0) return;
    if (leftMs > SHORT_WAIT_MS) call.needs = [{ reason: "timer", wakeAt }];
    this.order.poke();
    await sleep(this.branch.around.ports.clock, leftMs, this.branch.signal);
    if (this.over) return never();
    call.needs = [];
  }

  private ask<Answer>(key: string, question: unknown, { timeoutMs }: AskOptions): Promise<Answer> {
    if (timeoutMs !== undefined) checkAmount(timeoutMs, "timeoutMs");
    const { branch } = this;
    const need: Need = { reason: "answer", id: key, value: question ?? null };
    return this.once(key, "ask", async (call) => {
      if (branch.answers.has(key)) return branch.answers.get(key);
      if (timeoutMs === undefined) return call.step.suspend(need);
      const wakeAt = await this.wakeTime(key, timeoutMs, `before ${key}`);
      if (wakeAt <= branch.now()) return undefined;
      call.needs = [need, { reason: "timer", wakeAt }];
      this.order.poke();
      await sleep(branch.around.ports.clock, wakeAt - branch.now(), branch.signal);
      return undefined;
    });
  }

  private sleep(key: string, ms: number): Promise<void> {
    checkAmount(ms, "The length of a sleep");
    return this.once(`#sleep:${key}`, "sleep", async (call) => this.until(call, await this.wakeTime(key, ms)));
  }

  /** Committed the first time, so that restarts do not extend a wait. */
  private async wakeTime(key: string, ms: number, label = key): Promise<number> {
    const recorded = this.state.wakeTimeOf(key);
    if (recorded !== undefined) return recorded;
    const wakeAt = Math.ceil(this.branch.now() + ms);
    this.state.recordWakeTime(key, wakeAt);
    await this.quiet.save(label);
    return wakeAt;
  }

  /** Inside a step, `ctx.spawn` and `ctx.join` are that step's own. */
  private onHost<Result>(
    kind: CallKind,
    name: string,
    use: (host: BranchContext) => Promise<unknown>,
  ): Promise<Result> {
    const running = runningStep.getStore();
    if (running?.isStep) return use(running.context() as BranchContext) as Promise<Result>;
    return this.once(this.keyFor(`#${name}`), kind, ({ step }) => use(contextOf(this.branch, step) as BranchContext));
  }

  private recordBegun(): void {
    this.state.recordBegun([...this.calls].map(({ step }) => step.key));
  }

  private suspendIfStuck(suspend: (ending: Ending) => void): void {
    const calls = this.wantedCalls();
    if (calls.length === 0 || calls.some((call) => call.needs.length === 0)) return;
    // A step that has lost a race still finishes first, or it would run again on every resume.
    if ([...this.calls].some((call) => call.hasEffects && call.needs.length === 0)) return;
    this.recordBegun();
    for (const { step } of this.calls) this.branch.absorb({ children: step.children });
    const next = calls.map(({ step }) => step.key).filter((key) => !key.startsWith("#"));
    suspend({ needs: calls.flatMap((call) => call.needs), next });
  }
}

async function beginTurn(branch: ClaimedBranch, state: StepState): Promise<void> {
  const isLater = branch.row.kind === "successor";
  const previous = isLater ? await branch.around.store.read(previousResult, branch.row) : undefined;
  state.beginTurn(branch.spec.turn, branch.input.input, previous);
}

export async function runSteps(workflow: Workflow, branch: ClaimedBranch): Promise<Ending> {
  if (!watchesCombinators) Awaited.watchCombinators();
  watchesCombinators = true;
  const state = new StepState(branch.state, branch.code?.errorClasses);
  const isNewTurn = !state.isAtTurn(branch.spec.turn);
  if (isNewTurn) await beginTurn(branch, state);
  const run = new StepRun(branch, state);
  if (isNewTurn) branch.stage("start", []);
  const context = (): never => {
    throw new MetaHarnessError("outside_step", "currentBranch() works only inside a step. Call it within ctx.step().");
  };
  return runningStep.run({ isStep: false, lease: branch.lease, context }, () => run.run(workflow));
}
