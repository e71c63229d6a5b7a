import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { removeFolder, scratchFolder } from "../sandbox/scratch.ts";
import type { Blobs } from "../store/blobs.ts";
import { badTask, storeFolder } from "./source.ts";

// A commit must give the same bytes on every machine, whatever its owner's settings.
const PLAIN_CHECKOUT = ["-c", "core.autocrlf=false", "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"];

const isUrl = (repo: string): boolean => /^\w+:\/\/|^[\w.-]+@[\w.-]+:/.test(repo);

export async function git(repo: string, args: readonly string[], env: Record<string, string> = {}): Promise<string> {
  const { failed, stdout, stderr, code } = await execa("git", ["-C", repo, ...PLAIN_CHECKOUT, ...args], {
    env: { GIT_TERMINAL_PROMPT: "0", ...env },
    stdin: "ignore",
    reject: false,
  });
  if (code === "ENOENT") throw badTask(repo, "git is not installed, and a task from a repository needs it.");
  if (failed) throw badTask(repo, `git says: ${stderr.trim().split("\n").at(-1)}`);
  return stdout;
}

export async function resolveCommit(repo: string, name: string): Promise<string> {
  await git(repo, ["rev-parse", "--git-dir"]);
  return git(repo, ["rev-parse", "--verify", "--end-of-options", `${name}^{commit}`]).catch(() => {
    throw badTask(repo, `it has no commit ${name}.`);
  });
}

/** Writes a commit's files, or only `paths`, through an index of its own: the repository is only read. */
export async function checkOut(repo: string, commit: string, folder: string, paths?: readonly string[]): Promise<void> {
  const scratch = scratchFolder("index");
  try {
    mkdirSync(folder, { recursive: true });
    const env = {
      GIT_DIR: await git(repo, ["rev-parse", "--absolute-git-dir"]),
      GIT_INDEX_FILE: join(scratch, "index"),
      GIT_WORK_TREE: resolve(folder),
    };
    await git(folder, ["read-tree", commit], env);
    await git(folder, ["checkout-index", ...(paths ? ["--", ...paths] : ["--all"])], env);
  } finally {
    removeFolder(scratch);
  }
}

/** The files of one commit and no history. A `repo` that is a path is relative to the task's `folder`. */
export async function storeCommit(
  blobs: Blobs,
  { repo, commit, folder }: { repo: string; commit: string; folder: string },
): Promise<string> {
  const scratch = scratchFolder("commit");
  try {
    const local = isUrl(repo) ? join(scratch, "clone") : resolve(folder, repo);
    if (isUrl(repo)) await git(folder, ["clone", "--quiet", "--bare", "--", repo, local]);
    await checkOut(local, await resolveCommit(local, commit), join(scratch, "files"));
    return await storeFolder(blobs, join(scratch, "files"));
  } finally {
    removeFolder(scratch);
  }
}
