// Which paths of the host an isolating sandbox shows, and where.
import { existsSync, realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { type Access, SandboxError } from "./sandbox.ts";

export interface Mount {
  from: string;
  to: string;
}

/** A path inside the sandbox that is covered by an empty folder or file. */
export interface Mask {
  path: string;
  isFolder: boolean;
}

export const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);

export const realPaths = (paths: readonly string[]): string[] =>
  paths.filter((path) => existsSync(path)).map((path) => realpathSync(path));

export function readOnlyMounts({ readOnly = [] }: Access): Mount[] {
  return readOnly.map((given) => {
    const { from, to } = typeof given === "string" ? { from: given, to: resolve(given) } : given;
    if (!existsSync(from)) throw new SandboxError(`${from} cannot be mounted, since it does not exist.`);
    return { from: realpathSync(from), to };
  });
}

/** Every place where one of the mounts would show a hidden path. */
export function masksFor(hidden: readonly string[], mounts: readonly Mount[]): Mask[] {
  const masks = realPaths(hidden).flatMap((path) =>
    mounts
      .filter(({ from }) => isWithin(path, from))
      .map(({ from, to }) => ({ path: to + path.slice(from.length), isFolder: statSync(path).isDirectory() })),
  );
  const unique = [...new Map(masks.map((mask) => [mask.path, mask])).values()];
  const covers = (outer: Mask, { path }: Mask): boolean =>
    path !== outer.path &&
    isWithin(path, outer.path) &&
    !mounts.some(({ to }) => to !== outer.path && isWithin(to, outer.path) && isWithin(path, to));
  return unique.filter((mask) => !unique.some((outer) => covers(outer, mask)));
}

/** Where the innermost mount that holds a path of the host shows it. */
export function pathThrough(mounts: readonly Mount[], hostPath: string): string {
  const path = realPaths([hostPath])[0] ?? resolve(hostPath);
  const [mount] = mounts.filter(({ from }) => isWithin(path, from)).sort((a, b) => b.from.length - a.from.length);
  return mount ? mount.to + path.slice(mount.from.length) : path;
}
