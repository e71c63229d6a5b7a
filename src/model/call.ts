import { setTimeout as sleep } from "node:timers/promises";
import { MetaHarnessError } from "../base/errors.ts";
import type { HostContext } from "../runtime/branch-context.ts";
import type { Spend } from "../store/records.ts";
import { estimateTokens, type ModelReply, type ModelRequest, maxOutputTokensOf, type Refusal } from "./completion.ts";
import { isFixtureModel, type ModelSpec, priceOf } from "./spec.ts";
import { type Tokens, tokensOf, type Usage } from "./usage.ts";

/** For what a provider adds to a request: its chat template and its instructions on tools. */
const TEMPLATE_TOKENS = 1000;
const LONGEST_BACKOFF_MS = 30_000;
const LONGEST_RETRY_AFTER_MS = 3_600_000;

const patienceMs = (): number => {
  const seconds = Number.parseFloat(process.env.META_HARNESS_OUTAGE_SECONDS ?? "");
  return (seconds >= 0 ? seconds : 600) * 1000;
};

async function costOf(model: ModelSpec, tokens: Tokens): Promise<number | null> {
  const price = await priceOf(model, tokens.inputTokens);
  if (!price) return null;
  const plain = tokens.inputTokens - tokens.cacheReadTokens - tokens.cacheWriteTokens;
  const cached =
    tokens.cacheReadTokens * (price.cacheRead ?? price.input) +
    tokens.cacheWriteTokens * (price.cacheWrite ?? price.input);
  return (plain * price.input + cached + tokens.outputTokens * price.output) / 1e6;
}

/** No tokenizer makes more tokens than there are bytes. */
async function worstCase(model: ModelSpec, request: ModelRequest): Promise<Spend> {
  const input = Buffer.byteLength(JSON.stringify(request)) + TEMPLATE_TOKENS;
  const output = maxOutputTokensOf(request);
  const price = await priceOf(model, input);
  const dearestInput = price ? Math.max(price.input, price.cacheRead ?? 0, price.cacheWrite ?? 0) : 0;
  return { tokens: input + output, costUsd: (input * dearestInput + output * (price?.output ?? 0)) / 1e6 };
}

/** One model call under the run's spend cap. It waits out what will pass, and pauses for what needs a person. */
export async function callModel(
  branch: Pick<HostContext, "reserve" | "pause" | "progress" | "signal">,
  { model, fromSetAside }: { model: ModelSpec; fromSetAside?: boolean },
  request: ModelRequest,
): Promise<{ result: ModelReply | Refusal; usage?: Usage; ms: number }> {
  const { complete } = await (isFixtureModel(model) ? import("../demo/scripted-model.ts") : import("./sdk.ts"));
  const worst = await worstCase(model, request);
  let waitedMs = 0;
  for (let attempt = 0; ; attempt++) {
    const reservation = await branch.reserve(worst, { fromSetAside });
    const startedAt = performance.now();
    const answer = await complete(model, request, branch.signal);
    const ms = performance.now() - startedAt;
    if ("reply" in answer) {
      const { reply, tokens } = answer;
      // What was not counted stays reserved at its worst case.
      if (!tokens)
        return { result: reply, usage: { ...estimateTokens(request, reply), costUsd: null, estimated: true }, ms };
      const usage = { ...tokens, costUsd: await costOf(model, tokens) };
      await reservation.settle({ tokens: tokensOf(usage), costUsd: usage.costUsd ?? 0 });
      return { result: reply, usage, ms };
    }

    const { failure, message } = answer;
    if (!answer.maybeBilled) await reservation.settle({ tokens: 0, costUsd: 0 });
    if (failure === "overflow" || failure === "rejected") return { result: { failure, message }, ms };
    if (failure === "credentials") await branch.pause("credentials", `${model.id}: ${message}`);

    const backoffMs = Math.min(500 * 2 ** attempt, LONGEST_BACKOFF_MS) * (0.5 + Math.random() / 2);
    const waitMs = Math.max(answer.retryAfterMs ?? 0, backoffMs);
    waitedMs += ms;
    if (waitedMs >= patienceMs() || waitMs > LONGEST_RETRY_AFTER_MS) {
      throw new MetaHarnessError("model_outage", `${model.id} is unavailable (attempts: ${attempt + 1}). ${message}`);
    }
    branch.progress(`${model.id}: ${message} Trying again in ${Math.ceil(waitMs / 1000)} s.`);
    await sleep(waitMs, undefined, { signal: branch.signal });
    waitedMs += waitMs;
  }
}
