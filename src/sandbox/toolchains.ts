// Finds the toolchains that the user's shell would find in a project, wherever they are installed, so that a sandbox on
// this host can offer them and nothing else of the home folder.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { smallText } from "../workspace/credentials.ts";
import { isWithin, realPaths } from "./mounts.ts";
import { Exposure, isSystem, namesIn, programIn } from "./programs-on-path.ts";
import type { Access } from "./sandbox.ts";

export interface Cache {
  from: string;
  /** Where its tool looks for it, from the home folder. */
  inHome: string;
  /** Whether its tool can use it without writing to it. */
  worksReadOnly: boolean;
}

export interface Toolchains {
  /** The search path. */
  path: string[];
  env: Record<string, string>;
  /** Real paths, none inside another, and the links outside them that lead there. */
  shown: string[];
  links: [path: string, target: string][];
  hidden: string[];
  caches: Cache[];
  /** Nearest first. */
  nodeModules: string[];
  sitePackages: string[];
}

export const GO_BUILD_CACHE = ".cache/go-build";

/** What `doctor` looks for, and whose links are followed out of the system's folders. */
export const TOOLS = "bash git node npm npx pnpm yarn python3 python uv go cargo java javac mvn gradle ruby".split(" ");

/** The shims of asdf, mise and Volta read settings that stay outside, so each tool is asked where it really is. */
const WHERE_IS: Record<string, string[]> = {
  node: ["-p", "path.dirname(process.execPath)"],
  python3: ["-I", "-c", "import os, sys; print(os.path.dirname(sys.executable))"],
  go: ["env", "GOROOT"],
  rustc: ["--print", "sysroot"],
  ruby: ["-e", 'puts RbConfig::CONFIG["bindir"]'],
};

/** Choices of a version or a place. Nothing else of the worker's environment is passed on. */
const SETTINGS = ["JAVA_HOME", "GOROOT", "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION"];

/** Windows' programs under WSL, and snaps, cannot start in a sandbox. */
const UNUSABLE = /^\/(mnt\/[a-z]|snap)\//;

/** So that a worker notices what is installed while it runs. */
const KEPT_FOR_MS = 30_000;

const foldersUpFrom = (folder: string): string[] =>
  folder === dirname(folder) ? [folder] : [folder, ...foldersUpFrom(dirname(folder))];

function findCaches(home: string): Cache[] {
  const { env } = process;
  const cache = env.XDG_CACHE_HOME || join(home, ".cache");
  const cargo = env.CARGO_HOME || join(home, ".cargo");
  const gradle = env.GRADLE_USER_HOME || join(home, ".gradle");
  const goPath = env.GOPATH?.split(":")[0] || join(home, "go");
  const rows: [from: string, inHome: string, worksReadOnly?: boolean][] = [
    [env.GOMODCACHE || join(goPath, "pkg/mod"), "go/pkg/mod", true],
    [env.GOCACHE || join(cache, "go-build"), GO_BUILD_CACHE, true],
    [join(cargo, "registry"), ".cargo/registry", true],
    [join(cargo, "git"), ".cargo/git", true],
    [env.UV_CACHE_DIR || join(cache, "uv"), ".cache/uv"],
    [join(home, ".npm/_cacache"), ".npm/_cacache"],
    [join(home, ".m2/repository"), ".m2/repository", true],
    [join(gradle, "caches/modules-2"), ".gradle/caches/modules-2"],
    [join(gradle, "wrapper"), ".gradle/wrapper"],
    [env.UV_PYTHON_INSTALL_DIR || join(home, ".local/share/uv/python"), ".local/share/uv/python", true],
    ...namesIn(join(home, ".local/lib"))
      .filter((name) => name.startsWith("python"))
      .map((name): [string, string, boolean] => [join(home, ".local/lib", name), `.local/lib/${name}`, true]),
  ];
  return rows.flatMap(([path, inHome, worksReadOnly = false]) =>
    realPaths([path])
      .filter((from) => !isWithin(home, from))
      .map((from) => ({ from, inHome, worksReadOnly })),
  );
}

async function behindShims(folder: string, project: string): Promise<string[]> {
  const isShims = basename(folder) === "shims" || folder.endsWith("/.volta/bin");
  if (!isShims || existsSync(join(folder, "../versions"))) return [folder];
  const asked = Object.entries(WHERE_IS).map(async ([tool, question]) => {
    const reply = await promisify(execFile)(join(folder, tool), question, { cwd: project, timeout: 10_000 });
    return reply.stdout.trim() + (tool === "go" || tool === "rustc" ? "/bin" : "");
  });
  const found = (await Promise.allSettled(asked)).flatMap((reply) => (reply.status === "fulfilled" ? reply.value : []));
  return found.filter((path) => isAbsolute(path) && existsSync(path));
}

/** The one that is active, else the project's own. */
function virtualEnvironment(folders: readonly string[]): string | undefined {
  const own = folders.flatMap((folder) => [join(folder, ".venv"), join(folder, "venv")]);
  const hasOwnConda = process.env.CONDA_PREFIX && process.env.CONDA_DEFAULT_ENV !== "base";
  const candidates = [process.env.VIRTUAL_ENV ?? [], hasOwnConda ? [] : own].flat();
  return candidates.find((folder) => existsSync(join(folder, "pyvenv.cfg")) && existsSync(join(folder, "bin/python")));
}

function sitePackagesOf(python: string | undefined, version: string | undefined, home: string): string[] {
  const root = python && dirname(dirname(python));
  const chosen = root && (version ?? smallText(join(root, "version"))).trim().split(/[\s:]/)[0];
  const prefixes = [root, root && chosen && join(root, "versions", chosen), join(home, ".local")];
  return prefixes.flatMap((prefix) =>
    prefix
      ? realPaths(
          namesIn(join(prefix, "lib"))
            .filter((name) => name.startsWith("python"))
            .map((name) => join(prefix, "lib", name, "site-packages")),
        )
      : [],
  );
}

/** `folders` are the project's, nearest to the code first. */
async function find(folders: readonly string[]): Promise<Toolchains> {
  const [home = homedir()] = realPaths([homedir()]);
  const upwards = [...new Set(folders.flatMap(foldersUpFrom))].sort((a, b) => b.length - a.length);
  const exposure = new Exposure([home, join(home, ".local"), ...folders]);
  const env: Record<string, string> = {};
  for (const name of SETTINGS) if (process.env[name]) env[name] = process.env[name];

  const nodeModules = realPaths(upwards.map((folder) => join(folder, "node_modules")));
  for (const folder of nodeModules) {
    exposure.add(folder);
    // Build tools keep copies of the project's source here, and our fixtures hold their solutions.
    exposure.hidden.push(...[".cache", ".vite", "meta-harness/fixtures"].map((name) => join(folder, name)));
  }

  // It comes by PATH alone: given VIRTUAL_ENV, uv would install into it and not into the workspace's own.
  const environment = virtualEnvironment(folders);
  const given = (process.env.PATH ?? "").split(":").filter((folder) => isAbsolute(folder) && !UNUSABLE.test(folder));
  const behind = await Promise.all(given.map((folder) => behindShims(folder, folders[0] ?? "/")));
  const wanted = [
    environment ? join(environment, "bin") : [],
    ...behind,
    nodeModules.map((folder) => join(folder, ".bin")),
  ];
  const path = [...new Set(wanted.flat())].filter((folder) => existsSync(folder));
  for (const folder of path) {
    if (!isSystem(exposure.follow(folder))) exposure.addFolderOnPath(folder);
    else
      for (const name of folder.startsWith("/usr/local/") ? namesIn(folder) : TOOLS)
        exposure.addProgram(join(folder, name));
  }
  for (const root of [env.JAVA_HOME, env.GOROOT]) if (root) exposure.addInstallation(root);

  const rustup = process.env.RUSTUP_HOME || join(home, ".rustup");
  if (existsSync(join(rustup, "toolchains"))) {
    env.RUSTUP_HOME = exposure.follow(rustup);
    for (const name of ["toolchains", "settings.toml"]) exposure.add(join(rustup, name));
  }

  // A shim looks for this file above its working folder, which in a sandbox is not the project.
  const pinned = upwards.map((folder) => smallText(join(folder, ".python-version")).trim()).find(Boolean);
  if (pinned) env.PYENV_VERSION ??= pinned.split(/\s+/).join(":");

  const paths = [...exposure.paths];
  const isCovered = (path: string): boolean =>
    isSystem(path) || paths.some((outer) => outer !== path && isWithin(path, outer));
  return {
    path,
    env,
    shown: paths.filter((path) => !isCovered(path)),
    links: [...exposure.links].filter(([path]) => !isCovered(path) && !path.startsWith("/etc/alternatives/")),
    hidden: exposure.hidden,
    caches: findCaches(home),
    nodeModules,
    sitePackages: sitePackagesOf(programIn("python3", path), env.PYENV_VERSION, home),
  };
}

let last: { key: string; foundMs: number; toolchains: Promise<Toolchains> } | undefined;

export function findToolchains({ shadow, project = process.cwd() }: Access = {}): Promise<Toolchains> {
  const folders = shadow ? [shadow.original, project] : [project];
  const key = JSON.stringify([folders, process.env.PATH, process.env.HOME, process.env.VIRTUAL_ENV]);
  if (last?.key !== key || performance.now() - last.foundMs > KEPT_FOR_MS) {
    last = { key, foundMs: performance.now(), toolchains: find(realPaths(folders)) };
  }
  return last.toolchains;
}
