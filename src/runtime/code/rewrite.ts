// Mends what bundling would break in a module: its idea of where it is, and imports whose name it computes. It also has
// the module report its error classes, so that a stored error can get its class back.
import { dirname, extname } from "node:path";
import { pathToFileURL } from "node:url";
import { Script } from "node:vm";
import { init, parse } from "es-module-lexer";
import { build, type Loader, type Plugin, transform } from "esbuild";

const OWN_LOCATION = /import\.meta\.(url|dirname|filename|resolve)|__(dir|file)name|require\.resolve\(/;
const MAY_COMPUTE_IMPORT = /\bimport\s*\(\s*(?!["'][^"'\n]*["']\s*[,)])/;
/** A variable, or a package's name with more added. esbuild bundles the other forms, such as `./folder/${name}`. */
const COMPUTED_ARGUMENT = /\(\s*(?:[\w$.]+\s*\)|["'][@\w][^"'\n]*["']\s*\+|`(?!\.)[^`\n]*\$\{)/.source;
const MAY_COMPUTE_REQUIRE = new RegExp(`(?<![\\w$.])require\\s*${COMPUTED_ARGUMENT}`);
const REQUIRE_TO_BUNDLE = new RegExp(`__requireHere(?!${COMPUTED_ARGUMENT})`, "g");
const QUOTED_NAME = /["'`]((?:@[\w.-]+\/)?\w[\w.-]*(?:\/[\w./-]+)?)["'`]/g;
const SUBCLASS = /(?:\bclass\s+([\w$]+)(?:<[^{]*?>)?|([\w$]+)\s*=\s*class(?:\s+[\w$]+)?)\s+extends\s+([\w$.]*)/g;
const ERROR_NAME = /Error|Exception|Failure/;
const LANGSMITH_RUN_TREES = /node_modules\/langsmith\/.*run_trees\.[cm]?js$/;
const LOADERS: Record<string, Loader> = { ".ts": "ts", ".mts": "ts", ".cts": "ts", ".tsx": "tsx", ".jsx": "jsx" };

const quote = JSON.stringify;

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

/** What looked like a class may be a property, such as `exports.default`, or words in a prompt. */
function isVariableName(name: string): boolean {
  try {
    return Boolean(new Script(`"use strict"; async () => { let ${name}; }`));
  } catch {
    return false;
  }
}

/**
 * A name that is no error, or is not declared at the module's top level, is passed over when it runs. A class that is
 * reported stays in the bundle even if it is unused, so of a package's only those that look like errors are.
 */
function errorReports(path: string, text: string): string {
  const isOwn = !path.includes("/node_modules/");
  const names = new Set<string>();
  for (const [, declared, assigned = "", parent = ""] of text.matchAll(SUBCLASS)) {
    const name = declared ?? assigned;
    if (isOwn || names.has(parent) || ERROR_NAME.test(`${name} ${parent}`)) names.add(name);
  }
  return [...names]
    .filter(isVariableName)
    .map((name) => `\n;try { __metaHarnessHost.addErrorClass(${JSON.stringify(path)}, ${name}); } catch {}`)
    .join("");
}

/** As JavaScript, with the replacements made. Only `build` reads the `tsconfig.json`, which says what decorators mean. */
async function compiled(path: string, text: string, loader: Loader, define: Record<string, string>): Promise<string> {
  if (loader === "js") return (await transform(text, { loader, define, sourcefile: path })).code;
  const source: Plugin = {
    name: "source",
    setup: (bundler) => bundler.onLoad({ filter: /./ }, () => ({ contents: text, loader })),
  };
  const options = { define, jsx: "preserve", logLevel: "silent" } as const;
  return (await build({ ...options, entryPoints: [path], plugins: [source], write: false })).outputFiles[0]?.text ?? "";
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
  const requires = MAY_COMPUTE_REQUIRE.test(text);
  if (!computes && !requires && !locatesItself(text)) return text === given ? undefined : { contents: text, loader };
  const [file, folder, url] = [quote(path), quote(dirname(path)), quote(pathToFileURL(path).href)];
  const code = await compiled(path, text, loader, {
    "import.meta.url": url,
    "import.meta.filename": file,
    "import.meta.dirname": folder,
    "import.meta.resolve": "__urlHere",
    __filename: file,
    __dirname: folder,
    "require.resolve": "__resolveHere",
    ...(requires && { require: "__requireHere" }),
  });
  const located = `${code.replace(REQUIRE_TO_BUNDLE, "require")}
    function __requireHere(name) { return __metaHarnessHost.requireFrom(${file})(name); }
    function __resolveHere(...given) { return __metaHarnessHost.requireFrom(${file}).resolve(...given); }
    function __urlHere(name) {
      const path = /^(\\.{0,2}\\/|\\w+:)/.test(name) ? name : __resolveHere(name).replace(/[%#?]/g, encodeURIComponent);
      return new URL(path, ${url}).href;
    }`;
  return { contents: computes ? await withNamedImports(path, located, isInstalled) : located, loader: "jsx" };
}
