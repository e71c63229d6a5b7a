import { buildImage, hasImage } from "../sandbox/docker-image.ts";
import { removeFolder, scratchFolder } from "../sandbox/scratch.ts";
import type { BlobReader } from "../store/blobs.ts";
import { restoreTree } from "../workspace/restore.ts";
import type { HarborTask } from "./harbor.ts";

/** Builds a task's image unless this machine has it. Its tag comes from the hash of `environment/`. */
export async function ensureImage(
  blobs: BlobReader,
  { build, sandbox }: HarborTask,
  signal?: AbortSignal,
): Promise<void> {
  if (!build || (await hasImage(sandbox.image))) return;
  const folder = scratchFolder("image");
  try {
    await restoreTree(blobs, build.tree, folder);
    await buildImage({ folder, tag: sandbox.image, timeoutMs: build.timeoutMs, signal });
  } finally {
    removeFolder(folder);
  }
}
