import { posix } from "node:path";
import type { ExecOptions, ExecResult, Sandbox } from "../../sandbox/sandbox.ts";

/** Every tool works through this alone, so it works the same in a container that shares no folder with the worker. */
export type Exec = Sandbox["exec"];

/** A result for the model, not a fault of the trial. */
export class ToolError extends Error {
  constructor(
    readonly type: string,
    message: string,
    readonly details: Record<string, unknown> = {},
  ) {
    super(message);
  }
}

export const quote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

export const normalPath = (path: string): string => posix.normalize(path).replace(/(.)\/$/, "$1");

/** Keeps both ends of a long text. */
export function clip(text: string, head: number, tail: number): string {
  const dropped = text.length - head - tail;
  if (dropped <= 50) return text;
  const clipped = `${text.slice(0, head)}\n[… ${dropped} characters left out …]\n${text.slice(text.length - tail)}`;
  // A cut may split a surrogate pair, which providers refuse as invalid JSON.
  return clipped.replace(/\p{Surrogate}/gu, "\ufffd");
}

const REFUSALS = {
  invalid_path: "is outside the workspace",
  file_not_found: "does not exist",
  not_a_file: "is not a plain file",
  file_exists: "exists already: change it with apply_patch",
  file_too_large: "is too large to patch: change it with run_bash",
  binary_file: "is not text: look at it with run_bash",
};
const REFUSAL_TYPES = Object.keys(REFUSALS) as (keyof typeof REFUSALS)[];
const FIRST_REFUSAL_CODE = 90;

/** Shell that ends a script of `execOnPath` with this error. */
export const refuse = (type: keyof typeof REFUSALS): string =>
  `exit ${FIRST_REFUSAL_CODE + REFUSAL_TYPES.indexOf(type)}`;

export const MUST_EXIST = `[ -e "$p" ] || ${refuse("file_not_found")}`;
export const MUST_BE_FILE = `${MUST_EXIST}; [ -f "$p" ] || ${refuse("not_a_file")}`;

// The deepest part of the path that exists is resolved, so that a file yet to be made cannot leave through a link.
const STAY_INSIDE = `root=$(pwd -P); probe=$p
while [ ! -e "$probe" ] && [ ! -L "$probe" ]; do probe=\${probe%/*}; probe=\${probe:-/}; done
case $(readlink -f "$probe")/ in "\${root%/}"/*) ;; *) ${refuse("invalid_path")} ;; esac`;

/** Runs a script with `$p` set to a path that is known to be inside the workspace. */
export async function execOnPath(exec: Exec, path: string, script: string, options?: ExecOptions): Promise<ExecResult> {
  const normal = normalPath(path);
  const anchored = posix.isAbsolute(normal) || normal === "." ? normal : `./${normal}`;
  const result = await exec(`p=${quote(anchored)}\n${STAY_INSIDE}\n${script}`, { timeoutMs: 30_000, ...options });
  if (result.timedOut) throw new ToolError("timeout", "It took more than 30 seconds.");
  const refusal = REFUSAL_TYPES[result.exitCode - FIRST_REFUSAL_CODE];
  if (refusal) throw new ToolError(refusal, `${path} ${REFUSALS[refusal]}.`);
  return result;
}

export function orFail(result: ExecResult, type: string): ExecResult {
  if (result.exitCode !== 0) throw new ToolError(type, clip(result.stderr.trim(), 500, 500));
  return result;
}
