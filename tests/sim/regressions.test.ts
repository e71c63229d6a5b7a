// Faults that the simulator found. What a seed does shifts as the code changes, so each is also pinned here by name.
import { expect, test } from "vitest";
import { prune } from "../../src/runtime/client/prune.ts";
import { defineWorkflow } from "../../src/runtime/workflow.ts";
import { Unavailable } from "../../src/store/store.ts";
import { STORES } from "../support/databases.ts";
import { runtime } from "../support/runtime.ts";

test.for(STORES)("a start whose reply was lost does not bring back its pruned run, on %s", async (store, context) => {
  const { client, start } = await runtime(context, store, { job: defineWorkflow(() => "done") });
  const { database } = client.store;
  const attempt = database.attempt.bind(database);
  database.attempt = async (call) => {
    database.attempt = attempt;
    await attempt(call);
    await client.cancel("once");
    await prune(client.store);
    throw new Unavailable("The reply was lost.");
  };

  await expect(start("job", null, { runName: "once" })).rejects.toThrow("has since ended and been pruned");
  expect(await client.runs()).toEqual([]);
});
