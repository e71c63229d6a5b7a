import { expect, onTestFinished, test } from "vitest";
import { connect, MetaHarnessError } from "../../src/index.ts";
import { manifest, proposerOf, writes } from "../search/support.ts";
import { programProject, shouted } from "./support.ts";

const program = (body) => `export const run = ({ text }) => ${body};\n`;
const SPEC = { program: "main.mjs:run", tasks: "rows.csv", expected: ["label"], sandbox: "subprocess", concurrency: 1 };

async function connected() {
  const rows = shouted(..."ash beech cedar elm fir hazel larch oak pine yew lime plum".split(" "));
  await programProject({ "main.mjs": program("text + 1"), "rows.csv": rows });
  const client = connect();
  onTestFinished(() => client.close());
  return client;
}

test("the library scores a program, improves it and compares the two", async () => {
  const client = await connected();
  const proposer = proposerOf(
    writes("proposals/loud/main.mjs", program("text.toUpperCase()")) + manifest({ name: "loud" }),
  );

  const before = await client.benchmark({ ...SPEC, runName: "before" });
  const search = await client.loop({ ...SPEC, proposer, budget: 1, holdout: "0.5", runName: "search" });
  const after = await client.benchmark({ ...SPEC, harness: "search/loud", runName: "after" });

  expect([before.score, search.status, search.result.promoted, after.score]).toEqual([0, "completed", "loud", 1]);
  expect(await client.compare("before", "after")).toMatchObject({ verdict: "promote" });
});

test("a misspelt field and a benchmark that did not end are errors with a code", async () => {
  const client = await connected();

  await expect(client.loop({ ...SPEC, maxTrails: 5 })).rejects.toMatchObject({ code: "bad_spec" });
  const error = await client.benchmark(SPEC, { signal: AbortSignal.abort() }).catch((thrown) => thrown);

  expect(error).toBeInstanceOf(MetaHarnessError);
  expect(error.code).toBe("unfinished");
});
