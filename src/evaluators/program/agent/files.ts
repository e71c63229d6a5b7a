// The folder that an agent works in, which is snapshotted and rewritten while the agent's process is alive.
import { realpathSync } from "node:fs";
import { SandboxError } from "../../../sandbox/sandbox.ts";
import { guardedFolder } from "../../../sandbox/scratch.ts";
import type { Blobs } from "../../../store/blobs.ts";
import { confinedDisk } from "../../../workspace/confined-disk.ts";
import { diffTrees } from "../../../workspace/diff.ts";
import { putInPlace } from "../../../workspace/put-in-place.ts";
import { WorkingCopy } from "../../../workspace/working-copy.ts";

export interface AgentFiles {
  folder: string;
  snapshot(): Promise<string>;
  /** Gives the number of files that had to change. */
  putInPlace(tree: string): Promise<number>;
  remove(): Promise<void>;
}

export async function openAgentFiles(blobs: Blobs, tree: string): Promise<AgentFiles> {
  const guard = guardedFolder("agent");
  const folder = realpathSync(guard.path);
  const copy = await WorkingCopy.open(blobs, tree, folder, confinedDisk).catch(async (error) => {
    await guard.remove();
    throw error;
  });

  async function snapshot(): Promise<string> {
    const taken = await copy.snapshot();
    if (guard.isLost()) throw new SandboxError("The temporary folder was emptied while the agent ran.");
    return taken.tree;
  }

  return {
    folder,
    snapshot,
    async putInPlace(wanted) {
      const now = await snapshot();
      await putInPlace({ reader: blobs, disk: confinedDisk }, folder, now, wanted);
      return (await diffTrees(blobs, now, wanted)).length;
    },
    remove: guard.remove,
  };
}
