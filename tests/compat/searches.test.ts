// Searches and refinements as version 0.1 stored them: see scripts/compat-searches.mjs.
import { createReadStream, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import Sqlite from "better-sqlite3";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openClient } from "../../src/api/client.ts";
import { refineRequest } from "../../src/api/refine.ts";
import { check } from "../../src/runtime/client/check.ts";
import { readSearch } from "../../src/search/read.ts";
import { writeView } from "../../src/search/view.ts";
import { ANY_SANDBOX, filesIn } from "../search/support.ts";
import { freshDatabase, postgresQuery, STORES } from "../support/databases.ts";
import { tempFolder } from "../support/folders.ts";

const fixture = (name) => join(import.meta.dirname, "searches", `v1.${name}`);
const unzipped = (name) => String(gunzipSync(readFileSync(fixture(name))));
const SHOWN = JSON.parse(unzipped("frontiers.json.gz"));
const TRACES = JSON.parse(unzipped("traces.json.gz"));

async function open(context, store, { empty = false } = {}) {
  const db = await freshDatabase(context, store);
  if (!empty && store === "sqlite")
    new Sqlite(db).exec(`PRAGMA synchronous = OFF; ${unzipped("sqlite.sql.gz")}`).close();
  else if (!empty) await postgresQuery(db, unzipped("postgres.sql.gz"));
  const [folder, before] = [tempFolder(), process.cwd()];
  process.chdir(folder);
  vi.stubEnv("TRIAL_LOG", join(folder, "log"));
  const client = await openClient({ db });
  onTestFinished(async () => {
    process.chdir(before);
    vi.unstubAllEnvs();
    await client.close();
  });

  /** Gives the ended search, with the trials that were run for it here. */
  async function finish(branch) {
    writeFileSync("log", "");
    const ended = await client.drive(branch);
    expect(ended).toMatchObject({ status: "completed", error: null });
    return {
      ...(await readSearch(client, ended.branchId)),
      ran: readFileSync("log", "utf8").split("\n").filter(Boolean),
    };
  }
  return { client, finish };
}

const scores = ({ candidates }) => candidates.map(({ name, score }) => [name, score.score]);
const PROMOTED = { promoted: "more", looks: [{ verdict: { verdict: "promote", difference: 1, look: 1 } }] };

describe.for(STORES)("on %s", (store) => {
  test("an ended search and refinement show the scores, traces and verdicts that they did", async (context) => {
    const { client } = await open(context, store);

    for (const [run, shown] of Object.entries(SHOWN)) {
      const search = await readSearch(client, run);
      expect({ ...search, ...search.frontier }).toMatchObject(shown);
      expect(search).toMatchObject(PROMOTED);
      expect(scores(search)).toEqual([
        ["baseline", 0],
        ["more", 1],
      ]);
    }
    expect(filesIn(await writeView(client, "searched"))).toMatchObject(TRACES);
    expect((await check(client)).violations).toEqual([]);
  });

  test("unfinished ones go on, and keep their finished trials", async (context) => {
    const { client, finish } = await open(context, store);
    const searchTrials = ({ ran }) => ran.filter((line) => / s\d/.test(line));

    const [smoke, benchmark, gate] = [await finish("in-smoke"), await finish("in-benchmark"), await finish("in-gate")];
    const rescore = await finish("in-rescore");

    for (const ended of [smoke, benchmark, gate, rescore]) expect(ended).toMatchObject({ ...PROMOTED, sessions: [{}] });
    expect([searchTrials(smoke), searchTrials(benchmark), gate.ran]).toEqual([
      ["sh s1", "sh s1", "sh s2"],
      ["sh s2"],
      ["sh h3"],
    ]);
    expect([rescore.outcome, rescore.ran.filter((line) => /x s[14]/.test(line))]).toEqual(["promoted", ["x s4"]]);
    expect(scores(await finish("queued")).map(([, score]) => score)).toEqual([0.4, 0.6, 0.8]);
    expect((await check(client)).violations).toEqual([]);
  });

  test("archives of an ended and an unfinished search do the same", async (context) => {
    const { client, finish } = await open(context, store, { empty: true });

    for (const run of ["searched", "in-benchmark"])
      await client.importArchive(createReadStream(fixture(`${run}.archive`)));

    const search = await readSearch(client, "searched");
    expect({ ...search, ...search.frontier }).toMatchObject(SHOWN.searched);
    const ended = await finish((await client.resume("in-benchmark")).branchId);
    expect(ended).toMatchObject(PROMOTED);
    expect(ended.ran.filter((line) => / s\d/.test(line))).toEqual(["sh s2"]);
  });
});

test("a refinement that waited at its cap in the screen goes on", async (context) => {
  const { client, finish } = await open(context, "sqlite");

  const ended = await finish((await client.resume("in-screen", { maxTokens: 10_000_000 })).branchId);

  expect(ended).toMatchObject({ outcome: "untested", screens: [{ forks: { passed: 1 }, control: { passed: 0 } }] });
  expect((await client.branchSummaries("in-screen")).filter(({ name }) => name.startsWith("screen:"))).toHaveLength(2);
});

test("a search can be forked before each of its old nodes, and refined", async (context) => {
  const { client, finish } = await open(context, "sqlite");
  const before = new Map((await client.checkpoints("searched")).map((one) => [one.next.join(), one]));
  expect([...before.keys()].sort()).toEqual([
    "",
    "benchmark",
    "gate",
    "propose",
    "report",
    "start",
    "update_frontier",
    "validate",
  ]);

  for (const { checkpointId } of before.values()) {
    const [fork] = await client.fork(checkpointId, { mods: { closing: { gate: false, full_eval: false } } });
    expect(scores(await finish(fork.branchId))).toEqual([
      ["baseline", 0],
      ["more", 1],
    ]);
  }
  const { input } = await refineRequest(client, "searched/baseline", { detach: true, ...ANY_SANDBOX });
  expect(input.pending).toMatchObject([{ score: { score: 0, failed: 2 } }]);
});
