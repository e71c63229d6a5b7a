// One search, with one proposal at a time and with four. The proposer and the trials only sleep, so the figures say
// how well the search overlaps them. Both get the same --concurrency, which the trials of four candidates fit in.
import { writeFileSync } from "node:fs";
import { connect } from "../../../dist/index.js";
import { seconds } from "./shapes.mjs";

const ITERATIONS = process.env.BENCH_SMALL ? 4 : 12;
const TASKS = 8;

const SEARCH = {
  harness: "value",
  tasks: "tasks.jsonl",
  evaluator: `command:sleep 1; echo '{"passed":true}'`,
  proposer: `command:sleep 3; echo $META_HARNESS_ITERATION > value
echo '{"candidates":[{"name":"next","path":"value","hypothesis":"Another value."}]}' > pending_eval.json`,
  budget: ITERATIONS,
  concurrency: 4 * (TASKS + 1),
  racing: false,
};

export async function parallelProposals(db) {
  writeFileSync("value", "0");
  writeFileSync("tasks.jsonl", Array.from({ length: TASKS }, (_, at) => `{"id":"task-${at}"}\n`).join(""));
  const client = connect({ db });
  const timed = (parallelProposals) =>
    seconds(async () => {
      const { status, error, result } = await client.loop({ ...SEARCH, parallelProposals });
      const scored = result?.candidates.filter(({ score }) => score?.passed === TASKS).length;
      if (scored !== ITERATIONS + 1) throw new Error(`The search is ${status}, with ${scored} scores. ${error}`);
    });
  // First, so that loading the search's code does not count in its favour.
  const fourSeconds = await timed(4);
  const serialSeconds = await timed(1);
  await client.close();
  return { serialSeconds, fourSeconds, ratio: fourSeconds / serialSeconds };
}
