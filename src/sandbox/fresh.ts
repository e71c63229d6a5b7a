import type { BlobReader } from "../store/blobs.ts";
import { restoreTree } from "../workspace/restore.ts";
import { openSandbox } from "./open.ts";
import { type Access, type Sandbox, SandboxError, type SandboxSpec } from "./sandbox.ts";
import { guardedFolder } from "./scratch.ts";

/** Works in a new sandbox that holds `tree` and nothing of any earlier one: no process, no file outside the folder. */
export async function inFreshSandbox<Result>(
  blobs: BlobReader,
  tree: string,
  spec: SandboxSpec,
  work: (sandbox: Sandbox, folder: string) => Promise<Result>,
  access?: Access,
): Promise<Result> {
  const folder = guardedFolder("fresh");
  let sandbox: Sandbox | undefined;
  try {
    await restoreTree(blobs, tree, folder.path);
    sandbox = await openSandbox(spec, folder.path, access);
    const result = await work(sandbox, folder.path);
    if (!folder.isLost()) return result;
  } catch (error) {
    if (!folder.isLost()) throw error;
  } finally {
    await sandbox?.close();
    // The result need not wait for a large folder to go. What a failure leaves is removed at exit.
    folder.remove().catch(() => {});
  }
  throw new SandboxError("The sandbox lost its files: the temporary folder was emptied.");
}
