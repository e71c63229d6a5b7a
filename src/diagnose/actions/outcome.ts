// Whether an action failed. Agents log a command's exit status in a field, in an envelope around its output, or nowhere.
import { isRecord } from "../../base/json.ts";
import { exitCodeIn } from "../../traces/exit-code.ts";
import type { ToolResultData } from "../../traces/trajectory.ts";
import type { Move } from "./tool-intents.ts";

const TESTS_FAILED = /\b[1-9]\d{0,5} (failed|failing|failures?)\b|^(FAIL|FAILED|not ok|--- FAIL)\b|^(#|ℹ) fail [1-9]/m;
const COMMAND_FAILED =
  /^(Traceback \(most recent call last\)|(\w{0,40}(Error|Exception)|error(\[\w+\])?|ERROR|fatal|E):|npm (ERR!|error)|make.{0,5}: \*\*\*)|: (command not found|not found|No such file or directory|Permission denied|error:)|Segmentation fault|Could not resolve host|Connection refused|Failed to connect/m;
const TOOL_FAILED =
  /^\s*(<tool_use_error>|error\b|failed\b|no replacement was performed|[^\n]{0,80}: No such file or directory)/i;
const STATED_EXIT = /(?:exit(?:ed with)?[ _]?(?:code|status)|return[ _]?code)["'\]>]{0,2}[:= ]{0,3}(-?\d+)/gi;
const PRINTED = /^(output(_head|_tail)?|stdout|stderr|content|text|(formatted|aggregated)_output|exception_info)$/;

/** A result that is JSON with an exit status, as its status and what the command printed. */
function unwrapped(output: string): Pick<ToolResultData, "output" | "exit_code"> | undefined {
  if (!/^\s*\{/.test(output)) return undefined;
  let envelope: unknown;
  try {
    envelope = JSON.parse(output);
  } catch {
    return undefined;
  }
  const exit_code = exitCodeIn(envelope);
  if (!isRecord(envelope) || exit_code === undefined) return undefined;
  const printed = Object.entries(envelope).filter(([key, value]) => PRINTED.test(key) && typeof value === "string");
  return { exit_code, output: printed.map(([, text]) => text).join("\n") };
}

/** An agent states it at the start or the end. Elsewhere it is what a command printed, which counts only for `anywhere`. */
function statedExit(output: string, anywhere: boolean): number | undefined {
  const stated = [...output.matchAll(STATED_EXIT)];
  const isFraming = ({ index }: RegExpExecArray): boolean =>
    /^\W*(\w+ ){0,4}$/.test(output.slice(0, Math.min(index, 80))) || output.length - index < 40;
  const found = stated.find(isFraming) ?? (anywhere ? stated[0] : undefined);
  return found && Number(found[1]);
}

export function outcomeOf(move: Move, logged: Partial<ToolResultData>): { output: string; failed: boolean } {
  const envelope = move.shell ? unwrapped(logged.output ?? "") : undefined;
  const output = envelope?.output ?? logged.output ?? "";
  const kinds = new Set(move.intents.map(({ kind }) => kind));
  // A file that is read may well speak of errors.
  const runs = kinds.has("run") || kinds.has("test") || kinds.has("change");
  const exit = logged.exit_code ?? envelope?.exit_code ?? (runs || move.shell ? statedExit(output, runs) : undefined);
  // A pipe hides the status of tests.
  if (logged.is_error || (kinds.has("test") && TESTS_FAILED.test(output))) return { output, failed: true };
  return { output, failed: exit === undefined ? (runs ? COMMAND_FAILED : TOOL_FAILED).test(output) : exit !== 0 };
}
