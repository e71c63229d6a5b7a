import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openSandbox } from "../../src/sandbox/open.ts";
import { project } from "../support/cli.ts";
import { freshDatabase } from "../support/databases.ts";
import { tempFolder, writeFiles } from "../support/folders.ts";
import { modelServer } from "../support/model-server.ts";
import { sandboxSpec, TEST_IMAGE, uniqueTag } from "../support/sandboxes.ts";

const noEngine = () => ({ DOCKER_HOST: `unix://${tempFolder()}/none.sock` });

test("image build makes an image in which trials run", async (context) => {
  const spec = sandboxSpec(context, "docker");
  const tag = uniqueTag();

  expect(await project().json("image", "build", "--from", TEST_IMAGE, "--tag", tag)).toEqual({
    image: tag,
    from: TEST_IMAGE,
  });

  const box = await openSandbox({ ...spec, image: tag }, tempFolder());
  onTestFinished(() => box.close());
  expect((await box.exec("git init -q && node -p 1 && python -c 'print(2)'")).stdout).toBe("1\n2\n");
});

test("image build without an engine, or with a name that is none, is bad input", async () => {
  const { cli } = project({ env: noEngine() });

  expect(await cli("image", "build")).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("No Docker engine"),
  });
  expect(await cli("image", "build", "--from", "a\nRUN b")).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("image's name"),
  });
});

/** A machine whose PATH holds only the given programs, and the few that a sandbox needs. */
function machine(env = {}) {
  const bin = tempFolder();
  const ran = join(bin, "ran");
  for (const name of ["sh", "touch", "cp", "cat", "mkdir", "chmod"])
    symlinkSync(execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).trim(), join(bin, name));
  writeFileSync(join(bin, "claude"), `#!/bin/sh\ntouch ${ran}\n`, { mode: 0o755 });
  return { ...project({ env: { ...noEngine(), PATH: bin, ...env } }), ran };
}

const byName = ({ checks }) => Object.fromEntries(checks.map((check) => [check.name, check]));

test("doctor says what to do about what is missing, runs no proposer, shows no key and makes no file", async () => {
  const { json, folder, ran } = machine({ OPENAI_API_KEY: "sk-planted" });

  const report = await json("doctor");

  expect(report.ok).toBe(true);
  expect(byName(report)).toMatchObject({
    sqlite: { ok: true, in_use: true },
    auto: { ok: false, in_use: false, detail: expect.stringContaining("apt install bubblewrap") },
    subprocess: { ok: true, in_use: false, detail: "no security boundary; commands find node" },
    bubblewrap: { ok: false, detail: expect.stringContaining("--sandbox docker") },
    docker: { ok: false, detail: expect.stringContaining("set DOCKER_HOST") },
    claude: { ok: true },
    harbor: { ok: false },
    ANTHROPIC_API_KEY: { ok: false },
    OPENAI_API_KEY: { ok: true },
  });
  expect(JSON.stringify(report)).not.toContain("planted");
  expect([existsSync(ran), readdirSync(folder)]).toEqual([false, []]);
});

test("with neither bubblewrap nor Docker, solve refuses a real model in two lines and runs the scripted one", async () => {
  const { cli } = machine();
  const flags = ["--model", "openai/any", "--base-url", (await modelServer()).baseUrl];

  const [real, scripted] = await Promise.all([
    cli("solve", "Fix it.", ...flags),
    cli("solve", "Fix it.", "--model", "scripted"),
  ]);

  expect(real.exitCode).toBe(2);
  expect(real.stderr.split("\n")).toEqual([
    expect.stringMatching(/needs an isolating sandbox, but bubblewrap .* and no Docker engine answers/),
    expect.stringMatching(/meta-harness image build.*--sandbox subprocess/),
  ]);
  expect(scripted.stdout).toContain("fixture: the scripted model");
});

test("there the starter project runs, but not on a real model or with a harness that a proposer wrote", async () => {
  const { cli, json, folder } = machine();
  await cli("init");
  writeFiles(folder, {
    "propose.sh": `cp -R candidates/baseline/source proposals/new; echo "export {};" >>proposals/new/harness.ts
      echo '{"candidates": [{"name": "new", "hypothesis": "It helps."}]}' >pending_eval.json`,
  });
  const proposer = `command:sh ${folder}/propose.sh`;
  await json("loop", "--mock-bench", "--budget", "1", "--proposer", proposer, "--run-name", "s");

  const [starter, ...refused] = await Promise.all([
    json("benchmark", "--limit", "1", "--run-name", "b"),
    cli("benchmark", "--model", "openai/any", "--base-url", (await modelServer()).baseUrl),
    cli("benchmark", "--harness", "s/new"),
  ]);

  expect(starter).toMatchObject({ unscored: 0, sandbox: "subprocess", fixture: true });
  const trial = (await json("branches", "b")).at(-1).branch_id;
  refused.push(await cli("fork", `${trial}@1`, "--harness", "s/new"));
  expect((await cli("fork", `${trial}@1`, "--harness", "harness", "--detach")).exitCode).toBe(0);
  for (const each of refused) {
    expect(each).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/^.*needs an isolating sandbox.*\n.*$/) });
  }
});

test("sandbox = subprocess at the top of the config is refused, unless a command's table or a flag chooses", async () => {
  const config = 'sandbox = "subprocess"\n[doctor]\nsandbox = "subprocess"\n';
  const { cli } = project({ files: { "meta-harness.toml": config } });

  const [refused, flagged, chosen] = await Promise.all([
    cli("solve", " "),
    cli("solve", " ", "--sandbox", "subprocess"),
    cli("doctor"),
  ]);

  expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/Delete that line.*under \[solve\]/) });
  expect(flagged.stderr).toContain("The instruction is empty");
  expect(chosen.stdout).toContain("subprocess (in use)");
});

test("doctor exits 1 when the database or the sandbox in use does not work", async () => {
  const db = join(tempFolder({ "notes.txt": "not a database" }), "notes.txt");

  const { exitCode, stdout } = await machine().cli("doctor", "--db", db, "--sandbox", "docker");

  expect(exitCode).toBe(1);
  expect(stdout).toMatch(/FAILED +store +sqlite.*FAILED +sandbox +docker/s);
});

test("doctor finds Postgres, bubblewrap and Docker working", async (context) => {
  sandboxSpec(context, "bubblewrap");
  const { image } = sandboxSpec(context, "docker");

  const report = await project({ db: await freshDatabase(context, "postgres") }).json("doctor", "--image", image);

  expect(byName(report)).toMatchObject({
    postgres: { ok: true, in_use: true },
    bubblewrap: { ok: true, in_use: false },
    docker: { ok: true, in_use: true, detail: "isolated; commands find bash, git, node, python3, python" },
  });
});
