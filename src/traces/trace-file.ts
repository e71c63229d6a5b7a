import { readFileSync, realpathSync, statSync } from "node:fs";
import { sep } from "node:path";
import type { z } from "zod";
import { InputError, messageOf } from "../base/errors.ts";
import { quoteUnsafeIntegers } from "../base/json.ts";
import { decodeLoosely, decodeText } from "../base/text.ts";
import type { TrialResult } from "./result.ts";
import type { TrajectoryEvent } from "./trajectory.ts";

const MAX_TRACE_MIB = 256;

/** What a log says of one attempt at a task. */
export interface Trace {
  events: TrajectoryEvent[];
  result: Partial<TrialResult>;
  /** The tokens apart, by which to price a trial that states no cost. */
  usage?: { input: number | null; output: number | null };
  /** What the log names and could not be read. The rest of it stands. */
  warnings: string[];
}

/** An agent that was killed may have left half a character at the end of its log. */
function withoutCutEnd(bytes: Buffer): Buffer {
  const cut = /[\xc2-\xf4][\x80-\xbf]*$/.exec(bytes.subarray(-3).toString("latin1"))?.[0];
  return cut ? bytes.subarray(0, -cut.length) : bytes;
}

/** A `.txt` file is captured output, which may hold any bytes. The others are JSON, whose long ids are kept as text. */
export function readTraceText(path: string): string {
  const stats = statSync(path);
  if (!stats.isFile()) throw new Error("it is not a plain file");
  if (stats.size > MAX_TRACE_MIB * 2 ** 20) throw new Error(`it is larger than ${MAX_TRACE_MIB} MiB`);
  const bytes = readFileSync(path);
  return path.endsWith(".txt")
    ? decodeLoosely(bytes)
    : quoteUnsafeIntegers(decodeText(withoutCutEnd(bytes), "the file"));
}

/** An agent can write to its log folder, so a link or a reference there must not lead to the host's other files. */
export function readTraceWithin(folder: string, path: string): string {
  const real = realpathSync(path);
  const root = realpathSync(folder);
  if (!real.startsWith(root.endsWith(sep) ? root : root + sep)) throw new Error("it lies outside its trial's folder");
  return readTraceText(real);
}

/** Throws an error of one line that names the first field that does not fit. */
export function shaped<Shape extends z.ZodType>(shape: Shape, value: unknown): z.output<Shape> {
  const parsed = shape.safeParse(value);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new Error(issue?.path.length ? `${issue.path.join(".")}: ${issue.message}` : issue?.message);
}

export function whyUnreadable(error: unknown): string {
  if ((error as NodeJS.ErrnoException).code === "ENOENT") return "it does not exist";
  // The parser's own message quotes the file.
  if (error instanceof SyntaxError) return "it is not valid JSON";
  return error instanceof InputError ? error.message.replace(/\.$/, "") : messageOf(error);
}

/** Null if none of the values is known. */
export function knownSum(values: readonly (number | null | undefined)[]): number | null {
  const known = values.filter((value) => typeof value === "number");
  return known.length === 0 ? null : known.reduce((total, value) => total + value, 0);
}

/** Turns, tokens and cost as the model calls among the events give them. */
export function usageOf(events: readonly TrajectoryEvent[]): Pick<TrialResult, "turns" | "tokens" | "cost_usd"> {
  const calls = events.flatMap((event) => (event.type === "model_call" ? [event.data] : []));
  return {
    turns: calls.filter((call) => !call.by).length,
    tokens: knownSum(calls.flatMap((call) => [call.input_tokens, call.output_tokens])) ?? 0,
    cost_usd: knownSum(calls.map((call) => call.cost_usd)),
  };
}
