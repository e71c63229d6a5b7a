// What works on this machine. Nothing here calls an outside service, runs a proposer or shows a key.
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { PROVIDERS, providerOf } from "../model/providers.ts";
import { canOverlay } from "../sandbox/bubblewrap.ts";
import { openSandbox, resolveSandbox } from "../sandbox/open.ts";
import { programIn } from "../sandbox/programs-on-path.ts";
import {
  type ExecResult,
  SANDBOX_MODES,
  type SandboxChoice,
  type SandboxMode,
  type SandboxSpec,
} from "../sandbox/sandbox.ts";
import { removeFolder, scratchFolder } from "../sandbox/scratch.ts";
import { findToolchains, TOOLS } from "../sandbox/toolchains.ts";
import { databaseLocation, isPostgresUrl } from "../store/open.ts";
import { openClient } from "./client.ts";

export interface Check {
  area: "store" | "sandbox" | "toolchain" | "proposer" | "evaluator" | "key";
  name: string;
  ok: boolean;
  /** Whether the present settings depend on it. */
  inUse: boolean;
  /** What was found or, if it is not `ok`, what to do. */
  detail: string;
}

export interface DoctorOptions {
  db?: string;
  sandbox?: SandboxChoice;
  image?: string;
}

const ISOLATION: Record<SandboxMode, string> = {
  subprocess: "no security boundary",
  bubblewrap: "isolated",
  docker: "isolated",
};

const VERSION_FLAGS = {
  node: "--version",
  python3: "--version",
  uv: "--version",
  go: "version",
  cargo: "--version",
  java: "-version",
  ruby: "--version",
};

/** `probe` gives what it found, or throws what to do. */
async function check(
  area: Check["area"],
  name: string,
  inUse: boolean,
  probe: () => string | Promise<string>,
): Promise<Check> {
  try {
    return { area, name, ok: true, inUse, detail: await probe() };
  } catch (error) {
    return { area, name, ok: false, inUse, detail: messageOf(error) };
  }
}

async function inScratch<Result>(work: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = scratchFolder("doctor");
  try {
    return await work(folder);
  } finally {
    await removeFolder(folder);
  }
}

async function readFrom(db: string): Promise<void> {
  const client = await openClient({ db });
  try {
    await client.runs({ limit: 1 });
  } finally {
    await client.close();
  }
}

async function probeSqlite(path: string | undefined): Promise<string> {
  if (path !== undefined && existsSync(path)) return readFrom(path).then(() => path);
  await inScratch((folder) => readFrom(join(folder, "probe.db")).then(() => ""));
  if (path === undefined) return "works";
  let parent = path;
  while (!existsSync(parent)) parent = dirname(parent);
  if (statSync(parent).isDirectory() && mayUse(parent, constants.W_OK)) return `${path} will be made on first use`;
  throw new Error(`${path} cannot be made, since ${parent} is not a writable folder. Name another with --db.`);
}

async function probePostgres(url: string | undefined): Promise<string> {
  if (url === undefined) throw new Error("Needed only for workers on several hosts: give --db postgres://…");
  await readFrom(url);
  return "connected";
}

function runIn(spec: SandboxSpec, command: string): Promise<ExecResult> {
  return inScratch(async (folder) => {
    const box = await openSandbox(spec, folder);
    try {
      return await box.exec(command, { timeoutMs: 30_000 });
    } finally {
      await box.close();
    }
  });
}

async function probeSandbox(mode: SandboxMode, image: string | undefined): Promise<string> {
  const script = `touch probe && for name in ${TOOLS.join(" ")}; do ! command -v $name >/dev/null || echo $name; done`;
  const { stdout, stderr, exitCode } = await runIn({ mode, image }, script);
  if (exitCode !== 0) throw new Error(`A test command failed (${stderr.trim()}). Use another --sandbox.`);
  return `${ISOLATION[mode]}; commands find ${stdout.trim().split("\n").join(", ") || "none of the usual tools"}`;
}

/** What commands get of this host, outside Docker. Under bubblewrap, each tool is tried where it will run. */
async function checkToolchains(mode: SandboxMode | undefined): Promise<Check[]> {
  if (mode !== "bubblewrap" && mode !== "subprocess") return [];
  const { path, caches, nodeModules } = await findToolchains();
  const found = (name: string, detail: string): Promise<Check> => check("toolchain", name, false, () => detail);
  const tools = Object.entries(VERSION_FLAGS).flatMap(([name, flag]) => {
    const program = programIn(name, path);
    if (program === undefined) return [];
    return check("toolchain", name, false, async () => {
      const { stdout, stderr, exitCode } = await runIn({ mode }, `${name} ${flag}`);
      const [said] = (stdout || stderr).trim().split("\n");
      if (exitCode === 0) return `${program}: ${said}`;
      throw new Error(`${program} does not start under ${mode} (${said}). Use --image with an image that has it.`);
    });
  });
  const others = nodeModules.length > 0 ? [found("node_modules", nodeModules.join(", "))] : [];
  if (mode === "bubblewrap" && caches.length > 0) {
    const isLayered = canOverlay(caches.map(({ from }) => from));
    const shown = caches.filter(({ worksReadOnly }) => isLayered || worksReadOnly).map(({ from }) => from);
    const how = isLayered ? "under a throwaway layer" : "read-only (a writable layer needs bubblewrap 0.11)";
    others.push(found("caches", `${how}: ${shown.join(", ") || "none"}`));
  }
  return Promise.all([...tools, ...others]);
}

function mayUse(path: string, how: number): boolean {
  try {
    accessSync(path, how);
    return true;
  } catch {
    return false;
  }
}

function findProgram(name: string, remedy: string): string {
  const found = programIn(name, (process.env.PATH ?? "").split(delimiter));
  if (found) return `${found} (found, not run)`;
  throw new Error(`${name} is not on PATH. ${remedy}`);
}

export async function diagnose({ db, sandbox, image }: DoctorOptions): Promise<Check[]> {
  // Unless a mode was asked for, a machine that can run only the fixtures is not broken.
  const { mode: inUse } = await resolveSandbox({ mode: sandbox, image }).catch(() => ({ mode: undefined }));
  const location = databaseLocation(db);
  const url = isPostgresUrl(location) ? location : undefined;
  const providers = Object.keys(PROVIDERS).map((name) => providerOf({ id: `${name}/any` }));
  const toolchains = checkToolchains(inUse);
  const checks = await Promise.all([
    check("store", "sqlite", !url, () => probeSqlite(url ? undefined : location)),
    check("store", "postgres", !!url, () => probePostgres(url)),
    check("sandbox", "auto", sandbox === "auto", async () => `chooses ${(await resolveSandbox({ image })).mode}`),
    ...SANDBOX_MODES.map((mode) => check("sandbox", mode, mode === inUse, () => probeSandbox(mode, image))),
    check("proposer", "mock", false, () => "built in (a fixture)"),
    check("proposer", "model", false, () => {
      if (providers.some(({ key }) => key)) return "built in";
      throw new Error("Set one of the keys below, or give --base-url for a server that needs none.");
    }),
    check("proposer", "claude", false, () => findProgram("claude", "Install Claude Code and log in.")),
    check("evaluator", "harbor", false, () => findProgram("harbor", "Install it with: pipx install harbor")),
    ...providers.map(({ name, key, keyName }) =>
      check("key", keyName, false, () => {
        if (key) return "set (not tried)";
        throw new Error(`For --model ${name}/ID, set it in the environment or in .env.`);
      }),
    ),
  ]);
  return checks.toSpliced(checks.findLastIndex(({ area }) => area === "sandbox") + 1, 0, ...(await toolchains));
}
