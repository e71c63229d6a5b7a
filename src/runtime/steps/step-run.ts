import { MetaHarnessError, messageOf } from "../../base/errors.ts";
import { sleep } from "../../store/clock.ts";
import { previousResult } from "../../store/operations/state.ts";
import { type BranchContext, type HostContext, runningStep } from "../branch-context.ts";
import { checkKey } from "../children.ts";
import type { ClaimedBranch } from "../claimed-branch.ts";
import { startDeadline } from "../deadline.ts";
import type { Ending, Need } from "../needs.ts";
import { contextOf, type Step } from "../step-context.ts";
import type { StepOptions, Workflow, WorkflowContext } from "../workflow.ts";
import { QuietPoints } from "./quiet-points.ts";
import { ReplayOrder } from "./replay-order.ts";
import { StepState } from "./step-state.ts";

/** A shorter wait is cheaper to sit out than to replay the workflow after. */
const SHORT_WAIT_MS = 1_000;
const DEFAULT_BACKOFF_MS = 200;
const DEFAULT_MAX_BACKOFF_MS = 60_000;
const LONGEST_WAIT_MS = 100 * 365 * 24 * 60 * 60 * 1000;

const never = (): Promise<never> => new Promise(() => {});

function checkAmount(value: unknown, what: string): void {
  if (typeof value === "number" && value >= 0 && value <= LONGEST_WAIT_MS) return;
  throw new MetaHarnessError("bad_option", `${what} must be a number from 0 up, not ${String(value)}.`);
}

/** A call of the workflow that has no recorded result yet. */
interface Call {
  step: Step;
  /** What it is suspended on. Without any, it keeps the branch on its worker. */
  needs: Need[];
  /** Set while its code runs. */
  stopWork?: (() => void) | undefined;
}

/** One pass through a `defineWorkflow` function: recorded calls give their results, and the rest run. */
class StepRun {
  private readonly state: StepState;
  private readonly order: ReplayOrder;
  private readonly quiet: QuietPoints;
  private readonly calls = new Set<Call>();
  private readonly keys = new Set<string>();
  private readonly counts = new Map<string, number>();
  private ended = false;
  private suspend: (ending: Ending) => void = () => {};

  constructor(private readonly branch: ClaimedBranch) {
    this.state = new StepState(branch.state);
    this.order = new ReplayOrder(branch.around.ports.clock, branch.signal, () => this.suspendIfStuck());
    this.quiet = new QuietPoints(branch);
  }

  async run(workflow: Workflow): Promise<Ending> {
    const { branch, state } = this;
    if (!state.isAtTurn(branch.spec.turn)) {
      const previous =
        branch.row.kind === "successor" ? await branch.around.store.read(previousResult, branch.row) : undefined;
      state.beginTurn(branch.spec.turn, branch.input.input, previous);
      branch.stage("start", []);
    }
    const context: WorkflowContext = {
      previous: state.previous,
      step: (name, work, options) => this.step(name, work, options ?? {}),
      ask: (name, question) => this.ask(name, question),
      sleep: (name, ms) => this.sleep(name, ms),
      spawn: (key, child, input) => this.onHost(`spawn:${key}`, (host) => host.spawn(key, child, input)),
      join: (children: unknown) => this.onHost<never>("join", (host) => host.join(children as string)),
    };
    const suspended = new Promise<Ending>((resolve) => {
      this.suspend = resolve;
    });
    const returned = (async () => ({ result: await workflow.run(state.input, context) }))();
    try {
      return await Promise.race([returned, suspended]);
    } catch (error) {
      if (!branch.signal.aborted && !this.quiet.hasUnsavedWork) state.forgetFatalFailures(error);
      branch.savesOnFailure = !this.quiet.hasUnsavedWork;
      throw error;
    } finally {
      this.ended = true;
    }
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

  /** Gives the recorded outcome of a call, after producing and recording it if there is none. */
  private async once<Result>(
    key: string,
    commits: boolean,
    produce: (call: Call) => Promise<unknown>,
  ): Promise<Result> {
    if (this.over) return never();
    let committed: Promise<void> | undefined;
    if (!this.state.isRecorded(key)) {
      const call: Call = { needs: [], step: this.newStep(key, this.branch.signal, () => call) };
      this.calls.add(call);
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
      if (succeeded && commits) committed = this.quiet.save(key).then(() => this.announce(key));
      else this.quiet.commitIfQuiet();
    }
    await this.order.turn(this.state.positionOf(key), committed);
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

  private async step<Result>(name: string, work: () => unknown, options: StepOptions): Promise<Result> {
    const key = this.userKey(name, "a step");
    const { retries = 0, backoffMs = DEFAULT_BACKOFF_MS, maxBackoffMs = DEFAULT_MAX_BACKOFF_MS } = options;
    const { timeoutMs = this.branch.spec.stepTimeoutMs } = options;
    for (const [option, value] of Object.entries({ backoffMs, maxBackoffMs, timeoutMs: timeoutMs ?? 0 }))
      checkAmount(value, option);
    if (retries !== Number.POSITIVE_INFINITY) checkAmount(retries, "retries");
    return this.once(key, true, async (call) => {
      const saved = this.state.retryOf(key);
      if (saved) await this.until(call, saved.at);
      for (let attempt = saved?.attempt ?? 1; ; attempt++) {
        // What led here, such as a spawn or a handled failure, must hold before this step has effects.
        if (this.state.takeDecisions() || this.branch.hasUnsavedChildren) await this.quiet.save(`before ${key}`);
        try {
          return await this.attempt(call, work, timeoutMs);
        } catch (error) {
          if (attempt > retries || this.over) throw error;
          const ceilingMs = Math.min(backoffMs * 2 ** (attempt - 1), maxBackoffMs);
          const at = Math.ceil(this.branch.now() + ceilingMs * (0.5 + this.branch.around.ports.random.fraction() / 2));
          const data = { step: key, attempt: attempt + 1, error: messageOf(error) };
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

  private async ask<Answer>(name: string, question: unknown): Promise<Answer> {
    const key = this.userKey(name, "a question");
    return this.once(key, true, async ({ step }) =>
      this.branch.answers.has(key)
        ? this.branch.answers.get(key)
        : step.suspend({ reason: "answer", id: key, value: question ?? null }),
    );
  }

  private async sleep(name: string, ms: number): Promise<void> {
    const key = this.userKey(name, "a sleep");
    checkAmount(ms, "The length of a sleep");
    await this.once(`#sleep:${key}`, false, async (call) => {
      let wakeAt = this.state.wakeTimeOf(key);
      if (wakeAt === undefined) {
        wakeAt = Math.ceil(this.branch.now() + ms);
        this.state.recordWakeTime(key, wakeAt);
        await this.quiet.save(key);
      }
      await this.until(call, wakeAt);
    });
  }

  /** Inside a step, `ctx.spawn` and `ctx.join` are that step's own. */
  private async onHost<Result>(name: string, use: (host: BranchContext) => Promise<unknown>): Promise<Result> {
    const running = runningStep.getStore();
    if (running?.isStep) return use(running.context() as BranchContext) as Promise<Result>;
    return this.once(this.keyFor(`#${name}`), false, ({ step }) => use(contextOf(this.branch, step) as BranchContext));
  }

  private suspendIfStuck(): void {
    const calls = [...this.calls];
    if (calls.length === 0 || calls.some((call) => call.needs.length === 0)) return;
    for (const { step } of calls) this.branch.absorb({ children: step.children });
    const next = calls.map(({ step }) => step.key).filter((key) => !key.startsWith("#"));
    this.suspend({ needs: calls.flatMap((call) => call.needs), next });
  }
}

export function runSteps(workflow: Workflow, branch: ClaimedBranch): Promise<Ending> {
  const context = (): never => {
    throw new MetaHarnessError("outside_step", "currentBranch() works only inside a step. Call it within ctx.step().");
  };
  return runningStep.run({ isStep: false, lease: branch.lease, context }, () => new StepRun(branch).run(workflow));
}
