// Node 20 runs no TypeScript, so it is compiled before a function's process starts.
import type { TransformFailure } from "esbuild";
import { messageOf } from "../../base/errors.ts";
import type { BlobReader } from "../../store/blobs.ts";
import { listTree, readTreeFile } from "../../workspace/tree.ts";

/** Code that was written for CommonJS finds what it expects. */
export const AS_MODULE = {
  format: "esm",
  target: "node20",
  logLevel: "silent",
  define: { __dirname: "import.meta.dirname", __filename: "import.meta.filename" },
} as const;
export const DEFINE_REQUIRE =
  'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);';

/** An ES module has neither name, and a served file is never the main one. */
const IS_MAIN = /\brequire\.main *===? *module\b/g;

export function buildProblem(failure: unknown): string {
  const [first] = (failure as Partial<TransformFailure>).errors ?? [];
  return first?.location ? `${first.location.file}:${first.location.line}: ${first.text}` : messageOf(failure);
}

/**
 * Each TypeScript file of a harness, compiled by itself. Bundling would follow imports, and let a candidate read any file
 * of this host. A file with a mistake throws when it is imported, so one that is never imported does no harm.
 */
export async function compileHarness(blobs: BlobReader, harness: string): Promise<Record<string, string>> {
  const paths = (await listTree(blobs, harness))
    .filter(({ kind, path }) => kind === "file" && /(?<!\.d)\.(m?ts|tsx)$/.test(path))
    .map(({ path }) => path);
  if (paths.length === 0) return {};
  const { transform } = await import("esbuild");
  async function compile(path: string): Promise<[string, string]> {
    const source = String(await readTreeFile(blobs, harness, path)).replace(IS_MAIN, "false");
    const banner = /\brequire\(/.test(source) && !source.includes("createRequire") ? DEFINE_REQUIRE : "";
    const loader = path.endsWith("x") ? "tsx" : "ts";
    const sourcefile = path.replace(/.*\//, "");
    const code = await transform(source, { ...AS_MODULE, loader, banner, sourcefile, sourcemap: "inline" }).then(
      (compiled) => compiled.code,
      (failure) => `throw ${JSON.stringify(buildProblem(failure))};`,
    );
    return [path, code];
  }
  return Object.fromEntries(await Promise.all(paths.map(compile)));
}
