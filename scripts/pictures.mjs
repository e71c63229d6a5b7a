// Makes the pictures in docs/pictures from real runs of the built CLI. Needs tmux and Chromium.
// Usage: node scripts/pictures.mjs [tui] [result] [report] [replay]
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { CLI, openTerminal } from "./terminal.mjs";
import { terminalHtml } from "./terminal-html.mjs";

const ROOT = resolve(import.meta.dirname, "..");
const OUT = join(ROOT, "docs/pictures");
const folder = mkdtempSync(join(tmpdir(), "mh-pictures-"));
const browser = await chromium.launch({
  executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
});

/** Runs without the caller's settings, so that no key or database of theirs is used. */
function cli(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [CLI, ...args], {
    cwd: folder,
    env: { PATH: process.env.PATH },
    encoding: "utf8",
  });
  // The simulator exits 1 when it finds the planted bug.
  if (status !== 0 && !(args[0] === "sim" && status === 1)) throw new Error(`${args.join(" ")}: ${stderr}${stdout}`);
  return stdout;
}

async function photograph(name, height) {
  const page = await browser.newPage({ viewport: { width: 1120, height }, offline: true });
  await page.goto(pathToFileURL(join(folder, `${name}.html`)).href);
  await page.screenshot({ path: join(OUT, `${name}.png`) });
}

async function photographTerminal(name, terminal) {
  const screen = terminal.screen({ colour: true });
  const page = await browser.newPage();
  await page.setContent(terminalHtml(screen));
  await page.locator("pre").screenshot({ path: join(OUT, `${name}.png`) });
}

function searchTour() {
  if (existsSync(join(folder, "tour.db"))) return;
  const holdout = join(ROOT, "fixtures/tasks/holdout");
  cli("--db", "tour.db", "loop", "--run-name", "tour", "--budget", "3", "--holdout", holdout);
}

const PICTURES = {
  async tui() {
    cli("loop", "--run-name", "watched", "--budget", "3", "--detach");
    const terminal = openTerminal({ cwd: folder, columns: 100, rows: 24 });
    const patiently = { timeoutMs: 300_000 };
    try {
      // The shell's jobs end with the terminal.
      for (const id of ["worker-1", "worker-2"]) {
        terminal.run(`meta-harness worker --worker-id ${id} --concurrency 2 --lease-ttl 5 2>/dev/null &`);
      }
      terminal.run("META_HARNESS_CHAOS=1 meta-harness tui watched");
      await terminal.shows(/iteration 2[\s\S]*#1 +● running +worker-1/, patiently);
      terminal.type("6/worker-1\rx2");
      await terminal.shows(/#1 .* gen 1→2[\s\S]* takeover /, patiently);
      await photographTerminal("tui", terminal);
    } finally {
      terminal.close();
    }
  },

  async result() {
    searchTour();
    const terminal = openTerminal({ cwd: folder, columns: 104, rows: 35 });
    try {
      terminal.run("meta-harness --db tour.db tui tour");
      await terminal.shows("What changed");
      await photographTerminal("result", terminal);
    } finally {
      terminal.close();
    }
  },

  async report() {
    searchTour();
    cli("--db", "tour.db", "report", "tour", "-o", "report.html");
    await photograph("report", 1160);
  },

  async replay() {
    const { bug, seed } = JSON.parse(cli("sim", "--bugs", "--json")).find(({ invariant }) => invariant === "I5");
    cli("sim", "--seed", String(seed), "--bug", bug, "--export", "trace.json");
    cli("replay", "trace.json", "-o", "replay.html");
    await photograph("replay", 760);
  },
};

try {
  mkdirSync(OUT, { recursive: true });
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PICTURES)) await PICTURES[name]();
} finally {
  await browser.close();
  rmSync(folder, { recursive: true, force: true });
}
