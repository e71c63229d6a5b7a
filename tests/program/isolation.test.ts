import { mkdirSync, writeFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { listTree } from "../../src/workspace/tree.ts";
import { tempFolder } from "../support/folders.ts";
import { modelServer } from "../support/model-server.ts";
import { sandboxSpec } from "../support/sandboxes.ts";
import { programProject, refusal, shouted } from "./support.ts";

/** Reports what it can see of the test's own files, variables and model server. */
const looking = (folder, serverUrl) => `import { existsSync, readdirSync, readFileSync } from "node:fs";
const ask = (base, model) =>
  fetch(base + "/chat/completions", { method: "POST", body: JSON.stringify({ model, messages: [{ role: "user", content: "Hi" }] }) })
    .then((reply) => reply.status, () => "unreachable");
export async function f(row) {
  const names = ["rows.csv", "score.mjs", "meta-harness.toml", ".env", "runs/old/answers.txt", ".meta-harness/state.db"];
  return {
    row,
    own: readdirSync("."),
    found: names.filter((name) => existsSync(name) || existsSync(${JSON.stringify(folder)} + "/" + name)),
    variables: Object.keys(process.env).filter((name) => process.env[name].startsWith("mine-")),
    mounted: readFileSync(process.env.DATA_FILE, "utf8"),
    direct: await ask(${JSON.stringify(serverUrl)}, "large"),
    through: [await ask(process.env.OPENAI_BASE_URL, "large"), await ask(process.env.OPENAI_BASE_URL, "helper")],
  };
}`;

describe.each(["bubblewrap", "docker"])("under %s", (mode) => {
  test("a program gets its row, its files and what was granted, and no answer, scorer, key or other model", async (context) => {
    const { image } = sandboxSpec(context, mode);
    const { baseUrl, requests } = await modelServer(() => ({ text: "Hello" }));
    const data = tempFolder({ "words.txt": "granted" });
    vi.stubEnv("OPENAI_API_KEY", "mine-model-key");
    vi.stubEnv("OTHER_SETTING", "mine-other");
    vi.stubEnv("GRANTED", "mine-granted");
    vi.stubEnv("DATA_FILE", `${data}/words.txt`);
    const { folder, benchmark, notes } = await programProject({
      "rows.csv": shouted("a"),
      "score.mjs": "export const score = (output, row) => ({ score: 1, feedback: row.label });",
      "meta-harness.toml": "",
      ".env": "",
      "runs/old/answers.txt": "A",
    });
    writeFileSync("f.mjs", looking(folder, baseUrl));

    const granted = { mount: [data], env: ["GRANTED", "DATA_FILE"], allowModel: ["helper"] };
    const spec = {
      program: "f.mjs:f",
      scorer: "score.mjs:score",
      model: "openai/small",
      baseUrl,
      sandbox: mode,
      image,
    };
    const { trials, settings } = await benchmark({ ...spec, ...granted });
    expect(trials[0]).toMatchObject({ error: null, feedback: "A" });
    expect(JSON.parse(trials[0].output)).toEqual({
      row: { text: "a" },
      own: ["f.mjs"],
      found: [],
      variables: ["GRANTED"],
      mounted: "granted",
      direct: "unreachable",
      through: [200, 200],
    });
    expect(requests.slice(-2).map(({ body }) => body.model)).toEqual(["small", "helper"]);
    expect(notes).toEqual(["Left out of the harness: meta-harness.toml, runs, .env, rows.csv, score.mjs."]);
    expect(settings.evaluator).toMatchObject({ mounts: [data], env: granted.env, allowModels: ["helper"] });
  });
});

test("--network lets a program reach a server of this host", async (context) => {
  sandboxSpec(context, "bubblewrap");
  const { baseUrl } = await modelServer();
  const source = `export const f = () => fetch(${JSON.stringify(baseUrl)}).then(() => "A", () => "unreachable");`;
  const { benchmark } = await programProject({ "f.mjs": source, "rows.csv": shouted("a") });
  expect((await benchmark({ program: "f.mjs:f", sandbox: "bubblewrap", network: true })).score).toBe(1);
});

const PLAIN = { "app/f.mjs": "export const f = () => 'A';", "rows.csv": shouted("a"), "runs/old/log.txt": "" };

test.each([
  [{ mount: ["."] }, /would show .*, which a candidate may not read/],
  [{ mount: ["rows.csv"] }, /would show rows.csv/],
  [{ mount: ["runs/old"] }, /would show runs/],
  [{ mount: ["gone"] }, /does not exist/],
  [{ env: ["OPENAI_API_KEY"] }, /stays outside the sandbox/],
  [{ env: ["NOT_SET_ANYWHERE"] }, /it is not set/],
  [{ env: ["TOKEN=abc"] }, /--env TOKEN=…: give only a name/],
  [{ allowModel: ["other"] }, /Give --model too/],
])("%j is refused", async (spec, message) => {
  const { request } = await programProject(PLAIN);
  await expect(request({ program: "app/f.mjs:f", ...spec })).rejects.toEqual(refusal(message));
});

test("installed packages, and rows under any name, are no part of the harness", async () => {
  const files = {
    "f.mjs": PLAIN["app/f.mjs"],
    "my [1] rows*.csv": shouted("a"),
    "env/pyvenv.cfg": "",
    "node_modules/a/a.js": "",
  };
  const { request } = await programProject(files);
  const { draft, input } = await request({ program: "f.mjs:f", tasks: "my [1] rows*.csv", expected: ["label"] });
  expect((await listTree(draft.blobs, input.harness)).map(({ path }) => path)).toEqual(["f.mjs"]);
});

test("a copy of the rows in the harness is refused, and other labelled examples are not", async () => {
  const texts = Array.from({ length: 12 }, (_, index) => `question number ${index} of twelve`);
  const { request } = await programProject({ ...PLAIN, "rows.csv": shouted(...texts.slice(0, 6)) });
  mkdirSync("app/data");
  writeFileSync("app/data/examples.csv", shouted(...texts.slice(6)));
  await request({ program: "app/f.mjs:f" });

  writeFileSync("app/data/all.json", JSON.stringify(texts.map((text) => [text, text.toUpperCase()])));
  await expect(request({ program: "app/f.mjs:f" })).rejects.toEqual(
    refusal(/data\/all.json holds the rows with their answers/),
  );
});

const python = (value) =>
  JSON.stringify(value).replace(/[^ -~]/g, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`);
const asCsv = (rows) => ["text,label", ...rows.map(([text, label]) => `"${text}",${label}`)].join("\n");

test.each([
  ["in another script", (n) => [`Где моя посылка номер ${n}?`, "доставка"], asCsv],
  ["in another script, as Python writes JSON", (n) => [`我的第${n}个包裹在哪里`, "物流"], python],
  ["with several lines to a cell", (n) => [`Hello,\nwhere is my parcel number ${n}?`, "shipping"], asCsv],
])("a copy of rows %s is refused", async (_, rowOf, write) => {
  const rows = [1, 2, 3, 4, 5].map(rowOf);
  const { request } = await programProject({ ...PLAIN, "rows.csv": asCsv(rows), "app/old.txt": write(rows) });
  await expect(request({ program: "app/f.mjs:f" })).rejects.toEqual(refusal(/old.txt holds the rows/));
});
