import fs from "node:fs";
import { join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Manifest } from "./format.ts";

const READS = [
  "readFile",
  "readFileSync",
  "createReadStream",
  "existsSync",
  "stat",
  "statSync",
  "access",
  "accessSync",
  "readdir",
  "readdirSync",
];

/** `fs` as a stored workflow sees it: reading an included file gives the stored copy, on any host and after any edit. */
export function frozenFileSystem({ root, cwd, included }: Manifest, storedFolder: string): Record<string, object> {
  const files = new Set(included);

  function redirect(target: unknown): unknown {
    const path = target instanceof URL ? fileURLToPath(target) : target;
    if (typeof path !== "string") return target;
    // The code may have made the path from this worker's folder rather than from the one that it started in.
    for (const absolute of new Set([resolve(cwd, path), resolve(cwd, relative(process.cwd(), path))])) {
      const inside = relative(root, absolute);
      const isLostFolder = (): boolean =>
        included.some((file) => file.startsWith(`${inside}/`)) && !fs.existsSync(path);
      if (files.has(inside) || isLostFolder()) return join(storedFolder, inside);
    }
    return target;
  }

  function wrap<Module extends object>(module: Module): Module {
    const copy = { ...module } as Record<string, unknown>;
    for (const name of files.size > 0 ? READS : []) {
      const read = copy[name];
      if (typeof read === "function")
        copy[name] = (target: unknown, ...rest: unknown[]) => read(redirect(target), ...rest);
    }
    return copy as Module;
  }

  const promises = wrap(fs.promises);
  const wrapped = { ...wrap(fs), promises };
  return { fs: wrapped, "node:fs": wrapped, "fs/promises": promises, "node:fs/promises": promises };
}
