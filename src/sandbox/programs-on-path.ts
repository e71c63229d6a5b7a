// What must be shown of this host for a program to run: its file, the links that lead to it, and the installation
// that it belongs to. Only the usual parts of an installation are taken, since its settings may hold credentials.
import { existsSync, lstatSync, readdirSync, readlinkSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { holdsCredential, smallText } from "../workspace/credentials.ts";
import { isWithin } from "./mounts.ts";
import { WORKSPACE_MOUNT } from "./sandbox.ts";

const PARTS = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share"];

/** bubblewrap always shows these. */
export const SYSTEM_FOLDERS = ["", "/usr", "/usr/local"].flatMap((prefix) => PARTS.map((name) => `${prefix}/${name}`));

export const isSystem = (path: string): boolean => SYSTEM_FOLDERS.some((folder) => isWithin(path, folder));

/** Further parts, by the file that shows what kind of installation it is. */
const PARTS_BY_MARKER: Record<string, string[]> = {
  "pyvenv.cfg": ["pyvenv.cfg"],
  "conda-meta": ["ssl", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"],
  // Go and a JDK keep no settings of the user's.
  "pkg/tool": ["."],
  "lib/modules": ["."],
  "bin/m2.conf": ["boot", "conf/logging"],
  Cellar: ["Cellar", "opt"],
  // pyenv, rbenv and their kin.
  shims: ["shims", "versions", "version", "plugins", "pyenv.d", "rbenv.d"],
};

/** Real folders in the sandbox, though the host may have links there. */
const RESERVED = ["/home", "/tmp", "/run", "/etc", WORKSPACE_MOUNT];

const MAX_LINKS = 40;
const MAX_LOOSE_PROGRAMS = 256;

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

function isProgram(path: string): boolean {
  const stat = existsSync(path) ? statSync(path) : undefined;
  return stat?.isFile() === true && (stat.mode & 0o111) !== 0;
}

export const programIn = (name: string, folders: readonly string[]): string | undefined =>
  folders.map((folder) => join(folder, name)).find(isProgram);

export class Exposure {
  /** Real paths, to be shown read-only. */
  readonly paths = new Set<string>();
  readonly links = new Map<string, string>();
  readonly hidden: string[] = [];
  readonly installations = new Set<string>();

  /** No folder that holds one of `privateFolders` is ever taken for an installation. */
  constructor(private readonly privateFolders: readonly string[]) {}

  /** Notes every link on the way, and gives the real path. */
  follow(path: string): string {
    const rest = resolve(path).split("/");
    let [real, hops] = ["/", 0];
    for (let name = rest.shift(); name !== undefined; name = rest.shift()) {
      const next = join(real, name);
      if (lstatSync(next).isSymbolicLink() && hops++ < MAX_LINKS) {
        const target = readlinkSync(next);
        if (!RESERVED.includes(next)) this.links.set(next, target);
        else if (rest[0]) this.links.set(join(next, rest[0]), resolve(real, target, rest[0]));
        rest.unshift(...target.split("/"));
        if (target.startsWith("/")) real = "/";
      } else real = next;
    }
    return real;
  }

  add(path: string): void {
    if (!existsSync(path)) return;
    const real = this.follow(path);
    if (real.startsWith("/nix/store/")) this.paths.add("/nix/store");
    else if (!isSystem(real) && !this.isPrivate(real)) this.paths.add(real);
  }

  /** False if `folder` is no installation. */
  addInstallation(folder: string): boolean {
    if (!["lib", "libexec"].some((part) => existsSync(join(folder, part)))) return false;
    const root = this.follow(folder);
    if (this.isPrivate(root) || isSystem(join(root, "bin"))) return false;
    if (this.installations.has(root)) return true;
    this.installations.add(root);
    const further = Object.entries(PARTS_BY_MARKER).filter(([marker]) => existsSync(join(root, marker)));
    for (const part of [...PARTS, ...further.flatMap(([, parts]) => parts)]) this.add(join(root, part));
    for (const name of namesIn(join(root, "bin"))) {
      const path = join(root, "bin", name);
      // People export their keys in a virtual environment's `activate`.
      if (name.includes("activate") && holdsCredential(smallText(path))) this.hidden.push(path);
      if (name.startsWith("python")) this.addProgram(path);
    }
    const base = /^home *= *(.+)$/m.exec(smallText(join(root, "pyvenv.cfg")))?.[1];
    if (base) this.addInstallation(dirname(base.trim()));
    return true;
  }

  addProgram(path: string): void {
    if (!isProgram(path)) return;
    const real = this.follow(path);
    if (isSystem(real) || (basename(dirname(real)) === "bin" && this.addInstallation(dirname(dirname(real))))) return;
    const modules = /^.*?\/node_modules(?=\/)/.exec(real)?.[0];
    if (modules !== undefined || !holdsCredential(smallText(real))) this.add(modules ?? real);
  }

  /** A folder that belongs to no installation, such as `~/bin`, may hold anything, so only its programs are shown. */
  addFolderOnPath(folder: string): void {
    const real = this.follow(folder);
    if (["bin", "shims"].includes(basename(real)) && this.addInstallation(dirname(real))) return;
    if ([...this.paths].some((shown) => isWithin(real, shown))) return;
    const paths = namesIn(real).map((name) => join(real, name));
    for (const program of paths.filter(isProgram).slice(0, MAX_LOOSE_PROGRAMS)) this.addProgram(program);
    // One mount starts sooner than many.
    if (paths.length > 1 && paths.every((path) => this.paths.has(path) || this.links.has(path))) this.add(real);
  }

  private isPrivate(path: string): boolean {
    return this.privateFolders.some((folder) => isWithin(folder, path));
  }
}
