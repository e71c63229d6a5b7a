// Finds syntax errors in the files that a candidate changed, without running them. An outside evaluator reports such a
// candidate as one that answers wrongly, and a program may import a file only on some rows.
import { posix } from "node:path";
import type { Loader, TransformFailure } from "esbuild";
import { messageOf } from "../base/errors.ts";
import { runProgram } from "../sandbox/program.ts";
import type { BlobReader } from "../store/blobs.ts";
import { diffTrees } from "../workspace/diff.ts";
import { readTreeFile } from "../workspace/tree.ts";

const TIMEOUT_MS = 20_000;
const MAX_ERROR_CHARACTERS = 500;

/** Gives the error, or null. So does one whose program is missing here. */
type Parser = (text: string) => Promise<string | null>;

const byEsbuild =
  (loader: Loader): Parser =>
  async (text) => {
    const { transform } = await import("esbuild");
    return transform(text, { loader }).then(
      () => null,
      (error: TransformFailure) => {
        const [first] = error.errors ?? [];
        if (!first) throw error;
        return `line ${first.location?.line}: ${first.text}`;
      },
    );
  };

const byProgram =
  (program: string, args: string[], status: number): Parser =>
  async (stdin) => {
    const { exitCode, stderr } = await runProgram(program, args, { stdin, timeoutMs: TIMEOUT_MS });
    return exitCode === status ? stderr.trim() : null;
  };

const COMPILE_PYTHON = `import sys
try: compile(sys.stdin.buffer.read(), "file", "exec")
except SyntaxError as error:
    sys.stderr.write("line %s: %s (Python %d.%d)" % (error.lineno, error.msg, *sys.version_info[:2])); sys.exit(65)`;

async function parseJson(text: string): Promise<string | null> {
  try {
    JSON.parse(text.replace(/^\ufeff/, ""));
    return null;
  } catch (error) {
    return messageOf(error);
  }
}

const PARSERS: [RegExp, Parser][] = [
  [/^\.([cm]?js|jsx)$/, byEsbuild("jsx")],
  [/^\.[cm]?ts$/, byEsbuild("ts")],
  [/^\.tsx$/, byEsbuild("tsx")],
  [/^\.py$/, byProgram("python3", ["-I", "-S", "-W", "ignore", "-c", COMPILE_PYTHON], 65)],
  [/^\.(ba)?sh$/, byProgram("bash", ["-O", "extglob", "-n"], 2)],
  [/^\.json$/, parseJson],
];

/** A file that did not parse at the start either is a template, or in a dialect that we do not read. */
export async function syntaxProblem(blobs: BlobReader, start: string, harness: string): Promise<string | null> {
  for (const { path, before, after } of await diffTrees(blobs, start, harness)) {
    const [, parse] = PARSERS.find(([extension]) => extension.test(posix.extname(path))) ?? [];
    if (!parse || after?.kind !== "file") continue;
    const errorIn = async (tree: string) => parse(String(await readTreeFile(blobs, tree, path)));
    const error = await errorIn(harness);
    if (error === null || (before?.kind === "file" && (await errorIn(start)) !== null)) continue;
    return `${path} has a syntax error: ${error.slice(0, MAX_ERROR_CHARACTERS)}`;
  }
  return null;
}
