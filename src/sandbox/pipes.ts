// Node gives a child sockets for its streams, on which `> /dev/stderr` and `/dev/stdin` fail. These are real pipes
// and files.
import { execFileSync } from "node:child_process";
import { closeSync, constants, existsSync, openSync, unlinkSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { ownScratch } from "./scratch.ts";

const PIPES_AT_ONCE = 32;
/** How long a process that could not be ended may hold a stream open. */
const DRAIN_MS = 1_000;

let spare: string[] = [];
let made = 0;

function takeFifo(): string {
  const path = spare.pop();
  if (path !== undefined && existsSync(path)) return path;
  const folder = ownScratch();
  const paths = Array.from({ length: PIPES_AT_ONCE }, () => join(folder, `pipe-${made++}`));
  execFileSync("mkfifo", paths, { env: { PATH: `/usr/bin:/bin:${process.env.PATH}` } });
  spare = paths;
  return takeFifo();
}

export interface Pipe {
  /** For the child. The caller closes it. */
  writeEnd: number;
  /** Waits for what is left in the pipe, once the writers have ended. */
  drain(): Promise<void>;
}

export function openPipe(onData: (chunk: Buffer) => void): Pipe {
  const path = takeFifo();
  const reader = new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
  const writeEnd = openSync(path, constants.O_WRONLY);
  unlinkSync(path);
  reader.on("data", onData).on("error", () => {});
  const closed = new Promise((resolve) => reader.once("close", resolve));
  async function drain(): Promise<void> {
    // After a blocked event loop the timer is due at once; one more turn reads what is waiting.
    const timer = setTimeout(() => nextTurn().then(() => reader.destroy()), DRAIN_MS);
    await closed;
    clearTimeout(timer);
  }
  return { writeEnd, drain };
}

/** A descriptor that reads `text` and then ends. The caller closes it. */
export function openInput(text: string | undefined): number {
  if (text === undefined) return openSync("/dev/null", "r");
  const path = join(ownScratch(), `input-${made++}`);
  writeFileSync(path, text);
  const input = openSync(path, "r");
  unlinkSync(path);
  return input;
}

export function closeAll(descriptors: readonly number[]): void {
  for (const descriptor of descriptors) closeSync(descriptor);
}
