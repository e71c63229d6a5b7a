import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { blankResult } from "../../../src/evaluators/evaluator.ts";
import { writePage } from "../../../src/ui/pages/document.ts";
import { accuracyInterval } from "../../../src/ui/pages/report/charts.ts";
import { reportPage } from "../../../src/ui/pages/report/page.ts";
import { harnessWith, manifest, proposerOf, workbench, writes } from "../../search/support.ts";
import { HOSTILE_HTML, pageOpener } from "../../support/browser.ts";
import { project } from "../../support/cli.ts";

const open = pageOpener();

async function report(context, { client, folder }, run) {
  writePage(join(folder, "report.html"), await reportPage(client, await client.run(run)));
  return open(context, join(folder, "report.html"));
}

const rowsUnder = (page, heading) =>
  page
    .locator(`h2:has-text("${heading}") + div tr`)
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent.trim())));

test("the interval is Wilson's over tasks, so more trials of the same tasks do not narrow it", () => {
  const scoreWith = (trials) => ({ accuracy: 0.8, tasks: Array(10).fill({ passed: trials, failed: 0 }) });
  const [low, high] = accuracyInterval(scoreWith(1));

  expect([low.toFixed(3), high.toFixed(3)]).toEqual(["0.490", "0.943"]);
  expect(accuracyInterval(scoreWith(50))).toEqual([low, high]);
});

test("a mock search's report has every part, and marks its scores as fixtures", async (context) => {
  const { cli, json, folder } = project();
  await json("loop", "--mock-bench", "--budget", "2", "--run-name", "tour");
  const { path } = await json("report", "tour", "-o", "tour.html");
  const page = await open(context, path);

  expect(await page.locator("h2").allTextContents()).toEqual([
    "Score by iteration",
    "Accuracy against tokens",
    "Lineage",
    "Trials passed, by task",
    "Verdict",
    "Cost",
    "Diffs",
  ]);
  const [, ...lineage] = await rowsUnder(page, "Lineage");
  expect(lineage.map(([name, , accuracy]) => [name.endsWith("fixture"), accuracy.split(" ")[0]])).toEqual([
    [true, "40%"],
    [true, "60%"],
    [true, "80%"],
  ]);
  expect(await page.locator("svg:has-text('fixture: not a measurement')").count()).toBe(2);
  expect(await page.locator("svg .interval").count()).toBe(3);
  expect(await page.textContent(".verdict")).toContain("No verdict");
  expect(await page.locator("details[open] pre .good").count()).toBeGreaterThan(0);

  expect((await cli("report", "nowhere")).exitCode).toBe(2);
  expect(existsSync(join(folder, "report.html"))).toBe(false);
});

test("HTML and escape codes from a proposer stay text", async (context) => {
  const bench = await workbench();
  const source = harnessWith(`/* </pre>${HOSTILE_HTML} */`);
  const proposal =
    writes("proposals/odd/harness.ts", source) + manifest({ name: "odd", hypothesis: `${HOSTILE_HTML}\u001b[2J` });
  await bench.search({ mockBench: true, budget: 1, proposer: proposerOf(proposal) });
  const page = await report(context, bench, "search");

  expect(await page.textContent("details[open] summary")).toContain(`${HOSTILE_HTML}\\u001b[2J`);
  expect(await page.textContent("details[open] pre")).toContain(`</pre>${HOSTILE_HTML}`);
  expect(await page.locator("img, #planted, script").count()).toBe(0);
});

test("an import gets a column for each agent, with unscored trials counted apart and no fixture mark", async (context) => {
  const bench = await workbench();
  const trial = (agent, task, number, status) => {
    const input = {
      agent,
      task: { id: task, hash: null },
      trial: number,
      harness: null,
      model: { id: "none" },
    };
    const reward = { passed: 1, failed: 0, unscored: null }[status];
    return {
      name: task,
      events: [],
      result: { ...blankResult(input, { sandbox: null, fixture: false }), status, reward },
    };
  };
  const branches = [
    trial("one", HOSTILE_HTML, 1, "passed"),
    trial("one", HOSTILE_HTML, 2, "unscored"),
    trial("two", HOSTILE_HTML, 1, "failed"),
    trial("two", "sort", 1, "passed"),
  ];
  await bench.client.importRun({ runName: "outside", result: {}, branches });
  const page = await report(context, bench, "outside");

  expect(await rowsUnder(page, "by task")).toEqual([
    ["Task", "one", "two"],
    [HOSTILE_HTML, "1/1 +1 unscored", "0/1"],
    ["sort", "", "1/1"],
  ]);
  expect(await page.textContent("body")).not.toMatch(/fixture/i);
});
