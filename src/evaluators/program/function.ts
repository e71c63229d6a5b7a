// A user's Python, JavaScript or TypeScript function, served by one process for many calls. Programs run this way inside
// a sandbox, and scorers outside it.
//
// The process is a script of `fixtures/functions`. It reads requests as JSON Lines on descriptor 4: `{id, load}` first,
// then `{id, args}`. It answers each on descriptor 3 with `{id, value}` or `{id, error}`. Whatever the function prints
// goes to one log, in which the byte 0xFF, written to descriptor 5, marks the end of each call.
import { cpSync } from "node:fs";
import { extname, join } from "node:path";
import { assetPath } from "../../base/assets.ts";
import { InputError } from "../../base/errors.ts";
import { isRecord, parseExactJson, stringifyJson } from "../../base/json.ts";
import { Transcript } from "../../sandbox/excerpt.ts";
import type { ExecResult, Sandbox, SandboxProcess } from "../../sandbox/sandbox.ts";

export const MAX_OUTPUT_BYTES = 16 * 2 ** 20;
export const KEPT_LOG_BYTES = 8 * 1024;

const END_OF_LOG = 0xff;
const NEWLINE = 0x0a;
const DESCRIPTORS = "3>&1 5>&2 1>&2 4<&0 </dev/null";
const SCRIPT = /^\.(py|[cm]?js|m?ts|tsx)$/i;

export interface FunctionName {
  file: string;
  name: string;
}

export interface Load extends FunctionName {
  /** The folder that `file` is relative to, as the process sees it. */
  root: string;
  /** Code to run in place of the files of these relative paths. */
  sources: Record<string, string>;
  /** The name of `root`, in case it is a Python package. */
  package?: string;
}

export interface Failure {
  error: string;
  /** The time ran out, or the call was abandoned. */
  aborted?: boolean;
  /** A package, or the command itself, is not installed. */
  missingModule?: boolean;
  missingColumn?: string | null;
}

export type Outcome = ({ value: unknown } | Failure) & { log: string };

export const isPython = (file: string): boolean => extname(file).toLowerCase() === ".py";

/** Reads `FILE:FUNCTION`. Throws `InputError`. */
export function parseFunctionName(text: string, flag: string): FunctionName {
  const [, file = "", name] = /^(.+?)\s*:\s*([\p{L}_$][\p{L}\d_$]*)(?:\(\))?$/u.exec(text.trim()) ?? [];
  if (name && SCRIPT.test(extname(file))) return { file, name };
  throw new InputError(
    "bad_function",
    `${flag} "${text}" names no function. Give FILE:FUNCTION, where the file ends in .py, .js, .mjs, .cjs or .ts.`,
  );
}

/** Puts the serving scripts where a sandbox can be shown them: it sees nothing of our own installation. */
export const copyScripts = (folder: string): void =>
  cpSync(assetPath("fixtures", "functions"), folder, { recursive: true });

export const quoted = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

export const tooMuch = (what: string): string => `It ${what} more than ${MAX_OUTPUT_BYTES / 2 ** 20} MiB.`;

export function exitFailure({ exitCode, exceeded }: Pick<ExecResult, "exitCode" | "exceeded">, log: string): Failure {
  const how = exceeded ? `went past the sandbox's limit on ${exceeded}` : `exited with status ${exitCode}`;
  const lastLines = log.trim().split("\n").slice(-20).join("\n");
  return { error: `The process ${how}.${lastLines && `\n${lastLines}`}`, missingModule: exitCode === 127 };
}

/** What has arrived for the call in flight. */
class Call {
  readonly transcript = new Transcript(KEPT_LOG_BYTES);
  readonly chunks: Buffer[] = [];
  printed = 0;
  replied = 0;
  logEnded = false;
  reply?: { value: unknown } | Failure;

  constructor(
    readonly id: number,
    readonly finish: (outcome: Outcome) => void,
    readonly fail: (error: unknown) => void,
  ) {}
}

function replyOf(line: string, id: number): { value: unknown } | Failure {
  let reply: unknown;
  try {
    reply = parseExactJson(line);
  } catch {}
  if (!isRecord(reply) || reply.id !== id) return { error: "It wrote to the descriptor that carries its results." };
  if (typeof reply.error !== "string") return { value: reply.value ?? null };
  const missingColumn = typeof reply.missingColumn === "string" ? reply.missingColumn : null;
  return { error: reply.error, missingModule: reply.missingModule === true, missingColumn };
}

/** After a failure the process is in an unknown state: kill it, and start another. */
export class FunctionProcess {
  /** False once the process has ended, which it may do between calls. */
  alive = true;
  private readonly process: SandboxProcess;
  private call: Call | undefined;
  private calls = 0;

  /** `scripts` holds what `copyScripts` wrote. `cwd` is the sandbox's folder by default. */
  constructor(sandbox: Sandbox, options: { file: string; scripts: string; env: Record<string, string>; cwd?: string }) {
    const script = (name: string): string => quoted(join(sandbox.pathTo(options.scripts), name));
    const command = isPython(options.file)
      ? `"$(command -v python3 || command -v python || echo python3)" -u ${script("serve.py")}`
      : `node --enable-source-maps ${script("serve.mjs")}`;
    const enter = options.cwd === undefined ? "" : `cd ${quoted(options.cwd)} && `;
    this.process = sandbox.start(`${enter}exec ${command} ${DESCRIPTORS}`, { env: options.env });
    this.process.stdout.on("data", (chunk: Buffer) => this.readReply(chunk));
    this.process.stderr.on("data", (chunk: Buffer) => this.readLog(chunk));
    const drained = new Promise((resolve) => this.process.stderr.once("end", resolve));
    this.process.ended.then(
      async (ending) => {
        await drained;
        this.alive = false;
        this.end((log) => exitFailure(ending, log));
      },
      (error) => {
        this.alive = false;
        this.call?.fail(error);
      },
    );
  }

  /** Rejects only if the sandbox itself failed. */
  async request(message: { load: Load } | { args: unknown[] }, signal: AbortSignal): Promise<Outcome> {
    const abort = (): void => this.end(() => ({ error: "It was stopped.", aborted: true }));
    const outcome = new Promise<Outcome>((resolve, reject) => {
      this.call = new Call(this.calls++, resolve, reject);
      this.process.stdin.write(`${stringifyJson({ id: this.call.id, ...message })}\n`);
    });
    if (!this.alive) this.end(() => ({ error: "The process ended before the call." }));
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    try {
      return await outcome;
    } finally {
      signal.removeEventListener("abort", abort);
    }
  }

  kill(): Promise<void> {
    return this.process.kill();
  }

  private end(outcome: (log: string) => { value: unknown } | Failure): void {
    const { call } = this;
    if (!call) return;
    this.call = undefined;
    const log = call.transcript.stderr.end();
    call.finish({ ...outcome(log), log });
  }

  private endIfWhole({ reply, logEnded }: Call): void {
    if (reply && logEnded) this.end(() => reply);
  }

  private readReply(chunk: Buffer): void {
    const { call } = this;
    if (!call || call.reply) return;
    const end = chunk.indexOf(NEWLINE);
    call.chunks.push(end < 0 ? chunk : chunk.subarray(0, end));
    call.replied += chunk.length;
    if (call.replied > MAX_OUTPUT_BYTES) this.end(() => ({ error: tooMuch("returned") }));
    else if (end >= 0) {
      call.reply = replyOf(Buffer.concat(call.chunks).toString(), call.id);
      this.endIfWhole(call);
    }
  }

  private readLog(chunk: Buffer): void {
    const { call } = this;
    if (!call) return;
    const mark = chunk.lastIndexOf(END_OF_LOG);
    call.transcript.stderr.write(mark < 0 ? chunk : (chunk.filter((byte) => byte !== END_OF_LOG) as Buffer));
    call.printed += chunk.length;
    call.logEnded ||= mark >= 0;
    if (call.printed > MAX_OUTPUT_BYTES) this.end(() => ({ error: tooMuch("printed") }));
    else this.endIfWhole(call);
  }
}
