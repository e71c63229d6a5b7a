// Node takes about a millisecond for each file that it loads. These esbuild settings keep a command's files few.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { extname, resolve } from "node:path";
import { build } from "esbuild";

/** What nearly every command loads. */
const COMMON = [
  "src/api/client.ts",
  "src/api/config.ts",
  "src/cli/branch-text.ts",
  "src/sandbox/sandbox.ts",
  "src/base/assets.ts",
  "src/store/drivers/dialects.ts",
  "src/store/schema.ts",
];

async function commonFiles() {
  const settings = { bundle: true, write: false, metafile: true, format: "esm", platform: "node", outdir: "dist" };
  const { inputs } = (await build({ ...settings, entryPoints: COMMON, packages: "external" })).metafile;
  const reached = new Set(COMMON);
  for (const file of reached) {
    for (const { path, kind, external } of inputs[file].imports) {
      if (kind === "import-statement" && !external) reached.add(path);
    }
  }
  return reached;
}

/** esbuild makes a chunk for each set of importers. If every other file imports all the common ones, they share one. */
async function oneCommonChunk(bundler) {
  const untouched = new Set([...(await commonFiles()), "src/cli/main.ts"].map((path) => resolve(path)));
  const imports = COMMON.map((path) => `import ${JSON.stringify(resolve(path))};`).join("");
  bundler.onLoad({ filter: /\.tsx?$/ }, ({ path }) =>
    untouched.has(path)
      ? undefined
      : { contents: `${readFileSync(path, "utf8")}\n${imports}`, loader: extname(path).slice(1) },
  );
}

function fewerPackageFiles(bundler) {
  bundler.onResolve({ filter: /^commander$/ }, ({ path }) => ({ path: createRequire(import.meta.url).resolve(path) }));
  // `import` would first scan it for its exports. It is not bundled: its addon serves only one copy in a process.
  bundler.onResolve({ filter: /^better-sqlite3$/ }, ({ path, kind }) =>
    kind === "require-call" ? { path, external: true } : { path, namespace: "required" },
  );
  bundler.onLoad({ filter: /./, namespace: "required" }, ({ path }) => ({
    contents: `export default require("${path}");`,
  }));
}

export const quickStart = {
  plugins: [oneCommonChunk, fewerPackageFiles].map((setup) => ({ name: setup.name, setup })),
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
};
