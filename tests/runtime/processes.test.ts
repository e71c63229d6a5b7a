import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { eventually } from "../support/cli.ts";
import { STORES } from "../support/databases.ts";
import { STEP_HEADER, workshop } from "../support/workshop.ts";

const HELD = `${STEP_HEADER}
export default defineWorkflow(async (_, ctx) => {
  await ctx.step("first", () => note("first"));
  await ctx.step("held", async () => {
    note("held");
    await until("go");
    currentBranch().emit("late", process.pid);
    return process.pid;
  });
  return ctx.step("last", () => process.pid);
});`;

describe.each(STORES)("real workers on %s", (store) => {
  test("after SIGKILL of the owner, another worker reclaims at the next fence and finishes", async (context) => {
    const { queue, worker, noted, open, ended, client } = await workshop(context, store, { "flow.ts": HELD });
    const { branchId } = await queue("flow.ts");
    const workers = { a: worker("a"), b: worker("b") };
    await noted("held");
    const { leaseOwner, leaseGeneration } = await client.status(branchId);
    workers[leaseOwner].kill("SIGKILL");
    open("go");
    const survivor = workers[leaseOwner === "a" ? "b" : "a"];
    expect(await ended(branchId)).toMatchObject({ result: survivor.pid, leaseGeneration: leaseGeneration + 1 });
    expect(await noted("held")).toEqual(["first", "held", "held"]);
  });

  test("I5: a worker stopped past its lease writes nothing when it wakes", async (context) => {
    const { queue, worker, noted, open, ended, client } = await workshop(context, store, { "flow.ts": HELD });
    const { branchId, runId } = await queue("flow.ts");
    const stale = worker("stale");
    await noted("held");
    await stale.freeze();
    open("go");
    const heir = worker("heir");
    expect((await ended(branchId)).result).toBe(heir.pid);
    const before = await client.events(runId);
    stale.kill("SIGCONT");
    await stale.logged("lease lost");
    expect(await client.events(runId)).toEqual(before);
    expect(before.filter(({ type }) => type === "late").map(({ data }) => data)).toEqual([heir.pid]);
  });

  test("two processes resume one branch at once: one runs it and the other follows", async (context) => {
    const { queue, cli, noted, open, client } = await workshop(context, store, { "flow.ts": HELD });
    const { branchId } = await queue("flow.ts");
    const both = [cli("resume", branchId, "--json"), cli("resume", branchId, "--json")];
    await eventually(async () => (await client.workers()).length === 2);
    open("go");
    const [first, second] = await Promise.all(both);
    expect([first.exitCode, second.exitCode, second.stdout]).toEqual([0, 0, first.stdout]);
    expect(await noted("held")).toEqual(["first", "held"]);
  });

  test.for([["SIGTERM"], ["SIGINT"]])(
    "%s in a step hands the branch back at once and prints how to resume",
    async ([signal], context) => {
      const { cli, noted, client } = await workshop(context, store, { "flow.ts": HELD });
      const running = cli("run", "flow.ts", "--run-name", "job");
      await noted("held");
      running.kill(signal);
      const { exitCode, stderr } = await running;
      const branch = await client.status("job");
      expect([exitCode, branch.status, branch.step]).toEqual([130, "created", 1]);
      expect(stderr).toContain(`meta-harness resume ${branch.branchId}`);
    },
  );

  test("a healthy step that awaits or blocks for ten leases runs once, beside an idle worker", async (context) => {
    const flow = `${STEP_HEADER}
      export default defineWorkflow(async (_, ctx) => {
        const tenLeases = (end = Date.now() + 10_000) => () => Date.now() < end;
        await ctx.step("long", async () => {
          note("long");
          const going = tenLeases();
          await new Promise((resolve) => setTimeout(resolve, 5000));
          while (going()) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
        });
      });`;
    const { queue, worker, noted, ended } = await workshop(context, store, { "flow.ts": flow });
    await Promise.all(["a", "b"].map((id) => worker(id).logged("worker started")));
    expect(await ended((await queue("flow.ts")).branchId)).toMatchObject({ status: "completed", leaseGeneration: 1 });
    expect(await noted("long")).toEqual(["long"]);
  });

  const NEIGHBOURS = `${STEP_HEADER}
    const ways = {
      exits: () => process.exit(9),
      spins: async () => { await until("neighbour"); for (;;); },
      leaks: () => void Promise.reject(new Error("nobody waits for this")),
      healthy: async () => { writeFileSync("neighbour", ""); await new Promise((resolve) => setTimeout(resolve, 300)); },
    };
    export default defineWorkflow((way, ctx) => ctx.step(way, ways[way], way === "spins" ? { timeoutMs: 200 } : {}));`;

  test.for([
    ["exits", "failed", "worker died or stalled 5 times"],
    ["spins", "failed", "blocked the event loop"],
    ["leaks", "completed", null],
  ])("a step that %s does not take its neighbours down", async ([way, status, reason], context) => {
    const { queue, cli, client } = await workshop(context, store, { "flow.ts": NEIGHBOURS });
    const branches = [
      await queue("flow.ts", "healthy"),
      await queue("flow.ts", way),
      await queue("flow.ts", "healthy"),
    ];
    let starts = 1;
    while ((await cli("worker", "--exit-when-idle")).exitCode !== 0) expect(++starts).toBeLessThan(8);
    const [before, culprit, after] = await Promise.all(branches.map(({ branchId }) => client.status(branchId)));
    expect([before.status, culprit.status, after.status]).toEqual(["completed", status, "completed"]);
    expect(culprit.error).toEqual(reason && expect.stringContaining(reason));
    if (way === "leaks") expect(starts).toBe(1);
  });

  const GRAPH_HEADER = `${STEP_HEADER}
    import { Annotation, START, StateGraph, interrupt } from "@langchain/langgraph";
    const State = Annotation.Root({ log: Annotation({ reducer: (all, more) => all.concat(more), default: () => [] }) });`;

  test("killed after two of three parallel nodes are saved, only the third runs again", async (context) => {
    const flow = `${GRAPH_HEADER}
      const graph = new StateGraph(State).addNode("join", () => note("join") ?? { log: ["join"] });
      for (const name of ["a", "b", "c"]) {
        graph.addNode(name, async () => {
          note(name);
          currentBranch().emit("finished");
          if (name === "c") await until("go");
          return { log: [name] };
        }).addEdge(START, name);
      }
      export default graph.addEdge(["a", "b", "c"], "join");`;
    const { queue, worker, noted, open, json, client } = await workshop(context, store, { "flow.ts": flow });
    const { branchId, runId } = await queue("flow.ts");
    const owner = worker("owner");
    await eventually(async () => (await client.events(runId, { types: ["finished"] })).length === 2);
    owner.kill("SIGKILL");
    await owner;
    open("go");
    expect((await json("resume", branchId)).result.log).toEqual(["a", "b", "c", "join"]);
    expect(await noted("join")).toEqual(["a", "b", "c", "c", "join"]);
  });

  test("I6: a cancel from another process fires the signal of a node in a subgraph, and nothing lands", async (context) => {
    const flow = `${GRAPH_HEADER}
      const inner = new StateGraph(State).addNode("long", async (_, { signal }) => {
        const { emit } = currentBranch();
        note("started");
        await new Promise((resolve) => signal.addEventListener("abort", resolve));
        note("aborted");
        emit("late");
        return { log: ["late"] };
      }).addEdge(START, "long");
      export default new StateGraph(State).addNode("outer", inner.compile()).addEdge(START, "outer");`;
    const { queue, worker, noted, cli, client } = await workshop(context, store, { "flow.ts": flow });
    const { branchId, runId } = await queue("flow.ts");
    const owner = worker("owner");
    await noted("started");
    await client.cancel(branchId);
    await noted("aborted");
    owner.kill("SIGTERM");
    expect([(await owner).exitCode, (await cli("worker", "--exit-when-idle")).exitCode]).toEqual([0, 0]);
    expect((await client.events(runId)).at(-1).type).toBe("cancelled");
    expect(await noted("aborted")).toEqual(["started", "aborted"]);
  });

  test("a branch keeps its code when the file changes or goes; a fork takes new code, and a renamed node is named", async (context) => {
    const flow = (node, word) => `${GRAPH_HEADER}
      export default new StateGraph(State).addNode("${node}", () => ({ log: [interrupt("go?"), "${word}"] })).addEdge(START, "${node}");`;
    const { cli, json, folder } = await workshop(context, store, {
      "flow.ts": flow("ask", "old"),
      "renamed.ts": flow("enquire", "new"),
    });
    expect((await cli("run", "flow.ts", "--run-name", "job")).exitCode).toBe(3);
    writeFileSync(join(folder, "flow.ts"), readFileSync(join(folder, "flow.ts"), "utf8").replace('"old"', '"new"'));
    const fixed = await json("fork", "job@0", "--workflow", "flow.ts");
    rmSync(join(folder, "flow.ts"));
    const [old, renewed, mismatch] = await Promise.all([
      json("answer", "job", "1"),
      json("answer", fixed.branch_id, "2"),
      cli("fork", "job@0", "--workflow", "renamed.ts"),
    ]);
    expect([old.result.log, renewed.result.log]).toEqual([
      [1, "old"],
      [2, "new"],
    ]);
    expect([mismatch.exitCode, mismatch.stdout]).toEqual([
      1,
      expect.stringContaining('next node "ask" is not in this code'),
    ]);
  });
});
