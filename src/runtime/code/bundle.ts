import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, dirname, isAbsolute, join, relative } from "node:path";
import { type BuildFailure, build, type Plugin, type PluginBuild } from "esbuild";
import { InputError } from "../../base/errors.ts";
import { BUNDLE_FILE, HOSTS } from "./format.ts";
import { npmPackageOf } from "./includes.ts";
import { locatesItself, rewriteModule } from "./rewrite.ts";

/** Modules that the worker hands to the bundle: one copy of each must serve the user's code and ours. */
const HOST_MODULE =
  /^(meta-harness|(node:)?(fs|fs\/promises|module)|@langchain\/(core|langgraph|langgraph-checkpoint)(\/.*)?)$/;
const RESOLVING = {};

/** Importing `@langchain/langgraph/zod` adds `.langgraph` to the worker's zod, and the bundle has a zod of its own. */
const ZOD_PLUGIN = `
  import { ZodType } from "zod/v3";
  const added = Object.getOwnPropertyDescriptor(__metaHarnessHost.modules["zod/v3"].ZodType.prototype, "langgraph");
  Object.defineProperty(ZodType.prototype, "langgraph", added);`;

function isNativePackage(path: string): boolean {
  const folder = npmPackageOf(path);
  return (
    path.endsWith(".node") || (!!folder && ["binding.gyp", "prebuilds"].some((mark) => existsSync(join(folder, mark))))
  );
}

/** A bare word in a string is a package only by chance, unless it is scoped or lies beside the project's own code. */
async function isInstalled(bundler: PluginBuild, name: string, importer: string): Promise<boolean> {
  if (isBuiltin(name) || (npmPackageOf(importer) && !/^@|[-/]/.test(name))) return false;
  const place = { resolveDir: dirname(importer), importer };
  const found = await bundler.resolve(name, { ...place, kind: "dynamic-import", pluginData: RESOLVING });
  return found.errors.length === 0 && /\.[cm]?[jt]sx?$/.test(found.path);
}

function hostPlugin(entryFolder: string, found: Found, bundlesNamedImports: boolean): Plugin {
  const { hostModules, sources, locating } = found;
  return {
    name: "meta-harness",
    setup(bundler) {
      bundler.onResolve({ filter: HOST_MODULE }, ({ path, pluginData }) => {
        if (pluginData !== RESOLVING) hostModules.add(path);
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
      bundler.onLoad({ filter: /\.[cm]?[jt]sx?$/, namespace: "file" }, async ({ path }) => {
        const text = readFileSync(path, "utf8");
        if (!npmPackageOf(path)) sources.set(path, text);
        else if (locatesItself(text)) locating.set(path, text);
        return rewriteModule(path, text, async (name) => {
          const isNamed = bundlesNamedImports && (await isInstalled(bundler, name, path));
          found.hasNamedImports ||= isNamed;
          return isNamed;
        });
      });
    },
  };
}

function explain(failure: unknown, entry: Entry, root: string): unknown {
  const first = (failure as Partial<BuildFailure>).errors?.[0];
  if (!first) return failure;
  const [file, { location }] = [relative(root, entry.path), first];
  const isGenerated = entry.source !== undefined && location?.file === file;
  const where = location && !isGenerated ? `${location.file}:${location.line}` : file;
  const hint = /Could not resolve "[^.]/.test(first.text) ? " Install it in the project with npm." : "";
  return new InputError("bad_workflow", `Cannot build ${where}: ${first.text}.${hint}`, { cause: failure });
}

interface Found {
  hostModules: Set<string>;
  /** The text of the project's own files, by path. */
  sources: Map<string, string>;
  /** The text of the modules of npm packages that ask where they are, as those do that read files of their own. */
  locating: Map<string, string>;
  hasNamedImports: boolean;
}

export interface Bundle extends Found {
  code: Uint8Array;
  /** Unknown for a CommonJS file until it runs. */
  exports: string[] | undefined;
}

export interface Entry {
  path: string;
  /** JavaScript to use in place of the file's content. */
  source?: string;
}

/** One module that holds the entry and all that it imports, apart from what the worker hands it. */
export async function bundle(
  entry: Entry,
  root: string,
  fallbackModules: string | undefined,
  bundlesNamedImports = true,
): Promise<Bundle> {
  const found: Found = { hostModules: new Set(), sources: new Map(), locating: new Map(), hasNamedImports: false };
  const { path, source } = entry;
  try {
    const { metafile, outputFiles } = await build({
      ...(source === undefined
        ? { entryPoints: [path] }
        : { stdin: { contents: source, resolveDir: dirname(path), sourcefile: basename(path), loader: "js" } }),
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
      plugins: [hostPlugin(dirname(path), found, bundlesNamedImports)],
      banner: {
        js: `const __metaHarnessHost = globalThis[Symbol.for(${JSON.stringify(HOSTS.description)})].get(import.meta.url), require = __metaHarnessHost.require;`,
      },
    });
    const output = metafile.outputs[BUNDLE_FILE];
    const exports = metafile.inputs[output?.entryPoint ?? ""]?.format === "cjs" ? undefined : (output?.exports ?? []);
    return { ...found, code: outputFiles[0]?.contents as Uint8Array, exports };
  } catch (failure) {
    // A package that the code may never ask for must not stop it. Such imports then load from the project's folder.
    if (found.hasNamedImports) return bundle(entry, root, fallbackModules, false);
    throw explain(failure, entry, root);
  }
}
