import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { blankResult } from "../../../src/evaluators/evaluator.ts";
import { writePage } from "../../../src/ui/pages/document.ts";
import { reportPage } from "../../../src/ui/pages/report/page.ts";
import { scoreInterval } from "../../../src/ui/standings.ts";
import { harnessWith, manifest, proposerOf, workbench, writes } from "../../search/support.ts";
import { HOSTILE_HTML, pageOpener } from "../../support/browser.ts";
import { project } from "../../support/cli.ts";
import { numericSearch } from "../support.ts";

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
  const scoreWith = (trials) => ({ score: 0.8, tasks: Array(10).fill({ score: 0.8, passed: trials, failed: 0 }) });
  const [low, high] = scoreInterval(scoreWith(1), true);

  expect([low.toFixed(3), high.toFixed(3)]).toEqual(["0.490", "0.943"]);
  expect(scoreInterval(scoreWith(50), true)).toEqual([low, high]);
});

test("a numeric score gets Student's interval, and none from a few tasks", () => {
  const of = (count) => ({
    score: (count + 1) / 2,
    tasks: Array.from({ length: count }, (_, at) => ({ score: at + 1 })),
  });

  // For 1 to 10, the standard error is 0.9574 and the quantile 2.262.
  expect(scoreInterval(of(10), false)).toEqual([expect.closeTo(3.334, 2), expect.closeTo(7.666, 2)]);
  expect(scoreInterval(of(3), false)).toBeUndefined();
});

test("a search on rows opens with its verdict and diff, and shows numbers, feedback and partial scores as they are", async (context) => {
  const page = await report(context, await numericSearch(), "search");

  expect(await page.textContent("header + *")).toMatch(/^Promoted\. .*longer/);
  expect(await page.locator("#winner .good").allTextContents()).toEqual([expect.stringContaining("+export")]);
  const [header, start, worse, winner] = await rowsUnder(page, "Candidates");
  expect(header.slice(0, 5)).toEqual(["Candidate", "Score", "Parent", "Change", "letters"]);
  expect([start[1], winner[1], winner[3], winner[4]]).toEqual(["-10 -10 to -10", "20 20 to 20", "+30", "5"]);
  expect(worse[1]).toMatch(/^\(-40\) stopped after \d+ tasks$/);
  // It is in the lane below the axis, and in neither the dots nor the grid.
  expect([await page.locator("svg .partial.bad").count(), await page.locator("svg circle").count()]).toEqual([1, 2]);
  expect((await rowsUnder(page, "Scores by task"))[0]).toEqual(["Task", "longer", "baseline"]);
  const parts = (await rowsUnder(page, "Cost by part")).slice(1);
  expect(parts.map(([name, work]) => `${name} ${work}`).join()).toMatch(
    /^proposer 2 proposals,search \d+ trials,gate \d+ trials$/,
  );

  expect(await page.textContent(".better summary")).toBe("Better: 24 of 24 tasks");
  const [input, expected, before, after] = await page
    .locator(".better tbody tr")
    .first()
    .locator("td")
    .allTextContents();
  expect([input.startsWith(HOSTILE_HTML), expected]).toEqual([true, "hello"]);
  expect([before, after]).toEqual(["-10 he<i>2 letters</i>letters 2", "20 hello<i>5 letters</i>letters 5"]);
  expect(await page.locator("img, #planted, script, i").count()).toBe(0);
});

test("a mock search's report has every part, and marks its scores as fixtures", async (context) => {
  const { cli, json, folder } = project();
  await json("loop", "--mock-bench", "--budget", "2", "--run-name", "tour");
  const { path } = await json("report", "tour", "-o", "tour.html");
  const page = await open(context, path);

  expect(await page.locator("h2").allTextContents()).toEqual([
    "What changed",
    "Score against spend",
    "Cost by part",
    "Each search task, before and after",
    "Candidates",
    "Score against tokens a trial",
    "Scores by task",
    "Diffs",
  ]);
  const [, ...candidates] = await rowsUnder(page, "Candidates");
  expect(candidates.map(([name, score]) => [name.endsWith("fixture"), score.split(" ")[0]])).toEqual([
    [true, "40%"],
    [true, "60%"],
    [true, "80%"],
  ]);
  expect(await page.locator("svg:has-text('fixture: not a measurement')").count()).toBe(2);
  expect(await page.locator("svg .interval").count()).toBe(3);
  expect(await page.textContent(".verdict")).toContain("No verdict");
  expect(await page.locator("#winner li").count()).toBe(2);
  expect(await page.locator("#winner pre .good").count()).toBeGreaterThan(0);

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

  expect(await page.textContent("#winner ol")).toContain(`${HOSTILE_HTML}\\u001b[2J`);
  expect(await page.textContent("#winner pre")).toContain(`</pre>${HOSTILE_HTML}`);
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

  expect(await rowsUnder(page, "Scores by task")).toEqual([
    ["Task", "one", "two"],
    [HOSTILE_HTML, "1/1 +1 unscored", "0/1"],
    ["sort", "", "1/1"],
  ]);
  expect(await page.textContent("body")).not.toMatch(/fixture/i);
});
