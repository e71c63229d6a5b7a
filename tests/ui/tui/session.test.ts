import { expect, onTestFinished, test } from "vitest";
import { openClient } from "../../../src/api/client.ts";
import { defineWorkflow } from "../../../src/runtime/workflow.ts";
import { timelinePage } from "../../../src/store/operations/browse.ts";
import { statusLine } from "../../../src/ui/tui/bars.ts";
import { press } from "../../../src/ui/tui/keys.ts";
import { Session } from "../../../src/ui/tui/session.ts";
import { workbench } from "../../search/support.ts";
import { freshDatabase, STORES } from "../../support/databases.ts";
import { runtime } from "../../support/runtime.ts";
import { numericSearch } from "../support.ts";

const textOf = (lines) => lines.map((line) => line.map((part) => part.text ?? part).join("")).join("\n");

async function sessionOn(client, run, rows = 10) {
  const session = new Session({ client, chaos: false });
  await session.openRun(run);
  async function keys(...names) {
    for (const name of names) await press(session, name);
    while (!session.list.loaded && !session.outage) await session.refresh();
    await session.list.loadDetail();
    return textOf(session.list.detailWindow(80, rows).rows);
  }
  return { session, keys };
}

test.for(STORES)("an imported trace, which has no checkpoint, opens at its finding (%s)", async (store, context) => {
  const client = await openClient({ db: await freshDatabase(context, store) });
  onTestFinished(() => client.close());
  const attempt = (id) => [
    { type: "tool_call", data: { call_id: id, name: "run_bash", arguments: { command: "make" } } },
    { type: "tool_result", data: { call_id: id, name: "run_bash", is_error: false, exit_code: 2, output: "no rule" } },
  ];
  const branches = ["a", "b", "c"].map((task) => ({
    name: task,
    result: { task, trial: 1, status: "failed", agent: "outside", tokens: 0, cost_usd: 0, error: null, stop: null },
    events: ["1", "2", "3", "4"].flatMap(attempt),
  }));
  await client.importRun({ runName: "traces", result: {}, branches });
  const { keys } = await sessionOn(client, "traces");

  expect(await keys("5")).toContain("blind_retry");
  expect(await keys("enter")).toMatch(/^▶ call run_bash\n.*make/);
});

test("a finished search opens on its verdict and diff, then its spend and each task before and after", async () => {
  const { client } = await numericSearch();
  const { session, keys } = await sessionOn(client, "search", 60);

  expect(await keys()).toMatch(/^Promoted\. [\s\S]*baseline -10 → longer 20\n\nWhat changed[\s\S]*\n\+export/);
  expect(await keys("tab")).toMatch(/^Score against spend[\s\S]*◆[\s\S]*partial │ +▼[\s\S]*proposer +2 proposals/);
  expect(await keys("enter")).toMatch(
    /baseline {2}-10\noutput +he\nfeedback +<i>2 letters[\s\S]*longer {2}20\noutput +hello/,
  );
  expect(session.list.total).toBe(24);

  expect(await keys("4", "j")).toMatch(/score +\(-40\) partial: stopped after \d+ tasks\nchange +-30 against baseline/);
  const { view, selected } = session.list;
  expect(textOf([view.columns.flatMap((column) => column.cell(selected))])).toMatch(/^shorter1\(-40\)-30\(0\)stopped/);
  await keys("t");
  expect([session.list.view.title(), session.list.total < 24]).toEqual(["Tasks: baseline → shorter (partial)", true]);
});

test("resuming at a spend cap asks for a new one, and keeps the form until it is a number", async () => {
  const { client, search } = await workbench();
  await search({ maxTokens: 1, limit: 1 });
  const { session, keys } = await sessionOn(client, "search");

  await keys("r", "down", ..."lots", "enter");
  expect(session.form.problem).toContain("whole number");
  await keys("ctrl-u", ..."900000", "enter");
  expect(session.form).toBeUndefined();
  expect((await client.run("search")).maxTokens).toBe(900_000);
  expect(await client.blockers("search")).toEqual([]);
  expect(textOf([statusLine(session)])).toContain("No worker is alive");
});

test("while the database cannot be read the rows stay, with the reason, until it can again", async () => {
  const { client, search } = await workbench();
  await search({ mockBench: true, budget: 1 });
  const { session, keys } = await sessionOn(client, "search");
  await keys("2");

  client.workers = () => Promise.reject(new Error("connection refused"));
  await session.refresh();
  expect(session.list.items).toHaveLength(1);
  expect(textOf([statusLine(session)])).toContain("connection refused");

  delete client.workers;
  await session.refresh();
  expect(statusLine(session)).toEqual([]);
});

test("the list of runs holds only the rows near the cursor, and still reaches and searches them all", async (context) => {
  const client = await openClient({ db: await freshDatabase(context, "sqlite") });
  onTestFinished(() => client.close());
  const add = (runName) => client.importRun({ runName, result: null, branches: [] });
  await Promise.all(Array.from({ length: 700 }, (_, index) => add(`run${index}x`)));
  const session = new Session({ client, chaos: false });
  await session.refresh();
  const { list } = session;
  expect([list.total, list.items.length < 700, list.selected.name]).toEqual([700, true, "run699x"]);

  await press(session, "G");
  await add("newest");
  await session.refresh();
  expect([list.index, list.selected.name, list.window(2).rows.map(({ name }) => name)]).toEqual([
    700,
    "run0x",
    ["run1x", "run0x"],
  ]);

  for (const key of ["/", ..."RUN698", "enter"]) await press(session, key);
  await session.refresh();
  expect([list.total, list.selected.name]).toEqual([1, "run698x"]);
});

test.for(STORES)(
  "the tree holds a page of a run's branches, and counts, lists and searches the rest (%s)",
  async (store, context) => {
    const client = await openClient({ db: await freshDatabase(context, store) });
    onTestFinished(() => client.close());
    const branches = Array.from({ length: 620 }, (_, at) => ({ name: `task${at}x`, result: null, events: [] }));
    await client.importRun({ runName: "many", result: null, branches });
    const { session, keys } = await sessionOn(client, "many");
    const { list, watch } = session;

    expect(await keys("G")).toContain("… 120 more ✓ 120");
    expect([watch.branches.size, list.items[0].below]).toEqual([501, { completed: 620 }]);
    await keys("/", ..."TASK619", "enter");
    expect(list.items.map(({ label }) => label)).toEqual(["task619x"]);
    await keys("escape", "G", " ", "G");
    expect([list.total, list.selected.label]).toEqual([621, "task619x"]);
  },
);

test.for(STORES)(
  "a timeline is paged and searched in the database, inherited steps included (%s)",
  async (store, context) => {
    const counting = defineWorkflow(async (_, ctx) => {
      for (const name of ["one", "two", "three", "four"]) await ctx.step(name, () => name);
    });
    const { client, run } = await runtime(context, store, { counting });
    const { branchId } = await run("counting", null);
    const [fork] = await client.fork(`${branchId}@2`, {});
    await client.drive(fork.branchId);
    const all = await client.checkpoints(fork.branchId);
    async function page(query) {
      const { items, total } = await client.store.read(timelinePage, fork.branchId, {
        offset: 0,
        limit: 9,
        words: [],
        ...query,
      });
      return [items.map(({ checkpointId }) => all.findIndex((one) => one.checkpointId === checkpointId)), total];
    }
    const stepOf = (label) => all.findIndex((one) => one.label === label);

    expect(await page({ offset: 1, limit: 3 })).toEqual([[1, 2, 3], all.length]);
    expect(await page({ words: ["@1", "ONE"] })).toEqual([[stepOf("one")], 1]);
    expect(await page({ words: ["@"], offset: 2, limit: 2 })).toEqual([[2, 3], all.length]);
  },
);
