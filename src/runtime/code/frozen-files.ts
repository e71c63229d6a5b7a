// Stored code reads its files by the paths that they had when it was stored. These wrappers of `fs` and `require` lead
// such reads to the stored copies, so that they give the same bytes on any host and after any edit.
import fs from "node:fs";
import nodeModule from "node:module";
import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { FILES_FOLDER, type Host, type Manifest, PACKAGE_FILES_FOLDER } from "./format.ts";

const READS = ["readFile", "createReadStream", "exists", "stat", "lstat", "access", "readdir", "opendir", "open"];

const opensForWriting = (name: string, flags: unknown): boolean =>
  name.startsWith("open") &&
  (typeof flags === "string" ? !/^rs?$/.test(flags) : typeof flags === "number" && flags > 0);

/** The stored copy of each file, and of each folder that leads to one, by its first path. */
function storedCopies(manifest: Manifest, folder: string): Record<"files" | "folders", Map<string, string>> {
  const files = new Map([
    ...manifest.included.map((path) => [join(manifest.root, path), join(folder, FILES_FOLDER, path)] as const),
    ...(manifest.packageFiles ?? []).map((path) => [path, join(folder, PACKAGE_FILES_FOLDER, path)] as const),
  ]);
  const folders = new Map<string, string>();
  for (const [file, copy] of files) {
    for (let [path, stored] = [dirname(file), dirname(copy)]; stored !== folder && !folders.has(path); ) {
      folders.set(path, stored);
      [path, stored] = [dirname(path), dirname(stored)];
    }
  }
  return { files, folders };
}

/** `folder` holds the restored code. */
export function frozenFiles(manifest: Manifest, folder: string): Pick<Host, "modules" | "requireFrom"> {
  const { files, folders } = storedCopies(manifest, folder);

  function copyOf(target: unknown): string | undefined {
    const path = target instanceof URL ? fileURLToPath(target) : target;
    if (typeof path !== "string") return undefined;
    // The code may have made the path from this worker's folder rather than from the one that it started in.
    for (const first of new Set([resolve(manifest.cwd, path), resolve(manifest.cwd, relative(process.cwd(), path))])) {
      if (files.has(first)) return files.get(first);
      if (folders.has(first) && !fs.existsSync(path)) return folders.get(first);
    }
    return undefined;
  }

  function wrap<Module extends object>(module: Module): Module {
    const copy = { ...module } as Record<string, unknown>;
    for (const name of files.size > 0 ? READS.flatMap((read) => [read, `${read}Sync`]) : []) {
      const read = copy[name];
      if (typeof read !== "function") continue;
      copy[name] = (target: unknown, ...rest: unknown[]) =>
        read((!opensForWriting(name, rest[0]) && copyOf(target)) || target, ...rest);
    }
    return copy as Module;
  }

  const promises = wrap(fs.promises);
  const modules: Host["modules"] = { fs: { ...wrap(fs), promises }, "fs/promises": promises };

  function requireFrom(from: string | URL): NodeJS.Require {
    const real = nodeModule.createRequire(from);
    const base = dirname(String(from).startsWith("file:") ? fileURLToPath(from) : String(from));
    function stored(name: string): string | undefined {
      if (!name.startsWith(".") && !isAbsolute(name)) return undefined;
      return [resolve(base, name), resolve(base, `${name}.json`)].find((path) => files.has(path));
    }
    const load = (name: string): unknown =>
      /^(node:)?fs(\/promises)?$/.test(name) ? modules[name] : real(files.get(stored(name) ?? "") ?? name);
    const locate = (name: string, options?: { paths?: string[] }): string =>
      stored(name) ?? real.resolve(name, options);
    return Object.assign(load, real, { resolve: Object.assign(locate, real.resolve) });
  }

  modules.module = new Proxy(nodeModule, {
    get: (target, key) => (key === "createRequire" ? requireFrom : Reflect.get(target, key)),
  });
  for (const name of Object.keys(modules)) modules[`node:${name}`] = modules[name] as object;
  return { modules, requireFrom };
}
