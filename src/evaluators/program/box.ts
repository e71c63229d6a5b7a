// One candidate in a sandbox of its own, with the gateway as its way to the model.
import { symlink } from "node:fs/promises";
import { join } from "node:path";
import type { Gateway } from "../../model/gateway/gateway.ts";
import { usageOf } from "../../model/usage.ts";
import { openSandbox } from "../../sandbox/open.ts";
import { type Access, type Sandbox, SandboxError } from "../../sandbox/sandbox.ts";
import { guardedFolder, removeFolder, scratchFolder } from "../../sandbox/scratch.ts";
import { findToolchains } from "../../sandbox/toolchains.ts";
import type { BlobReader } from "../../store/blobs.ts";
import { restoreTree } from "../../workspace/restore.ts";
import { listTree } from "../../workspace/tree.ts";
import { NO_MODEL, type Setup } from "../evaluator.ts";
import { accessOf, type Grants, grantedEnv, packagesIn } from "./access.ts";
import { copyScripts } from "./function.ts";

const OURS = "/run/meta-harness-program";

export interface ProgramBox {
  sandbox: Sandbox;
  /** For every command. */
  env: Record<string, string>;
  /** The harness's folder, as commands see it. */
  candidate: string;
  /** The folder on this host with the scripts that serve a function. */
  scripts: string;
  /** Runs one trial, to which the model calls of that time belong. */
  serve: Gateway["serve"];
  close(): Promise<void>;
}

const serveWithoutModel: Gateway["serve"] = async ({ signal }, _, work) => {
  const timers: NodeJS.Timeout[] = [];
  function countdown(ms: number): AbortSignal {
    const limit = new AbortController();
    timers.push(setTimeout(() => limit.abort(), ms));
    return limit.signal;
  }
  try {
    const result = await work({ signal, countdown });
    signal.throwIfAborted();
    return { result, exchanges: [], usage: usageOf([]) };
  } finally {
    for (const timer of timers) clearTimeout(timer);
  }
};

/** Opens a sandbox that has files of its own, such as a Harbor task's container. */
type OpenElsewhere = (access: Access) => Promise<Sandbox>;

const IMPORTABLE = /\.(py|[cm]?[jt]sx?)$/i;

/** Nothing imports a harness of prompts and settings. Imports of the project then lead to the agent's copy of it. */
async function inWorkspace(blobs: BlobReader, harness: string, home: string, access: Access): Promise<Access> {
  const isCode = (await listTree(blobs, harness)).some(({ path }) => IMPORTABLE.test(path));
  return isCode || (home !== access.project && packagesIn(home).length > 0) ? access : { ...access, shadow: undefined };
}

/** Commands run in a private copy of the harness. With a `workspace` they run there, and the harness is read-only. */
export async function openProgramBox(
  blobs: BlobReader,
  harness: string,
  { evaluator, model, sandbox: spec, heldOutPaths }: Setup<Grants & { kind: string }>,
  workspace?: string | OpenElsewhere,
): Promise<ProgramBox> {
  const [guarded, scripts] = [guardedFolder("program"), scratchFolder("scripts")];
  const folder = guarded.path;
  let gateway: Gateway | undefined;
  let sandbox: Sandbox | undefined;
  let closing: Promise<void> | undefined;
  function close(): Promise<void> {
    closing ??= (async () => {
      await Promise.all([sandbox?.close(), gateway?.close()]);
      await Promise.all([guarded.remove(), removeFolder(scripts)]);
    })();
    return closing;
  }
  try {
    await restoreTree(blobs, harness, folder);
    copyScripts(scripts);
    if (model.id !== NO_MODEL) {
      const { openGateway } = await import("../../model/gateway/gateway.ts");
      gateway = await openGateway({ model, allowModels: evaluator.allowModels, network: spec.network });
    }
    const granted = accessOf(evaluator, folder, heldOutPaths);
    const access = workspace ? await inWorkspace(blobs, harness, evaluator.home, granted) : granted;
    const ours = [
      { from: scripts, to: `${OURS}/scripts` },
      ...(workspace ? [{ from: folder, to: `${OURS}/candidate` }] : []),
    ];
    const readOnly = [...(access.readOnly ?? []), ...ours];
    if (spec.mode === "subprocess") {
      // The isolating modes mount it above the harness.
      const [packages] = (await findToolchains(access)).nodeModules;
      if (packages) await symlink(packages, join(folder, "../node_modules"));
    }
    const whole = { ...access, readOnly, socket: gateway?.socket };
    sandbox = await (typeof workspace === "function"
      ? workspace(whole)
      : openSandbox(spec, workspace ?? folder, whole));
    const candidate = sandbox.pathTo(folder);
    const env = {
      ...grantedEnv(evaluator),
      ...gateway?.env(sandbox.endpoint as string),
      META_HARNESS_CANDIDATE: candidate,
      META_HARNESS_MODEL: model.id,
    };
    const serve: Gateway["serve"] = async (...given) => {
      const served = await (gateway?.serve ?? serveWithoutModel)(...given);
      if (guarded.isLost()) throw new SandboxError("The temporary folder was emptied while the program ran.");
      return served;
    };
    return { sandbox, env, candidate, scripts, serve, close };
  } catch (error) {
    await close();
    throw error;
  }
}
