import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { InputError } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import type { Blobs } from "../../store/blobs.ts";
import { buildTree, type FileSpec } from "../../workspace/tree.ts";
import type { WorkflowRef } from "../client-api.ts";
import { bundle } from "./bundle.ts";
import { BUNDLE_FILE, FILES_FOLDER, MANIFEST_FILE, type Manifest } from "./format.ts";
import { filesToInclude } from "./includes.ts";
import { checkLangChainVersions } from "./versions.ts";

export interface BundleOptions {
  /** Globs of files that the code reads. */
  include?: readonly string[];
  /** Where to find packages that the project does not have. */
  fallbackModules?: string;
}

interface Build {
  tree: string;
  blobs: Map<string, Buffer>;
  exports: string[] | undefined;
  included: string[];
  startedAt: number;
  /** What it was made from. */
  paths: string[];
}

/** File times are coarser than the clock. */
const CLOCK_SLACK_MS = 50;

/** A server that starts the same file again and again builds it only when it has changed. */
const builds = new Map<string, Promise<Build>>();

/** `FILE:name` picks an export. */
function splitTarget(target: string): { entry: string; name: string | undefined } {
  const [, file, name] = existsSync(target) ? [] : (/^(.+):([\w$]+)$/.exec(target) ?? []);
  const entry = resolve(file ?? target);
  if (statSync(entry, { throwIfNoEntry: false })?.isFile()) return { entry, name };
  throw new InputError("no_such_file", `There is no file ${file ?? target}. Give the path of a workflow's file.`);
}

function chooseExport(exports: readonly string[] | undefined, name: string | undefined, file: string): string {
  if (!exports) return name ?? "default";
  const chosen = name ?? (exports.includes("graph") && !exports.includes("default") ? "graph" : "default");
  if (exports.includes(chosen)) return chosen;
  const offer =
    exports.length > 0 ? `Pick one with ${file}:NAME, from: ${exports.join(", ")}.` : "Export a graph or a workflow.";
  throw new InputError("no_such_export", `${file} has no ${name ? `export "${name}"` : "default export"}. ${offer}`);
}

async function buildCode(
  entry: string,
  root: string,
  { include = [], fallbackModules }: BundleOptions,
): Promise<Build> {
  const startedAt = Date.now();
  const { code, exports, hostModules, sources } = await bundle(entry, root, fallbackModules);
  checkLangChainVersions(entry, hostModules);
  const included = await filesToInclude(root, sources, include);
  const manifest: Manifest = { entry, root, cwd: process.cwd(), hostModules: [...hostModules].sort(), included };
  const files = new Map<string, FileSpec>([
    [BUNDLE_FILE, code],
    [MANIFEST_FILE, JSON.stringify(manifest)],
    ...included.map((path): [string, FileSpec] => [`${FILES_FOLDER}/${path}`, readFileSync(join(root, path))]),
  ]);
  const blobs = new Map<string, Buffer>();
  const collector: Blobs = {
    get: async (hashes) => hashes.map((hash) => blobs.get(hash) as Buffer),
    async put(bytes) {
      const hash = hashOf(bytes);
      blobs.set(hash, Buffer.from(bytes));
      return hash;
    },
  };
  const data = included.flatMap((path) => [join(root, path), dirname(join(root, path))]);
  const paths = [...new Set([...sources.keys(), ...data])];
  return { tree: await buildTree(collector, files), blobs, exports, included, startedAt, paths };
}

const isCurrent = ({ paths, startedAt }: Build): boolean =>
  paths.every((path) => (statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? startedAt) < startedAt - CLOCK_SLACK_MS);

async function currentBuild(entry: string, root: string, options: BundleOptions): Promise<Build> {
  const key = JSON.stringify([entry, process.cwd(), options]);
  const earlier = builds.has(key) ? await builds.get(key)?.catch(() => undefined) : undefined;
  if (earlier && isCurrent(earlier)) return earlier;
  const building = buildCode(entry, root, options);
  builds.set(key, building);
  return building;
}

/** Stores a workflow's code, its packages and the files that it reads, so that any worker can run it. */
export async function storeCode(
  blobs: Blobs,
  target: string,
  options: BundleOptions = {},
): Promise<{ workflow: Extract<WorkflowRef, { code: string }>; included: string[] }> {
  const { entry, name } = splitTarget(target);
  const root = relative(process.cwd(), entry).startsWith("..") ? dirname(entry) : process.cwd();
  const file = relative(root, entry);
  const built = await currentBuild(entry, root, options);
  const workflow = { code: built.tree, export: chooseExport(built.exports, name, file), file };
  for (const bytes of built.blobs.values()) await blobs.put(bytes);
  return { workflow, included: built.included };
}
