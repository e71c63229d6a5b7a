import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openClient } from "../../src/api/client.ts";
import { eventually, project } from "../support/cli.ts";
import { workbench } from "./support.ts";

// The harness is a number, which is its score. Each proposal and trial notes that it began, and then waits while a
// file named after it exists.
const FILES = {
  "agent/value": "0",
  "tasks.jsonl": '{"id":"a"}\n{"id":"b"}\n',
  "control/log": "",
  "wait.sh": 'echo "$1" >> $CONTROL/log; while [ -e "$CONTROL/hold-$1" ]; do sleep 0.05; done',
  "evaluate.sh": `read -r request
field() { printf %s "$request" | sed "s/.*\\"$1\\":\\"\\([^\\"]*\\)\\".*/\\1/"; }
value=$(cat "$(field candidate_path)/value"); sh $CONTROL/../wait.sh "trial-$value-$(field task_id)"
echo "{\\"score\\":$value}"`,
  "propose.sh": `sh $CONTROL/../wait.sh propose-$META_HARNESS_ITERATION; echo $META_HARNESS_ITERATION > value
echo '{"candidates":[{"name":"more","path":"value","hypothesis":"More."}]}' > pending_eval.json`,
};

function game(folder) {
  const at = (name) => join(folder, name);
  const command = (script) => `command:CONTROL=${at("control")} sh ${at(script)}`;
  return {
    spec: {
      harness: at("agent"),
      tasks: at("tasks.jsonl"),
      evaluator: command("evaluate.sh"),
      proposer: command("propose.sh"),
    },
    log: () => readFileSync(at("control/log"), "utf8").trim().split("\n"),
    hold: (...names) => names.map((name) => writeFileSync(at(`control/hold-${name}`), "")),
    release: (...names) => names.map((name) => rmSync(at(`control/hold-${name}`))),
  };
}

test("proposals are written while trials run; a kill and a fork in the middle repeat nothing that had finished", async () => {
  const { cli, folder } = project({ files: FILES });
  const { spec, log, hold, release } = game(folder);
  const client = await openClient({ db: join(folder, ".meta-harness/state.db") });
  onTestFinished(() => client.close());
  const held = ["propose-1", "trial-2-b", "propose-4"];
  hold(...held);
  const flags = Object.entries(spec).flatMap(([name, value]) => [`--${name}`, value]);

  const first = cli("loop", ...flags, "--budget", "4", "--parallel-proposals", "3", "--skip-smoke", "--run-name", "p");
  // Iteration 3 ends while 1 and 4 are being written and 2 has a trial to go.
  const count = async (type) => (await client.events("p", { types: [type] }).catch(() => [])).length;
  await eventually(
    async () =>
      held.every((name) => log().includes(name)) &&
      (await count("candidate_scored")) === 2 &&
      (await count("trial_result")) === 5,
  );
  first.kill("SIGKILL");
  await first;
  const before = log();
  release(...held);
  const [fork] = await client.fork((await client.status("p")).headCheckpointId, { mods: { hint: "Go on." } });
  const ends = await Promise.all([fork, await client.status("p")].map(({ branchId }) => client.drive(branchId)));

  for (const { status, result } of ends) {
    expect([status, result.trials_used, result.underway, result.sessions.length]).toEqual(["completed", 10, [], 4]);
    expect(result.candidates.map(({ score }) => score.score).sort()).toEqual([0, 1, 2, 3, 4]);
    expect(new Set(result.candidates.map(({ name }) => name)).size).toBe(5);
  }
  const repeated = log()
    .slice(before.length)
    .filter((name) => before.includes(name));
  expect([...new Set(repeated)].sort()).toEqual(held.sort());
});

test.for([1, 3])(
  "with %i proposals at once, --max-trials lifts the budget and is never passed",
  async (parallelProposals) => {
    const { search, folder, request } = await workbench(FILES);
    const { spec, log } = game(folder);

    const ended = await search({ ...spec, maxTrials: 14, parallelProposals });

    const trials = log().filter((name) => name.startsWith("trial"));
    expect([ended.branch.status, ended.trials_used]).toEqual(["completed", trials.length]);
    expect([13, 14]).toContain(trials.length);
    expect(ended.sessions.length).toBeGreaterThan(3);
    expect(ended.candidates.filter(({ score }) => score)).toHaveLength(1 + ended.sessions.length);
    await expect(request({ ...spec, maxTrials: 1 })).rejects.toThrow(/leaves too few for a candidate/);
  },
);
