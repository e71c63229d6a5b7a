import { join } from "node:path";
import { manifest, proposerOf, workbench, writes } from "../search/support.ts";
import { HOSTILE_HTML } from "../support/browser.ts";

const programOf = (letters) => `export const greet = () => "hello".slice(0, ${letters});\n`;
const handsIn = (name, letters) => writes(`proposals/${name}/greet.mjs`, programOf(letters)) + manifest({ name });

/** A real search over 24 rows. It starts at -10; `shorter` scores -40 and is stopped; `longer` scores 20 and is promoted. */
export async function numericSearch() {
  const rows = Array.from({ length: 32 }, (_, at) => JSON.stringify({ text: `${HOSTILE_HTML} ${at}`, word: "hello" }));
  const bench = await workbench({
    "app/greet.mjs": programOf(2),
    "rows.jsonl": rows.join("\n"),
    "score.mjs": `export const score = ({ length }) =>
      ({ score: length < 2 ? -40 : 10 * length - 30, metrics: { letters: length }, feedback: "<i>" + length + " letters</i>" });`,
  });
  const at = (path) => join(bench.folder, path);
  await bench.search({
    ...{ harness: at("app"), program: "greet.mjs:greet", tasks: at("rows.jsonl"), expected: ["word"] },
    ...{ scorer: `${at("score.mjs")}:score`, holdout: "0.25", concurrency: 1, skipSmoke: true, budget: 2 },
    proposer: proposerOf(handsIn("shorter", 1), handsIn("longer", 5)),
  });
  return bench;
}
