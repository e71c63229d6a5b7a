// It keeps the folder that is current when it loads, which must not be one that a test removes.
import "esbuild";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { benchmarkRequest } from "../../src/api/benchmark.ts";
import { openClient } from "../../src/api/client.ts";
import { readBenchmark } from "../../src/benchmark/read.ts";
import { traceOf } from "../../src/traces/read-traces.ts";
import { tempFolder } from "../support/folders.ts";
import { hasProgram, needs } from "../support/needs.ts";

export const needsPython = (context) => needs(context, hasProgram("python3"), "Python");

/** Rows whose answer is their text in capitals. */
export const shouted = (...texts) => ["text,label", ...texts.map((text) => `${text},${text.toUpperCase()}`)].join("\n");

/** A user's folder, which is this process's current one until the test ends. Sandboxes are `subprocess` unless named. */
export async function programProject(files, defaults = {}) {
  const folder = tempFolder(files);
  const before = process.cwd();
  process.chdir(folder);
  const client = await openClient({ db: join(folder, ".meta-harness/state.db") });
  onTestFinished(async () => {
    process.chdir(before);
    await client.close();
  });
  const notes = [];
  const rows = "rows.csv" in files && { tasks: "rows.csv", expected: ["label"] };

  /** `skipCheck` saves the starts of the program that come before its trials. */
  async function request(spec) {
    const { skipCheck, ...whole } = { ...rows, sandbox: "subprocess", concurrency: 1, ...defaults, ...spec };
    if (skipCheck) whole.detach = true;
    const made = await benchmarkRequest(client, whole, { note: (text) => notes.push(text) });
    return skipCheck ? { ...made, input: { ...made.input, unchecked: false } } : made;
  }

  async function benchmark(spec) {
    const { branchId } = await client.start(await request(spec));
    const branch = await client.drive(branchId, { concurrency: 2 });
    return { branch, ...(await readBenchmark(client, branchId)) };
  }

  return { folder, client, notes, request, benchmark, trace: (trial) => traceOf(client, trial) };
}

export const refusal = (message) =>
  expect.objectContaining({ name: "InputError", message: expect.stringMatching(message) });
