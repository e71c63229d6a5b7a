import { existsSync, readFileSync } from "node:fs";
import { dirname, extname, isAbsolute, join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { type BuildFailure, build, type Loader, type Plugin, transform } from "esbuild";
import { InputError } from "../../base/errors.ts";
import { BUNDLE_FILE, HOSTS } from "./format.ts";

/** Modules that the worker hands to the bundle: one copy of each must serve the user's code and ours. */
const HOST_MODULE = /^(meta-harness|(node:)?fs(\/promises)?|@langchain\/(core|langgraph|langgraph-checkpoint)(\/.*)?)$/;
const OWN_LOCATION = /import\.meta\.(url|dirname|filename)|__(dir|file)name/;
const LOADERS: Record<string, Loader> = { ".ts": "ts", ".mts": "ts", ".cts": "ts", ".tsx": "tsx", ".jsx": "jsx" };

/** Importing `@langchain/langgraph/zod` adds `.langgraph` to the worker's zod, and the bundle has a zod of its own. */
const ZOD_PLUGIN = `
  import { ZodType } from "zod/v3";
  const added = Object.getOwnPropertyDescriptor(__metaHarnessHost.modules["zod/v3"].ZodType.prototype, "langgraph");
  Object.defineProperty(ZodType.prototype, "langgraph", added);`;

function isNativePackage(path: string): boolean {
  const folder = /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0];
  return (
    path.endsWith(".node") || (!!folder && ["binding.gyp", "prebuilds"].some((mark) => existsSync(join(folder, mark))))
  );
}

function hostPlugin(entryFolder: string, hostModules: Set<string>, sources: Map<string, string>): Plugin {
  const RESOLVING = {};
  return {
    name: "meta-harness",
    setup(bundler) {
      bundler.onResolve({ filter: HOST_MODULE }, ({ path }) => {
        hostModules.add(path);
        return { path, namespace: "host" };
      });
      bundler.onResolve({ filter: /^zod-plugin$/, namespace: "host" }, ({ path }) => {
        hostModules.add("zod/v3");
        return { path, namespace: "zod-plugin" };
      });
      bundler.onLoad({ filter: /./, namespace: "zod-plugin" }, () => ({
        contents: ZOD_PLUGIN,
        resolveDir: entryFolder,
      }));
      // An addon cannot be bundled, so it is loaded from the project's folder.
      bundler.onResolve({ filter: /^[^./]|\.node$/ }, async ({ path, pluginData, resolveDir, kind, importer }) => {
        if (pluginData === RESOLVING) return undefined;
        const found = await bundler.resolve(path, { resolveDir, kind, importer, pluginData: RESOLVING });
        return isAbsolute(found.path) && isNativePackage(found.path)
          ? { path: found.path, namespace: "native" }
          : undefined;
      });
      bundler.onLoad({ filter: /./, namespace: "host" }, ({ path }) => ({
        contents:
          (path === "@langchain/langgraph/zod" ? 'require("zod-plugin");' : "") +
          `module.exports = __metaHarnessHost.modules[${JSON.stringify(path)}];`,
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

export interface Bundle {
  code: Uint8Array;
  /** Unknown for a CommonJS file until it runs. */
  exports: string[] | undefined;
  hostModules: Set<string>;
  /** The text of the project's own files, by path. */
  sources: Map<string, string>;
}

/** One module that holds the entry and all that it imports, apart from what the worker hands it. */
export async function bundle(entry: string, root: string, fallbackModules: string | undefined): Promise<Bundle> {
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
    nodePaths: fallbackModules ? [fallbackModules] : [],
    plugins: [hostPlugin(dirname(entry), hostModules, sources)],
    banner: {
      js: `const __metaHarnessHost = globalThis[Symbol.for(${JSON.stringify(HOSTS.description)})].get(import.meta.url), require = __metaHarnessHost.require;`,
    },
  }).catch((failure: unknown) => Promise.reject(explain(failure, relative(root, entry))));
  const { inputs, outputs } = built.metafile;
  const output = outputs[BUNDLE_FILE];
  const exports = inputs[output?.entryPoint ?? ""]?.format === "cjs" ? undefined : (output?.exports ?? []);
  return { code: built.outputFiles[0]?.contents as Uint8Array, exports, hostModules, sources };
}
