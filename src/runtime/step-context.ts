import { MetaHarnessError } from "../base/errors.ts";
import { withoutSecrets } from "../base/secrets.ts";
import { sleep } from "../store/clock.ts";
import type { ChildChange } from "../store/operations/children.ts";
import type { NewEvent } from "../store/operations/commit.ts";
import { itemChange } from "../store/operations/items.ts";
import type { Spend } from "../store/records.ts";
import type { ChildOptions, ChildOutcome, HostContext, Reservation, Spawnable } from "./branch-context.ts";
import { settleChildren, spawnChild } from "./children.ts";
import type { ClaimedBranch } from "./claimed-branch.ts";
import { StoreReader } from "./client/reader.ts";
import type { Need } from "./needs.ts";

/** One step or node while it runs, as each kind of workflow sees it. */
export interface Step {
  /** Stable across attempts, and unique in the branch. */
  readonly key: string;
  readonly signal: AbortSignal;
  readonly events: NewEvent[];
  readonly children: ChildChange[];
  /** Leaves the step, which runs again once the need is met. */
  suspend(need: Need): Promise<never>;
}

const RUNTIME_EVENTS = new Set(
  "branch_created claimed checkpoint waiting woken released answered completed failed cancelled step_retry step_stopped moved files_skipped".split(
    " ",
  ),
);
const RESERVE_AGAIN_MS = 200;

function checkEventType(type: unknown): void {
  if (typeof type !== "string" || !/^[^\p{Cc}\p{Cs}]{1,100}$/u.test(type)) {
    throw new MetaHarnessError("bad_event", "An event's type must be 1 to 100 printable characters.");
  }
  if (RUNTIME_EVENTS.has(type)) {
    throw new MetaHarnessError("bad_event", `The event type "${type}" is the runtime's own. Choose another.`);
  }
}

const UNPRICED =
  "The next call is to a model with no known price, so the run's --max-cost cannot count it. Start a run with " +
  "--price, or resume, with --max-tokens if you like, to let this branch spend uncounted.";

async function tryReserve(
  branch: ClaimedBranch,
  step: Step,
  { costUsd, tokens }: Spend,
  fromSetAside: boolean,
): Promise<Reservation | undefined> {
  const { clock, random } = branch.around.ports;
  const id = random.id();
  for (;;) {
    step.signal.throwIfAborted();
    const fit = await branch.write({ spend: { costUsd, tokens, fromSetAside, action: "reserve", id } });
    if (fit === "fits") break;
    if (fit === "never") return undefined;
    await sleep(clock, RESERVE_AGAIN_MS, step.signal);
  }
  return {
    async settle({ costUsd, tokens }) {
      await branch.write({ spend: { action: "settle", id, costUsd, tokens } });
    },
  };
}

async function reserve(
  branch: ClaimedBranch,
  step: Step,
  worstCase: Spend,
  fromSetAside: boolean,
): Promise<Reservation> {
  const reservation = await tryReserve(branch, step, worstCase, fromSetAside);
  if (reservation) return reservation;
  const spend = { costUsd: worstCase.costUsd, tokens: worstCase.tokens, fromSetAside };
  const value = "The next call could pass the run's spend cap. Resume with a higher --max-cost or --max-tokens.";
  return step.suspend({ reason: "spend_cap", id: `spend_cap:${branch.around.ports.random.id()}`, value, spend });
}

/** What `currentBranch()` gives. Its functions work when taken off the object. */
export function contextOf(branch: ClaimedBranch, step: Step): HostContext {
  const { row, around } = branch;
  const reader = new StoreReader(around.store, around.ports.clock);

  const pause: HostContext["pause"] = async (reason, message, key) => {
    const id = `${reason}:${key ?? around.ports.random.id()}`;
    if (!branch.answers.has(id)) await step.suspend({ reason, id, value: message });
  };

  async function settle<Result>(children: readonly string[]): Promise<ChildOutcome<Result>[]> {
    const settled = await settleChildren(branch, step.children, children);
    if ("lines" in settled) return step.suspend({ reason: "children", lines: settled.lines });
    return settled.outcomes as ChildOutcome<Result>[];
  }

  async function join(children: string | readonly string[]): Promise<unknown> {
    const results = (await settle(typeof children === "string" ? [children] : children)).map((outcome) => {
      if (outcome.status === "completed") return outcome.result;
      throw new MetaHarnessError("child_failed", `Child ${outcome.branchId} did not complete: ${outcome.error}`);
    });
    return typeof children === "string" ? results[0] : results;
  }

  return {
    id: row.id,
    runId: row.run_id,
    name: row.name,
    idempotencyKey: `${row.scope}:${step.key}`,
    database: around.ports.location,
    blobs: branch.blobs,
    reader,
    get signal() {
      return step.signal;
    },
    get workspace() {
      return branch.workspace.folder;
    },
    settle,
    join: join as HostContext["join"],
    spawn: (key: string, workflow: Spawnable, input: unknown, options?: ChildOptions) =>
      spawnChild(branch, step.children, { ...options, key, workflow, input }),
    sandbox: async () => branch.sandbox(),
    snapshot: async () => (await branch.workspace.snapshot()).tree,
    async reserve(worstCase, options) {
      // A start refuses such a model, but a fork can bring one in, and a resume can bring in the cap.
      if (worstCase.unpriced && (await reader.run(row.run_id)).maxCostUsd !== null)
        await pause("spend_cap", UNPRICED, "unpriced");
      return reserve(branch, step, worstCase, options?.fromSetAside === true);
    },
    tryReserve: (worstCase, options) => tryReserve(branch, step, worstCase, options?.fromSetAside === true),
    markCheckpoint: (label, tree) => branch.markCheckpoint(label, tree),
    onClaimEnd: (cleanup) => branch.onClose(cleanup),
    progress: (text) => around.observer.onProgress?.(row.id, text),
    async exec(command, options) {
      const signal = options?.signal ? AbortSignal.any([options.signal, step.signal]) : step.signal;
      return (await branch.sandbox()).exec(command, { ...options, signal });
    },
    emit(type, data = null) {
      checkEventType(type);
      step.events.push({ type, data: branch.blobs.packer.text(withoutSecrets(data), `the event ${type}`) });
    },
    async setAside({ costUsd, tokens }) {
      await branch.write({ spend: { action: "set_aside", costUsd, tokens } });
    },
    pause,
    async ask<Answer>(id: string, value: unknown) {
      return branch.answers.has(id)
        ? (branch.answers.get(id) as Answer)
        : step.suspend({ reason: "answer", id, value });
    },
    async putItem(namespace, key, value) {
      await branch.write({ item: itemChange(namespace, key, value) });
    },
  };
}
