// Key-to-screen time of the TUI on a run of 5,000 branches and 100,000 events, against the same keys on a run of 100
// branches. Both runs are made by a real workflow, and a worker keeps committing to each while the keys are timed.
// Usage: node scripts/bench/tui.mjs [FOLDER]   (a folder keeps the databases for the next time)
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CLI, openTerminal } from "../terminal.mjs";

const ITERATIONS = { small: 1, large: 50 };
const PRESSES = 40;
const WORKFLOW = `
import { currentBranch, defineWorkflow } from "meta-harness";

export const trial = defineWorkflow((_input, ctx) =>
  ctx.step("work", () => {
    for (let turn = 0; turn < 16; turn++) currentBranch().emit("note", { turn, text: "x".repeat(200) });
  }),
);

export default defineWorkflow(async ({ iterations }, ctx) => {
  for (let iteration = 0; iteration < iterations; iteration++) {
    const spawnAll = () =>
      Promise.all(Array.from({ length: 100 }, (_, n) => ctx.spawn(iteration + ":trial-" + n, trial)));
    await ctx.join(await ctx.step("spawn", spawnAll));
  }
  await ctx.ask("built");
  for (;;) await ctx.step("tick", () => new Promise((done) => setTimeout(done, 200)));
});
`;

const kept = process.argv[2];
const folder = kept ? resolve(kept) : mkdtempSync(join(tmpdir(), "mh-bench-tui-"));
mkdirSync(folder, { recursive: true });
writeFileSync(join(folder, "workflow.ts"), WORKFLOW);

function cli(size, ...args) {
  const options = { cwd: folder, encoding: "utf8", maxBuffer: 2 ** 28, stdio: "pipe" };
  return JSON.parse(execFileSync(process.execPath, [CLI, "--db", `${size}.db`, "--json", ...args], options));
}

function build(size) {
  if (existsSync(join(folder, `${size}.db`))) return;
  const input = JSON.stringify({ iterations: ITERATIONS[size] });
  cli(size, "run", "workflow.ts", "--run-name", "load", "--input", input, "--detach");
  execFileSync(process.execPath, [CLI, "--db", `${size}.db`, "worker", "--exit-when-idle"], {
    cwd: folder,
    stdio: "ignore",
  });
  cli(size, "answer", "load", "true", "--detach");
}

async function timed(terminal, act, wanted) {
  const began = performance.now();
  act();
  await terminal.shows(wanted, { everyMs: 0 });
  return performance.now() - began;
}

async function measure(size, columns, rows) {
  const worker = spawn(process.execPath, [CLI, "--db", `${size}.db`, "worker"], { cwd: folder, stdio: "ignore" });
  const terminal = openTerminal({ cwd: folder, columns, rows });
  const key = (name, wanted) => timed(terminal, () => terminal.press(name), wanted);
  try {
    const open = await timed(terminal, () => terminal.run(`meta-harness --db ${size}.db tui load`), "iteration 0");
    await terminal.shows("● running");
    // A search that matches every trial lists the first 500.
    terminal.press("/");
    const search = await key("t", /1 of \d{3,}/);
    terminal.press("Enter");
    const moves = [];
    for (let row = 2; row < 2 + PRESSES; row++) {
      // Uneven pauses, so that some keys arrive during a poll.
      await sleep(30 + ((row * 37) % 120));
      moves.push(await key("j", ` ${row} of `));
    }
    moves.sort((a, b) => a - b);
    const last = await key("G", / (\d+) of \1 /);
    const timeline = await key("Enter", "COMMITTED");
    // The findings are worked out from every branch, which must not hold up the next key.
    await key("5", "╭─ Findings");
    const leave = await key("6", "╭─ Workers");
    return {
      open,
      "move, median": moves[PRESSES / 2],
      "move, slowest": moves.at(-1),
      last,
      search,
      timeline,
      "leave findings": leave,
    };
  } finally {
    terminal.close();
    worker.kill();
    await once(worker, "exit");
  }
}

try {
  for (const size of Object.keys(ITERATIONS)) {
    build(size);
    console.log(`${size}: ${cli(size, "branches", "load").length} branches, ${cli(size, "runs")[0].last_seq} events`);
  }
  for (const [columns, rows] of [
    [80, 24],
    [200, 50],
  ]) {
    const [small, large] = [await measure("small", columns, rows), await measure("large", columns, rows)];
    const figures = Object.keys(small).map((name) => [
      name,
      {
        "small, ms": Math.round(small[name]),
        "large, ms": Math.round(large[name]),
        ratio: Number((large[name] / small[name]).toFixed(1)),
      },
    ]);
    console.log(`${columns}×${rows}`);
    console.table(Object.fromEntries(figures));
  }
} finally {
  if (!kept) rmSync(folder, { recursive: true, force: true });
}
