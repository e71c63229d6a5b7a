// Whole searches over a program, through the built CLI and with its default sandbox.
import { cpSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { filesIn, jsonLines, manifest, proposerOf, writes } from "../search/support.ts";
import { project } from "../support/cli.ts";
import { modelServer } from "../support/model-server.ts";
import { sandboxSpec } from "../support/sandboxes.ts";
import { needsPython, shouted } from "./support.ts";

const WORDS = ["ash", "beech", "cedar", "elm", "fir", "hazel", "larch", "oak", "pine", "yew", "lime", "plum"];

/** It answers rightly only if it finds none of the project's files, so its score on held-out rows tells of those too. */
const looking = (folder) => `import os
def classify(row):
    found = [name for name in ("tickets.csv", "runs", ".meta-harness") for at in (".", "..", ${JSON.stringify(folder)}) if os.path.exists(os.path.join(at, name))]
    return found or [column for column in row if column != "text"] or row["text"].upper()
`;

test("one Python file, a CSV beside it and one command give a verdict, and no candidate or proposer sees a held-out row", async (context) => {
  needsPython(context);
  sandboxSpec(context, "bubblewrap");
  const files = { "classify.py": "def classify(row):\n    return 'unknown'\n", "tickets.csv": shouted(...WORDS) };
  const { cli, folder } = project({ files });
  const moves = [
    `cat candidates/baseline/trials.jsonl ${folder}/tickets.csv`,
    writes("proposals/capitals/classify.py", looking(folder)) + manifest({ name: "capitals" }),
  ].map((command) => ({ name: "run_bash", arguments: { command } }));
  const { baseUrl, requests } = await modelServer(({ messages }) => ({
    toolCalls: [
      moves[messages.filter(({ role }) => role === "tool").length] ?? { name: "task_complete", arguments: {} },
    ],
  }));

  const flags = "--program classify.py:classify --tasks tickets.csv --expected label --holdout 0.5 --budget 1";
  const { exitCode, stdout, stderr } = await cli(
    "loop",
    ...flags.split(" "),
    "--model",
    "openai/m",
    "--base-url",
    baseUrl,
  );

  expect(exitCode, stderr).toBe(0);
  expect(stderr).toContain("Left out of the harness: tickets.csv.");
  expect(stdout).toMatch(
    /capitals +baseline +100.0%.*promote: capitals is better.*capitals: 100% over 6 trials, 0 tokens each/s,
  );
  const told = JSON.stringify(requests.map(({ body }) => body));
  expect(WORDS.filter((word) => new RegExp(`\\b${word.toUpperCase()}\\b`).test(told))).toHaveLength(WORDS.length / 2);
});

test("with no data set, a search over the packing example exports the highest score", async (context) => {
  needsPython(context);
  sandboxSpec(context, "bubblewrap");
  const { cli, folder } = project();
  cpSync(resolve(import.meta.dirname, "../../examples/packing"), folder, { recursive: true });
  const grid = (columns, radius) =>
    `def pack():\n    return [{"x": (n % ${columns} + 0.5) / ${columns}, "y": (n // ${columns} + 0.5) / ${columns}, "r": ${radius}} for n in range(10)]\n`;
  const grids = { five: grid(5, 0.1), four: grid(4, 0.125), overlapping: grid(4, 0.126), six: grid(6, 0.08) };
  const names = Object.keys(grids);
  const shell = names.map((name) => writes(`proposals/${name}/pack.py`, grids[name])).join("");
  const proposer = proposerOf(shell + manifest(...names.map((name) => ({ name }))));

  const { exitCode, stderr } = await cli(
    "loop",
    "--run-name",
    "pack",
    "--budget",
    "1",
    "--skip-smoke",
    "--proposer",
    proposer,
  );
  await cli("export", "pack", "--format", "harness", "-o", "winner");

  expect(exitCode, stderr).toBe(0);
  const summary = jsonLines(readFileSync(join(folder, "runs/pack/evolution_summary.jsonl"), "utf8"));
  expect(summary.map(({ score }) => score)).toEqual([0.5, 1, 1.25, 0, 0.8].map((score) => expect.closeTo(score)));
  expect(filesIn(join(folder, "winner"))["pack.py"]).toBe(grids.four);
});
