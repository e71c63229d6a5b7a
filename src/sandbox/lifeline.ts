// Commands lead their own groups, so no signal to this process reaches them. A small shell outlives it, sees its
// pipe close, and stops them at once: a proposer must not go on spending until the next worker starts.
import { spawn } from "node:child_process";
import type { Socket } from "node:net";

const SCRIPT = `
while read -r line; do groups=$line; done
for group in $groups; do kill -s "\${group%:*}" -- "-\${group#*:}"; done`;

const groups = new Set<string>();
let pipe: Socket | undefined;

function tell(): void {
  if (!pipe) {
    const shell = spawn("/bin/sh", ["-c", SCRIPT], {
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
      cwd: "/",
      env: {},
    });
    const forget = (): void => {
      pipe = undefined;
    };
    shell.on("error", forget).on("exit", forget).unref();
    pipe = (shell.stdin as Socket).on("error", () => {}).unref();
  }
  pipe.write(`${[...groups].join(" ")}\n`);
}

/** Has the group signalled if this process dies. Gives the function that withdraws that. */
export function signalOnDeath(group: number, signal: "TERM" | "KILL"): () => void {
  const entry = `${signal}:${group}`;
  groups.add(entry);
  tell();
  return () => {
    groups.delete(entry);
    tell();
  };
}
