// What the commands do with users' files, and to them.
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { readEnvFile } from "../../src/base/env-file.ts";
import { readToml } from "../../src/base/toml.ts";
import { project } from "../support/cli.ts";
import { tempFolder } from "../support/folders.ts";

const ECHO = `import { defineWorkflow } from "meta-harness";
  export default defineWorkflow((input, ctx) => ctx.step("echo", () => ({ ...input, env: process.env.GREETING })));`;

const saved = (name, content) => join(tempFolder({ [name]: content }), name);
const modeOf = (...path) => statSync(join(...path)).mode & 0o777;

describe("a .env file", () => {
  test.for([
    "A=1\n   \nB=2\n",
    "A=1\n  # why\nB=2",
    "A=1\rB=2\r",
    "\ufeffexport A = '1'\r\nB=\"2\" # why\r\n",
    "A=1\n\u00a0\nB=2",
  ])("%j gives both settings", (text) => {
    expect(readEnvFile(saved(".env", text))).toEqual({ A: "1", B: "2" });
  });

  test("may hold a value of several lines", () => {
    expect(readEnvFile(saved(".env", 'A="x\n+/ y==\n+/z=="\nB=2'))).toEqual({ A: "x\n+/ y==\n+/z==", B: "2" });
  });

  test.for([
    [Buffer.from("\ufeffA=1", "utf16le"), /\.env .*UTF-16/],
    ["A=1\nset B=2", /\.env, line 2: it is not NAME=value/],
    ["A=\u201c1\u201d", /\.env, line 1: a curly quote/],
  ])("that would lose a setting is refused: %s", ([content, cause]) => {
    expect(() => readEnvFile(saved(".env", content))).toThrow(cause);
  });
});

test.for([
  ['a = 1\nb\u00a0= "x"', /x\.toml, line 2: a no-break space/],
  ["a = \u201cx\u201d", /line 1: a curly quote/],
  [Buffer.from("\ufeffa = 1", "utf16le"), /x\.toml .*UTF-16/],
])("TOML %j is refused with its cause", ([content, cause]) => {
  expect(() => readToml(saved("x.toml", content))).toThrow(cause);
});

test("run reads .env and its input as they were meant, or says why not", async () => {
  const files = {
    "echo.ts": ECHO,
    ".env": "OTHER=1\r  \r  # why\rGREETING=hello\r",
    "big.json": '{"id": 9007199254740993}',
    "latin.json": Buffer.from('{"name": "café"}', "latin1"),
  };
  const { cli, json } = project({ files });
  const name = "名".repeat(99);

  const [done, latin, endless] = await Promise.all([
    json("run", "echo.ts", "--input", "@big.json", "--run-name", name),
    cli("run", "echo.ts", "--input", "@latin.json"),
    cli("run", "echo.ts", "--step-timeout", "1e12", "--detach"),
  ]);

  expect(done).toMatchObject({ name, result: { id: "9007199254740993", env: "hello" } });
  expect(latin).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/latin\.json.*Windows-1252/) });
  expect(endless).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("time-out") });
});

test("no output replaces a user's file or the database, each replaces its own, and stored data is private", async () => {
  const theirs = { "notes.txt": "mine", "runs/mine/manifest.json": '{"run_id": "7"}', "out/mine/frontier.json": "{}" };
  const { cli, folder } = project({ files: theirs });
  const name = "名".repeat(99);
  const loop = (runName) => cli("loop", "--mock-bench", "--budget", "1", "--run-name", runName);
  const made = await Promise.all([loop("mine"), loop(name), cli("sim", "--seed", "1", "--export", "trace.json")]);
  expect(made.map(({ exitCode }) => exitCode)).toEqual([0, 0, 0]);
  const statusOf = (...commands) =>
    Promise.all(commands.map(async (words) => (await cli(...words.split(" "))).exitCode));

  expect(
    await statusOf(
      "report mine -o .meta-harness/state.db",
      "replay trace.json -o notes.txt",
      "sim --seed 1 --export notes.txt",
      "report mine",
      "frontier mine --write out",
      "export mine -o mine.archive",
    ),
  ).toEqual([2, 2, 2, 0, 0, 0]);
  expect(await statusOf("report mine", "sim --seed 2 --export trace.json")).toEqual([0, 0]);

  for (const [path, content] of Object.entries(theirs)) expect(readFileSync(join(folder, path), "utf8")).toBe(content);
  const written = readdirSync(join(folder, "runs")).filter((entry) => entry !== "mine");
  expect(written.map((entry) => modeOf(folder, "runs", entry))).toEqual([0o700, 0o700]);
  expect([".meta-harness/state.db", "mine.archive"].map((path) => modeOf(folder, path))).toEqual([0o600, 0o600]);
});

test.for(["SIGINT", "SIGTERM"])("an output that %s interrupts leaves no file", async (signal) => {
  const folder = tempFolder();
  const { build } = await import("esbuild");
  const contents = `import { streamOutput } from "./output.ts";
    await streamOutput("out", (stream) => new Promise(() => stream.write("half", () => console.log(setInterval(() => {}, 1000) && "begun"))));`;
  const resolveDir = join(import.meta.dirname, "../../src/base");
  const bundle = { bundle: true, format: "esm", platform: "node", write: false } as const;
  writeFileSync(
    join(folder, "write.mjs"),
    (await build({ stdin: { contents, resolveDir }, ...bundle })).outputFiles[0].text,
  );
  const child = execa(process.execPath, ["write.mjs"], { cwd: folder, reject: false });
  await new Promise((begun) => child.stdout.once("data", begun));
  expect(existsSync(join(folder, `out.${child.pid}.partial`))).toBe(true);

  child.kill(signal);

  expect((await child).signal).toBe(signal);
  expect(readdirSync(folder)).toEqual(["write.mjs"]);
});
