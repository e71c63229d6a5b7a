import { expect, test, vi } from "vitest";
import { needs } from "../support/needs.ts";
import { fixtureTask, harnessOf, runAgent } from "./run-agent.ts";

// A variable of its own, so that having ANTHROPIC_API_KEY set never spends money.
const KEY = process.env.META_HARNESS_TEST_LIVE_ANTHROPIC_KEY;

test("live Anthropic: the agent fixes a fixture task, and its prompt is cached", {
  timeout: 600_000,
}, async (context) => {
  needs(context, KEY, "a key in META_HARNESS_TEST_LIVE_ANTHROPIC_KEY, and spends a few cents");
  vi.stubEnv("ANTHROPIC_API_KEY", KEY);
  // Anthropic caches only prompts of some thousands of tokens.
  const systemPrompt = `Fix the bug with the tools, then call task_complete.\n${"Keep each patch small. ".repeat(1200)}`;
  const { outcome } = await runAgent({
    ...(await fixtureTask("chunk")),
    harness: await harnessOf(`maxActTurns: 10, systemPrompt: ${JSON.stringify(systemPrompt)}`),
    model: { id: "anthropic/claude-haiku-4-5" },
  });
  expect(outcome).toMatchObject({ error: null, verified: true });
  expect(outcome.usage.cacheReadTokens).toBeGreaterThan(0);
  expect(outcome.usage.costUsd).toBeGreaterThan(0);
});
