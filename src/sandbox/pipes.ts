// Node gives a child sockets for its streams, on which `> /dev/stderr` and `/dev/stdin` fail. These are real pipes
// and files.
import { execFileSync } from "node:child_process";
import { closeSync, constants, existsSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { ownScratch } from "./scratch.ts";

const PIPES_AT_ONCE = 32;
const MAX_PIPE_BYTES = 1024 * 1024;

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

interface Pipe {
  /** For the child. The caller closes it. */
  writeEnd: number;
  /** Takes what is left in the pipe and closes it. It does not wait for a writer that could not be ended. */
  drain(): void;
}

/** With `copy`, the output also goes there, and waits while that is full. */
export function openPipe(onData: (chunk: Buffer) => void, copy?: Writable): Pipe {
  const path = takeFifo();
  const readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const writeEnd = openSync(path, constants.O_WRONLY);
  unlinkSync(path);
  const reader = new Socket({ fd: readEnd, writable: false }).on("data", onData).on("error", () => {});
  if (copy) reader.pipe(copy, { end: false });
  function drain(): void {
    if (reader.destroyed) return;
    // Reading hands what the stream has buffered to its listener.
    while (reader.read() !== null);
    try {
      const buffer = Buffer.allocUnsafe(MAX_PIPE_BYTES);
      const rest = buffer.subarray(0, readSync(readEnd, buffer));
      onData(rest);
      if (copy?.writable) copy.write(rest);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
    } finally {
      reader.destroy();
    }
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

/** A descriptor that reads what `source` gives, until that closes. The caller closes it. */
export function openStreamedInput(source: Readable): number {
  const path = takeFifo();
  // Opening either end of a FIFO waits for the other, and the child's end must be a blocking one.
  const holder = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const writeEnd = openSync(path, constants.O_WRONLY | constants.O_NONBLOCK);
  const readEnd = openSync(path, constants.O_RDONLY);
  closeSync(holder);
  unlinkSync(path);
  const writer = new Socket({ fd: writeEnd, readable: false });
  writer.on("error", () => {}).on("finish", () => writer.destroy());
  source.on("close", () => source.readableEnded || writer.destroy()).pipe(writer);
  return readEnd;
}

export function closeAll(descriptors: readonly number[]): void {
  for (const descriptor of descriptors) closeSync(descriptor);
}
