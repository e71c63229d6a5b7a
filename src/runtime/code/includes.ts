import { statSync } from "node:fs";
import { basename, dirname, relative, resolve } from "node:path";
import { glob } from "tinyglobby";
import { InputError } from "../../base/errors.ts";

const MAX_INCLUDED_BYTES = 100 * 1024 * 1024;
const PROMPT_FOLDERS = ["prompts/**", "*/prompts/**", "*/*/prompts/**"];
const QUOTED_PATH = /["'`]([\w./ -]+\.\w+)["'`]/g;
/** Text for a model. Any other file may be data that changes, or hold a secret, so it is stored only when asked for. */
const PROMPT_LIKE = /\.(md|prompt|j2|jinja2?|hbs|mustache|tmpl)$|(prompt|system|instruction)[^/]*\.(txt|ya?ml)$/i;

const sizeOf = (path: string): number | undefined => {
  const stat = statSync(path, { throwIfNoEntry: false });
  return stat?.isFile() ? stat.size : undefined;
};

/** Prompt files that the code names beside itself, or in the very call that reads them. */
function namedPrompts(root: string, sources: ReadonlyMap<string, string>): string[] {
  return [...sources].flatMap(([source, text]) =>
    text
      .split("\n")
      .filter((line) => /readFile|import\.meta|__dirname/.test(line))
      .flatMap((line) => [...line.matchAll(QUOTED_PATH)].map((match) => match[1] as string))
      .filter((path) => PROMPT_LIKE.test(path))
      .flatMap((path) => [resolve(dirname(source), path), resolve(root, path)])
      .filter((path) => sizeOf(path) !== undefined)
      .map((path) => relative(root, path))
      .filter((path) => !path.startsWith("..")),
  );
}

/** The files to store with a workflow, relative to `root`: those that `globs` match, and its prompts. Never `.env`. */
export async function filesToInclude(
  root: string,
  sources: ReadonlyMap<string, string>,
  globs: readonly string[],
): Promise<string[]> {
  const search = (patterns: readonly string[]): Promise<string[]> =>
    glob([...patterns], { cwd: root, ignore: ["**/node_modules/**", "runs/**"], followSymbolicLinks: false });
  const found = [...(await search(PROMPT_FOLDERS)), ...namedPrompts(root, sources)];
  for (const pattern of globs) {
    const matches = await search([pattern]);
    if (matches.length === 0 || matches.some((path) => path.startsWith(".."))) {
      throw new InputError("bad_include", `--include ${pattern} must match files inside ${root}.`);
    }
    for (const path of matches) found.push(path);
  }
  const paths = [...new Set(found)].filter((path) => !/^\.env($|\.)/.test(basename(path))).sort();
  const bytes = paths.reduce((sum, path) => sum + (sizeOf(resolve(root, path)) ?? 0), 0);
  if (bytes > MAX_INCLUDED_BYTES) {
    throw new InputError(
      "too_large",
      `The files to store with the code pass ${MAX_INCLUDED_BYTES / 2 ** 20} MB. Put data in a --workspace.`,
    );
  }
  return paths;
}
