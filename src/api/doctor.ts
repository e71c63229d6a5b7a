// What works on this machine. Nothing here calls an outside service, runs a proposer or shows a key.
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { messageOf } from "../base/errors.ts";
import { providerOf } from "../model/spec.ts";
import { openSandbox, resolveSandbox } from "../sandbox/open.ts";
import { SANDBOX_MODES, type SandboxChoice, type SandboxMode } from "../sandbox/sandbox.ts";
import { removeFolder, scratchFolder } from "../sandbox/scratch.ts";
import { databaseLocation, isPostgresUrl } from "../store/open.ts";
import { openClient } from "./client.ts";

export interface Check {
  area: "store" | "sandbox" | "proposer" | "evaluator" | "key";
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

async function inScratch(work: (folder: string) => Promise<string>): Promise<string> {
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

function probeSandbox(mode: SandboxMode, image: string | undefined): Promise<string> {
  return inScratch(async (folder) => {
    const box = await openSandbox({ mode, image }, folder);
    try {
      const script =
        "touch probe && for name in bash git node python3; do ! command -v $name >/dev/null || echo $name; done";
      const { stdout, stderr, exitCode } = await box.exec(script, { timeoutMs: 30_000 });
      if (exitCode !== 0) throw new Error(`A test command failed (${stderr.trim()}). Use another --sandbox.`);
      return `${ISOLATION[mode]}; commands find ${stdout.trim().split("\n").join(", ") || "no bash, git, node or python3"}`;
    } finally {
      await box.close();
    }
  });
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
  const paths = (process.env.PATH ?? "").split(delimiter).map((folder) => resolve(folder, name));
  const found = paths.find((path) => mayUse(path, constants.X_OK) && statSync(path).isFile());
  if (found) return `${found} (found, not run)`;
  throw new Error(`${name} is not on PATH. ${remedy}`);
}

export async function diagnose({ db, sandbox, image }: DoctorOptions): Promise<Check[]> {
  // Unless a mode was asked for, a machine that can run only the fixtures is not broken.
  const { mode: inUse } = await resolveSandbox({ mode: sandbox, image }).catch(() => ({ mode: undefined }));
  const location = databaseLocation(db);
  const url = isPostgresUrl(location) ? location : undefined;
  const providers = ["anthropic", "openai"].map((name) => providerOf({ id: `${name}/any` }));
  return Promise.all([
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
}
