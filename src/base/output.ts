// The one way to write a file that a user asked for. It never replaces anything but our own earlier output, and the
// file appears whole or not at all.

import {
  closeSync,
  createWriteStream,
  mkdirSync,
  openSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Writable } from "node:stream";
import { InputError, MetaHarnessError, messageOf } from "./errors.ts";
import { headOf } from "./file-head.ts";
import { hashOf } from "./hash.ts";

export interface OutputOptions {
  /** Matches the start of a file of this kind that we wrote. Without it, no file that holds anything is replaced. */
  replaces?: RegExp;
  /** Readable by this user alone, as are the folders made for it. */
  private?: boolean;
}

/** How a page of `report` or `replay` begins. */
export const OUR_PAGE =
  /^<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<meta http-equiv="Content-Security-Policy" content="default-src (&#39;|')none(&#39;|'); img-src data:; style-src /;

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

function cannotWrite(path: string, cause: unknown): unknown {
  if (cause instanceof MetaHarnessError || !(cause as NodeJS.ErrnoException).syscall) return cause;
  return new InputError("bad_output", `Cannot write ${path}: ${messageOf(cause)}. Name another file.`, { cause });
}

/** Throws unless the path may be written. The writers call it; call it first too if making the content takes long. */
export function checkOutput(path: string, { replaces }: OutputOptions = {}): void {
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (found?.isDirectory()) throw new InputError("output_exists", `${path} is a folder. Name a file.`);
    if (!found?.isFile() || found.size === 0 || replaces?.test(String(headOf(path)))) return;
  } catch (cause) {
    throw cannotWrite(path, cause);
  }
  const whose = replaces ? ", and is not an earlier output of this command" : "";
  throw new InputError("output_exists", `${path} exists already${whose}. Remove it, or name another file.`);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}

/** A process that was killed outright could not remove its own. */
function removeAbandoned(target: string): void {
  const start = `${basename(target)}.`;
  for (const name of readdirSync(dirname(target))) {
    const pid = name.startsWith(start) && /^(\d+)\.partial$/.exec(name.slice(start.length))?.[1];
    if (pid && !isRunning(Number(pid))) rmSync(join(dirname(target), name), { force: true });
  }
}

interface Draft {
  file: number;
  finish(): void;
  discard(): void;
}

function openDraft(path: string, options: OutputOptions): Draft {
  checkOutput(path, options);
  const found = statSync(path, { throwIfNoEntry: false });
  // A pipe or a terminal, such as /dev/stdout, holds nothing to lose.
  if (found && !found.isFile()) return { file: openSync(path, "w"), finish() {}, discard() {} };
  const target = found ? realpathSync(path) : path;
  mkdirSync(dirname(target), { recursive: true, mode: options.private ? 0o700 : 0o777 });
  removeAbandoned(target);
  const partial = `${target}.${process.pid}.partial`;
  return {
    file: openSync(partial, "wx", options.private ? 0o600 : 0o666),
    finish() {
      checkOutput(path, options);
      renameSync(partial, target);
    },
    discard: () => rmSync(partial, { force: true }),
  };
}

export function writeOutput(path: string, content: string | Uint8Array, options: OutputOptions = {}): void {
  let draft: Draft | undefined;
  try {
    draft = openDraft(path, options);
    try {
      writeFileSync(draft.file, content);
    } finally {
      closeSync(draft.file);
    }
    draft.finish();
  } catch (cause) {
    throw cannotWrite(path, cause);
  } finally {
    draft?.discard();
  }
}

/** For long content. `write` resolves once it has ended the stream and the stream has finished, as `pipeline` does. */
export async function streamOutput<Result>(
  path: string,
  write: (stream: Writable) => Promise<Result>,
  options: OutputOptions = {},
): Promise<Result> {
  let draft: Draft | undefined;
  let stream: Writable | undefined;
  const cleanUp = (): void => {
    draft?.discard();
    process.off("exit", cleanUp);
    for (const signal of SIGNALS) process.off(signal, onSignal);
  };
  const onSignal = (signal: NodeJS.Signals): void => {
    // With another listener the process goes on, and "exit" or the end of the write cleans up.
    if (process.listenerCount(signal) > 1) return;
    cleanUp();
    process.kill(process.pid, signal);
  };
  process.on("exit", cleanUp);
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    draft = openDraft(path, options);
    stream = createWriteStream(path, { fd: draft.file });
    const result = await write(stream);
    draft.finish();
    return result;
  } catch (cause) {
    throw cannotWrite(path, cause);
  } finally {
    stream?.destroy();
    cleanUp();
  }
}

const MAX_NAME_BYTES = 200;

/** A run's name as a folder's. File systems stop at 255 bytes, which a name of 100 characters can pass. */
export function folderNameOf(name: string): string {
  if (Buffer.byteLength(name) <= MAX_NAME_BYTES) return name;
  return `${[...name].slice(0, MAX_NAME_BYTES / 5).join("")}-${hashOf(name).slice(0, 8)}`;
}
