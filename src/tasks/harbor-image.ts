import { buildImage, hasImage, pullImage } from "../sandbox/docker-image.ts";
import { DEFAULT_IMAGE } from "../sandbox/sandbox.ts";
import { removeFolder, scratchFolder } from "../sandbox/scratch.ts";
import type { BlobReader } from "../store/blobs.ts";
import { restoreTree } from "../workspace/restore.ts";
import type { HarborTask } from "./harbor.ts";

/** Builds or pulls a task's image unless this machine has it. A built one's tag comes from the hash of `environment/`. */
export async function ensureImage(
  blobs: BlobReader,
  { build, sandbox }: HarborTask,
  signal?: AbortSignal,
): Promise<void> {
  // Our own image is in no registry, and opening the sandbox says how to build it.
  if (sandbox.image === DEFAULT_IMAGE || (await hasImage(sandbox.image))) return;
  if (!build) return pullImage(sandbox.image, signal);
  const folder = scratchFolder("image");
  try {
    await restoreTree(blobs, build.tree, folder);
    await buildImage({ folder, tag: sandbox.image, timeoutMs: build.timeoutMs, signal });
  } finally {
    await removeFolder(folder);
  }
}
