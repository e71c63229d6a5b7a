import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

const STAGING_PREFIX = ".writing-";
const ATTEMPTS = 5;

export type PutFile = (path: string, content: Uint8Array | string, mode?: number) => Promise<void>;

/**
 * Runs `write`, which reads the database and puts files in `folder`, so that no writer can replace a file with what
 * it read before a later writer began. Files arrive by a rename out of the writer's own staging folder, and each
 * writer first removes the others'. One that was frozen finds its own gone, and starts again from a fresh read.
 */
export async function writeFenced(folder: string, write: (put: PutFile) => Promise<void>): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const own = `${STAGING_PREFIX}${randomUUID()}`;
    const staged = join(folder, own, "file");
    await mkdir(dirname(staged), { recursive: true });
    try {
      for (const name of await readdir(folder)) {
        if (name.startsWith(STAGING_PREFIX) && name !== own) await remove(join(folder, name));
      }
      return await write(async (path, content, mode) => {
        const target = join(folder, path);
        const present = await readFile(target).catch(() => undefined);
        if (present?.equals(Buffer.from(content))) return;
        await writeFile(staged, content, { mode });
        await mkdir(dirname(target), { recursive: true });
        await rename(staged, target);
      });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT" || attempt === ATTEMPTS) throw error;
    } finally {
      await remove(dirname(staged));
    }
  }
}

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 3 });
