// Runs a task's setup, or repeats what it did for another task. Tasks from one repository mostly install the same
// packages, but a setup may also build from the source, and one commit's build would be wrong for the next, or give its
// fix away. So a result is reused only where every file that the setup read is the same, which access times tell.
import { lstat, lutimes } from "node:fs/promises";
import { join, posix } from "node:path";
import { inFreshSandbox } from "../sandbox/fresh.ts";
import type { SandboxSpec } from "../sandbox/sandbox.ts";
import type { Blobs } from "../store/blobs.ts";
import { diffTrees } from "../workspace/diff.ts";
import { buildTree, type FileSpec, listTree, overlayTrees } from "../workspace/tree.ts";
import { badTask, storeFolder } from "./source.ts";
import { type FolderTask, type Task, treeOf } from "./task.ts";

/** Installers and compilers need more than a trial's default. */
const SETUP_MEMORY_MB = 4096;

const NETWORK_SETTING = /^((https?|no)_proxy|npm_config_registry|pip_index_url|node_extra_ca_certs|ssl_cert_file)$/i;

/** An installer looks for these without listing their folder, so a new one matters though nothing read it before. */
const MANIFEST =
  /(^|\/)(package(-lock)?\.json|.*\.lock|.*-lock\.yaml|\.npmrc|binding\.gyp|requirements.*\.txt|pyproject\.toml|setup\.(py|cfg)|go\.(mod|sum)|Cargo\.toml|Gemfile)$/;

/** What one run of a setup did to a workspace. */
interface Effect {
  /** The command and its sandbox. */
  key: string;
  before: string;
  written: string;
  removed: string[];
  /** The files that it read or changed, and the folders that it listed. Null where access times are not kept. */
  used: Set<string> | null;
}

/** Trees are a run's own, so each run has its own list. */
const effectsIn = new WeakMap<Blobs, Effect[]>();

/** How this machine reaches the network. A URL with a login in it is a key, and no key reaches a sandbox. */
function networkSettings(): Record<string, string> {
  const settings = Object.entries(process.env as Record<string, string>);
  return Object.fromEntries(settings.filter(([name, value]) => NETWORK_SETTING.test(name) && !value.includes("@")));
}

const forgetAccess = async (path: string): Promise<void> => lutimes(path, 0, (await lstat(path)).mtime);

const wasAccessed = (path: string): Promise<boolean> =>
  lstat(path).then(
    ({ atimeMs }) => atimeMs > 0,
    () => true,
  );

async function effectOf(
  blobs: Blobs,
  task: FolderTask & { setup: string },
  spec: SandboxSpec,
): Promise<Omit<Effect, "key">> {
  const entries = await listTree(blobs, task.workspace);
  const paths = [".", ...entries.map(({ path }) => path)];
  const probe = entries.find((entry) => entry.kind === "file" && entry.size > 0)?.path;
  return inFreshSandbox(blobs, task.workspace, spec, async (box, folder) => {
    for (const path of paths) await forgetAccess(join(folder, path));
    await box.exec('head -c 1 "./$probe"', { env: { probe: probe ?? "" }, timeoutMs: task.setupTimeoutMs });
    const keepsTimes = probe !== undefined && (await wasAccessed(join(folder, probe)));
    if (keepsTimes) await forgetAccess(join(folder, probe));

    const ran = await box.exec(task.setup, { timeoutMs: task.setupTimeoutMs, env: networkSettings() });
    if (ran.exitCode !== 0 || ran.timedOut) {
      const ending = ran.timedOut ? `ran past ${task.setupTimeoutMs / 1000} s` : `exited ${ran.exitCode}`;
      throw badTask(`Task ${task.id}`, `its setup ${ending}. ${(ran.stderr || ran.stdout).trim().slice(-600)}`);
    }
    const used = new Set<string>();
    for (const path of paths) if (await wasAccessed(join(folder, path))) used.add(path);
    const changes = await diffTrees(blobs, task.workspace, await storeFolder(blobs, folder));
    for (const { path } of changes) used.add(path);
    const written = changes.flatMap(({ path, after }): [string, FileSpec][] => (after ? [[path, after]] : []));
    return {
      before: task.workspace,
      written: await buildTree(blobs, new Map(written)),
      removed: changes.filter(({ after }) => !after).map(({ path }) => path),
      used: keepsTimes ? used : null,
    };
  });
}

async function fits(blobs: Blobs, { before, used }: Effect, { workspace, setup }: FolderTask): Promise<boolean> {
  const isInListed = (path: string): boolean =>
    path !== "." && (used?.has(posix.dirname(path)) || isInListed(posix.dirname(path)));
  return (await diffTrees(blobs, before, workspace)).every(
    ({ path, change }) =>
      used !== null &&
      !used.has(path) &&
      (change === "modified" || !(isInListed(path) || MANIFEST.test(path) || setup?.includes(path))),
  );
}

/** Runs a task's setup with the network on. The workspace that it leaves serves every trial and the grader. */
export async function runSetup(
  blobs: Blobs,
  stored: Task,
  task: FolderTask & { setup: string },
  { sandbox, note }: { sandbox: SandboxSpec; note?: (text: string) => void },
): Promise<Task> {
  const memoryMb = Math.max(SETUP_MEMORY_MB, sandbox.limits?.memoryMb ?? 0);
  const spec = { ...sandbox, network: true, limits: { ...sandbox.limits, memoryMb } };
  const key = JSON.stringify([task.setup, spec]);
  const effects = effectsIn.get(blobs) ?? [];
  effectsIn.set(blobs, effects);
  let effect: Effect | undefined;
  for (const earlier of effects.filter((one) => one.key === key)) {
    if (!effect && (await fits(blobs, earlier, task))) effect = earlier;
  }
  if (!effect) {
    note?.(`Setting up ${task.id}: ${task.setup}`);
    effect = { key, ...(await effectOf(blobs, task, spec)) };
    effects.unshift(effect);
  }
  const remaining = await buildTree(blobs, new Map(effect.removed.map((path) => [path, null])), task.workspace);
  const workspace = await overlayTrees(blobs, remaining, effect.written);
  return { ...stored, tree: await buildTree(blobs, { workspace: { tree: workspace } }, treeOf(stored)) };
}
