// Runs a large search in a real terminal, then opens its report in Chromium and its result in the TUI. It prints how
// long each took, and leaves screenshots in the folder. Needs tmux and Chromium.
// Usage: node scripts/bench/pages.mjs FOLDER [CANDIDATES] [ROWS]   (a folder that holds the search is only looked at)
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { CLI, openTerminal } from "../terminal.mjs";
import { terminalHtml } from "../terminal-html.mjs";
import { startToyModel, writeToySearch } from "./work/toy-search.mjs";

const folder = resolve(process.argv[2]);
const [candidates, rows] = [Number(process.argv[3] ?? 50), Number(process.argv[4] ?? 1000)];
const PATIENTLY = { timeoutMs: 2 * 3_600_000, everyMs: 1000 };

async function timed(name, work) {
  const began = performance.now();
  await work();
  console.log(`${name}: ${((performance.now() - began) / 1000).toFixed(2)} s`);
}

async function inTerminal(columns, lines, work) {
  const terminal = openTerminal({ cwd: folder, columns, rows: lines });
  const keep = (name) =>
    writeFileSync(
      join(folder, `screen-${name}-${columns}.html`),
      `<meta charset="utf-8">${terminalHtml(terminal.screen({ colour: true }))}`,
    );
  await work(terminal, keep).finally(terminal.close);
}

if (!existsSync(join(folder, "tickets.csv"))) {
  const model = await startToyModel();
  const flags = [...writeToySearch(folder, { candidates, rows }), "--base-url", model.baseUrl, "--run-name", "toy"];
  await inTerminal(100, 30, async (terminal, keep) => {
    const words = flags.map((word) => `'${word.replaceAll("'", "'\\''")}'`);
    terminal.run(`clear; meta-harness loop ${words.join(" ")}; echo status=$?`);
    await terminal.shows(/\[4\][\s\S]* so far.* left|status=\d/, PATIENTLY);
    keep("progress");
    const ending = await terminal.shows(/status=\d/, PATIENTLY);
    if (!ending.includes("status=0")) throw new Error(ending);
  }).finally(model.close);
}

for (const [columns, lines] of [
  [80, 24],
  [160, 50],
]) {
  await inTerminal(columns, lines, async (terminal, keep) => {
    async function press(name, keys, wanted) {
      terminal.press(...keys);
      await timed(`TUI, ${columns}×${lines}, ${name}`, () => terminal.shows(wanted));
      keep(name);
    }
    await press("result", ["meta-harness tui toy", "Enter"], "What changed");
    await press("spend", ["Tab"], "Cost by part");
    await press("tasks", ["Enter"], /1 of \d{3,}[\s\S]*expected/);
    await press("candidates", ["4"], /GAIN[\s\S]*hypothesis/);
    await press("branches", ["2"], /FENCE[\s\S]*started/);
  });
}

await timed("Writing the report", () =>
  execFileSync(process.execPath, [CLI, "report", "toy"], { cwd: folder, env: {} }),
);
console.log(`Its size: ${(statSync(join(folder, "report.html")).size / 1e6).toFixed(2)} MB`);
const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"]).toString().trim() });
try {
  for (const [width, colorScheme] of [
    [1200, "light"],
    [390, "dark"],
  ]) {
    const page = await browser.newPage({ viewport: { width, height: 900 }, colorScheme, offline: true });
    await timed(`Loading it, ${width} wide`, () => page.goto(pathToFileURL(join(folder, "report.html")).href));
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth))
      throw new Error(`The report is wider than a window of ${width}.`);
    await page.screenshot({ path: join(folder, `report-${width}.png`), fullPage: true });
  }
  const page = await browser.newPage();
  for (const file of readdirSync(folder).filter((name) => /^screen-.*\.html$/.test(name))) {
    await page.goto(pathToFileURL(join(folder, file)).href);
    await page.locator("pre").screenshot({ path: join(folder, file.replace(/html$/, "png")) });
  }
} finally {
  await browser.close();
}
