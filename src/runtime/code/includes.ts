// Chooses the files that are stored with a workflow's code because it reads them.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { glob } from "tinyglobby";
import { InputError } from "../../base/errors.ts";

const MAX_INCLUDED_BYTES = 100 * 1024 * 1024;
const PROMPT_FOLDERS = ["prompts/**", "*/prompts/**", "*/*/prompts/**"];
const QUOTED_PATH = /["'`]([\w./ -]+\.\w+)["'`]/g;
/** Text for a model. Any other file may be data that changes, or hold a secret, so it is stored only when asked for. */
const PROMPT_LIKE = /\.(md|prompt|j2|jinja2?|hbs|mustache|tmpl)$|(prompt|system|instruction)[^/]*\.(txt|ya?ml)$/i;

/** Of a package's files, those that only its author's tools read, and code, which is in the bundle. */
const NOT_DATA = /\.(map|[cm]?[jt]sx?|tsbuildinfo|node)$|^(readme|changelog|history|licen[cs]e)[^/]*$/i;

export const npmPackageOf = (path: string): string | undefined => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0];

const isInside = (root: string, path: string): boolean => !relative(root, path).startsWith("..");

const search = (cwd: string, patterns: readonly string[]): Promise<string[]> =>
  glob([...patterns], { cwd, ignore: ["**/node_modules/**", "runs/**"], followSymbolicLinks: false });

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
      .filter((path) => sizeOf(path) !== undefined),
  );
}

/** The files to store with a workflow, relative to `root`: those that `globs` match, and its prompts. Never `.env`. */
export async function filesToInclude(
  root: string,
  sources: ReadonlyMap<string, string>,
  globs: readonly string[],
): Promise<string[]> {
  const named = namedPrompts(root, sources).filter((path) => isInside(root, path));
  const found = [...(await search(root, PROMPT_FOLDERS)), ...named.map((path) => relative(root, path))];
  for (const pattern of globs) {
    const matches = await search(root, [pattern]);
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

function packageAround(path: string): string | undefined {
  const folder = dirname(path);
  if (folder === path) return undefined;
  return existsSync(join(folder, "package.json")) ? folder : packageAround(folder);
}

/** A workspace's other packages are the user's own code, so the rule for prompts holds for them too. */
async function workspacePrompts(root: string, sources: ReadonlyMap<string, string>): Promise<string[]> {
  const outside = new Map([...sources].filter(([path]) => !isInside(root, path)));
  const found = namedPrompts(root, outside);
  for (const folder of new Set([...outside.keys()].map(packageAround))) {
    if (folder === undefined || isInside(folder, root)) continue;
    for (const path of await search(folder, PROMPT_FOLDERS)) found.push(join(folder, path));
  }
  return found.filter((path) => !isInside(root, path));
}

/**
 * The absolute paths of the files that the project's packages may read: all the data of each npm package that asks
 * where it is. A package whose data would pass the limit is named in `tooLarge`, and reads from the project's folder.
 */
export async function packageFilesOf(
  root: string,
  { sources, locating }: Record<"sources" | "locating", ReadonlyMap<string, string>>,
): Promise<{ paths: string[]; tooLarge: string[] }> {
  const quoted = new Map<string, Set<string>>();
  for (const [path, text] of locating) {
    const folder = npmPackageOf(path) as string;
    const names = quoted.get(folder) ?? new Set();
    // A script that is named where the module locates a file, such as a worker's, is read as data.
    for (const line of text.split("\n").filter((line) => /readFile|import\.meta|__dirname|\.resolve\(/.test(line))) {
      for (const [, name = ""] of line.matchAll(QUOTED_PATH)) names.add(basename(name));
    }
    quoted.set(folder, names);
  }
  const paths = await workspacePrompts(root, sources);
  const tooLarge: string[] = [];
  let roomBytes = MAX_INCLUDED_BYTES;
  for (const folder of [...quoted.keys()].sort()) {
    const files = (await glob("**", { cwd: folder, ignore: ["**/node_modules/**"], followSymbolicLinks: false }))
      .filter((path) => !NOT_DATA.test(path) || quoted.get(folder)?.has(basename(path)))
      .map((path) => join(folder, path));
    const bytes = files.reduce((sum, path) => sum + (sizeOf(path) ?? 0), 0);
    if (bytes > roomBytes) tooLarge.push(folder.replace(/^.*node_modules\//, ""));
    else {
      roomBytes -= bytes;
      for (const path of files) paths.push(path);
    }
  }
  return { paths: [...new Set(paths)].sort(), tooLarge };
}
