import { inFreshSandbox } from "../sandbox/fresh.ts";
import type { SandboxSpec } from "../sandbox/sandbox.ts";
import type { Blobs } from "../store/blobs.ts";
import { buildTree } from "../workspace/tree.ts";
import { badTask, storeFolder } from "./source.ts";
import type { FolderTask, Task } from "./task.ts";

/** Installers and compilers need more than a trial's default. */
const SETUP_MEMORY_MB = 4096;

const NETWORK_SETTING = /^((https?|no)_proxy|npm_config_registry|pip_index_url|node_extra_ca_certs|ssl_cert_file)$/i;

/** How this machine reaches the network. A URL with a login in it is a key, and no key reaches a sandbox. */
function networkSettings(): Record<string, string> {
  const settings = Object.entries(process.env as Record<string, string>);
  return Object.fromEntries(settings.filter(([name, value]) => NETWORK_SETTING.test(name) && !value.includes("@")));
}

/** Runs a task's setup with the network on. The workspace that it leaves serves every trial and the grader. */
export async function runSetup(
  blobs: Blobs,
  stored: Task,
  task: FolderTask & { setup: string },
  sandbox: SandboxSpec,
): Promise<Task> {
  const memoryMb = Math.max(SETUP_MEMORY_MB, sandbox.limits?.memoryMb ?? 0);
  const spec = { ...sandbox, network: true, limits: { ...sandbox.limits, memoryMb } };
  const workspace = await inFreshSandbox(blobs, task.workspace, spec, async (box, folder) => {
    const ran = await box.exec(task.setup, { timeoutMs: task.setupTimeoutMs, env: networkSettings() });
    if (ran.exitCode === 0 && !ran.timedOut) return storeFolder(blobs, folder);
    const ending = ran.timedOut ? `ran past ${task.setupTimeoutMs / 1000} s` : `exited ${ran.exitCode}`;
    throw badTask(`Task ${task.id}`, `its setup ${ending}. ${(ran.stderr || ran.stdout).trim().slice(-600)}`);
  });
  return { ...stored, tree: await buildTree(blobs, { workspace: { tree: workspace } }, stored.tree) };
}
