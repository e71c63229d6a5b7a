import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { assetPath } from "../../../src/base/assets.ts";
import { eventually, project } from "../../support/cli.ts";
import { tempFolder } from "../../support/folders.ts";
import { terminalIn } from "../../support/terminal.ts";

const NASTY = "\u001b]0;retitled\u0007\u001b[2J\u001b[?1049l<b>";
const WORKFLOW = `
import { existsSync, writeFileSync } from "node:fs";
import { currentBranch, defineWorkflow } from "meta-harness";

export default defineWorkflow(async (input, ctx) => {
  const draft = await ctx.step("draft", () => {
    writeFileSync(currentBranch().workspace + "/note.txt", "first line " + input.text + "\\n");
    return input.text;
  });
  const reply = await ctx.ask("approve", { draft });
  await ctx.step("publish", () => {
    if (!existsSync(input.flag)) throw new Error("not ready " + input.text);
  });
  return { draft, reply };
});`;

async function waitingRun(text = "hello") {
  const own = project({ files: { "flow.ts": WORKFLOW, "files/keep.txt": "" } });
  const input = JSON.stringify({ text, flag: `${own.folder}/ready` });
  await own.json("run", "flow.ts", "--run-name", "story", "--workspace", "files", "--input", input);
  return own;
}

async function expectGivenBack(terminal, status) {
  await terminal.shows(`status=${status}`);
  expect(["alternate_on", "cursor_flag", "wrap_flag"].map(terminal.fact)).toEqual(["0", "1", "1"]);
  terminal.run("stty -a | grep -c -e -icanon -e '-echo '; echo checked=$?");
  expect(await terminal.shows(/checked=\d/)).toContain("checked=1");
}

test("without a terminal the bare command prints the help, and tui and demo say why they cannot start", async () => {
  const { cli, folder } = project();

  expect(await cli()).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("Usage: meta-harness") });
  for (const command of ["tui", "demo"]) {
    expect(await cli(command)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("needs a terminal") });
  }
  expect(readdirSync(folder)).toEqual([]);
});

test("the terminal is given back after q, Ctrl-C, an unknown run and a crash", async (context) => {
  const crash =
    'process.on("SIGUSR2", () => { throw new Error("planted crash"); }); require("fs").writeFileSync("pid", String(process.pid));';
  const folder = tempFolder({ "crash.cjs": crash });
  // Ink by itself draws nothing where CI is set.
  const terminal = terminalIn(context, folder, { env: { CI: "true" } });
  const start = (command) => terminal.run(`clear; echo before; ${command}; echo status=$?`);

  for (const [key, status] of [
    ["q", 0],
    ["C-c", 130],
  ]) {
    start("meta-harness");
    await terminal.shows("No runs in this database yet");
    terminal.press(key);
    await expectGivenBack(terminal, status);
    expect(terminal.screen()).toMatch(/^before\n/);
  }
  start("meta-harness tui nowhere");
  await expectGivenBack(terminal, 2);

  start("NODE_OPTIONS='-r ./crash.cjs' meta-harness");
  await terminal.shows("No runs in this database yet");
  process.kill(Number(readFileSync(join(folder, "pid"), "utf8")), "SIGUSR2");
  await expectGivenBack(terminal, 1);
  expect(terminal.screen()).toContain("planted crash");
});

test("every screen fills the terminal through resizes, and escape codes in data stay text", async (context) => {
  const { folder } = await waitingRun(NASTY);
  const terminal = terminalIn(context, folder);
  const spelled = "\\u001b]0;retitled\\u0007";
  const title = terminal.fact("pane_title");
  terminal.run("meta-harness");
  await terminal.shows(spelled);
  terminal.press("Enter", "Enter");
  await terminal.shows("Timeline of story");
  terminal.type("/draft\r\t\t");
  await terminal.shows(`+first line ${spelled}`);

  for (const [columns, rows] of [
    [200, 50],
    [80, 24],
  ]) {
    terminal.resize(columns, rows);
    for (const [key, name] of ["Runs", "Branches", "Timeline", "Candidates", "Findings", "Workers"].entries()) {
      terminal.press(String(key + 1));
      const framed = `(?:[╭│╰].{${columns - 2}}[╮│╯]\\n){${rows - 5}}`;
      await terminal.shows(new RegExp(`^meta-harness.*\\n.*\\n(?=╭─ ${name})${framed}╰.*╯\\n.*\\n.*q quit *\\n$`));
    }
  }
  terminal.resize(30, 8);
  await terminal.shows("Enlarge the terminal");
  expect([terminal.fact("pane_title"), terminal.fact("alternate_on")]).toEqual([title, "1"]);
});

test("the keys answer, resume, fork with mods and cancel, and a refused mod can be corrected", async (context) => {
  const { folder, json } = await waitingRun();
  const terminal = terminalIn(context, folder, { columns: 200, rows: 50 });
  terminal.run("meta-harness tui story");
  await terminal.shows("Waiting for: answer");
  terminal.press("x");
  await terminal.shows("Killing workers is off");

  terminal.type("fnonsense=1\r");
  await terminal.shows(/nonsense.*input, steps/);
  terminal.type("\u0015steps.d\t");
  await terminal.shows('steps.draft="hello"');
  terminal.type('\u007f again"\r');
  await terminal.shows("Forked story");
  terminal.press("w");
  await terminal.shows('"draft": "hello again"');
  terminal.type("cy\r");
  await terminal.shows("× cancelled");

  terminal.type("gafalse\r");
  await terminal.shows("not ready hello");
  writeFileSync(join(folder, "ready"), "");
  terminal.press("r");
  await terminal.shows("✓ completed");
  terminal.press("q");
  await terminal.shows(/\$ *\n+$/);

  const branches = await json("branches", "story");
  expect(branches.map(({ kind, status }) => `${kind} ${status}`)).toEqual([
    "root failed",
    "fork cancelled",
    "successor completed",
  ]);
  expect(branches[2].result).toEqual({ draft: "hello", reply: false });
});

test("a finding opens at its step, and a task shows what its tests printed", async (context) => {
  const { folder, json } = project();
  await json(
    "benchmark",
    "--harness",
    assetPath("fixtures/harnesses/hides-errors"),
    "--limit",
    "4",
    "--run-name",
    "blind",
  );
  const [{ pattern, occurrences }] = await json("detect", "blind");
  const { step } = await json("show", occurrences[0].checkpoint_id);
  const terminal = terminalIn(context, folder, { columns: 200, rows: 50 });
  terminal.run("meta-harness tui blind");
  await terminal.shows(/not a measurement[\s\S]*Why trials did not pass/);

  terminal.press("Enter");
  await terminal.shows(/› \S+ +failed[\s\S]*AssertionError/);
  terminal.press("5");
  await terminal.shows(`› ${pattern}`);
  terminal.press("Enter");
  expect(await terminal.shows("▶ call")).toContain(`› ${step} `);
  terminal.press("Escape");
  await terminal.shows(`› ${pattern}`);
});

const isAlive = (pid) => existsSync(`/proc/${pid}/cwd`);

test("demo shows a takeover with its fence, and closing the terminal leaves no worker and no file", async (context) => {
  const [cwd, scratch] = [tempFolder(), tempFolder()];
  const terminal = terminalIn(context, cwd, { env: { TMPDIR: scratch } });
  terminal.run("meta-harness demo");
  await terminal.shows(/workers: 2[\s\S]*Press x/);
  const [, owner] = /running +(worker-\d) +\d\.\ds +gen 1/.exec(await terminal.shows(/running +worker-\d +\d/));

  terminal.press("x");
  const other = owner === "worker-1" ? "worker-2" : "worker-1";
  expect(await terminal.shows(`${other} took demo from ${owner}: gen 1 → 2`)).toContain("gen 1→2");

  terminal.press("6");
  const pids = [...(await terminal.shows("worker-3")).matchAll(/alive +(\d+)/g)].map(([, pid]) => pid);
  expect(pids.filter(isAlive)).toHaveLength(2);
  terminal.close();
  await eventually(() => !pids.some(isAlive) && readdirSync(scratch).length === 0);
  expect(readdirSync(cwd)).toEqual([]);
});
