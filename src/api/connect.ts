import { EventEmitter, on } from "node:events";
import { fileURLToPath } from "node:url";
import { lazy } from "../base/lazy.ts";
import type { BenchmarkResult } from "../benchmark/settings.ts";
import type { Verdict } from "../gate/verdict.ts";
import type { AnswerOptions } from "../runtime/client-api.ts";
import type { Branch, Checkpoint, Event, Run } from "../store/records.ts";
import type { AppClient } from "./client.ts";
import type { BenchmarkSpec, CompareSpec } from "./evaluation-spec.ts";
import type { LoopSpec } from "./loop-spec.ts";
import type { OperationOptions, SearchBranch } from "./operations.ts";
import type { RunOptions } from "./start-workflow.ts";

const starting = lazy(() => import("./start-workflow.ts"));
const operations = lazy(() => import("./operations.ts"));

export type StreamMode = "values" | "updates" | "messages" | "custom" | "tasks" | "tools" | "checkpoints" | "debug";

/** `retry` says that a step starts again, so its chunks may come twice. `end` is last. */
export type Chunk = { mode: StreamMode | "retry"; data: unknown } | { mode: "end"; data: Branch };

export interface ForkOptions {
  /** Replaces values in the state by dotted path, bypassing reducers. */
  mods?: Record<string, unknown>;
  /** Goes through a graph's reducers. */
  update?: Record<string, unknown>;
  name?: string;
  /** The path of a file with new code. */
  workflow?: string;
}

export interface ResumeOptions {
  maxCostUsd?: number;
  maxTokens?: number;
  /** The path of a file with new code, for a branch that waits or has failed. */
  workflow?: string;
}

interface Stoppable {
  /** Hands the work back, for any worker to go on with. It does not cancel. */
  signal?: AbortSignal;
}

/** Runs, branches and checkpoints are named as on the command line. */
export interface Client {
  /** Queues a workflow's file for any worker. */
  start(file: string | URL, input?: unknown, options?: RunOptions): Promise<Branch>;
  /** Starts a workflow and works on it in this process until it ends or waits for a person. */
  invoke(file: string | URL, input?: unknown, options?: RunOptions & Stoppable): Promise<Branch>;
  /** As `invoke`, giving chunks as they come. Leaving the loop early does not stop the work. */
  stream(
    file: string | URL,
    input?: unknown,
    options?: RunOptions & Stoppable & { modes?: readonly StreamMode[] },
  ): AsyncIterable<Chunk>;
  /** Scores a harness. Throws with the code `unfinished` if the benchmark fails, waits or is handed back. */
  benchmark(spec: Omit<BenchmarkSpec, "detach">, options?: OperationOptions): Promise<BenchmarkResult>;
  /** Works on a search until it ends or waits. Once it has completed, `result` is its state. */
  loop(spec: LoopSpec, options?: OperationOptions): Promise<SearchBranch>;
  /** Tests whether B is better than A. Each is a run or `RUN/NAME`. */
  compare(a: string, b: string, spec?: CompareSpec): Promise<Verdict>;
  /** Works on a queued branch in this process until it ends or waits for a person. */
  drive(branch: string, options?: Stoppable): Promise<Branch>;
  /** Works for every run until the signal fires. */
  work(options?: Stoppable & { workerId?: string; concurrency?: number; exitWhenIdle?: boolean }): Promise<void>;
  /** These three only queue: follow them with `drive`, or leave the work to a worker. */
  fork(checkpoint: string, options?: ForkOptions): Promise<Branch>;
  resume(branch: string, options?: ResumeOptions): Promise<Branch>;
  answer(branch: string, value: unknown, options?: AnswerOptions): Promise<Branch>;
  cancel(branch: string): Promise<Branch>;
  runs(): Promise<Run[]>;
  branches(run: string): Promise<Branch[]>;
  status(branch: string): Promise<Branch>;
  checkpoints(branch: string): Promise<Checkpoint[]>;
  show(checkpoint: string): Promise<Checkpoint & { state: Record<string, unknown> }>;
  events(run: string, options?: { after?: number; limit?: number }): Promise<Event[]>;
  /** Every event past `after`, once and in order, until the signal fires. */
  follow(run: string, options?: { after?: number; signal?: AbortSignal }): AsyncIterable<Event>;
  close(): Promise<void>;
}

/** The library's client, over one that is opened on first use. */
export function clientOver(openClient: () => Promise<AppClient>): Client {
  let opening: Promise<AppClient> | undefined;
  function open(): Promise<AppClient> {
    opening ??= openClient().catch((error: unknown) => {
      opening = undefined;
      throw error;
    });
    return opening;
  }

  async function start(
    file: string | URL,
    input: unknown,
    options: RunOptions & { loadFirst?: boolean; streamModes?: readonly string[] } = {},
  ): Promise<Branch> {
    const { startWorkflow } = await starting();
    return startWorkflow(await open(), file instanceof URL ? fileURLToPath(file) : file, input, options);
  }

  const drive: Client["drive"] = async (branch, options) => (await open()).drive(branch, { signal: options?.signal });

  return {
    start,
    drive,
    invoke: async (file, input, options) =>
      drive((await start(file, input, { ...options, loadFirst: true })).branchId, options),
    async *stream(file, input, { modes = ["updates", "messages", "custom"], ...options } = {}) {
      const emitter = new EventEmitter().on("error", () => {});
      const chunks = on(emitter, "chunk") as AsyncIterable<[Chunk]>;
      const send = (mode: string, data: unknown): void => void emitter.emit("chunk", { mode, data });
      const client = await open();
      start(file, input, { ...options, streamModes: modes, loadFirst: true })
        .then(({ branchId }) => client.drive(branchId, { signal: options.signal, onChunk: send }))
        .then(
          (branch) => send("end", branch),
          (error: unknown) => emitter.emit("error", error),
        );
      for await (const [chunk] of chunks) {
        yield chunk;
        if (chunk.mode === "end") return;
      }
    },
    benchmark: async (spec, options) => (await operations()).runBenchmark(await open(), spec, options),
    loop: async (spec, options) => (await operations()).runLoop(await open(), spec, options),
    compare: async (a, b, spec) => (await import("./compare.ts")).compare(open, a, b, spec),
    async fork(checkpoint, { mods, update, name, workflow: file } = {}) {
      const client = await open();
      const blobs = file !== undefined && client.blobsFor((await client.checkpoint(checkpoint)).runId);
      const workflow = blobs ? await (await starting()).storeWorkflow(client, blobs, file, {}) : undefined;
      return (await client.fork(checkpoint, { mods, update, name, workflow }))[0] as Branch;
    },
    work: async (options) => (await open()).work(options),
    async resume(branch, { workflow, ...options } = {}) {
      if (workflow === undefined) return (await open()).resume(branch, options);
      return (await import("./move.ts")).resumeOn(await open(), branch, workflow, options);
    },
    answer: async (branch, value, options) => (await open()).answer(branch, value, options),
    cancel: async (branch) => (await open()).cancel(branch),
    runs: async () => (await open()).runs(),
    branches: async (run) => (await open()).branches(run),
    status: async (branch) => (await open()).status(branch),
    checkpoints: async (branch) => (await open()).checkpoints(branch),
    show: async (checkpoint) => (await open()).show(checkpoint),
    events: async (run, options) => (await open()).events(run, options),
    async *follow(run, options) {
      yield* (await open()).follow(run, options);
    },
    close: async () => (await opening)?.close(),
  };
}
