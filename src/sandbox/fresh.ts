import type { BlobReader } from "../store/blobs.ts";
import { restoreTree } from "../workspace/restore.ts";
import { openSandbox } from "./open.ts";
import type { Access, Sandbox, SandboxSpec } from "./sandbox.ts";
import { removeFolder, scratchFolder } from "./scratch.ts";

/** Works in a new sandbox that holds `tree` and nothing of any earlier one: no process, no file outside the folder. */
export async function inFreshSandbox<Result>(
  blobs: BlobReader,
  tree: string,
  spec: SandboxSpec,
  work: (sandbox: Sandbox, folder: string) => Promise<Result>,
  access?: Access,
): Promise<Result> {
  const folder = scratchFolder("fresh");
  let sandbox: Sandbox | undefined;
  try {
    await restoreTree(blobs, tree, folder);
    sandbox = await openSandbox(spec, folder, access);
    return await work(sandbox, folder);
  } finally {
    await sandbox?.close();
    removeFolder(folder);
  }
}
