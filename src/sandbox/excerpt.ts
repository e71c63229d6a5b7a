import type { ExecResult } from "./sandbox.ts";

const DEFAULT_MAX_BYTES = 64 * 1024;

/** The start and end of a stream of any length, in bounded memory. */
class Excerpt {
  private readonly head: Buffer[] = [];
  private readonly tail: Buffer[] = [];
  private headBytes = 0;
  private tailBytes = 0;
  private totalBytes = 0;
  /** An end that may be the start of a private path. */
  private held = "";

  constructor(
    private readonly maxBytes: number,
    private readonly aliases: readonly [path: string, alias: string][],
  ) {}

  get truncated(): boolean {
    return this.totalBytes > this.maxBytes;
  }

  /** Paths are replaced before the cut, or the length of a private path would decide where it falls. */
  write(chunk: Buffer): void {
    if (this.aliases.length === 0) {
      this.keep(chunk);
      return;
    }
    let text = this.held + chunk.toString("latin1");
    for (const [path, alias] of this.aliases) text = text.replaceAll(path, () => alias);
    const cut = Math.max(0, text.length - Math.max(...this.aliases.map(([path]) => path.length)));
    this.held = text.slice(cut);
    this.keep(Buffer.from(text.slice(0, cut), "latin1"));
  }

  end(): string {
    this.keep(Buffer.from(this.held, "latin1"));
    if (!this.truncated) return Buffer.concat([...this.head, ...this.tail]).toString();
    const tail = Buffer.concat(this.tail).subarray(this.tailBytes - Math.floor(this.maxBytes / 2));
    return `${Buffer.concat(this.head)}\n[... ${this.totalBytes - this.maxBytes} bytes left out ...]\n${tail}`;
  }

  private keep(chunk: Buffer): void {
    this.totalBytes += chunk.length;
    const forHead = Math.min(chunk.length, Math.ceil(this.maxBytes / 2) - this.headBytes);
    if (forHead > 0) this.head.push(chunk.subarray(0, forHead));
    this.headBytes += forHead;
    if (forHead === chunk.length) return;
    this.tail.push(chunk.subarray(forHead));
    this.tailBytes += chunk.length - forHead;
    while (this.tail[0] && this.tailBytes - this.tail[0].length >= this.maxBytes / 2) {
      this.tailBytes -= this.tail[0].length;
      this.tail.shift();
    }
  }
}

export type Ending = Pick<ExecResult, "exitCode" | "timedOut" | "exceeded">;

/** Collects both streams of one command. */
export class Transcript {
  readonly stdout: Excerpt;
  readonly stderr: Excerpt;

  /** `aliases` maps each private path to what the output shows in its place. */
  constructor(maxBytes: number = DEFAULT_MAX_BYTES, aliases: Record<string, string> = {}) {
    const asBytes = Object.entries(aliases).map(([path, alias]): [string, string] => [
      Buffer.from(path).toString("latin1"),
      alias,
    ]);
    this.stdout = new Excerpt(maxBytes, asBytes);
    this.stderr = new Excerpt(maxBytes, asBytes);
  }

  result({ exitCode, timedOut, exceeded }: Ending): ExecResult {
    const [stdout, stderr] = [this.stdout.end(), this.stderr.end()];
    const result = { stdout, stderr, exitCode, timedOut, truncated: this.stdout.truncated || this.stderr.truncated };
    if (!exceeded) return result;
    const note = `[stopped: the command went past the sandbox's limit on ${exceeded}]\n`;
    return { ...result, stderr: stderr + note, exitCode: exitCode || 137, exceeded };
  }
}
