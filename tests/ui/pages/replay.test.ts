import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { leasesOf } from "../../../src/ui/pages/replay/history.ts";
import { HOSTILE_HTML, pageOpener } from "../../support/browser.ts";
import { project } from "../../support/cli.ts";

const open = pageOpener();

const TAKEOVER = [
  { at_ms: 0, worker: null, kind: "status", branch: "b1", fence: 0, status: "created" },
  { at_ms: 10, worker: "w1", kind: "claim", branch: "b1", fence: 1, expires_ms: 100 },
  { at_ms: 50, worker: "w1", kind: "renew", branch: "b1", fence: 1, expires_ms: 150 },
  { at_ms: 120, worker: "w1", kind: "fault", fault: "stall" },
  { at_ms: 200, worker: null, kind: "note", detail: "faults stop" },
  { at_ms: 210, worker: "w2", kind: "claim", branch: "b1", fence: 2, expires_ms: 900 },
  { at_ms: 220, worker: "w1", kind: "commit", branch: "b1", fence: 1, step: 1 },
  { at_ms: 220, worker: null, kind: "violation", invariant: "I5", branch: "b1", detail: "a stale write landed" },
  { at_ms: 300, worker: "w2", kind: "status", branch: "b1", fence: 2, status: "completed" },
  { at_ms: 400, worker: "w1", kind: "refused", branch: "b1", fence: 1 },
];

const traceOf = (changes = {}) => ({
  format: "meta-harness-trace",
  version: 1,
  seed: 7,
  bug: null,
  plan: { lease_ms: 100 },
  workers: ["w1", "w2"],
  entries: TAKEOVER,
  ...changes,
});

async function replay(context, text) {
  const { cli, folder } = project({ files: { "trace.json": text } });
  expect((await cli("replay", "trace.json", "-o", "out/page.html")).exitCode).toBe(0);
  return open(context, join(folder, "out/page.html"));
}

const pick = (page, text) =>
  page.setInputFiles("#file", { name: "other.json", mimeType: "application/json", buffer: Buffer.from(text) });

test("a lease lasts until its last renewal runs out, or its branch moves on", () => {
  expect(leasesOf(traceOf())).toEqual([
    { worker: "w1", branch: "b1", fence: 1, from: 1, to: 3, track: 0 },
    { worker: "w2", branch: "b1", fence: 2, from: 5, to: 8, track: 0 },
  ]);
});

test("the page opens at the violation and scrubs through the takeover", async (context) => {
  const page = await replay(context, `\uFEFF${JSON.stringify(traceOf(), null, 2).replaceAll("\n", "\r\n")}`);
  const cells = () => page.locator("#branches td").allTextContents();
  const fill = (selector) => page.locator(selector).evaluate((shape) => getComputedStyle(shape).fill);

  expect(await page.textContent("#now")).toBe("Step 7: I5 violated on b1: a stale write landed");
  expect(await page.locator(".lane text").allTextContents()).toEqual(["w1", "w2", "outside"]);
  expect(await fill("#lanes .fault rect")).toBe("rgb(184, 110, 0)");
  expect(await fill("#lanes .violation rect")).toBe("rgb(207, 34, 46)");

  await page.click("#fault");
  expect(await cells()).toEqual(["b1", "running", "w1", "gen 1", "0.030 s", ""]);
  await page.keyboard.press("ArrowRight");
  expect(await cells()).toContain("expired");
  await page.fill("#slider", "5");
  expect(await cells()).toEqual(["b1", "running", "w2", "gen 2", "0.690 s", ""]);

  await page.click("#play");
  await page.waitForSelector("#now .bad");
  expect(await page.textContent("#play")).toBe("Play");
});

test("the page opens other traces, long ones too, and says what is wrong with a file that is none", async (context) => {
  const page = await replay(context, JSON.stringify(traceOf()));
  await pick(page, '{"seed": 1}');
  expect(await page.textContent("#problem p")).toContain("other.json is not a simulator trace: format is missing");

  const entries = Array.from({ length: 50_000 }, (_, at) => ({ ...TAKEOVER[at % 7], at_ms: at }));
  await pick(page, JSON.stringify(traceOf({ seed: 99, entries })));
  await page.waitForSelector("text=Simulator seed 99");
  expect(await page.textContent("#position")).toContain("step 49999 of 49999");
  expect(await page.textContent("#problem")).toBe("");
  expect(await page.locator("svg *").count()).toBeLessThan(2_500);
});

test("the page shows what the simulator exports", async (context) => {
  const { cli, json, folder } = project();
  await cli("sim", "--seed", "1", "--export", "trace.json");
  const { workers, entries } = JSON.parse(readFileSync(join(folder, "trace.json"), "utf8"));
  const page = await open(context, (await json("replay", "trace.json")).path);

  expect(await page.locator(".lane text").allTextContents()).toEqual([...workers, "outside"]);
  expect(await page.textContent("#position")).toContain(`of ${entries.length - 1}`);
  expect(await page.locator("#lanes .lease").count()).toBeGreaterThan(0);
});

test("HTML and escape codes in a trace stay text", async (context) => {
  const text = `${HOSTILE_HTML}\u001b[2J`;
  const entries = [
    { at_ms: 0, worker: text, kind: "claim", branch: text, fence: 1, expires_ms: 9 },
    { at_ms: 1, worker: text, kind: "fault", fault: text },
    { at_ms: 2, worker: text, kind: "violation", invariant: text, detail: text },
  ];
  const page = await replay(
    context,
    JSON.stringify(traceOf({ bug: text, plan: { [text]: text }, workers: [text], entries })),
  );

  for (const part of ["#summary", "#now", "#branches", "#log", "#lanes"]) {
    expect(await page.textContent(part)).toContain(`${HOSTILE_HTML}\\u001b[2J`);
  }
  expect(await page.locator("img, #planted").count()).toBe(0);
});

test.for([
  ["missing.json", "is not a file"],
  ["notes.txt", "it is not JSON"],
  ["broken.json", "entries.0.fence is missing or not valid"],
])("replay refuses %s and writes nothing", async ([name, reason]) => {
  const broken = JSON.stringify(traceOf({ entries: [{ ...TAKEOVER[1], fence: "one" }] }));
  const { cli, folder } = project({ files: { "notes.txt": "hello", "broken.json": broken } });

  expect(await cli("replay", name)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(reason) });
  expect(existsSync(join(folder, "replay.html"))).toBe(false);
});
