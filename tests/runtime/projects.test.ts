import { once } from "node:events";
import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { loadApp } from "../../src/api/app.ts";
import { startWorkflow } from "../../src/api/start-workflow.ts";
import { ownScratch } from "../../src/sandbox/scratch.ts";
import { project } from "../support/cli.ts";
import { tempFolder } from "../support/folders.ts";
import { modelServer } from "../support/model-server.ts";
import { needs } from "../support/needs.ts";
import { runtime } from "../support/runtime.ts";

const graphOf = (node, imports = "") => `${imports}
  import { Annotation, START, StateGraph } from "@langchain/langgraph";
  export const graph = new StateGraph(Annotation.Root({ out: Annotation() })).addNode("only", ${node}).addEdge(START, "only");`;
const app = (config) => JSON.stringify({ node_version: "20", dependencies: ["."], ...config });

async function inProcess(context, files) {
  const { client, drive } = await runtime(context, "sqlite");
  const folder = tempFolder(files);
  const start = (target, options = {}) =>
    startWorkflow(client, join(folder, target), {}, { loadFirst: true, ...options });
  return { client, drive, folder, start };
}

describe("langgraph.json", () => {
  test("its graphs are picked by id, and its env is read on the host and never stored", async (context) => {
    onTestFinished(() => void delete process.env.APP_GREETING);
    const { client, drive, folder, start } = await inProcess(context, {
      "langgraph.json": `\uFEFF${app({
        graphs: { "my-agent": "./src/a.ts:graph", later: { path: "./src/b.ts", description: "Made by a promise" } },
        env: "config/.env.local",
        auth: { path: "./src/auth.ts:auth" },
      })}`,
      "config/.env.local": "  # indented\r\nAPP_GREETING=from-the-env-file\r\n",
      "src/a.ts": graphOf("() => ({ out: greeting.length })", "const greeting = process.env.APP_GREETING;"),
      "src/b.ts": 'import { graph } from "./a.js"; export default Promise.resolve(graph.compile());',
      "src/auth.ts": "export const auth = { marked: true };",
    });
    expect((await drive(start("langgraph.json:my-agent"))).result).toEqual({ out: 17 });
    expect(await drive(start("langgraph.json:later"))).toMatchObject({
      workflow: "langgraph.json:later",
      result: { out: 17 },
    });
    await expect(start("langgraph.json")).rejects.toThrow("langgraph.json:GRAPH, from: my-agent, later");
    const loaded = await loadApp(client, join(folder, "langgraph.json"));
    expect([loaded.auth, loaded.descriptions.get("later")]).toEqual([{ marked: true }, "Made by a promise"]);
    expect(Buffer.concat(loaded.blobs).includes("from-the-env-file")).toBe(false);
  });

  test("its graphs and its auth may be CommonJS, as compiled TypeScript is", async (context) => {
    const { client, drive, folder, start } = await inProcess(context, {
      "langgraph.json": app({ graphs: { "my-agent": "./a.cjs:graph" }, auth: { path: "./auth.cjs:auth" } }),
      "a.cjs": `const { Annotation, StateGraph } = require("@langchain/langgraph");
        exports.graph = new StateGraph(Annotation.Root({ out: Annotation() }))
          .addNode("only", () => ({ out: 1 })).addEdge("__start__", "only");`,
      "auth.cjs": "exports.auth = { marked: true };",
    });
    expect((await drive(start("langgraph.json"))).result).toEqual({ out: 1 });
    expect((await loadApp(client, join(folder, "langgraph.json"))).auth).toEqual({ marked: true });
  });

  test("a module that asks where it is still follows tsconfig.json", async (context) => {
    const decorated = `const here = import.meta.url, marked: unknown[] = [];
      const mark = (_: unknown, key: unknown, place: unknown) => void marked.push(key ?? place);
      class Service { unset?: number; constructor(@mark model?: unknown) {} @mark search() {} }`;
    const { drive, start } = await inProcess(context, {
      "langgraph.json": app({ graphs: { a: "./src/a.ts:graph" } }),
      "base.json": '{"compilerOptions": {"experimentalDecorators": true, "useDefineForClassFields": false}}',
      "tsconfig.json": '{"extends": "./base.json"}',
      "src/a.ts": graphOf("() => ({ out: [marked, Object.keys(new Service())] })", decorated),
    });
    expect((await drive(start("langgraph.json"))).result.out).toEqual([["search", 0], []]);
  });

  test("a name that is computed or resolved counts from the module that gives it", async (context) => {
    const { drive, folder, start } = await inProcess(context, {
      "langgraph.json": app({ graphs: { a: "./src/a.ts:graph" } }),
      "src/a.ts": graphOf(
        '() => ({ out: [...tools, import.meta.resolve("./notes.txt"), import.meta.resolve("tool-b")] })',
        'import tools from "./tools.cjs";',
      ),
      "src/tools.cjs": `const load = (name) => require(name), letter = "b";
        module.exports = [load("./a.cjs"), require("tool-" + letter), require(letter ? "./stored.cjs" : "./a.cjs")];`,
      "src/a.cjs": 'module.exports = "a";',
      "src/stored.cjs": 'module.exports = require("@langchain/langgraph").START;',
      "src/node_modules/tool-b/index.js": 'module.exports = "b";',
    });
    const urls = ["notes.txt", "node_modules/tool-b/index.js"].map((path) => `file://${folder}/src/${path}`);
    expect((await drive(start("langgraph.json"))).result.out).toEqual(["a", "b", "__start__", ...urls]);
  });

  test("a memory agent's searches are ranked by store.index, and each item is embedded once", async (context) => {
    globalThis.embedded = [];
    const remember = `async (_, { store }) => {
      for (const text of ["likes tea", "lives in Oslo"]) await store.put(["memories"], text, { text, at: 1 });
      const best = async (query) => (await store.search(["memories"], { query, limit: 1 }))[0].key;
      return { out: [await best("tea?"), await best("Oslo?")] };
    }`;
    const { drive, start } = await inProcess(context, {
      "langgraph.json": app({
        graphs: { memory: "./graph.ts:graph" },
        store: { index: { embed: "./embed.ts:embed", dims: 2, fields: ["text"] } },
      }),
      "graph.ts": graphOf(remember),
      "embed.ts": `export const embed = async (texts) =>
        texts.map((text) => globalThis.embedded.push(text) && [+text.includes("tea"), +text.includes("Oslo")]);`,
    });
    expect((await drive(start("langgraph.json"))).result.out).toEqual(["likes tea", "lives in Oslo"]);
    expect(globalThis.embedded).toEqual(["likes tea", "lives in Oslo", "tea?", "Oslo?"]);
  });

  test.for([
    [{ graphs: { helper: "./agent.py:graph" } }, 'the graph "helper" is Python'],
    [{ graphs: { a: "./gone.ts:graph" } }, 'the graph "a" is in ./gone.ts, and there is no such file'],
    [{ graphs: { a: "./a.ts:grpah" } }, 'for import "grpah"'],
    [{ auth: { path: "./other.cjs:auth" } }, './other.cjs exports no "auth"'],
    [{ graphs: {} }, "lists no graphs"],
    [{ http: { app: "./routes.ts:app" } }, 'sets "http", which meta-harness does not support'],
    [{ store: { ttl: { default_ttl: 60 } } }, 'sets "store.ttl"'],
    [{ store: { index: { embed: "acme:small" } } }, 'store.index.embed names "acme"'],
    [{ env: ["A"] }, "env: give the path of a file"],
  ])("%j is refused by name", async ([config, message], context) => {
    const files = {
      "langgraph.json": app({ graphs: { a: "./a.ts:graph" }, ...config }),
      "a.ts": graphOf("() => ({})"),
      "other.cjs": "exports.handlers = {};",
    };
    const { start, client } = await inProcess(context, files);
    await expect(start("langgraph.json")).rejects.toThrow(message);
    expect(await client.runs()).toEqual([]);
  });

  test("a project on an older LangChain is refused with the upgrade step", async (context) => {
    const { start } = await inProcess(context, {
      "langgraph.json": app({ graphs: { a: "./a.ts:graph" } }),
      "a.ts": graphOf("() => ({})"),
      "node_modules/@langchain/langgraph/package.json": '{"version": "0.3.12"}',
    });
    await expect(start("langgraph.json")).rejects.toThrow(
      /has @langchain\/langgraph 0\.3\.12.*npm install @langchain\/core@1/,
    );
  });
});

describe("packages", () => {
  const PACKAGES = {
    "node_modules/rates/index.js": `const fs = require("fs"), path = require("path");
      const read = (file) => fs.readFileSync(file, "utf8");
      module.exports = () => [read(path.join(__dirname, "data/rate.txt")), read(require.resolve("./data/rate.txt")),
        require(path.join(__dirname, "data", "limits" + ".json")).most, fs.readdirSync(path.join(__dirname, "data")).length];`,
    "node_modules/rates/data/rate.txt": "5",
    "node_modules/rates/data/limits.json": '{"most": 9}',
    "node_modules/models/package.json": '{"type": "module", "exports": "./index.js"}',
    "node_modules/models/index.js": `import { createRequire } from "node:module";
      const PROVIDERS = { acme: "@models/acme", absent: "@models/absent" };
      export const load = (name) => import(PROVIDERS[name]).then(({ id }) => id, ({ code }) => code);
      export const version = () => createRequire(import.meta.url)("./version.json");`,
    "node_modules/models/version.json": "1",
    "node_modules/@models/acme/package.json": '{"type": "module", "exports": {"import": "./index.js"}}',
    "node_modules/@models/acme/index.js": 'export const id = "acme-1";',
    "packages/shared/package.json": '{"name": "@repo/shared", "exports": "./src/index.ts"}',
    "packages/shared/src/index.ts": `import { readFileSync } from "node:fs";
      export const prompt = () => readFileSync(new URL("../prompts/system.txt", import.meta.url), "utf8");`,
    "packages/shared/prompts/system.txt": "Be brief.",
    "apps/agent/langgraph.json": app({ graphs: { agent: "./src/graph.ts:graph" } }),
    "apps/agent/tsconfig.json": '{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}}',
    "apps/agent/src/all.ts": `import rates from "rates"; import { load, version } from "models"; import { prompt } from "@repo/shared";
      export const all = async () => [rates(), await load("acme"), await load("absent"), version(), prompt()];`,
    "apps/agent/src/graph.ts": graphOf("async () => ({ out: await all() })", 'import { all } from "@/all";'),
  };
  const BEGUN_WITH = [["5", "5", 9, 2], "acme-1", "ERR_MODULE_NOT_FOUND", 1, "Be brief."];

  async function queued(context) {
    const made = await inProcess(context, PACKAGES);
    mkdirSync(join(made.folder, "node_modules/@repo"));
    symlinkSync("../../packages/shared", join(made.folder, "node_modules/@repo/shared"));
    return { ...made, branch: await made.start("apps/agent/langgraph.json", { loadFirst: false }) };
  }

  test("a branch keeps the data files that its packages had when it began, and a new run has the new ones", async (context) => {
    const { branch, drive, folder, start } = await queued(context);
    writeFileSync(join(folder, "node_modules/rates/data/rate.txt"), "7");
    expect((await drive(branch)).result.out).toEqual(BEGUN_WITH);
    expect((await drive(start("apps/agent/langgraph.json"))).result.out[0]).toEqual(["7", "7", 9, 2]);
  });

  test("a worker whose temporary folder was emptied restores them for its next branch", async (context) => {
    const { branch, client, drive, folder } = await queued(context);
    await drive(branch);
    writeFileSync(join(folder, "node_modules/rates/data/rate.txt"), "7");
    for (const name of readdirSync(ownScratch()))
      if (name.startsWith("code-")) rmSync(join(ownScratch(), name), { recursive: true });
    expect((await drive(client.fork(`${branch.branchId}@0`))).result.out).toEqual(BEGUN_WITH);
  });

  test("a worker without the project has its packages' files, workspaces and imports by a computed name", async (context) => {
    const { branch, client, folder } = await queued(context);
    rmSync(folder, { recursive: true });
    await project({ db: client.location }).cli("worker", "--exit-when-idle");
    expect(await client.status(branch.branchId)).toMatchObject({ error: null, result: { out: BEGUN_WITH } });
  });
});

test("a fork's name as a thread gives that fork's next turn, and is refused if several forks have it", async (context) => {
  const { client, drive, start } = await inProcess(context, { "a.ts": graphOf("({ out = 0 }) => ({ out: out + 1 })") });
  const { headCheckpointId, runId } = await drive(start("a.ts"));
  await drive(client.fork(headCheckpointId, { name: "what-if", mods: { out: 10 } }));
  expect(await drive(start("a.ts", { thread: "what-if" }))).toMatchObject({ runId, result: { out: 11 } });
  await client.fork(headCheckpointId, { name: "what-if" });
  await expect(start("a.ts", { thread: "what-if" })).rejects.toMatchObject({ code: "ambiguous_thread" });
});

test("LangSmith gets the graph's traces, and those of the project's own client, before the process ends", async () => {
  let received = "";
  const server = createServer(async (request, response) => {
    // Read first: the two processes may send at once.
    const body = await text(request);
    received += body;
    response.writeHead(200, { "content-type": "application/json" }).end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const env = { LANGSMITH_TRACING: "true", LANGSMITH_ENDPOINT: `http://127.0.0.1:${server.address().port}` };
  const files = {
    "graph.ts": graphOf('() => ({ out: "the-graph-output" })'),
    "steps.ts": `import { traceable } from "langsmith/traceable"; import { defineWorkflow } from "meta-harness";
      export default defineWorkflow((_, ctx) => ctx.step("a", () => traceable(() => "the-step-output")()));`,
  };
  const { cli } = project({ files, env });
  await Promise.all([cli("run", "graph.ts"), cli("run", "steps.ts")]);
  expect(["the-graph-output", "the-step-output"].filter((output) => !received.includes(output))).toEqual([]);
});

test("a ReAct agent and a deep agent, laid out as LangGraph's templates are, run with no edit", async (context) => {
  const packages = process.env.META_HARNESS_TEST_LANGGRAPH;
  needs(context, packages, "LangChain's packages in META_HARNESS_TEST_LANGGRAPH");
  const { baseUrl } = await modelServer(({ messages, tools }) => {
    if (messages.at(-1).role === "tool") return { text: `Done: ${messages.at(-1).content}` };
    const isDeep = tools.some(({ name }) => name === "write_file");
    const call = isDeep
      ? { name: "write_file", arguments: { file_path: "/notes.md", content: "tides" } }
      : { name: "weather", arguments: { city: "Oslo" } };
    return { toolCalls: [call] };
  });
  const { folder, json } = project({
    files: {
      "package.json": '{"type": "module"}',
      "langgraph.json": app({ graphs: { react: "./src/react.ts:agent", deep: "./src/deep.ts:agent" }, env: ".env" }),
      ".env": `ANTHROPIC_API_KEY=test\nANTHROPIC_BASE_URL=${baseUrl.replace("/v1", "")}\n`,
      "src/react.ts": `import { createAgent, tool } from "langchain"; import { z } from "zod";
        const weather = tool(({ city }) => "Rain in " + city, { name: "weather", schema: z.object({ city: z.string() }) });
        export const agent = createAgent({ model: "anthropic:claude-haiku-4-5", tools: [weather] });`,
      "src/deep.ts": 'import { createDeepAgent } from "deepagents"; export const agent = createDeepAgent();',
    },
  });
  symlinkSync(join(packages, "node_modules"), join(folder, "node_modules"));
  const input = JSON.stringify({ messages: [{ role: "user", content: "Go." }] });
  const react = await json("run", "langgraph.json:react", "--input", input);
  expect(react.error ?? react.result.messages.map(({ content }) => content)).toContain("Done: Rain in Oslo");
  const deep = await json("run", "langgraph.json:deep", "--input", input);
  expect(deep.error ?? Object.keys(deep.result.files)).toEqual(["/notes.md"]);
});
