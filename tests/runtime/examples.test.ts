import { once } from "node:events";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { CLI, project } from "../support/cli.ts";
import { freshDatabase, STORES } from "../support/databases.ts";
import { tempFolder } from "../support/folders.ts";

const EXAMPLES = resolve(import.meta.dirname, "../../examples");

/** Runs the commands in an example's opening comment, as a shell would, and gives each one's JSON. */
async function followComment(file) {
  const folder = tempFolder();
  cpSync(EXAMPLES, join(folder, "examples"), { recursive: true });
  const results = [];
  for (const [, words] of readFileSync(join(EXAMPLES, file), "utf8").matchAll(/^\/\/ {3}meta-harness (.*)$/gm)) {
    const { stdout } = await execa("sh", ["-c", `"$0" "$1" --json ${words}`, process.execPath, CLI], {
      cwd: folder,
      reject: false,
    });
    results.push(JSON.parse(stdout));
  }
  return results;
}

test("the LangGraph agent waits for approval, and then refunds", async () => {
  const [waiting, done] = await followComment("approval/agent.ts");
  expect(waiting.waiting.requests[0].value).toEqual({ question: "Approve this refund?", amount: 40 });
  expect(done.result.messages.at(-1).content).toBe("Refunded 40.");
});

test("the step workflow publishes after approval, and its fork asks about the new draft", async () => {
  const [waiting, done, fork] = await followComment("steps/article.ts");
  expect([waiting.status, done.result.text]).toEqual(["waiting", "All about tides. All about moons."]);
  expect(fork.waiting.requests[0].value).toEqual({ draft: "A better draft" });
});

test("the chat server keeps a three-turn thread through SIGKILL, and forks turn two", async () => {
  const env = { PORT: "0", META_HARNESS_DB: join(tempFolder(), "chat.db") };
  async function serve() {
    const server = execa(process.execPath, [join(EXAMPLES, "threads/server.mjs")], { env, reject: false });
    onTestFinished(() => void server.kill("SIGKILL"));
    const url = String(await once(server.stdout, "data")).trim();
    return { server, post: async (path, body) => (await fetch(url + path, { method: "POST", body })).json() };
  }
  const first = await serve();
  await first.post("/threads/ada", "one");
  const second = await first.post("/threads/ada", "two");
  first.server.kill("SIGKILL");
  const { post } = await serve();
  expect((await post("/threads/ada", "three")).reply).toBe("So far you said: one, two, three");
  const fork = await post(`/turns/${second.id}/edit`, "deux");
  expect((await post(`/threads/${fork.id}`, "trois")).reply).toBe("So far you said: one, deux, trois");
  const atOnce = await Promise.all(["a", "b", "c"].map((word) => post("/threads/new", word)));
  expect(atOnce.map(({ reply }) => reply.split(",").length).sort()).toEqual([1, 2, 3]);
});

const APP = {
  "tsconfig.json": JSON.stringify({ compilerOptions: { paths: { "@lib/*": ["./lib/*"] } } }),
  "node_modules/shout/index.js": "module.exports = (text) => text.toUpperCase() + require('node:path').sep;",
  "lib/greet.ts": `import { readFile } from "node:fs/promises";
    import { join } from "node:path";
    import shout from "shout";
    export const greet = async (name: string) => shout((await readFile(join(import.meta.dirname, "../prompts/hello.txt"), "utf8")) + name);`,
  "prompts/hello.txt": "hello ",
  "data/end.csv": "!",
  ".env": "SECRET=only-on-this-host",
  "app.ts": `import fs from "node:fs";
    import { Annotation, interrupt, START, StateGraph } from "@langchain/langgraph";
    import { greet } from "@lib/greet";
    const node = async () => ({ text: (await greet(interrupt("name?"))) + fs.readFileSync("data/end.csv") + process.env.SECRET });
    export const build = () => new StateGraph(Annotation.Root({ text: Annotation() })).addNode("greet", node).addEdge(START, "greet");`,
};

test.for(STORES)(
  "on %s, a worker with an empty home and no source finishes an app that another began",
  async (store, context) => {
    const db = await freshDatabase(context, store);
    const author = project({ db, files: APP });
    const { branch_id } = await author.json("run", "app.ts:build", "--include", "data/*");
    await author.json("answer", branch_id, "world", "--detach");
    rmSync(author.folder, { recursive: true });
    const elsewhere = project({ db, env: { HOME: tempFolder(), TMPDIR: tempFolder() } });
    expect((await elsewhere.cli("worker", "--exit-when-idle")).exitCode).toBe(0);
    expect(await elsewhere.json("status", branch_id)).toMatchObject({
      error: null,
      result: { text: "HELLO WORLD/!undefined" },
    });
  },
);

test("bad input gets exit 2 and a line naming the cause, and queues nothing", async () => {
  const files = {
    "ok.ts": 'import { defineWorkflow } from "meta-harness"; export default defineWorkflow((input) => input);',
    "named.ts": "export const other = 1;",
    "broken.ts": 'import "not-installed";',
    "input.json": '\uFEFF{\r\n"a": 1}\r\n',
  };
  const { cli, json } = project({ files });
  const cases = [
    [["run", "missing.ts"], "no file missing.ts"],
    [["run", "named.ts"], "from: other"],
    [["run", "named.ts:other"], "neither a LangGraph graph"],
    [["run", "broken.ts"], "not-installed"],
    [["run", "ok.ts", "--input", "{a: 1}"], "--input: not valid JSON"],
    [["run", "ok.ts", "--run-name", "job"], "--fresh"],
    [["fork", "job@9"], "its steps are 0 to 0"],
    [["fork", "job@0", "--mod", "inptu=1"], "Its keys are: input, steps"],
    [["answer", "job", "1"], "no open question"],
  ];
  expect((await json("run", "ok.ts", "--run-name", "job", "--input", "@input.json")).result).toEqual({ a: 1 });
  for (const [words, cause] of cases) {
    const { exitCode, stderr } = await cli(...words);
    expect([exitCode, stderr.split("\n").length, stderr]).toEqual([2, 1, expect.stringContaining(cause)]);
  }
  expect(await json("branches", "job")).toHaveLength(1);
  expect(await json("runs")).toHaveLength(1);
});

test("a typed False is false, as an answer and as a mod, and is text once quoted", async () => {
  const files = {
    "ask.ts": `import { defineWorkflow } from "meta-harness";
      export default defineWorkflow(async (input, ctx) => ({ input, answer: await ctx.ask("send", "Send it?") }));`,
  };
  const { json } = project({ files });
  await json("run", "ask.ts", "--run-name", "job", "--input", "{}");
  const fork = await json(
    "fork",
    "job@0",
    "--mod",
    "input.a=FALSE",
    "--mod",
    "input.b=Null",
    "--mod",
    "input.c=True story",
  );
  expect((await json("answer", "job", "False")).result).toEqual({ input: {}, answer: false });
  expect((await json("answer", fork.branch_id, '"False"')).result).toEqual({
    input: { a: false, b: null, c: "True story" },
    answer: "False",
  });
});

test("a step workflow loads no LangGraph", async () => {
  const files = {
    "flow.ts":
      'import { defineWorkflow } from "meta-harness"; export default defineWorkflow((_, ctx) => ctx.step("a", () => 1));',
    "refuse.mjs":
      'export const resolve = (name, context, next) => (name.includes("@langchain") ? Promise.reject(new Error(name)) : next(name, context));',
    "register.mjs": 'import { register } from "node:module"; register("./refuse.mjs", import.meta.url);',
  };
  const { json } = project({ files, env: { NODE_OPTIONS: "--import ./register.mjs" } });
  expect(await json("run", "flow.ts")).toMatchObject({ result: 1 });
});

test("a CommonJS file's named export runs, and what it prints stays out of --json", async () => {
  const flow = `console.log("loaded");
    exports.job = require("meta-harness").defineWorkflow(() => process.stdout.write("working\\n") && 1);`;
  const { stdout, stderr } = await project({ files: { "flow.cjs": flow } }).cli("run", "flow.cjs:job", "--json");
  expect(stderr).toContain("loaded\nworking\n");
  expect(JSON.parse(stdout).result).toBe(1);
});

test("LangGraph's zod plugin reaches the workflow's own zod", async () => {
  const graph = `import "@langchain/langgraph/zod";
    import { START, StateGraph } from "@langchain/langgraph";
    import { z } from "zod/v3";
    const log = z.array(z.string()).default(() => []).langgraph.reducer((all, one) => [...all, one], z.string());
    export default new StateGraph(z.object({ log })).addNode("a", () => ({ log: "b" })).addEdge(START, "a");`;
  const { json } = project({ files: { "graph.ts": graph } });
  expect((await json("run", "graph.ts", "--input", '{"log": "a"}')).result).toEqual({ log: ["a", "b"] });
});

test("a step that calls process.exit(0) is no success", async () => {
  const flow = 'import { defineWorkflow } from "meta-harness"; export default defineWorkflow(() => process.exit(0));';
  const { exitCode, stderr } = await project({ files: { "flow.ts": flow } }).cli("run", "flow.ts");
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining("process.exit()")]);
});
