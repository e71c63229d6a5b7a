// What stderr shows while a command works: a line for each event that deserves one, and a status line below them.
import { setTimeout as delay } from "node:timers/promises";
import type { Branch, Event } from "../store/records.ts";
import { TRIAL_RESULT } from "../traces/result.ts";
import type { Cli } from "./action.ts";
import type { Presenter } from "./presenters/presenter.ts";

const POLL_MS = 250;
/** Where a line cannot be replaced, the status is printed now and then. */
const QUIET_MS = 10_000;
const SAID_SHOWN_MS = 3_000;

export interface Live {
  /** What a step says of its work, such as a wait for the model's server. */
  say(text: string): void;
  /** Shows what is left to show. */
  stop(): Promise<void>;
}

/** Call it before the work begins, so that no event is missed. */
export async function showLive(cli: Cli, branch: Branch, presenter: Presenter | undefined): Promise<Live> {
  const { output } = cli;
  const client = await cli.client();
  const tracking = presenter && (await import("../ui/progress.ts")).Progress;
  const progress = tracking?.follows(branch.workflow) ? new tracking(client, branch) : undefined;
  await progress?.refresh();
  let after = (await client.run(branch.runId)).lastSeq;
  let step = "";
  let said = { text: "", at: 0 };
  let noted = { text: "", at: performance.now() };

  function show(event: Event): void {
    after = event.seq;
    const line = presenter?.progress(event, progress?.trials ?? 0);
    if (line !== undefined) output.note(line);
    if (presenter) return;
    const { step: number, label } = event.data as { step: number; label: string };
    step = `step ${number}: ${label}`;
  }

  async function poll(): Promise<void> {
    if (progress) return progress.refresh(presenter?.events, show);
    const query = presenter ? { types: [TRIAL_RESULT, ...presenter.events] } : { last: 1, types: ["checkpoint"] };
    for (const event of await client.events(branch.runId, { after, ...query })) show(event);
  }

  function showStatus(): void {
    const now = performance.now();
    const own = progress?.text(output.hasStatusLine ? output.statusWidth : undefined) || step;
    const text = !own || now - said.at < SAID_SHOWN_MS ? said.text || own : own;
    output.status(text);
    if (output.hasStatusLine || text === noted.text || now - noted.at < QUIET_MS) return;
    output.note(text);
    noted = { text, at: now };
  }

  const done = new AbortController();
  async function watch(): Promise<void> {
    for (let last = false; !last; ) {
      await delay(POLL_MS, undefined, { signal: done.signal }).catch(() => {});
      last = done.signal.aborted;
      // The work goes on through a failed read, and reports its own.
      await poll().catch(() => {});
      if (!last) showStatus();
    }
  }
  const watching = watch();
  return {
    say(text) {
      said = { text, at: performance.now() };
      if (output.hasStatusLine) showStatus();
    },
    stop() {
      done.abort();
      return watching;
    },
  };
}
