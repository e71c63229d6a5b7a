import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { resolve } from "node:path";

export const hasProgram = (name) => spawnSync("sh", ["-c", 'command -v "$0"', name]).status === 0;

export const sharedPath = (...parts) => resolve(import.meta.dirname, "../../../shared", ...parts);

/** Skips the calling test, with the reason, unless `available`. CI fails on such a skip. */
export function needs(context, available, what) {
  if (!available) context.skip(`needs ${what}`);
}

/** CI cannot make that folder, so it allows this skip where the whole folder is missing. */
export function needsShared(context, ...parts) {
  context.task.meta.lacksShared = !existsSync(sharedPath());
  needs(context, existsSync(sharedPath(...parts)), `../shared/${parts.join("/")}`);
}
