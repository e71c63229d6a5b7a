import { afterAll, describe, expect, test } from "vitest";
import { POSTGRES_URL, STORES } from "../support/databases.ts";
import { needs } from "../support/needs.ts";
import { LANGGRAPH_PREFIX, NEEDS_LANGGRAPH, ourServer, referenceServer, sdk } from "./apps.ts";
import { SCENARIOS } from "./scenarios.ts";

const servers = new Map();
const transcripts = new Map();
const once = (known, key, make) => known.get(key) ?? known.set(key, make()).get(key);

afterAll(async () => {
  for (const server of servers.values()) await (await server).close();
});

/** Every reply that the scenario saw from `where`, which is a store or LangGraph's own server. */
const transcript = (where, name) =>
  once(transcripts, `${where} ${name}`, async () => {
    const { url } = await once(servers, where, () => (where === "reference" ? referenceServer() : ourServer(where)));
    const seen = [];
    await SCENARIOS[name](sdk(url), (reply) => seen.push(structuredClone(reply)) && reply);
    return seen;
  });

/** Each id becomes its number in order of appearance, so that replies must still agree on which are the same. */
function comparable(replies) {
  const ids = new Map();
  const sorted = (value) => Object.fromEntries(Object.entries(value).sort(([a], [b]) => a.localeCompare(b)));
  const text = JSON.stringify(replies, (_, value) =>
    value && typeof value === "object" && !Array.isArray(value) ? sorted(withoutDifferences(value)) : value,
  );
  return JSON.parse(
    text
      .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "time")
      .replace(/(run-)?[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{32}/g, (id) =>
        once(ids, id, () => `id${ids.size}`),
      ),
  );
}

/** What LangGraph's server copies into metadata of its own accord: its version, request headers, and a task's place. */
const THEIR_METADATA = /^(langgraph_(host|plan|version)|user-agent|tags)$/;
const THEIR_CHECKPOINT_METADATA = /^(langgraph_|checkpoint_|ls_integration$|run_attempt$)/;

/** Each of these is a row of "Differences" in docs/langgraph.md. */
function withoutDifferences(value) {
  const isDropped = ([key, field]) =>
    THEIR_METADATA.test(key) ||
    ("source" in value && "step" in value && THEIR_CHECKPOINT_METADATA.test(key)) ||
    (key === "tool_call_chunks" && field.length === 0) ||
    ("__interrupt__" in value && key !== "__interrupt__");
  return Object.fromEntries(Object.entries(value).filter((entry) => !isDropped(entry)));
}

describe.for(STORES)("the SDK on %s", (store) => {
  const needsStore = (context) =>
    needs(context, store === "sqlite" || POSTGRES_URL, "a Postgres server in META_HARNESS_TEST_POSTGRES");

  for (const name of Object.keys(SCENARIOS)) {
    test.concurrent(name, async (context) => {
      needsStore(context);
      await transcript(store, name);
    });

    test.concurrent(`${name}, as on LangGraph's own server`, async (context) => {
      needsStore(context);
      needs(context, LANGGRAPH_PREFIX, NEEDS_LANGGRAPH);
      const [ours, theirs] = await Promise.all([transcript(store, name), transcript("reference", name)]);
      expect(comparable(ours)).toEqual(comparable(theirs));
    });
  }
});
