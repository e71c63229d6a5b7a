import { setTimeout as sleep } from "node:timers/promises";
import { render } from "ink";
import type { ReactElement } from "react";
import { App } from "./app.tsx";
import { press } from "./keys.ts";
import { Screen } from "./screen.ts";
import { Session, type SessionOptions } from "./session.ts";

const POLL_MS = 400;
/** A pane is read once the cursor rests, so that a held key reads none. */
const PANE_DELAY_MS = 40;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export interface TuiOptions extends SessionOptions {
  run: string | undefined;
}

/** Holds the terminal until the user quits, a signal comes or drawing fails. */
export async function runLoop(options: TuiOptions): Promise<void> {
  const session = new Session(options);
  if (options.run !== undefined) await session.openRun(options.run);

  const screen = new Screen(process.stdout);
  let open = true;
  let typed = Promise.resolve();
  let paneTimer: NodeJS.Timeout | undefined;
  let drawing = false;

  const frame = (): ReactElement => (
    <App session={session} size={{ width: screen.columns, height: screen.rows }} onKeys={onKeys} />
  );
  // In debug mode Ink hands each frame whole to `screen`, which does the painting.
  const ink = render(frame(), {
    stdout: screen as unknown as NodeJS.WriteStream,
    debug: true,
    exitOnCtrlC: false,
    patchConsole: false,
  });

  function draw(): void {
    if (drawing) return;
    drawing = true;
    setImmediate(() => {
      drawing = false;
      if (open) ink.rerender(frame());
    });
  }

  function onKeys(keys: string[]): void {
    // Not queued: it must work while an earlier key waits for the database.
    if (keys.includes("ctrl-c")) interrupt();
    typed = typed.then(async () => {
      for (const key of keys) if (open) await press(session, key);
      draw();
      clearTimeout(paneTimer);
      paneTimer = setTimeout(() => session.list.loadDetail().then(draw), PANE_DELAY_MS);
    });
  }

  function interrupt(): void {
    process.exitCode = 130;
    session.onQuit();
  }

  async function poll(): Promise<void> {
    while (open) {
      const began = performance.now();
      await session.refresh();
      await session.list.loadDetail();
      draw();
      // Slow reads are spaced out, to leave most of the time to the keys.
      await sleep(Math.max(POLL_MS, Math.min(3 * (performance.now() - began), 10 * POLL_MS)));
    }
  }

  session.onChange = draw;
  session.onQuit = () => {
    open = false;
    ink.unmount();
  };
  options.processes.onFailure = (text) => session.say("bad", `A worker stopped: ${text}`);
  process.stdout.on("resize", draw);
  for (const signal of SIGNALS) process.on(signal, interrupt);
  try {
    await Promise.race([ink.waitUntilExit(), poll()]);
  } finally {
    session.onQuit();
    clearTimeout(paneTimer);
    screen.giveBack();
  }
}
