// Turns a workflow's file, or a project's `langgraph.json`, into a tree that any worker can run: a bundle of the code
// and its packages, and the files that they read.
import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { InputError } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import type { Blobs } from "../../store/blobs.ts";
import { buildTree, type FileSpec } from "../../workspace/tree.ts";
import type { CodeRef } from "../client-api.ts";
import { bundle } from "./bundle.ts";
import { BUNDLE_FILE, FILES_FOLDER, MANIFEST_FILE, type Manifest, PACKAGE_FILES_FOLDER } from "./format.ts";
import { filesToInclude, packageFilesOf } from "./includes.ts";
import { checkLangChainVersions } from "./versions.ts";

export interface BundleOptions {
  /** Globs of files that the code reads. */
  include?: readonly string[];
  /** Where to find packages that the project does not have. */
  fallbackModules?: string;
}

export interface BuiltCode {
  tree: string;
  /** The tree's blobs, by hash. */
  blobs: Map<string, Buffer>;
  /** Relative to `root`. */
  file: string;
  root: string;
  exports: string[] | undefined;
  /** For a `langgraph.json`, each graph's description by its id. */
  graphs: Map<string, string | undefined> | undefined;
  /** What the user should know of what was stored. */
  notes: string[];
  startedAt: number;
  /** What it was made from. */
  paths: string[];
}

/** File times are coarser than the clock. */
const CLOCK_SLACK_MS = 50;

/** A server that starts the same file again and again builds it only when it has changed. */
const builds = new Map<string, Promise<BuiltCode>>();

const isApp = (entry: string): boolean => /\.json$/i.test(entry);

/** `FILE:name` picks an export, or a graph of a `langgraph.json`, whose id can be any text. */
export function splitTarget(target: string): { entry: string; name: string | undefined } {
  const [, file, name] = existsSync(target)
    ? []
    : (/^(.+?\.json):(.+)$/i.exec(target) ?? /^(.+):([\w$]+)$/.exec(target) ?? []);
  const entry = resolve(file ?? target);
  if (statSync(entry, { throwIfNoEntry: false })?.isFile()) return { entry, name };
  throw new InputError("no_such_file", `There is no file ${file ?? target}. Give the path of a workflow's file.`);
}

function chooseGraph(ids: readonly string[], name: string | undefined, file: string): string {
  const chosen = name ?? (ids.length === 1 ? ids[0] : undefined);
  if (chosen !== undefined && ids.includes(chosen)) return chosen;
  const problem = name === undefined ? "several graphs" : `no graph "${name}"`;
  throw new InputError(
    "no_such_export",
    `${file} has ${problem}. Pick one with ${file}:GRAPH, from: ${ids.join(", ")}.`,
  );
}

function chooseExport(exports: readonly string[] | undefined, name: string | undefined, file: string): string {
  if (!exports) return name ?? "default";
  const chosen = name ?? (exports.includes("graph") && !exports.includes("default") ? "graph" : "default");
  if (exports.includes(chosen)) return chosen;
  const offer =
    exports.length > 0 ? `Pick one with ${file}:NAME, from: ${exports.join(", ")}.` : "Export a graph or a workflow.";
  throw new InputError("no_such_export", `${file} has no ${name ? `export "${name}"` : "default export"}. ${offer}`);
}

/** The workflow of that name in the code, or the one that goes without saying. */
export function workflowIn({ tree, file, exports, graphs }: BuiltCode, name: string | undefined): CodeRef {
  const chosen = graphs ? chooseGraph([...graphs.keys()], name, file) : chooseExport(exports, name, file);
  return { code: tree, export: chosen, file };
}

async function treeOf(files: Map<string, FileSpec>): Promise<Pick<BuiltCode, "tree" | "blobs">> {
  const blobs = new Map<string, Buffer>();
  const collector: Blobs = {
    get: async (hashes) => hashes.map((hash) => blobs.get(hash) as Buffer),
    async put(bytes) {
      const hash = hashOf(bytes);
      blobs.set(hash, Buffer.from(bytes));
      return hash;
    },
  };
  return { tree: await buildTree(collector, files), blobs };
}

function notesOn(included: readonly string[], tooLarge: readonly string[]): string[] {
  const listed = `${included.slice(0, 5).join(", ")}${included.length > 5 ? ", …" : ""}`;
  return [
    ...(included.length > 0 ? [`Stored with the code: ${listed}`] : []),
    ...tooLarge.map((name) => `The data files of ${name} are too large to store, so every worker needs that package.`),
  ];
}

async function build(entry: string, { include = [], fallbackModules }: BundleOptions): Promise<BuiltCode> {
  const startedAt = Date.now();
  const app = isApp(entry) ? (await import("./app-config.ts")).readAppConfig(entry) : undefined;
  const root = app || relative(process.cwd(), entry).startsWith("..") ? dirname(entry) : process.cwd();
  const bundled = await bundle({ path: entry, source: app?.source }, root, fallbackModules);
  for (const file of app?.files ?? [entry]) checkLangChainVersions(file, bundled.hostModules);
  const included = await filesToInclude(root, bundled.sources, include);
  const { paths: packageFiles, tooLarge } = await packageFilesOf(root, bundled);
  const manifest: Manifest = {
    entry,
    root,
    cwd: app ? root : process.cwd(),
    hostModules: [...bundled.hostModules].sort(),
    included,
    packageFiles,
    app: app && { index: app.index },
  };
  const files = new Map<string, FileSpec>([
    [BUNDLE_FILE, bundled.code],
    [MANIFEST_FILE, JSON.stringify(manifest)],
    ...included.map((path): [string, FileSpec] => [`${FILES_FOLDER}/${path}`, readFileSync(join(root, path))]),
    ...packageFiles.map((path): [string, FileSpec] => [`${PACKAGE_FILES_FOLDER}${path}`, readFileSync(path)]),
  ]);
  const data = included.flatMap((path) => [join(root, path), dirname(join(root, path))]);
  const installed = ["package.json", "node_modules"].map((name) => join(root, name)).filter(existsSync);
  return {
    ...(await treeOf(files)),
    file: relative(root, entry),
    root,
    exports: bundled.exports,
    graphs: app?.graphs,
    notes: notesOn(included, tooLarge),
    startedAt,
    paths: [...new Set([entry, ...bundled.sources.keys(), ...data, ...packageFiles, ...installed])],
  };
}

const isCurrent = ({ paths, startedAt }: BuiltCode): boolean =>
  paths.every((path) => (statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? startedAt) < startedAt - CLOCK_SLACK_MS);

/** `entry` is an absolute path. */
export async function buildCode(entry: string, options: BundleOptions = {}): Promise<BuiltCode> {
  const key = JSON.stringify([entry, process.cwd(), options]);
  const earlier = builds.has(key) ? await builds.get(key)?.catch(() => undefined) : undefined;
  if (earlier && isCurrent(earlier)) return earlier;
  const building = build(entry, options);
  builds.set(key, building);
  return building;
}
