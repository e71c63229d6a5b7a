// The path of every request to a provider, whether the agent's or a program's: reserve, send, settle, and try again.
import { setTimeout as sleep } from "node:timers/promises";
import { MetaHarnessError } from "../base/errors.ts";
import type { HostContext } from "../runtime/branch-context.ts";
import type { Spend } from "../store/records.ts";
import { type Json, objectOf } from "./apis/api.ts";
import type { ModelReply } from "./completion.ts";
import type { Fault } from "./faults.ts";
import { type HttpReply, type Post, type Posted, postOnce, secondsFrom } from "./http.ts";
import { costOf, worstCaseOf } from "./prices.ts";
import type { ModelSpec } from "./providers.ts";
import { serverOf, USUAL_OUTPUT_LIMIT } from "./servers.ts";
import { estimateTokens, type Tokens, tokensOf, type Usage } from "./usage.ts";

/** What a model call needs of the step that makes it. */
export type ModelHost = Pick<HostContext, "reserve" | "pause" | "progress" | "signal">;

export interface Sending extends Post {
  fromSetAside?: boolean;
  /** Input that the server adds to what the request holds, such as an earlier response. */
  addedTokens?: number;
  /** Told when the call starts and stops waiting for the cap, a rate limit, an outage or a person. */
  onWait?(waiting: boolean): void;
  /** Told of each attempt that failed for a reason that is not the harness's. It may throw, to end the call. */
  onFault?(fault: Fault): void;
}

/** A reply, or a failure that is the harness's or the model's own. `ms` is the last attempt's. */
export type Sent = { http: HttpReply; ms: number } & (
  | { reply: ModelReply; usage: Usage; whole: Json }
  | { failure: "overflow" | "rejected" | "garbled"; message: string }
);

/** For what a provider adds to a request: its chat template and its instructions on tools. */
export const TEMPLATE_TOKENS = 1000;
/** An image is billed by its area, not its bytes. This is above the most that OpenAI, Anthropic or Google bill. */
const IMAGE_TOKENS = 50_000;
const LONGEST_BACKOFF_MS = 30_000;
const LONGEST_RETRY_AFTER_MS = 3_600_000;
const BLAMES_LIMIT = /max[_ -](completion[_ ]|output[_ -])?tokens|in the (completion|output)\b/i;
const NOTHING: Spend = { tokens: 0, costUsd: 0 };

/** The most tokens that all replies to this request can have. */
function outputBound({ api, body }: Post): number {
  const most = (fields: readonly string[], least: number): number =>
    Math.max(least, ...fields.map((field) => Number(body[field]) || 0));
  return most(api.limitFields, 0) * most(["n", "best_of", "n_cmpl"], 1);
}

function worstCase(sending: Sending): Promise<Spend> {
  let [images, longCache] = [0, false];
  const withoutImages = JSON.stringify(sending.body, (key, value) => {
    const { type, source } = objectOf(value);
    longCache ||= key === "ttl";
    const isImage = type === "image_url" || type === "input_image" || (type === "image" && source);
    if (!isImage || sending.api.name === "embeddings") return value;
    images++;
    // Only the picture itself is left out: the rest of a part that merely looks like an image may be read as text.
    return JSON.stringify(value).replace(/[A-Za-z0-9+/]{1000,}/, "");
  });
  // No tokenizer makes more tokens than there are bytes.
  const input = Buffer.byteLength(withoutImages) + images * IMAGE_TOKENS + TEMPLATE_TOKENS + (sending.addedTokens ?? 0);
  return worstCaseOf(sending.model, { input, output: outputBound(sending), longCache });
}

function renamingLimit(sending: Sending): Sending {
  const { max_tokens, ...body } = sending.body;
  const chosen = [...sending.chosen, ...(sending.chosen.includes("max_tokens") ? ["max_completion_tokens"] : [])];
  return { ...sending, chosen, body: { ...body, max_completion_tokens: body.max_completion_tokens ?? max_tokens } };
}

/** The request with half the limit, if that limit was only our guess at what the model may write. */
function withLowerLimit(sending: Sending): Sending | undefined {
  const { api, body, chosen, model } = sending;
  const field = api.limitFields.find((name) => Number(body[name]) > USUAL_OUTPUT_LIMIT && !chosen.includes(name));
  if (!field || model.maxOutputTokens) return undefined;
  return { ...sending, body: { ...body, [field]: Math.max(USUAL_OUTPUT_LIMIT, Math.floor(Number(body[field]) / 2)) } };
}

/** A server that does not count its output may say 0, which no reply with words in it can cost. */
function countIn(api: Sending["api"], whole: Json): Tokens | undefined {
  const tokens = api.tokensIn(objectOf(whole.usage));
  if (tokens?.outputTokens !== 0 || api.name === "embeddings") return tokens;
  const { text, toolCalls } = api.replyIn(whole);
  return text === "" && toolCalls.length === 0 ? tokens : undefined;
}

/** One attempt under the cap. Whatever becomes of it, its reservation is settled, or other calls would wait for that. */
async function attempt(
  host: ModelHost,
  sending: Sending,
  worst: Spend,
): Promise<Posted & { ms: number; usage?: Usage }> {
  const { model, api } = sending;
  const reservation = await host.reserve(worst, { fromSetAside: sending.fromSetAside });
  let spent = NOTHING;
  try {
    const leave = await serverOf(model).throttle.enter(host.signal);
    sending.onWait?.(false);
    spent = worst;
    const startedAt = performance.now();
    let posted: Posted | undefined;
    try {
      posted = await postOnce(sending, host.signal);
    } finally {
      leave(posted?.fault ? posted.fault.status : posted?.http.status);
      sending.onWait?.(true);
    }
    const ms = performance.now() - startedAt;
    if (posted.fault && !posted.fault.maybeBilled) spent = NOTHING;
    const tokens = posted.fault ? undefined : countIn(api, posted.whole);
    if (!tokens) return { ...posted, ms };
    const usage = { ...tokens, costUsd: await costOf(model, tokens) };
    spent = { tokens: tokensOf(usage), costUsd: usage.costUsd ?? 0 };
    return { ...posted, ms, usage };
  } finally {
    await reservation.settle(spent);
  }
}

export const outageError = (model: ModelSpec, why: string): MetaHarnessError =>
  new MetaHarnessError("model_outage", `${model.id} ${why}`);

/** Waits out what will pass, and pauses for what needs a person. Throws `model_outage` when the trial cannot be scored. */
export async function send(host: ModelHost, request: Sending): Promise<Sent> {
  const { model, api } = request;
  const server = serverOf(model);
  let sending = request;
  const worst = await worstCase(sending);
  let waitedMs = 0;
  sending.onWait?.(true);
  for (let attempts = 1; ; attempts++) {
    const mayRename = api.name === "chat" && sending.body.max_tokens !== undefined;
    const renames = mayRename && server.wantsCompletionTokens;
    const posted = await attempt(host, renames ? renamingLimit(sending) : sending, worst);
    const { ms } = posted;
    if (!posted.fault) {
      const reply = api.replyIn(posted.whole);
      const isEmpty = reply.text === "" && reply.toolCalls.length === 0;
      const usedAll = (posted.usage?.outputTokens ?? 0) >= USUAL_OUTPUT_LIMIT;
      if (reply.finishReason === "length" && isEmpty && usedAll) server.reasons = true;
      const usage = posted.usage ?? {
        ...estimateTokens(sending.body, reply, outputBound(sending)),
        costUsd: null,
        estimated: true,
      };
      return { http: posted.http, whole: posted.whole, reply, usage, ms };
    }

    const { fault, http } = posted;
    const { kind, message } = fault;
    if (mayRename && !renames && kind !== "outage" && /use .?max_completion_tokens/i.test(message)) {
      server.wantsCompletionTokens = true;
      continue;
    }
    const lowered = kind !== "outage" && BLAMES_LIMIT.test(message) && withLowerLimit(sending);
    if (lowered) {
      sending = lowered;
      continue;
    }
    if (http && (kind === "overflow" || kind === "rejected" || kind === "garbled"))
      return { http, failure: kind, message, ms };
    sending.onFault?.(fault);
    if (kind === "setup") await host.pause("credentials", `${model.id}: ${message}`);
    if (kind === "unplaced") {
      // With a key it waits only once, so that a request that no set-up would take cannot hold up a search for ever.
      const advice = "Mend the set-up and resume. A trial that is then refused again is left unscored.";
      await host.pause("credentials", `${model.id}: ${message} ${advice}`, `refused:${fault.status}`);
      throw outageError(
        model,
        `refused a request, and not for anything that the harness is known to cause. ${message}`,
      );
    }

    const backoffMs = Math.min(500 * 2 ** (attempts - 1), LONGEST_BACKOFF_MS) * (0.5 + Math.random() / 2);
    const waitMs = Math.max(fault.retryAfterMs ?? 0, backoffMs);
    waitedMs += ms;
    if (waitedMs >= secondsFrom("META_HARNESS_OUTAGE_SECONDS", 600) * 1000 || waitMs > LONGEST_RETRY_AFTER_MS)
      throw outageError(model, `is unavailable (attempts: ${attempts}). ${message}`);
    host.progress(`${model.id}: ${message} Trying again in ${Math.ceil(waitMs / 1000)} s.`);
    await sleep(waitMs, undefined, { signal: host.signal });
    waitedMs += waitMs;
  }
}
