import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { InputError, MetaHarnessError, messageOf } from "../../base/errors.ts";
import { scratchFolder } from "../../sandbox/scratch.ts";
import type { BlobReader } from "../../store/blobs.ts";
import { restoreTree } from "../../workspace/restore.ts";
import type { WorkflowRef } from "../client-api.ts";
import type { LoadedCode } from "../ports.ts";
import { defineWorkflow, isWorkflow, type Workflow } from "../workflow.ts";
import { BUNDLE_FILE, FILES_FOLDER, HOSTS, MANIFEST_FILE, type Manifest } from "./format.ts";
import { frozenFileSystem } from "./frozen-files.ts";

/** By export name. A workflow that is not exported is `#N`, by the order in which the code defines them. */
type Workflows = Map<string, unknown>;

const loaded = new Map<string, Promise<Workflows>>();

/** Other copies of this package in the process use the same map. */
function hosts(): Map<string, object> {
  const holder = globalThis as { [HOSTS]?: Map<string, object> };
  holder[HOSTS] ??= new Map();
  return holder[HOSTS];
}

async function evaluate(blobs: BlobReader, tree: string, api: object): Promise<Workflows> {
  const folder = scratchFolder("code");
  await restoreTree(blobs, tree, folder);
  const manifest: Manifest = JSON.parse(readFileSync(join(folder, MANIFEST_FILE), "utf8"));
  let defined: Workflow[] | undefined = [];
  const recordDefinition = (run: Workflow["run"]): Workflow => {
    const workflow = defineWorkflow(run);
    defined?.push(workflow);
    return workflow;
  };
  const modules: Record<string, object> = {
    ...frozenFileSystem(manifest, join(folder, FILES_FOLDER)),
    "meta-harness": { ...api, defineWorkflow: recordDefinition },
  };
  for (const name of manifest.hostModules) modules[name] ??= await import(/* @vite-ignore */ name);

  const url = pathToFileURL(join(folder, BUNDLE_FILE)).href;
  hosts().set(url, { modules, require: createRequire(manifest.entry) });
  const exported: Record<string, unknown> = await import(/* @vite-ignore */ url);
  const unnamed = defined.map((workflow, index): [string, unknown] => [`#${index + 1}`, workflow]);
  defined = undefined;
  // A CommonJS file's exports all lie under `default`.
  const commonJs = Object.entries(exported.default ?? {}).filter(([, value]) => isRunnable(value));
  const workflows = new Map([...Object.entries(exported), ...unnamed]);
  for (const [name, value] of commonJs) if (name === "default" || !workflows.has(name)) workflows.set(name, value);
  return workflows;
}

function isRunnable(value: unknown): value is object {
  const { lg_is_pregel, compile, graph } = (value ?? {}) as Record<string, unknown>;
  return typeof value === "function" || isWorkflow(value) || Boolean(lg_is_pregel || compile || graph);
}

/** Runs a stored bundle's top level, once in a process. `api` is what it gets for `meta-harness`. */
export async function loadCode(
  ref: Extract<WorkflowRef, { code: string }>,
  blobs: BlobReader,
  api: object,
): Promise<LoadedCode> {
  if (!loaded.has(ref.code)) loaded.set(ref.code, evaluate(blobs, ref.code, api));
  const workflows = await (loaded.get(ref.code) as Promise<Workflows>).catch((cause: unknown) => {
    loaded.delete(ref.code);
    throw cause instanceof MetaHarnessError
      ? cause
      : new InputError("bad_workflow", `${ref.file} threw as it loaded: ${messageOf(cause)}`, { cause });
  });
  const workflow = workflows.get(ref.export);
  if (!isRunnable(workflow)) {
    throw new InputError(
      "bad_workflow",
      `The export "${ref.export}" of ${ref.file} is neither a LangGraph graph nor made by defineWorkflow.`,
    );
  }
  return {
    workflow,
    exportOf(spawnable) {
      for (const [name, value] of workflows) if (value === spawnable || name === spawnable) return name;
      const what = typeof spawnable === "string" ? JSON.stringify(spawnable) : "the workflow to spawn";
      throw new MetaHarnessError("bad_child", `Export ${what} from ${ref.file}, so that another worker can find it.`);
    },
  };
}
