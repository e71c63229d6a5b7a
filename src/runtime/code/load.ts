// Runs stored code in this process: restores its tree, hands the bundle the worker's own modules, and finds its exports.
import { existsSync, readFileSync } from "node:fs";
import { basename, isAbsolute, join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import type { IndexConfig } from "@langchain/langgraph-checkpoint";
import { InputError, MetaHarnessError, messageOf } from "../../base/errors.ts";
import { guardedFolder } from "../../sandbox/scratch.ts";
import type { BlobReader } from "../../store/blobs.ts";
import { restoreTree } from "../../workspace/restore.ts";
import type { CodeRef } from "../client-api.ts";
import type { LoadedCode } from "../ports.ts";
import { defineWorkflow, isWorkflow, type Workflow } from "../workflow.ts";
import { AUTH_EXPORT, BUNDLE_FILE, EMBED_EXPORT, HOSTS, type Host, MANIFEST_FILE, type Manifest } from "./format.ts";
import { frozenFiles } from "./frozen-files.ts";

interface Evaluated extends Pick<LoadedCode, "index" | "auth" | "errorClasses"> {
  /** By export name. A workflow that is not exported is `#N`, by the order in which the code defines them. */
  workflows: Map<string, unknown>;
  /** True once the temporary folder has been emptied, with the stored copies of its files. */
  isLost(): boolean;
}

/** A tracing server that is down must not keep the process from ending. */
const FLUSH_PATIENCE_MS = 10_000;

const loaded = new Map<string, Promise<Evaluated>>();
const flushes = new Set<() => unknown>();

const flushLangChain = async (): Promise<void> =>
  (await import("@langchain/core/callbacks/promises")).awaitAllCallbacks();

/** Waits for LangSmith's traces and LangChain's other callbacks, which are sent in the background. */
export async function flushTraces(): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  await Promise.race([
    Promise.allSettled([...flushes].map(async (flush) => flush())),
    new Promise((resolve) => {
      timer = setTimeout(resolve, FLUSH_PATIENCE_MS);
    }),
  ]);
  clearTimeout(timer);
}

/** Other copies of this package in the process use the same map. */
function hosts(): Map<string, Host> {
  const holder = globalThis as { [HOSTS]?: Map<string, Host> };
  holder[HOSTS] ??= new Map();
  return holder[HOSTS];
}

async function hostFor(
  manifest: Manifest,
  folder: string,
  library: object,
  errorClasses: Map<string, ErrorConstructor>,
): Promise<Host> {
  const { modules, requireFrom } = frozenFiles(manifest, folder);
  modules["meta-harness"] = library;
  for (const name of manifest.hostModules) modules[name] ??= await import(/* @vite-ignore */ name);
  if (manifest.hostModules.some((name) => name.startsWith("@langchain/"))) {
    flushes.add(flushLangChain);
    // A step workflow may return messages too.
    await import("../graph/langchain-classes.ts");
  }

  function locate(importer: string, name: string): string {
    try {
      const path = requireFrom(importer).resolve(name);
      return isAbsolute(path) ? pathToFileURL(path).href : path;
    } catch {
      // `import` then says what is missing, in the words that callers such as LangChain look for.
      return name;
    }
  }
  return {
    modules,
    requireFrom,
    require: requireFrom(manifest.entry),
    async importFrom(importer, name, options) {
      if (Object.hasOwn(modules, name)) return modules[name];
      if (options?.with?.type === "json") return { default: requireFrom(importer)(name) };
      return import(/* @vite-ignore */ locate(importer, String(name)));
    },
    addErrorClass(module, type) {
      if (typeof type !== "function" || !(type.prototype instanceof Error)) return;
      errorClasses.set(`${relative(manifest.root, module)}:${type.name}`, type as ErrorConstructor);
    },
    onFlush: (flush) => void flushes.add(flush),
  };
}

/** `embed` is one of LangChain's `Embeddings`, or a function from texts to vectors. */
function indexOf({ app }: Manifest, embed: unknown): IndexConfig | undefined {
  if (!app?.index) return undefined;
  const embeddings =
    typeof embed === "function"
      ? {
          embedDocuments: async (texts: string[]) => embed(texts),
          embedQuery: async (text: string) => (await embed([text]))[0],
        }
      : embed;
  if (typeof (embeddings as Partial<IndexConfig["embeddings"]> | undefined)?.embedDocuments !== "function") {
    throw new InputError("bad_app", "store.index.embed is neither LangChain embeddings nor a function of texts.");
  }
  return { ...app.index, embeddings: embeddings as IndexConfig["embeddings"] };
}

async function evaluate(blobs: BlobReader, tree: string, api: object): Promise<Evaluated> {
  const { path: folder, isLost } = guardedFolder("code");
  await restoreTree(blobs, tree, folder);
  const manifest: Manifest = JSON.parse(readFileSync(join(folder, MANIFEST_FILE), "utf8"));
  // On another host the project may lie elsewhere, with the worker started in it.
  const appFile = manifest.app && [manifest.entry, basename(manifest.entry)].find(existsSync);
  if (appFile) (await import("./app-config.ts")).applyAppEnv(appFile);

  let defined: Workflow[] | undefined = [];
  const recordDefinition = (run: Workflow["run"]): Workflow => {
    const workflow = defineWorkflow(run);
    defined?.push(workflow);
    return workflow;
  };
  const url = pathToFileURL(join(folder, BUNDLE_FILE)).href;
  const errorClasses = new Map<string, ErrorConstructor>();
  hosts().set(url, await hostFor(manifest, folder, { ...api, defineWorkflow: recordDefinition }, errorClasses));
  const exported: Record<string, unknown> = await import(/* @vite-ignore */ url);
  const unnamed = defined.map((workflow, index): [string, unknown] => [`#${index + 1}`, workflow]);
  defined = undefined;
  // A CommonJS file's exports all lie under `default`.
  const commonJs = Object.entries(exported.default ?? {}).filter(([, value]) => isRunnable(value));
  const workflows = new Map([...Object.entries(exported), ...unnamed]);
  for (const [name, value] of commonJs) if (name === "default" || !workflows.has(name)) workflows.set(name, value);
  return {
    workflows,
    isLost,
    errorClasses,
    index: indexOf(manifest, await exported[EMBED_EXPORT]),
    auth: exported[AUTH_EXPORT] as object,
  };
}

function isRunnable(value: unknown): value is object {
  const { lg_is_pregel, compile, graph } = (value ?? {}) as Record<string, unknown>;
  return typeof value === "function" || isWorkflow(value) || Boolean(lg_is_pregel || compile || graph);
}

/** Runs a stored bundle's top level, once in a process. `api` is what it gets for `meta-harness`. */
export async function loadCode(ref: CodeRef, blobs: BlobReader, api: object): Promise<LoadedCode> {
  function refuse(cause: unknown): never {
    loaded.delete(ref.code);
    throw cause instanceof MetaHarnessError
      ? cause
      : new InputError("bad_workflow", `${ref.file} threw as it loaded: ${messageOf(cause)}`, { cause });
  }
  const earlier = loaded.get(ref.code);
  if ((await earlier?.catch(refuse))?.isLost() && loaded.get(ref.code) === earlier) loaded.delete(ref.code);
  if (!loaded.has(ref.code)) loaded.set(ref.code, evaluate(blobs, ref.code, api));
  const { workflows, errorClasses, index, auth } = await (loaded.get(ref.code) as Promise<Evaluated>).catch(refuse);
  // An export may be the promise of a graph.
  const workflow = await Promise.resolve(workflows.get(ref.export)).catch(refuse);
  if (!isRunnable(workflow)) {
    throw new InputError(
      "bad_workflow",
      `The export "${ref.export}" of ${ref.file} is neither a LangGraph graph nor made by defineWorkflow.`,
    );
  }
  return {
    workflow,
    errorClasses,
    index,
    auth,
    exportOf(spawnable) {
      for (const [name, value] of workflows) if (value === spawnable || name === spawnable) return name;
      const what = typeof spawnable === "string" ? JSON.stringify(spawnable) : "the workflow to spawn";
      throw new MetaHarnessError("bad_child", `Export ${what} from ${ref.file}, so that another worker can find it.`);
    },
  };
}
