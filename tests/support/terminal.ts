import { onTestFinished } from "vitest";
import { openTerminal } from "../../scripts/terminal.mjs";
import { hasProgram, needs } from "./needs.ts";

/** A shell in a real terminal that closes when the test ends. It inherits no variable but PATH. */
export function terminalIn(context, cwd, options = {}) {
  needs(context, hasProgram("tmux"), "tmux");
  const terminal = openTerminal({ cwd, ...options });
  onTestFinished(terminal.close);
  return terminal;
}
