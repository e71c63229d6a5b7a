import { InputError } from "../../base/errors.ts";
import type { TuiOptions } from "./loop.tsx";

export const hasTerminal = (): boolean =>
  process.stdin.isTTY === true && process.stdout.isTTY === true && process.env.TERM !== "dumb";

export function requireTerminal(command: string, instead: string): void {
  if (!hasTerminal()) throw new InputError("no_terminal", `${command} needs a terminal. Without one, try: ${instead}`);
}

/** Loads Ink and shows the TUI. The workers that were started for it are stopped afterwards. */
export async function openTui(options: TuiOptions): Promise<void> {
  // React picks its build as it loads, and the one for development keeps a record of every render.
  const { NODE_ENV } = process.env;
  process.env.NODE_ENV = "production";
  try {
    const { runLoop } = await import("./loop.tsx").finally(() => {
      if (NODE_ENV === undefined) delete process.env.NODE_ENV;
      else process.env.NODE_ENV = NODE_ENV;
    });
    await runLoop(options);
  } finally {
    await options.processes.stop();
  }
}
