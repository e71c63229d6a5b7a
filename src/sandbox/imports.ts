// Makes imports in a sandbox find the project's packages, with the sandbox's copy of the user's code in place of the
// original. Otherwise an editable install or a linked package would run the original, whatever the copy holds.
import { existsSync, mkdirSync, statSync, symlinkSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative } from "node:path";
import { hashOf } from "../base/hash.ts";
import { smallText } from "../workspace/credentials.ts";
import { isWithin, realPaths } from "./mounts.ts";
import { namesIn } from "./programs-on-path.ts";
import type { Access } from "./sandbox.ts";
import { ownScratch } from "./scratch.ts";
import type { Toolchains } from "./toolchains.ts";

/** Both are real paths of the host. */
export interface Shadow {
  original: string;
  copy: string;
}

/** A path of the host as commands see it. */
type PathTo = (hostPath: string) => string;

/** Unless told otherwise, the sandbox's folder may be a copy of the project. */
export function shadowOf({ shadow, project = process.cwd() }: Access, folder: string): Shadow {
  const real = (path: string): string => realPaths([path])[0] ?? path;
  return { original: real(shadow?.original ?? project), copy: real(shadow?.copy ?? folder) };
}

/** The folders that editable installs put on Python's path: in `.pth` files, or in the finders of setuptools. */
function editableRoots(sitePackages: readonly string[]): string[] {
  const roots = sitePackages.flatMap((site) =>
    namesIn(site).flatMap((name) => {
      if (name.endsWith(".pth")) return smallText(join(site, name)).split(/\r?\n/).filter(isAbsolute);
      if (!/^__editable__.*finder\.py$/.test(name)) return [];
      const mapping = /^MAPPING.*$/m.exec(smallText(join(site, name)))?.[0] ?? "";
      return [...mapping.matchAll(/'([^'.]+)': '(\/[^']+)'/g)].map(([, , path]) => dirname(path as string));
    }),
  );
  return [...new Set(realPaths(roots))];
}

/** Mirrors `root` with links, down to the original, which is a package inside it. */
function linkPackage(root: string, mirror: string, shadow: Shadow, pathTo: PathTo): void {
  mkdirSync(mirror, { recursive: true });
  for (const name of namesIn(root)) {
    const path = join(root, name);
    if (path !== shadow.original && isWithin(shadow.original, path))
      linkPackage(path, join(mirror, name), shadow, pathTo);
    else symlinkSync(pathTo(path === shadow.original ? shadow.copy : path), join(mirror, name));
  }
}

/** The folders for `PYTHONPATH`. Links are made in `linkFolder`, which commands must be able to read. */
export function pythonPath({ sitePackages }: Toolchains, shadow: Shadow, linkFolder: string, pathTo: PathTo): string[] {
  return editableRoots(sitePackages).flatMap((root, index) => {
    if (isWithin(root, shadow.original)) return pathTo(join(shadow.copy, relative(shadow.original, root)));
    if (!isWithin(shadow.original, root)) return [];
    linkPackage(root, join(linkFolder, `python-${index}`), shadow, pathTo);
    return pathTo(join(linkFolder, `python-${index}`));
  });
}

/** Tools write to these folders of `node_modules`. */
export const NODE_CACHES = [".cache", ".vite", ".vite-temp"];

const packagesIn = (folder: string): string[] =>
  namesIn(folder)
    .filter((name) => !name.startsWith("."))
    .flatMap((name) => (name.startsWith("@") ? namesIn(join(folder, name)).map((inner) => join(name, inner)) : name));

let packages: { key: string; byName: Map<string, string>; linked: string[] } | undefined;

/** A folder of links to the packages of every `node_modules` above the code. Sandboxes share it, read-only. */
export function mergedNodeModules({ nodeModules }: Toolchains, shadow: Shadow, pathTo: PathTo): string | undefined {
  if (nodeModules.length === 0) return undefined;
  const key = JSON.stringify(
    nodeModules.map((folder) => [folder, statSync(folder, { throwIfNoEntry: false })?.mtimeMs]),
  );
  if (packages?.key !== key) {
    const found = nodeModules
      .toReversed()
      .flatMap((folder) =>
        packagesIn(folder).flatMap((name) => realPaths([join(folder, name)]).map((path) => [name, path] as const)),
      );
    const byName = new Map(found);
    packages = { key, byName, linked: [...byName.values()].filter((path) => !path.includes("/node_modules/")) };
  }
  const inCopy = (path: string): string => pathTo(join(shadow.copy, relative(shadow.original, path)));
  const copies = new Map(
    packages.linked.filter((path) => isWithin(path, shadow.original)).map((path) => [path, inCopy(path)]),
  );
  const merged = join(ownScratch(), `modules-${hashOf(JSON.stringify([key, [...copies]])).slice(0, 12)}`);
  if (existsSync(merged)) return merged;
  for (const name of NODE_CACHES) mkdirSync(join(merged, name), { recursive: true });
  for (const [name, path] of packages.byName) {
    if (basename(name) !== name) mkdirSync(join(merged, dirname(name)), { recursive: true });
    symlinkSync(copies.get(path) ?? pathTo(path), join(merged, name));
  }
  return merged;
}

/** The toolchains' variables under a command's own. Search paths for imports are joined, not replaced. */
export function withToolchains(base: Record<string, string>, own: Record<string, string> = {}): Record<string, string> {
  const joined = own.PYTHONPATH && base.PYTHONPATH ? { PYTHONPATH: `${own.PYTHONPATH}:${base.PYTHONPATH}` } : undefined;
  return { ...base, ...own, ...joined };
}
