import { posix } from "node:path";
import type { BuildFailure, Loader, Plugin } from "esbuild";
import type { z } from "zod";
import { InputError } from "../../base/errors.ts";
import type { BlobReader } from "../../store/blobs.ts";
import { listTree, readTreeFiles } from "../../workspace/tree.ts";
import { type Entry, entriesOf, readState } from "../continual/state-file.ts";
import { HarnessError, runHook } from "./interpreter.ts";
import { conform, settingsShape } from "./shapes.ts";

const ENTRY = "harness.ts";
const MAX_HARNESS_MB = 16;
const HARNESSES_KEPT = 32;
const LOADERS: Record<string, Loader> = { ".ts": "ts", ".mts": "ts", ".js": "js", ".mjs": "js", ".json": "json" };

/** A harness's files as text, by relative path. */
export type HarnessFiles = Record<string, string>;

export interface LoadedHarness {
  bundle: string;
  settings: z.output<typeof settingsShape>;
  entries: Entry[];
}

export async function readHarnessFiles(blobs: BlobReader, tree: string): Promise<HarnessFiles> {
  const files = await readTreeFiles(blobs, tree);
  return Object.fromEntries([...files].map(([path, bytes]) => [path, new TextDecoder().decode(bytes)]));
}

/** Resolves every import inside the tree, so that bundling cannot read the worker's disk. */
function fromTree(files: HarnessFiles): Plugin {
  return {
    name: "harness",
    setup(build) {
      build.onResolve({ filter: /./ }, ({ path, importer, kind }) => {
        if (path === "meta-harness") return { path, namespace: "library" };
        const base = posix.join(posix.dirname(importer), path);
        const found = [base, `${base}.ts`, `${base}.js`, base.replace(/\.js$/, ".ts"), `${base}/index.ts`].find(
          (name) => Object.hasOwn(files, name),
        );
        if (found && (kind === "entry-point" || path.startsWith("."))) return { path: found, namespace: "tree" };
        return { errors: [{ text: `cannot import "${path}": only meta-harness and the harness's own files` }] };
      });
      build.onLoad({ filter: /./, namespace: "library" }, () => ({
        contents: "export const defineHarness = (harness) => harness;",
      }));
      build.onLoad({ filter: /./, namespace: "tree" }, ({ path }) => ({
        contents: files[path],
        loader: LOADERS[posix.extname(path)] ?? "text",
      }));
    },
  };
}

async function bundleOf(files: HarnessFiles): Promise<string> {
  const { build } = await import("esbuild");
  try {
    const { outputFiles } = await build({
      entryPoints: [ENTRY],
      plugins: [fromTree(files)],
      bundle: true,
      write: false,
      format: "iife",
      globalName: "__harness",
      target: "es2022",
      logLevel: "silent",
    });
    return outputFiles[0]?.text ?? "";
  } catch (error) {
    const [first] = (error as Partial<BuildFailure>).errors ?? [];
    if (!first) throw error;
    const where = first.location ? `${first.location.file.replace(/^tree:/, "")}, line ${first.location.line}` : ENTRY;
    throw new HarnessError(`${where}: ${first.text}`);
  }
}

export async function compileHarness(files: HarnessFiles): Promise<LoadedHarness> {
  if (files[ENTRY] === undefined) throw new HarnessError(`There is no ${ENTRY} at the top of the harness's folder.`);
  const bundle = await bundleOf(files);
  const { value, error } = await runHook(bundle, { hook: null });
  if (error) throw new HarnessError(`${ENTRY} does not load: ${error}`);
  const settings = conform(settingsShape, value, ENTRY);
  try {
    return { bundle, settings, entries: entriesOf(readState(files)) };
  } catch (cause) {
    throw cause instanceof InputError ? new HarnessError(cause.message) : cause;
  }
}

const loaded = new Map<string, LoadedHarness>();

export async function loadHarness(blobs: BlobReader, tree: string): Promise<LoadedHarness> {
  const known = loaded.get(tree);
  if (known) return known;
  const entries = await listTree(blobs, tree);
  const bytes = entries.reduce((sum, entry) => sum + (entry.kind === "file" ? entry.size : 0), 0);
  if (bytes > MAX_HARNESS_MB * 1024 * 1024) throw new HarnessError(`A harness may hold at most ${MAX_HARNESS_MB} MB.`);
  const harness = await compileHarness(await readHarnessFiles(blobs, tree));
  if (loaded.size >= HARNESSES_KEPT) loaded.clear();
  loaded.set(tree, harness);
  return harness;
}

/** Gives the reason why a tree is not a harness that our agent can run, or null if it is one. */
export async function checkHarness(blobs: BlobReader, tree: string): Promise<string | null> {
  try {
    await loadHarness(blobs, tree);
    return null;
  } catch (error) {
    if (error instanceof HarnessError) return error.message;
    throw error;
  }
}
