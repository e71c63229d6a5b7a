// A real terminal for the TUI's tests, benchmark and pictures: a tmux server of its own, on a socket of its own.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const CLI = resolve(import.meta.dirname, "../dist/cli.js");

/** Opens a shell, in which `meta-harness` is the built CLI. */
export function openTerminal({ cwd, env = {}, columns = 80, rows = 24 }) {
  const home = mkdtempSync(join(tmpdir(), "mh-tmux-"));
  const environment = { PATH: process.env.PATH, HOME: home, HISTFILE: "", LANG: "C.UTF-8", ...env };
  const tmux = (...args) =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", join(home, "socket"), ...args], {
      encoding: "utf8",
      env: environment,
    });
  const shell = `meta-harness() { '${process.execPath}' '${CLI}' "$@"; }; export -f meta-harness; PS1='$ ' exec bash --norc`;
  tmux("new-session", "-d", "-c", cwd, "-x", String(columns), "-y", String(rows), "bash", "--norc", "-c", shell);
  tmux("set", "status", "off", ";", "set", "escape-time", "0");
  let open = true;

  const terminal = {
    /** Keys by tmux's names: `j`, `Enter`, `C-c`. */
    press: (...keys) => void tmux("send-keys", ...keys),
    type: (text) => void tmux("send-keys", "-l", "--", text),
    run(command) {
      terminal.type(command);
      terminal.press("Enter");
    },
    screen: ({ colour = false } = {}) => tmux("capture-pane", "-p", ...(colour ? ["-e"] : [])),
    /** One of tmux's facts about the pane, such as `alternate_on`. */
    fact: (name) => tmux("display", "-p", `#{${name}}`).trim(),
    resize: (width, height) => void tmux("resize-window", "-x", String(width), "-y", String(height)),
    /** Gives the screen once it holds the text, or matches the pattern. */
    async shows(wanted, { timeoutMs = 60_000, everyMs = 40 } = {}) {
      for (const deadline = Date.now() + timeoutMs; ; await sleep(everyMs)) {
        const screen = terminal.screen();
        if (typeof wanted === "string" ? screen.includes(wanted) : wanted.test(screen)) return screen;
        if (Date.now() > deadline) throw new Error(`The terminal never showed ${wanted}:\n${screen}`);
      }
    },
    /** As closing the window does: what runs in it gets SIGHUP. */
    close() {
      if (open) tmux("kill-server");
      open = false;
      rmSync(home, { recursive: true, force: true });
    },
  };
  tmux("resize-window", "-x", String(columns), "-y", String(rows));
  return terminal;
}
