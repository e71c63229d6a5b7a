import { dirname, relative, resolve } from "node:path";
import { assetPath } from "../base/assets.ts";
import { InputError } from "../base/errors.ts";
import { lazy } from "../base/lazy.ts";
import type { CodeRef, StartRequest, WorkflowRef } from "../runtime/client-api.ts";
import type { BuiltCode } from "../runtime/code/store-code.ts";
import { checkName, specOf } from "../runtime/definition.ts";
import type { SandboxChoice } from "../sandbox/sandbox.ts";
import type { BlobReader, Blobs } from "../store/blobs.ts";
import { threadsNamed } from "../store/operations/resolve.ts";
import type { BranchRow } from "../store/operations/rows.ts";
import type { Branch } from "../store/records.ts";
import type { AppClient } from "./client.ts";
import { refuseIfServed } from "./served-thread.ts";

const bundler = lazy(() => import("../runtime/code/store-code.ts"));

export interface RunOptions {
  runName?: string;
  /** Sets an earlier run of that name aside. */
  fresh?: boolean;
  /** A run's name or a branch's id. The input becomes its next turn, or starts a run of that name. */
  thread?: string;
  /** A graph's `configurable` values. They are stored, so they are no place for a key. */
  config?: Record<string, unknown>;
  /** A folder to copy as the branch's workspace. It is never changed. */
  workspace?: string;
  sandbox?: SandboxChoice;
  image?: string;
  /** Globs of files that the code reads, to store with it. */
  include?: readonly string[];
  stepTimeoutMs?: number;
}

interface LoadOptions {
  /** Runs the file's top level now, so that a broken one is refused before anything is queued. */
  loadFirst?: boolean;
  streamModes?: readonly string[];
  note?(text: string): void;
}

export async function buildFile(entry: string, include?: readonly string[]): Promise<BuiltCode> {
  return (await bundler()).buildCode(entry, { include, fallbackModules: assetPath("node_modules") });
}

export const blobsOfCode = ({ blobs }: BuiltCode): BlobReader => ({
  get: async (hashes) => hashes.map((hash) => blobs.get(hash) as Buffer),
});

/** Bundles `FILE[:name]` into a run's blobs. `held` is code that the run has already, which need not be sent again. */
export async function storeWorkflow(
  client: AppClient,
  blobs: Blobs,
  target: string,
  { include, loadFirst, note, held }: Pick<RunOptions, "include"> & LoadOptions & { held?: WorkflowRef },
): Promise<CodeRef> {
  const { splitTarget, workflowIn } = await bundler();
  const { entry, name } = splitTarget(target);
  const built = await buildFile(entry, include);
  const workflow = workflowIn(built, name);
  for (const text of built.notes) note?.(text);
  if (loadFirst) await client.loadCode(workflow, blobsOfCode(built));
  if (!(held && "code" in held && held.code === built.tree)) {
    for (const bytes of built.blobs.values()) await blobs.put(bytes);
  }
  return workflow;
}

/** Our own files, should they lie in a workspace. A project may have a `runs` folder of its own, which stays. */
async function ownPaths({ location }: AppClient): Promise<string[]> {
  const { glob } = await import("tinyglobby");
  const written = await glob("runs/*/{evolution_summary.jsonl,solve*.patch}");
  return [location, `${location}-wal`, `${location}-shm`, ...written.map(dirname)];
}

export async function storeWorkspace(
  client: AppClient,
  blobs: Blobs,
  folder: string,
  { note }: LoadOptions,
): Promise<string> {
  const { snapshotFolder } = await import("../workspace/snapshot.ts");
  const ignore = (await ownPaths(client))
    .map((path) => relative(resolve(folder), path))
    .filter((path) => path !== "" && !path.startsWith(".."))
    .map((path) => `/${path.replace(/[\\*?[\] ]/g, "\\$&")}`);
  const { tree, skipped } = await snapshotFolder(blobs, folder, { ignore, note });
  for (const { path, reason } of skipped.slice(0, 10)) note?.(`Left out of the workspace: ${path} (${reason})`);
  return tree;
}

async function startRun(
  client: AppClient,
  file: string,
  input: unknown,
  options: RunOptions & LoadOptions,
): Promise<Branch> {
  const { config, fresh, stepTimeoutMs, sandbox: mode, image } = options;
  const draft = client.draft();
  const workflow = await storeWorkflow(client, draft.blobs, file, options);
  const request: StartRequest = {
    draft,
    workflow,
    input,
    config,
    fresh,
    stepTimeoutMs,
    streamModes: options.streamModes,
    thread: options.thread !== undefined,
    runName: options.thread ?? options.runName,
  };
  if (options.workspace !== undefined)
    request.workspace = await storeWorkspace(client, draft.blobs, options.workspace, options);
  if (mode !== undefined) {
    const { checkSandbox, resolveSandbox } = await import("../sandbox/open.ts");
    request.sandbox = await resolveSandbox({ mode, image });
    await checkSandbox(request.sandbox);
  }
  return client.start(request);
}

/** The newest branch of the thread with that name or whole id. A short name is never taken for the start of an id. */
async function findThread(client: AppClient, thread: string): Promise<BranchRow | undefined> {
  const [found, other] = await client.store.read(threadsNamed, thread);
  if (!other) return found;
  throw new InputError(
    "ambiguous_thread",
    `Several forks are named ${JSON.stringify(thread)}, such as ${found?.id} and ${other.id}. Give one's id as the thread.`,
  );
}

/** Queues a user's workflow: a new run, or the next turn of a thread, on the file as it is now. */
export async function startWorkflow(
  client: AppClient,
  file: string,
  input: unknown,
  options: RunOptions & LoadOptions,
): Promise<Branch> {
  const { thread, runName, config } = options;
  if (thread === undefined) return startRun(client, file, input, options);
  checkName(thread, "thread name");
  if (runName !== undefined && runName !== thread) {
    throw new InputError("bad_usage", "A thread's name is its run's name. Give --thread or --run-name, not both.");
  }
  const last = options.fresh ? undefined : await findThread(client, thread);
  if (last) {
    // The API would not show the turn, and could not answer its questions.
    await refuseIfServed(client, last, "Send it a run through LangGraph's API, or fork it and go on with the fork.");
    const workflow = await storeWorkflow(client, client.blobsFor(last.run_id), file, {
      ...options,
      held: specOf(last).workflow,
    });
    return client.nextTurn(last.id, { input, config, workflow, streamModes: options.streamModes });
  }
  return startRun(client, file, input, options).catch((error: unknown) => {
    // Another first turn got there first.
    if ((error as InputError).code !== "run_name_in_use") throw error;
    return startWorkflow(client, file, input, { ...options, fresh: false });
  });
}
