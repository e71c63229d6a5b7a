import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openSandbox } from "../../src/sandbox/open.ts";
import { project } from "../support/cli.ts";
import { freshDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folders.ts";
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
  for (const name of ["sh", "touch"])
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
    subprocess: { ok: true, in_use: true, detail: "no security boundary; commands find node" },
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
    bubblewrap: { ok: true },
    docker: { ok: true, detail: "isolated; commands find bash, git, node, python3" },
  });
});
