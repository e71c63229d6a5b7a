import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { loopRequest } from "../../src/api/loop.ts";
import { refineRequest } from "../../src/api/refine.ts";
import { assetPath } from "../../src/base/assets.ts";
import { fixtureTasksPath } from "../../src/evaluators/builtin/index.ts";
import { ANY_SANDBOX } from "../search/support.ts";
import { evaluation } from "./evaluation.ts";
import { tempFolder } from "./folders.ts";

export const PLANTED = readFileSync(assetPath("fixtures", "harnesses", "hides-errors", "harness.ts"), "utf8");

/** Some of the fixture tasks, to keep a test short. */
export function fixtureTasks(set, ids, folder = tempFolder()) {
  for (const id of ids) cpSync(join(fixtureTasksPath(set), id), join(folder, id), { recursive: true });
  return folder;
}

/** The planted fault fails the first two. */
export const SEARCH_TASKS = ["chunk", "format-duration", "clamp"];
/** It fails all of these. */
export const HELD_OUT_TASKS = ["balanced", "caesar", "compare-versions", "flatten", "group-by-length"];

/**
 * An agent that is one file, for the `command:` evaluator. It passes the tasks whose ids start with a letter that
 * the file holds; a proposer writes `letters` there. Each trial adds a line to a log.
 */
export function lettersGame({ start = "x", letters = "sh" } = {}) {
  const jsonl = (ids) => ids.map((id) => `{"id":"${id}"}\n`).join("");
  const folder = tempFolder({
    "agent/letters": start,
    "search.jsonl": jsonl(["s1", "s2"]),
    "holdout.jsonl": jsonl(["h1", "h2", "h3", "h4", "h5", "h6"]),
    log: "",
    "evaluate.sh": `read -r request
field() { printf %s "$request" | sed "s/.*\\"$1\\":\\"\\([^\\"]*\\)\\".*/\\1/"; }
task=$(field task_id); letters=$(cat "$(field candidate_path)/letters")
echo "$letters $task" >> "$(dirname "$0")/log"
case $letters in *\${task%?}*) echo '{"passed":true,"tokens":10}';; *) echo '{"passed":false,"tokens":10}';; esac`,
    "propose.sh": `cat > "$(dirname "$0")/prompt"; cp -R . "$(dirname "$0")/seen"
name=try$(ls candidates | wc -l); mkdir -p proposals/$name
echo ${letters}-$(ls candidates | wc -l) > proposals/$name/letters
echo '{"candidates":[{"name":"'$name'","hypothesis":"More letters."}]}' > pending_eval.json`,
  });
  const at = (name) => join(folder, name);
  return {
    at,
    evaluating: { evaluator: `command:sh ${at("evaluate.sh")}`, harness: at("agent"), tasks: at("search.jsonl") },
    proposer: `command:sh ${at("propose.sh")}`,
    holdout: at("holdout.jsonl"),
    heldOutTrials: () =>
      readFileSync(at("log"), "utf8")
        .split("\n")
        .filter((line) => / h\d$/.test(line)),
  };
}

/** Runs benchmarks, searches and refinements in this process. */
export async function workbench(db) {
  const bench = await evaluation(db);
  const run = async (request) => bench.drive(await bench.client.start(await request));
  return {
    ...bench,
    refine: (source, options) =>
      run(refineRequest(bench.client, source, { ...ANY_SANDBOX, ...options }, { runsFolder: null })),
    search: (options) =>
      run(loopRequest(bench.client, { ...ANY_SANDBOX, skipSmoke: true, ...options }, { runsFolder: null })),
  };
}
