import { realpathSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { globSync } from "tinyglobby";
import { describe, expect, test, vi } from "vitest";
import { modelServer } from "../support/model-server.ts";
import { needs } from "../support/needs.ts";
import { sandboxSpec } from "../support/sandboxes.ts";
import { programProject, refusal, shouted } from "./support.ts";

const VENV = process.env.META_HARNESS_TEST_VENV;
const NODE_MODULES = realpathSync(resolve(import.meta.dirname, "../../node_modules"));
const KEY = "real-key-0123456789";

// Each asks plainly for the first row, and streams the second.
const CLIENTS = {
  "openai.py": `from openai import OpenAI
client = OpenAI()
def f(row):
    ask = dict(model="gpt-5", messages=[{"role": "user", "content": row["text"]}])
    if row["text"] == "plain": return client.chat.completions.create(**ask).choices[0].message.content
    return "".join(part.choices[0].delta.content or "" for part in client.chat.completions.create(**ask, stream=True) if part.choices)`,
  "anthropic.py": `from anthropic import AsyncAnthropic
client = AsyncAnthropic()
async def f(row):
    ask = dict(model="claude-opus-4-5", max_tokens=20, messages=[{"role": "user", "content": row["text"]}])
    if row["text"] == "plain": return (await client.messages.create(**ask)).content[0].text
    async with client.messages.stream(**ask) as stream: return await stream.get_final_text()`,
  "openai.cjs": `const client = new (require("openai").OpenAI)();
exports.f = async ({ text }) => {
  const ask = { model: "gpt-5", messages: [{ role: "user", content: text }] };
  const reply = text === "plain" ? client.chat.completions.create(ask) : client.chat.completions.stream(ask).finalChatCompletion();
  return (await reply).choices[0].message.content;
};`,
  "anthropic.cjs": `const client = new (require("@anthropic-ai/sdk").Anthropic)();
exports.f = async ({ text }) => {
  const ask = { model: "claude-opus-4-5", max_tokens: 20, messages: [{ role: "user", content: text }] };
  return (await (text === "plain" ? client.messages.create(ask) : client.messages.stream(ask).finalMessage())).content[0].text;
};`,
};

/** A project with one client's program, and the packages where a user would have them. */
async function withClient(context, name, mode) {
  const isPython = name.endsWith(".py");
  if (isPython) needs(context, VENV, "a virtual environment with openai and anthropic in META_HARNESS_TEST_VENV");
  const { image } = sandboxSpec(context, mode);
  const { baseUrl, requests } = await modelServer(({ messages }) => ({
    text: messages.at(-1).content.toUpperCase(),
    usage: { input: 30, output: 5 },
  }));
  vi.stubEnv("OPENAI_API_KEY", KEY);
  vi.stubEnv("ANTHROPIC_API_KEY", KEY);
  const spec = { program: `uses_${name}:f`, sandbox: mode, image, baseUrl };
  const project = await programProject(
    { [`uses_${name}`]: CLIENTS[name], "rows.csv": shouted("plain", "streamed") },
    spec,
  );
  if (mode === "docker") {
    // The tests' image has no packages, nor a library that Pydantic needs, and nothing may be pulled.
    const packages = isPython
      ? globSync("lib/*/site-packages", {
          cwd: VENV,
          onlyDirectories: true,
          absolute: true,
          expandDirectories: false,
        })[0]
      : NODE_MODULES;
    const variable = isPython ? "PYTHONPATH" : "NODE_PATH";
    vi.stubEnv(variable, packages);
    Object.assign(spec, {
      mount: [packages, ...globSync("/usr/lib/*/librt.so.1", { absolute: true })],
      env: [variable],
    });
  } else if (isPython) vi.stubEnv("PATH", `${join(VENV, "bin")}:${process.env.PATH}`);
  else symlinkSync(NODE_MODULES, "node_modules");
  return { ...project, requests };
}

describe.each(["bubblewrap", "docker"])("under %s", (mode) => {
  test.for(Object.keys(CLIENTS))("the official client of %s works unchanged", async (name, context) => {
    const { benchmark, requests, trace, client } = await withClient(context, name, mode);

    const { trials, branch } = await benchmark({ model: `${name.split(".")[0]}/small`, price: "1,1", maxCost: 1 });
    expect(trials).toMatchObject(Array(2).fill({ status: "passed", tokens: 35, turns: 1, sandbox: mode }));
    expect(requests.slice(-2).map(({ body }) => [body.model, body.stream ?? false])).toEqual([
      ["small", false],
      ["small", true],
    ]);
    expect(JSON.stringify(requests.at(-1).headers)).toContain(KEY);
    expect((await trace(trials[1]))[1]).toMatchObject({
      type: "model_call",
      data: { text: "STREAMED", input_tokens: 30 },
    });
    expect((await client.run(branch.runId)).spentTokens).toBe(70);
  });
});

test("a client of the other provider, or with no model, is refused with the remedy before any call", async (context) => {
  const { request, requests } = await withClient(context, "openai.cjs", "subprocess");
  await expect(request({ model: "anthropic/small" })).rejects.toEqual(refusal(/OpenAI.*--model openai\//s));
  await expect(request({ baseUrl: undefined })).rejects.toEqual(refusal(/calls a model. Name it with --model/));
  await expect(request({ model: "scripted" })).rejects.toEqual(refusal(/scripted model cannot answer a program/));
  expect(requests).toEqual([]);
});
