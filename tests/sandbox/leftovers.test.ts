import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { buildSync } from "esbuild";
import { execa } from "execa";
import { expect, onTestFinished, test, vi } from "vitest";
import { connectEngine, OWNER_LABEL } from "../../src/sandbox/docker-engine.ts";
import { currentProcess, identityOf } from "../../src/sandbox/host-process.ts";
import { removeLeftovers } from "../../src/sandbox/leftovers.ts";
import { RECORDS, scratchRoot } from "../../src/sandbox/scratch.ts";
import { eventually } from "../support/cli.ts";
import { tempFolder } from "../support/folders.ts";
import { hasProgram, needs } from "../support/needs.ts";
import { containersOf, DOCKER_HOST, sandboxSpec, TEST_IMAGE, uniqueSleep } from "../support/sandboxes.ts";

function privateScratchRoot() {
  vi.stubEnv("TMPDIR", tempFolder());
  onTestFinished(() => vi.unstubAllEnvs());
  return scratchRoot();
}

/** A process that runs one shell script as an outside program. */
function owner(script, cwd, options = { graceMs: 300 }) {
  const contents = `import { runProgram } from "./src/sandbox/program.ts";
    await runProgram("sh", ["-c", process.argv[1]], { cwd: process.argv[2], ...${JSON.stringify(options)} });`;
  const root = resolve(import.meta.dirname, "../..");
  const stdin = { contents, resolveDir: root };
  const [{ text }] = buildSync({
    stdin,
    bundle: true,
    format: "esm",
    platform: "node",
    packages: "external",
    write: false,
  }).outputFiles;
  const child = execa(process.execPath, ["--input-type=module", "-e", text, script, cwd], { cwd: root, reject: false });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

test("a dead process's program gets SIGTERM at once and is then killed; a stopped process keeps its own", async (context) => {
  needs(context, process.platform === "linux", "Linux");
  const cwd = tempFolder();
  const root = privateScratchRoot();
  const [stubborn, kept] = [uniqueSleep(), uniqueSleep()];
  const deaf = `(trap '' TERM; exec env -i ${stubborn.sleep}) & setsid ${stubborn.sleep} &`;
  const dying = owner(`trap 'touch told' TERM; ${deaf} wait; wait`, cwd);
  const stopped = owner(kept.sleep, cwd);
  await eventually(() => stubborn.sleepers() === 2 && kept.sleepers() === 1);
  await eventually(
    () =>
      existsSync(join(root, identityOf(dying.pid), RECORDS)) &&
      readdirSync(join(root, identityOf(dying.pid), RECORDS)).length,
  );

  stopped.kill("SIGSTOP");
  dying.kill("SIGKILL");
  await dying;
  await eventually(() => existsSync(join(cwd, "told")));
  expect(stubborn.sleepers()).toBe(2);

  expect(await removeLeftovers()).toEqual({ removed: 1, problems: [] });
  expect([stubborn.sleepers(), kept.sleepers()]).toEqual([0, 1]);
  expect(readdirSync(root)).toEqual([identityOf(stopped.pid)]);
});

test("a program from which paths are hidden also gets to clean up, though the next worker has started", async (context) => {
  needs(context, hasProgram("bwrap"), "bubblewrap");
  const cwd = tempFolder();
  const root = privateScratchRoot();
  const { sleep, sleepers } = uniqueSleep();
  const dying = owner(`trap 'sleep 0.5; touch cleaned' TERM; ${sleep} & wait`, cwd, { hide: [], graceMs: 60_000 });
  const records = join(root, identityOf(dying.pid), RECORDS);
  await eventually(() => sleepers() === 1 && existsSync(records) && readdirSync(records).length > 0);

  dying.kill("SIGKILL");
  await dying;

  expect(await removeLeftovers()).toEqual({ removed: 1, problems: [] });
  expect([readdirSync(cwd), sleepers()]).toEqual([["cleaned"], 0]);
});

test("the folders of an earlier boot go; those of another host or namespace stay", async () => {
  const root = privateScratchRoot();
  const [host, boot, namespace] = currentProcess().split("-");
  const staying = [`other-${boot}-${namespace}-1-0`, `${host}-${boot}-other-1-0`, "notes"];
  for (const name of [...staying, `${host}-earlier-${namespace}-1-0`]) mkdirSync(join(root, name));

  expect(await removeLeftovers()).toEqual({ removed: 1, problems: [] });

  expect(readdirSync(root).sort()).toEqual(staying.sort());
});

test("a container that its dead owner never started is removed", async (context) => {
  sandboxSpec(context, "docker");
  const dead = `${currentProcess()}0`;
  const records = join(privateScratchRoot(), dead, RECORDS);
  mkdirSync(records, { recursive: true });
  writeFileSync(join(records, "container-0"), DOCKER_HOST);
  await (await connectEngine()).createContainer({ Image: TEST_IMAGE, Labels: { [OWNER_LABEL]: dead } });
  expect(await containersOf(dead)).toHaveLength(1);

  await Promise.all([removeLeftovers(), removeLeftovers()]);

  expect(await containersOf(dead)).toEqual([]);
  expect(existsSync(records)).toBe(false);
});
