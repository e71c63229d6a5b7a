import { randomUUID } from "node:crypto";
import type { Readable, Writable } from "node:stream";
import type { InputError } from "../base/errors.ts";
import { lazy } from "../base/lazy.ts";
import { Client } from "../runtime/client/client.ts";
import type { AnswerOptions } from "../runtime/client-api.ts";
import { checkName } from "../runtime/definition.ts";
import type { ClientPorts, Log, WorkerPorts } from "../runtime/ports.ts";
import { chunkValue } from "../runtime/relay.ts";
import type { ChosenRuns } from "../runtime/worker.ts";
import type { ArchiveSummary } from "../store/archive/format.ts";
import { systemClock } from "../store/clock.ts";
import { databaseLocation, openDatabase } from "../store/open.ts";
import { resolveBranch } from "../store/operations/resolve.ts";
import type { Branch } from "../store/records.ts";
import { BUILTINS } from "./builtins.ts";
import type { LocalWorkers, Watcher } from "./local-workers.ts";
import { refuseIfServed } from "./served-thread.ts";

export interface DriveOptions extends Watcher {
  /** Hands the run's branches back and returns. */
  signal?: AbortSignal;
  /** Gets the stream of a branch that was started with `streamModes`, whichever worker runs it. */
  onChunk?(mode: string, value: unknown): void;
}

export interface WorkOptions {
  workerId?: string;
  concurrency?: number;
  leaseMs?: number;
  /** Work for this run alone. */
  runId?: string;
  runs?: ChosenRuns;
  exitWhenIdle?: boolean;
  signal?: AbortSignal;
  log?: Log;
}

/** Set once code has been loaded: until then there are no traces. */
let flushLoadedTraces: (() => Promise<void>) | undefined;

const codeLoader = lazy(async () => {
  const [{ loadCode, flushTraces }, values, { clientOver }] = await Promise.all([
    import("../runtime/code/load.ts"),
    import("./library.ts"),
    import("./connect.ts"),
  ]);
  const connect = ({ db }: { db?: string } = {}): unknown => clientOver(() => openClient({ db }));
  flushLoadedTraces = flushTraces;
  return { loadCode, library: { ...values, connect } };
});

/** Runs stored code's top level, once in a process, with this copy of the library as its `meta-harness`. */
const loadCode: WorkerPorts["loadCode"] = async (ref, blobs) => {
  const loader = await codeLoader();
  return loader.loadCode(ref, blobs, loader.library);
};

/** The one client behind the CLI, the server and the library. It can also run workers in this process. */
export class AppClient extends Client {
  readonly loadCode = loadCode;
  private local: Promise<LocalWorkers> | undefined;

  constructor(
    private readonly base: ClientPorts & { location: string },
    onWait?: (reason: string) => void,
  ) {
    super(base, { onWait });
  }

  /** The SQLite file's absolute path, or the Postgres URL, password and all. */
  get location(): string {
    return this.base.location;
  }

  override async answer(branch: string, value: unknown, options?: AnswerOptions): Promise<Branch> {
    return super.answer(branch, value, options).catch(async (error: InputError) => {
      if (error.code === "unknown_request") {
        const instead = "Answer it through LangGraph's API, with a run whose command has resume.";
        await refuseIfServed(this, await this.store.read(resolveBranch, branch), instead);
      }
      throw error;
    });
  }

  /** Works for the branch's run alone, in this process, until the branch has settled. */
  async drive(branch: string, options: DriveOptions = {}): Promise<Branch> {
    const { branchId, runId } = await this.status(branch);
    const settled = new AbortController();
    const streamed = options.onChunk && this.passChunks(branchId, options.onChunk, settled.signal);
    streamed?.catch(() => {});
    try {
      return await (await this.localWorkers())
        .workWhile(runId, options, (ended) =>
          this.settled(branchId, options.signal ? AbortSignal.any([options.signal, ended]) : ended),
        )
        .then((found) => (options.signal?.aborted ? this.status(branchId) : found));
    } finally {
      settled.abort();
      await streamed;
    }
  }

  /** Works for every run until the signal fires. */
  async work(options: WorkOptions = {}): Promise<void> {
    return (await this.localWorkers()).work(options);
  }

  async exportArchive(run: string, to: Writable): Promise<ArchiveSummary> {
    const { writeArchive } = await import("../store/archive/write.ts");
    return writeArchive(this.store, (await this.run(run)).runId, to);
  }

  async importArchive(archive: Readable, runName?: string): Promise<ArchiveSummary> {
    const { readArchive } = await import("../store/archive/read.ts");
    return readArchive(this.store, archive, (archived) => {
      checkName(runName ?? archived, "run name");
      return runName ?? archived;
    });
  }

  async close(): Promise<void> {
    await (await this.local)?.close();
    await flushLoadedTraces?.();
    await this.base.database.close();
  }

  private async passChunks(
    branchId: string,
    take: NonNullable<DriveOptions["onChunk"]>,
    drain: AbortSignal,
  ): Promise<void> {
    for await (const page of this.chunks(branchId, { drain })) {
      for (const chunk of page) take(chunk.mode, await chunkValue(chunk));
    }
  }

  private localWorkers(): Promise<LocalWorkers> {
    this.local ??= import("./local-workers.ts").then(
      ({ LocalWorkers }) => new LocalWorkers({ ...this.base, loadCode, warm: this.warm }),
    );
    return this.local;
  }
}

/** Cut from a UUID's fully random digits, since those come from a pool and `randomBytes` is a call each time. */
function randomId(): string {
  const uuid = randomUUID();
  return uuid.slice(0, 8) + uuid.slice(-8);
}

export async function openClient({
  db,
  onWait,
}: {
  db?: string;
  onWait?(reason: string): void;
} = {}): Promise<AppClient> {
  const location = databaseLocation(db);
  const random = { id: () => randomId(), fraction: Math.random };
  return new AppClient(
    { location, database: await openDatabase(location), clock: systemClock, random, builtins: BUILTINS },
    onWait,
  );
}
