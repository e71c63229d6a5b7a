// Mends what bundling would break in a module: its idea of where it is, and imports whose name it computes. It also has
// the module report its error classes, so that a stored error can get its class back.
import { dirname, extname } from "node:path";
import { pathToFileURL } from "node:url";
import { init, parse } from "es-module-lexer";
import { type Loader, transform } from "esbuild";

const OWN_LOCATION = /import\.meta\.(url|dirname|filename)|__(dir|file)name|require\.resolve\(/;
const MAY_COMPUTE_IMPORT = /\bimport\s*\(\s*(?!["'][^"'\n]*["']\s*[,)])/;
const QUOTED_NAME = /["'`]((?:@[\w.-]+\/)?\w[\w.-]*(?:\/[\w./-]+)?)["'`]/g;
const ERROR_CLASS =
  /(?:\bclass\s+([\w$]+)(?:<[^{]*?>)?|([\w$]+)\s*=\s*class(?:\s+[\w$]+)?)\s+extends\s+[\w$.]*(?:Error|Exception|Failure)/g;
const LANGSMITH_RUN_TREES = /node_modules\/langsmith\/.*run_trees\.[cm]?js$/;
const LOADERS: Record<string, Loader> = { ".ts": "ts", ".mts": "ts", ".cts": "ts", ".tsx": "tsx", ".jsx": "jsx" };

export const locatesItself = (text: string): boolean => OWN_LOCATION.test(text);

/** Where each `import(` with a computed name starts. esbuild bundles those of the form `./folder/${name}` itself. */
async function computedImports(code: string): Promise<number[]> {
  await init;
  try {
    return parse(code)[0]
      .filter(({ d, n, s }) => d >= 0 && n === undefined && !/^["'`]\.\.?\//.test(code.slice(s, s + 4)))
      .map(({ ss }) => ss)
      .filter((start) => code.startsWith("import(", start));
  } catch {
    // The lexer does not read JSX.
    return [];
  }
}

/**
 * A module such as LangChain's `initChatModel` keeps a table of packages and imports one of them by name. Each one that
 * the module names and the project has is bundled, to be run when it is asked for.
 */
async function withNamedImports(
  path: string,
  code: string,
  isInstalled: (name: string) => Promise<boolean>,
): Promise<string> {
  const starts = await computedImports(code);
  if (starts.length === 0) return code;
  const cases: string[] = [];
  for (const name of new Set([...code.matchAll(QUOTED_NAME)].map((match) => match[1] as string))) {
    if (await isInstalled(name)) cases.push(`case "${name}": return import("${name}");`);
  }
  const rewritten = starts.reduceRight(
    (text, start) => `${text.slice(0, start)}__importByName${text.slice(start + "import".length)}`,
    code,
  );
  return `${rewritten}
    function __importByName(name, options) {
      switch (name) { ${cases.join(" ")} }
      return __metaHarnessHost.importFrom(${JSON.stringify(path)}, name, options);
    }`;
}

/** A name that is not declared at the module's top level is passed over when it runs. */
function errorReports(path: string, text: string): string {
  const names = new Set([...text.matchAll(ERROR_CLASS)].map((match) => match[1] ?? match[2]));
  names.delete("default");
  return [...names]
    .map((name) => `\n;try { __metaHarnessHost.addErrorClass(${JSON.stringify(path)}, ${name}); } catch {}`)
    .join("");
}

/** The module as it must be bundled, or nothing if it can be as it is. */
export async function rewriteModule(
  path: string,
  given: string,
  isInstalled: (name: string) => Promise<boolean>,
): Promise<{ contents: string; loader: Loader } | undefined> {
  const loader = LOADERS[extname(path)] ?? "js";
  let text = given.includes("extends") ? given + errorReports(path, given) : given;
  // The bundle has its own copy of LangSmith's client, with a queue of traces that the worker's copy does not know of.
  if (LANGSMITH_RUN_TREES.test(path) && text.includes("class RunTree")) {
    text += `\n;__metaHarnessHost.onFlush(() => RunTree.sharedClient?.awaitPendingTraceBatches());`;
  }
  const computes = MAY_COMPUTE_IMPORT.test(text);
  if (!computes && !locatesItself(text)) return text === given ? undefined : { contents: text, loader };
  const [file, folder] = [JSON.stringify(path), JSON.stringify(dirname(path))];
  const define = {
    "import.meta.url": JSON.stringify(pathToFileURL(path).href),
    "import.meta.filename": file,
    "import.meta.dirname": folder,
    __filename: file,
    __dirname: folder,
    "require.resolve": "__resolveHere",
  };
  const { code } = await transform(text, { loader, define, sourcefile: path, jsx: "preserve" });
  const located = `${code}
    function __resolveHere(...given) { return __metaHarnessHost.requireFrom(${file}).resolve(...given); }`;
  return { contents: computes ? await withNamedImports(path, located, isInstalled) : located, loader: "jsx" };
}
