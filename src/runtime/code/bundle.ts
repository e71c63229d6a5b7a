import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, extname, isAbsolute, join, relative, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type BuildFailure, build, type Loader, type Plugin, transform } from "esbuild";
import type { Blobs } from "../../store/blobs.ts";
import { InputError } from "../../store/errors.ts";
import { buildTree, type FileSpec } from "../../workspace/tree.ts";
import type { WorkflowRef } from "../client-api.ts";
import { BUNDLE_FILE, FILES_FOLDER, HOSTS, MANIFEST_FILE, type Manifest } from "./format.ts";
import { filesToInclude } from "./includes.ts";
import { checkLangChainVersions } from "./versions.ts";

/** Modules that the worker hands to the bundle: one copy of each must serve the user's code and ours. */
const HOST_MODULE = /^(meta-harness|(node:)?fs(\/promises)?|@langchain\/(core|langgraph|langgraph-checkpoint)(\/.*)?)$/;
const OWN_LOCATION = /import\.meta\.(url|dirname|filename)|__(dir|file)name/;
const LOADERS: Record<string, Loader> = { ".ts": "ts", ".mts": "ts", ".cts": "ts", ".tsx": "tsx", ".jsx": "jsx" };

export interface BundleOptions {
  /** Globs of files that the code reads. */
  include?: readonly string[];
  /** Where to find packages that the project does not have. */
  fallbackModules?: string;
}

/** `FILE:name` picks an export. */
function splitTarget(target: string): { entry: string; name: string | undefined } {
  const [, file, name] = existsSync(target) ? [] : (/^(.+):([\w$]+)$/.exec(target) ?? []);
  const entry = resolve(file ?? target);
  if (statSync(entry, { throwIfNoEntry: false })?.isFile()) return { entry, name };
  throw new InputError("no_such_file", `There is no file ${file ?? target}. Give the path of a workflow's file.`);
}

function isNativePackage(path: string): boolean {
  const folder = /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0];
  return (
    path.endsWith(".node") || (!!folder && ["binding.gyp", "prebuilds"].some((mark) => existsSync(join(folder, mark))))
  );
}

function hostPlugin(hostModules: Set<string>, sources: Map<string, string>): Plugin {
  const RESOLVING = {};
  return {
    name: "meta-harness",
    setup(bundler) {
      bundler.onResolve({ filter: HOST_MODULE }, ({ path }) => {
        hostModules.add(path);
        return { path, namespace: "host" };
      });
      // An addon cannot be bundled, so it is loaded from the project's folder.
      bundler.onResolve({ filter: /^[^./]|\.node$/ }, async ({ path, pluginData, resolveDir, kind, importer }) => {
        if (pluginData === RESOLVING) return undefined;
        const found = await bundler.resolve(path, { resolveDir, kind, importer, pluginData: RESOLVING });
        return isAbsolute(found.path) && isNativePackage(found.path)
          ? { path: found.path, namespace: "native" }
          : undefined;
      });
      bundler.onLoad({ filter: /./, namespace: "host" }, ({ path }) => ({
        contents: `module.exports = __metaHarnessHost.modules[${JSON.stringify(path)}];`,
      }));
      bundler.onLoad({ filter: /./, namespace: "native" }, ({ path }) => ({
        contents: `module.exports = __metaHarnessHost.require(${JSON.stringify(path)});`,
      }));
      // A module keeps its own idea of where it is; reads of included files are redirected when they happen.
      bundler.onLoad({ filter: /\.[cm]?[jt]sx?$/, namespace: "file" }, async ({ path }) => {
        const text = readFileSync(path, "utf8");
        if (!path.includes("node_modules")) sources.set(path, text);
        if (!OWN_LOCATION.test(text)) return undefined;
        const [file, folder] = [JSON.stringify(path), JSON.stringify(dirname(path))];
        const url = JSON.stringify(pathToFileURL(path).href);
        const define = {
          "import.meta.url": url,
          "import.meta.filename": file,
          "import.meta.dirname": folder,
          __filename: file,
          __dirname: folder,
        };
        const { code } = await transform(text, {
          loader: LOADERS[extname(path)] ?? "js",
          define,
          sourcefile: path,
          jsx: "preserve",
        });
        return { contents: code, loader: "jsx" };
      });
    },
  };
}

function explain(failure: unknown, file: string): unknown {
  const first = (failure as Partial<BuildFailure>).errors?.[0];
  if (!first) return failure;
  const where = first.location ? `${first.location.file}:${first.location.line}` : file;
  const hint = /Could not resolve "[^.]/.test(first.text) ? " Install it in the project with npm." : "";
  return new InputError("bad_workflow", `Cannot build ${where}: ${first.text}.${hint}`, { cause: failure });
}

function chooseExport(exports: readonly string[], name: string | undefined, file: string): string {
  const chosen = name ?? (exports.includes("graph") && !exports.includes("default") ? "graph" : "default");
  if (exports.includes(chosen)) return chosen;
  const offer =
    exports.length > 0 ? `Pick one with ${file}:NAME, from: ${exports.join(", ")}.` : "Export a graph or a workflow.";
  throw new InputError("no_such_export", `${file} has no ${name ? `export "${name}"` : "default export"}. ${offer}`);
}

/** Stores a workflow's code, its packages and the files that it reads, so that any worker can run it. */
export async function storeCode(
  blobs: Blobs,
  target: string,
  options: BundleOptions = {},
): Promise<{ workflow: Extract<WorkflowRef, { code: string }>; included: string[] }> {
  const { entry, name } = splitTarget(target);
  const cwd = process.cwd();
  const root = relative(cwd, entry).startsWith("..") ? dirname(entry) : cwd;
  const file = relative(root, entry);
  const [hostModules, sources] = [new Set<string>(), new Map<string, string>()];
  const built = await build({
    entryPoints: [entry],
    absWorkingDir: root,
    outfile: BUNDLE_FILE,
    bundle: true,
    write: false,
    metafile: true,
    format: "esm",
    platform: "node",
    target: "node20",
    keepNames: true,
    logLevel: "silent",
    nodePaths: options.fallbackModules ? [options.fallbackModules] : [],
    plugins: [hostPlugin(hostModules, sources)],
    banner: {
      js: `const __metaHarnessHost = globalThis[Symbol.for(${JSON.stringify(HOSTS.description)})].get(import.meta.url), require = __metaHarnessHost.require;`,
    },
  }).catch((failure: unknown) => Promise.reject(explain(failure, file)));
  checkLangChainVersions(entry, hostModules);

  const chosen = chooseExport(built.metafile.outputs[BUNDLE_FILE]?.exports ?? [], name, file);
  const included = await filesToInclude(root, sources, options.include ?? []);
  const manifest: Manifest = { entry, root, cwd, hostModules: [...hostModules].sort(), included };
  const files = new Map<string, FileSpec>([
    [BUNDLE_FILE, built.outputFiles[0]?.contents as Uint8Array],
    [MANIFEST_FILE, JSON.stringify(manifest)],
    ...included.map((path): [string, FileSpec] => [`${FILES_FOLDER}/${path}`, readFileSync(join(root, path))]),
  ]);
  return { workflow: { code: await buildTree(blobs, files), export: chosen, file }, included };
}
