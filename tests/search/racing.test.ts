import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openClient } from "../../src/api/client.ts";
import { byPromise, nextMove } from "../../src/benchmark/racing.ts";
import { outcomeOf } from "../../src/search/candidate.ts";
import { eventually, project } from "../support/cli.ts";
import { workbench } from "./support.ts";

// The harness is a number, and passes the tasks below it. Each iteration proposes the next number of `levels`.
const files = (tasks, levels) => ({
  "agent/level": "15",
  "tasks.jsonl": Array.from({ length: tasks }, (_, id) => `{"id":"${id}"}\n`).join(""),
  "control/log": "",
  "evaluate.sh": `read -r request
task=\${request##*'"task_id":"'}; task=\${task%%'"'*}; path=\${request##*'"candidate_path":"'}
read -r level < "\${path%%'"'*}/level"; echo "$level $task" >> $CONTROL/log
while [ -e $CONTROL/hold ] && [ $(grep -c "^$level " $CONTROL/log) -gt 10 ] && [ $level != 15 ]; do
  sleep 0.05
done
[ -e $CONTROL/down ] && grep -qv "^15 " $CONTROL/log && exit 1
echo "{\\"score\\":$((task < level))}"`,
  "propose.sh": `set -- ${levels.join(" ")}; shift $((META_HARNESS_ITERATION - 1)); echo $1 > level
echo "{\\"candidates\\":[{\\"name\\":\\"at-$1\\",\\"path\\":\\"level\\",\\"hypothesis\\":\\"Another.\\"}]}" > pending_eval.json`,
});

function game(folder) {
  const at = (name) => join(folder, name);
  const command = (script) => `command:CONTROL=${at("control")} sh ${at(script)}`;
  const commands = { evaluator: command("evaluate.sh"), proposer: command("propose.sh") };
  return {
    at,
    spec: { harness: at("agent"), tasks: at("tasks.jsonl"), ...commands },
    log: () => readFileSync(at("control/log"), "utf8").trim().split("\n"),
  };
}

async function played(tasks, levels, flags) {
  const bench = await workbench(files(tasks, levels));
  const own = game(bench.folder);
  const play = () => bench.search({ ...own.spec, budget: levels.length, skipSmoke: true, ...flags });
  return { ...bench, ...own, play };
}

const met = ({ candidates }) => Object.fromEntries(candidates.map(({ name, score }) => [name, score.tasks.length]));

test("by default a hopeless candidate is stopped and marked, and a good one meets every task", async () => {
  const { play, read, log } = await played(30, [0, 22]);

  const ended = await play();

  const [, hopeless] = ended.candidates;
  expect(met(ended)).toEqual({ baseline: 30, "at-0": hopeless.score.tasks.length, "at-22": 30 });
  expect(hopeless.score.tasks.length).toBeLessThan(20);
  expect([hopeless.score.partial, outcomeOf(hopeless, -1)]).toEqual([true, "stopped"]);
  expect([ended.frontier.best, ended.frontier.pareto, ended.trials_used]).toEqual(["at-22", ["at-22"], log().length]);
  expect(read("runs/search/evolution_summary.jsonl")).toMatch(/"at-0".*"outcome":"stopped".*"partial":true/);
});

test.for([
  ["--no-racing", 20, { racing: false }],
  ["few tasks", 19, {}],
])("with %s every candidate meets every task", async ([, tasks, flags]) => {
  const { play } = await played(tasks, [0], flags);
  expect(met(await play())).toEqual({ baseline: tasks, "at-0": tasks });
});

test("under --max-trials the savings buy proposals, and the leader is scored whole within the limit", async () => {
  const { play, log, request, spec } = await played(30, [2, 28, 3, 4, 5, 6, 7, 8, 9, 10], { maxTrials: 100 });

  const ended = await play();

  expect(ended.candidates.length).toBeGreaterThan(5);
  expect([ended.frontier.best, ended.trials_used]).toEqual(["at-28", log().length]);
  expect(new Set(log()).size).toBe(log().length);
  expect(ended.trials_used).toBeLessThanOrEqual(100);
  expect(ended.candidates[2].score).toMatchObject({ partial: false, stopped: false, passed: 28, failed: 2 });
  const { input } = await request({ ...spec, baseline: "search", runName: "next" });
  expect(input.pending[0].score).toMatchObject({ partial: false, passed: 15 });
});

test("a race that is killed in the middle decides as one that was not, and repeats only the trial in flight", async () => {
  const whole = await played(28, [20], { concurrency: 1 });
  await whole.play();
  const { cli, folder } = project({ files: files(28, [20]) });
  const { spec, at, log } = game(folder);
  const client = await openClient({ db: at(".meta-harness/state.db") });
  onTestFinished(() => client.close());
  writeFileSync(at("control/hold"), "");
  const flags = Object.entries({ ...spec, budget: 1, concurrency: 1 }).flatMap(([name, one]) => [
    `--${name}`,
    `${one}`,
  ]);

  const first = cli("loop", ...flags, "--skip-smoke", "--run-name", "r");
  await eventually(() => log().filter((line) => line.startsWith("20 ")).length > 10);
  first.kill("SIGKILL");
  await first;
  rmSync(at("control/hold"));
  const ended = await client.drive((await client.status("r")).branchId);

  expect([ended.status, log().length]).toEqual(["completed", whole.log().length + 1]);
  const moves = (lines) => [28, 36, 44, 52].map((from) => [...new Set(lines)].slice(from, from + 8).sort());
  expect(moves(log())).toEqual(moves(whole.log()));
});

test("an outage during a move makes the search wait, and stops no candidate", async () => {
  const { play, resume, at } = await played(30, [22], { maxUnscored: 0.4 });
  writeFileSync(at("control/down"), "");

  expect((await play()).branch.status).toBe("waiting");
  rmSync(at("control/down"));

  expect((await resume()).candidates[1].score).toMatchObject({ passed: 22, failed: 8, unscored: 0 });
});

test("a candidate that alone solves some tasks is offered to the proposer", async () => {
  const { folder, search, read } = await workbench({
    ...files(4, [1, 2]),
    "agent/level": "3",
    "evaluate.sh": files(4, [])["evaluate.sh"].replace("task < level", "level == 1 ? task == 3 : task < level"),
  });

  await search({ ...game(folder).spec, budget: 2, skipSmoke: true });

  expect(read("runs/search/iterations/1/prompt.md")).not.toMatch(/alone does best/);
  expect(read("runs/search/iterations/2/prompt.md")).toMatch(/build on `baseline`.*- `at-1`, on 1 task: 3\n/s);
});

const ids = Array.from({ length: 100 }, (_, id) => String(id));
const entrant = (name, parent, scoreOn, tasks = ids) => ({
  name,
  parent,
  crash_score: 0,
  tasks: tasks.map((id) => {
    const score = scoreOn(Number(id));
    return { id, score, passed: Number(score >= 1), failed: Number(score < 1), unscored: 0 };
  }),
});

test("tasks that tell harnesses apart come first, with a share of the others", () => {
  const entrants = Array.from({ length: 8 }, (_, at) =>
    entrant(`h${at}`, at ? "h0" : null, (id) => Number(id < 40 || (id >= 80 && (id + at) % 2 === 0))),
  );

  const { tasks } = nextMove(
    { entrants, name: "new", parent: "h0", thrifty: true },
    entrant("new", "h0", () => 0, []),
    ids,
  );

  expect(tasks).toHaveLength(8);
  expect(tasks.filter((id) => id >= 80)).toHaveLength(7);
});

test("a high mean on easy tasks does not lead, in any unit", () => {
  for (const unit of [0.001, 1_000]) {
    const base = (id) => unit * (id + (id % 3));
    const entrants = [
      entrant("start", null, base),
      entrant("easy", "start", (id) => base(id) - unit * (2 + (id % 2)), ids.slice(80)),
      entrant("hard", "start", (id) => base(id) + unit * (2 + (id % 2)), ids.slice(0, 20)),
    ];
    expect(byPromise(entrants).map(({ name }) => name)).toEqual(["hard", "start", "easy"]);
  }
});
