import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { identityOf } from "../../src/sandbox/host-process.ts";
import { SANDBOX_MODES } from "../../src/sandbox/sandbox.ts";
import { eventually, project } from "../support/cli.ts";
import { answerTask, evaluation, runsCommands } from "../support/evaluation.ts";
import { tempFolder } from "../support/folders.ts";
import { modelServer } from "../support/model-server.ts";
import { needs } from "../support/needs.ts";
import { containersOf, sandboxSpec, uniqueSleep } from "../support/sandboxes.ts";

describe.each(SANDBOX_MODES)("trials under %s", (mode) => {
  test("a worker killed with four trials live leaves nothing, and another live run keeps all it has", async (context) => {
    needs(context, process.platform === "linux", "Linux");
    const { image } = sandboxSpec(context, mode);
    const env = { TMPDIR: tempFolder() };
    const root = join(env.TMPDIR, `meta-harness-${process.getuid()}`);
    async function liveRun(trials, script) {
      const { sleep, sleepers } = uniqueSleep();
      const { cli } = project({ env, files: answerTask("a", { test_command: script(sleep) }) });
      const flags = ["--tasks", "a", "--agent", "noop", "--trials", String(trials), "--sandbox", mode];
      const worker = cli("benchmark", ...flags, ...(image ? ["--image", image] : []));
      await eventually(() => sleepers() === trials);
      return { worker, sleepers, identity: identityOf(worker.pid) };
    }
    // A daemon in a session of its own is what the worker's death alone does not end.
    const daemon = (sleep) => (mode === "subprocess" ? `setsid ${sleep} & wait` : sleep);
    const [killed, other] = await Promise.all([liveRun(4, daemon), liveRun(1, String)]);

    killed.worker.kill("SIGKILL");
    await killed.worker;
    expect(readdirSync(root)).toContain(killed.identity);
    expect((await project({ env }).cli("worker", "--exit-when-idle")).exitCode).toBe(0);

    expect([killed.sleepers(), other.sleepers()]).toEqual([0, 1]);
    expect(readdirSync(root)).toEqual([other.identity]);
    if (mode !== "docker") return;
    expect([await containersOf(killed.identity), await containersOf(other.identity)]).toMatchObject([[], [{}]]);
  });

  test("a trial that takes too much memory or too many processes fails, and its neighbour passes", async (context) => {
    needs(context, process.platform === "linux", "Linux");
    const { image } = sandboxSpec(context, mode);
    const greedy = {
      memory: "node -e 'globalThis.kept = Buffer.alloc(150e6, 1); setTimeout(() => {}, 60e3)'",
      processes: "for n in $(seq 40); do sleep 60 & done; wait",
      modest: "true",
    };
    const { baseUrl } = await modelServer((request) => {
      const [, id] = /Write the answer \((\w+)\)/.exec(JSON.stringify(request));
      return runsCommands(`echo 42 > answer.txt; ${greedy[id]}`)(request);
    });
    const limits = { memory_mb: 64, processes: 24 };
    const tasks = tempFolder(Object.assign({}, ...Object.keys(greedy).map((id) => answerTask(id, { limits }))));

    const { result } = await (await evaluation()).benchmark({ tasks, baseUrl, sandbox: mode, image });

    expect(result.trials).toMatchObject([
      { status: "failed", error: expect.stringContaining("limit on memory") },
      { status: "passed" },
      { status: "failed", error: expect.stringContaining("limit on processes") },
    ]);
  });
});

const FLOW = `
import { currentBranch, defineWorkflow } from "meta-harness";

export default defineWorkflow(async (_, ctx) => {
  await ctx.step("edit", () => currentBranch().exec("echo two >>notes.txt; rm old.txt; ln -s /etc out; mkfifo pipe"));
  return ctx.step("list", async () => (await currentBranch().exec("ls -A")).stdout);
});`;

test("run --workspace works on a copy, and checkout and diff give each step's files", async () => {
  const files = { "flow.ts": FLOW, "dir/notes.txt": "one\n", "dir/old.txt": "old\n", "dir/.env": "KEY=planted" };
  const { folder, cli, json } = project({ files });
  const describeDir = () => execFileSync("ls", ["-lAR", "dir"], { cwd: folder, encoding: "utf8" });
  const before = describeDir();

  const branch = await json("run", "flow.ts", "--workspace", "dir", "--run-name", "w");
  const checkpoints = await json("checkpoints", "w");
  const [first, last] = [checkpoints[0].checkpoint_id, checkpoints.at(-1).checkpoint_id];
  const [diff] = await Promise.all([cli("diff", first, last), cli("checkout", last, "out")]);

  expect(branch).toMatchObject({ status: "completed", result: "notes.txt\nout\npipe\n" });
  expect(describeDir()).toBe(before);
  expect(diff.stdout).toContain(" one\n+two");
  expect(diff.stdout).toContain("-old");
  expect(readFileSync(join(folder, "out/notes.txt"), "utf8")).toBe("one\ntwo\n");
  expect(readlinkSync(join(folder, "out/out"))).toBe("/etc");
  expect(existsSync(join(folder, "out/pipe"))).toBe(false);
  expect(JSON.stringify(await json("events", "w"))).toContain("FIFO");
});

const EMPTIES_TEMPORARY_FOLDER = `
import { execSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { currentBranch, defineWorkflow } from "meta-harness";

export default defineWorkflow(async ({ temporary, once }, ctx) => {
  await ctx.step("write", () => currentBranch().exec("echo kept >notes.txt"));
  return ctx.step("read", async () => {
    if (!existsSync(once)) execSync("rm -rf ./*", { cwd: temporary });
    writeFileSync(once, "");
    return (await currentBranch().exec("cat notes.txt start.txt")).stdout;
  });
});`;

test.for(["subprocess", "bubblewrap"])(
  "an emptied temporary folder is restored from the last checkpoint (%s)",
  async (mode, context) => {
    sandboxSpec(context, mode);
    const temporary = tempFolder();
    const files = { "flow.ts": EMPTIES_TEMPORARY_FOLDER, "dir/start.txt": "start" };
    const { json, folder } = project({ files, env: { TMPDIR: temporary } });
    const input = JSON.stringify({ temporary, once: join(folder, "once") });

    const branch = await json("run", "flow.ts", "--workspace", "dir", "--input", input, "--sandbox", mode);

    expect(branch).toMatchObject({ status: "completed", result: "kept\nstart" });
  },
);
