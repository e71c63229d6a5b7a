// Projects in the layout of LangGraph's templates, with the real LangChain packages, served as they are. The model is a
// loopback server, which only their `.env` names.
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project } from "../support/cli.ts";
import { modelServer } from "../support/model-server.ts";
import { needs } from "../support/needs.ts";
import { LANGGRAPH_PREFIX, NEEDS_LANGGRAPH, sdk } from "./apps.ts";
import { collect } from "./scenarios.ts";
import { serveIn, TOKEN } from "./support.ts";

const KEY = "key-of-the-loopback-model";
const say = (content) => ({ messages: [{ role: "user", content }] });

/** Gives the SDK's client of `serve`, started with no flag but the port, and a way to `run` the same project. */
async function template(context, answer, config, files) {
  needs(context, LANGGRAPH_PREFIX, NEEDS_LANGGRAPH);
  const { baseUrl, requests } = await modelServer(answer);
  const env = {
    ANTHROPIC_BASE_URL: baseUrl.replace(/\/v1$/, ""),
    OPENAI_BASE_URL: baseUrl,
    ANTHROPIC_API_KEY: KEY,
    OPENAI_API_KEY: KEY,
  };
  const home = project({
    env: { META_HARNESS_TOKEN: TOKEN },
    files: {
      "package.json": '{ "type": "module", "private": true }',
      "tsconfig.json": '{ "compilerOptions": { "module": "NodeNext", "strict": true } }',
      "langgraph.json": JSON.stringify({ node_version: "20", dependencies: ["."], env: ".env", ...config }),
      ".env": Object.entries(env)
        .map((entry) => entry.join("="))
        .join("\n"),
      ...files,
    },
  });
  symlinkSync(join(LANGGRAPH_PREFIX, "node_modules"), join(home.folder, "node_modules"));
  const client = sdk(`${(await serveIn(home, "--port", "0")).url}/langgraph`);
  const run = (content, ...flags) =>
    home.json("run", "langgraph.json", "--input", JSON.stringify(say(content)), ...flags);
  return { client, run, requests, thread: (await client.threads.create()).thread_id };
}

/** Calls a tool for a user's message, and then repeats what the tool gave. */
const callingTool =
  (name, input) =>
  ({ messages }) =>
    messages.at(-1).role === "user"
      ? { toolCalls: [{ name, arguments: input }] }
      : { text: `Done: ${JSON.stringify(messages.at(-1))}` };

/** One axis for what mentions tea, and one for the rest. */
function embeddingsOf({ input, encoding_format }) {
  const data = [input].flat().map((text, index) => {
    const vector = text.includes("tea") ? [1, 0] : [0, 1];
    const base64 = Buffer.from(new Float32Array(vector).buffer).toString("base64");
    return { index, embedding: encoding_format === "base64" ? base64 : vector };
  });
  return { status: 200, body: { data } };
}

test("a ReAct agent that picks its model by name streams its tokens", async (context) => {
  const { client, thread, requests } = await template(
    context,
    callingTool("weather", { city: "Oslo" }),
    { graphs: { agent: "./src/react_agent/graph.ts:graph" } },
    {
      "src/react_agent/tools.ts": `import { tool } from "langchain";
        import { z } from "zod";
        export const TOOLS = [
          tool(({ city }) => "Rain in " + city, { name: "weather", description: "The weather", schema: z.object({ city: z.string() }) }),
        ];`,
      "src/react_agent/utils.ts": `import { initChatModel } from "langchain/chat_models/universal";
        export function loadChatModel(name: string) {
          const [modelProvider, model] = name.split("/");
          return initChatModel(model, { modelProvider });
        }`,
      "src/react_agent/configuration.ts": `import { Annotation } from "@langchain/langgraph";
        export const ConfigurationSchema = Annotation.Root({ model: Annotation<string> });`,
      "src/react_agent/graph.ts": `import { MessagesAnnotation, StateGraph } from "@langchain/langgraph";
        import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
        import { ConfigurationSchema } from "./configuration.js";
        import { TOOLS } from "./tools.js";
        import { loadChatModel } from "./utils.js";
        export const graph = new StateGraph(MessagesAnnotation, ConfigurationSchema)
          .addNode("callModel", async ({ messages }, config) => {
            const model = await loadChatModel(config.configurable?.model ?? "anthropic/claude-haiku-4-5");
            return { messages: [await model.bindTools(TOOLS).invoke(messages)] };
          })
          .addNode("tools", new ToolNode(TOOLS))
          .addEdge("__start__", "callModel")
          .addConditionalEdges("callModel", toolsCondition)
          .addEdge("tools", "callModel")
          .compile({ interruptBefore: [], interruptAfter: [] });`,
    },
  );
  const events = await collect(
    client.runs.stream(thread, "agent", { input: say("Weather?"), streamMode: "messages-tuple" }),
  );
  expect(events.at(-1).data.status).toBe("success");
  expect(events.filter(({ event, data }) => event === "messages" && data[0].type === "ai").length).toBeGreaterThan(4);
  const config = { configurable: { model: "openai/gpt-4o-mini" } };
  const { messages } = await client.runs.wait(thread, "agent", { input: say("And now?"), config });
  expect(messages.map(({ type }) => type).join(" ")).toBe("human ai tool ai human ai tool ai");
  expect(messages.at(-1).content).toContain("Rain in Oslo");
  expect(requests.map(({ body }) => body.model)).toEqual([
    "claude-haiku-4-5",
    "claude-haiku-4-5",
    "gpt-4o-mini",
    "gpt-4o-mini",
  ]);
});

test("a memory agent keeps what it learns in the indexed store, across threads", async (context) => {
  const remember = callingTool("upsertMemory", { content: "Likes tea" });
  const { client, run, thread, requests } = await template(
    context,
    (request, _, { path, body }) => (path.endsWith("/embeddings") ? embeddingsOf(body) : remember(request)),
    {
      graphs: { agent: "./src/memory_agent/graph.ts:graph" },
      store: { index: { embed: "openai:text-embedding-3-small", dims: 2, fields: ["content"] } },
    },
    {
      "src/memory_agent/graph.ts": `import { createAgent, dynamicSystemPromptMiddleware, tool } from "langchain";
        import { z } from "zod";
        const upsertMemory = tool(
          async ({ content }, { store, context }) => {
            await store.put(["memories", context.userId], "taste", { content });
            return "Stored";
          },
          { name: "upsertMemory", description: "Remembers something", schema: z.object({ content: z.string() }) },
        );
        export const graph = createAgent({
          model: "anthropic:claude-haiku-4-5",
          tools: [upsertMemory],
          contextSchema: z.object({ userId: z.string() }),
          middleware: [
            dynamicSystemPromptMiddleware(async ({ messages }, { store, context }) => {
              const found = await store.search(["memories", context.userId], { query: messages[0].text });
              return "You know: " + found.map(({ value }) => value.content).join();
            }),
          ],
        });`,
    },
  );
  const lastPrompt = () => JSON.stringify(requests.findLast(({ path }) => path.endsWith("/messages")).body.system);
  const payload = { input: say("I like tea"), context: { userId: "ada" } };
  await client.runs.wait(thread, "agent", payload);
  const { items } = await client.store.searchItems(["memories", "ada"], { query: "tea" });
  expect(items).toMatchObject([{ value: { content: "Likes tea" }, score: 1 }]);
  await client.store.putItem(["memories", "ada"], "home", { content: "Lives in Oslo" });
  await client.runs.wait(null, "agent", payload);
  expect(lastPrompt()).toContain("You know: Likes tea,Lives in Oslo");
  expect((await run("Hello", "--config", '{"context": {"userId": "ada"}}')).status).toBe("completed");
  expect(lastPrompt()).toContain("Oslo");
  expect((await client.assistants.getSchemas("agent")).context_schema.properties.userId.type).toBe("string");
});

test("a deep agent hands work to a subagent, whose file waits for an approval", async (context) => {
  const delegate = callingTool("task", { description: "Write the note", subagent_type: "general-purpose" });
  const write = callingTool("write_file", { file_path: "/note.md", content: "tides" });
  const { client, thread } = await template(
    context,
    (request) => (JSON.stringify(request.messages[0]).includes("Write the note") ? write : delegate)(request),
    { graphs: { agent: "./src/agent.ts:agent" } },
    {
      "src/agent.ts": `import { createDeepAgent } from "deepagents";
        export const agent = createDeepAgent({ systemPrompt: "You research.", interruptOn: { write_file: true } });`,
    },
  );
  const streaming = { streamMode: ["messages-tuple", "values"], streamSubgraphs: true };
  const events = await collect(client.runs.stream(thread, "agent", { input: say("Research tides"), ...streaming }));
  expect(events.map(({ event }) => event)).toContainEqual(expect.stringMatching(/^messages\|tools:/));
  const [{ value }] = (await client.threads.getState(thread)).tasks[0].interrupts;
  expect(value.actionRequests[0].name).toBe("write_file");
  const { files } = await client.runs.wait(thread, "agent", {
    command: { resume: { decisions: [{ type: "approve" }] } },
  });
  expect(JSON.stringify(files["/note.md"])).toContain("tides");
  expect((await client.threads.getHistory(thread, { limit: 100 })).at(0).values.files).toEqual(files);
  const followed = client.threads.stream({ assistantId: "agent" });
  const started = followed.run.start({ input: say("Research tides") });
  const subagents = [];
  for await (const { name } of followed.subagents) subagents.push(name);
  await started;
  expect([subagents, followed.interrupts[0].payload.actionRequests[0].name]).toEqual([
    ["general-purpose"],
    "write_file",
  ]);
  await followed.close();
});
