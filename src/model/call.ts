/**
 * This room talks to models. `callModel` makes one call for the built-in agent, a proposer or a judge, and the gateway
 * relays those of a user's program. Both go through `send`, which keeps the run's spend cap, waits out outages, and
 * places every error by the one rule in `faults.ts`. See docs/models.md.
 */
import { randomUUID } from "node:crypto";
import { InputError } from "../base/errors.ts";
import { lazy } from "../base/lazy.ts";
import type { Api } from "./apis/api.ts";
import { APIS } from "./apis/index.ts";
import type { ModelReply, ModelRequest, Refusal } from "./completion.ts";
import type { Fault } from "./faults.ts";
import type { Attached, EarlierReply } from "./history.ts";
import { costOf, worstCaseOf } from "./prices.ts";
import { fixtureModel, isFixtureModel, type ModelSpec, providerOf } from "./providers.ts";
import { type ModelHost, type Sending, type Sent, send, TEMPLATE_TOKENS } from "./send.ts";
import { outputLimitOf, REASONING_OUTPUT_LIMIT, serverOf, USUAL_OUTPUT_LIMIT } from "./servers.ts";
import { estimateTokens, tokensOf, type Usage, usageOf } from "./usage.ts";

const sdk = lazy(() => import("./sdk.ts"));

export interface CallOptions {
  model: ModelSpec;
  /** Draws on the part of the spend cap that was set aside. */
  fromSetAside?: boolean;
  /** The conversation's earlier calls, so that what the server attached to their replies goes back to it. */
  earlier?: readonly EarlierReply[];
  /** The harness wrote some of the request's tools, so it is at fault if they are refused. */
  hasOwnTools?: boolean;
}

export interface Called {
  result: ModelReply | Refusal;
  usage?: Usage;
  attached?: Attached;
  /** Without any time spent waiting. */
  ms: number;
}

/** The server has said how it wants to be called, and `serverOf` now knows. */
class CallAnotherWay extends Error {}

async function callFixture(
  host: ModelHost,
  { model, fromSetAside }: CallOptions,
  request: ModelRequest,
): Promise<Called> {
  const output = request.maxOutputTokens ?? model.maxOutputTokens ?? USUAL_OUTPUT_LIMIT;
  const input = Buffer.byteLength(JSON.stringify(request)) + TEMPLATE_TOKENS;
  const reservation = await host.reserve(await worstCaseOf(model, { input, output }), { fromSetAside });
  const startedAt = performance.now();
  const result = await fixtureModel(model)(request);
  const ms = performance.now() - startedAt;
  const tokens = estimateTokens(request, result, output);
  const usage = { ...tokens, costUsd: await costOf(model, tokens) };
  await reservation.settle({ tokens: tokensOf(usage), costUsd: usage.costUsd ?? 0 });
  return { result, usage, ms };
}

function chosenIn(request: ModelRequest, api: Api, hasOwnTools: boolean): string[] {
  return [
    ...(request.temperature === undefined ? [] : ["temperature"]),
    ...(request.toolChoice ? ["tool_choice"] : []),
    ...(request.maxOutputTokens ? api.limitFields : []),
    ...(hasOwnTools ? ["tools"] : []),
    // Anything else about the messages is put right before they are sent.
    ...(request.messages.at(-1)?.role === "assistant" ? [api.inputField] : []),
  ];
}

function calledOf(sent: Sent, attached: Attached | undefined): Called {
  const { ms } = sent;
  if ("reply" in sent) {
    const toolCalls = sent.reply.toolCalls.map((call) => ({
      ...call,
      id: call.id || `call_${randomUUID().slice(-12)}`,
    }));
    return { result: { ...sent.reply, toolCalls }, usage: sent.usage, ms, ...(attached && { attached }) };
  }
  const { failure, message } = sent;
  return {
    result: failure === "garbled" ? { text: "", toolCalls: [], finishReason: "other" } : { failure, message },
    ms,
  };
}

async function callProvider(
  host: ModelHost,
  { model, fromSetAside, earlier = [], hasOwnTools = false, onFault }: CallOptions & Pick<Sending, "onFault">,
  request: ModelRequest,
): Promise<Called> {
  const server = serverOf(model);
  for (;;) {
    const { wantsResponses, streams } = server;
    const api = providerOf(model).name === "anthropic" ? APIS.messages : wantsResponses ? APIS.responses : APIS.chat;
    const learn = (fault: Fault): void => {
      const isRefusal = fault.kind === "setup" || fault.kind === "unplaced";
      if (isRefusal && api === APIS.chat && /v1\/responses/.test(fault.message)) server.wantsResponses = true;
      else if (isRefusal && streams && /\bstream(ing|_options)?\b/i.test(fault.message)) server.streams = false;
      if (server.wantsResponses !== wantsResponses || server.streams !== streams) throw new CallAnotherWay();
      onFault?.(fault);
    };
    const streaming = streams && {
      stream: true,
      ...(api === APIS.chat && { stream_options: { include_usage: true } }),
    };
    const sending = { model, api, fromSetAside, chosen: chosenIn(request, api, hasOwnTools), onFault: learn };
    try {
      const { sent, attached } = await (await sdk()).callThroughSdk(
        { api, model, request, earlier, outputLimit: request.maxOutputTokens ?? outputLimitOf(model) },
        (body, headers) => send(host, { ...sending, body: { ...body, ...streaming }, headers }),
      );
      return calledOf(sent, attached);
    } catch (error) {
      if (!(error instanceof CallAnotherWay)) throw error;
    }
  }
}

/**
 * One model call under the run's spend cap. It waits out what will pass, and pauses for what needs a person. It throws
 * `model_outage` if there is no reply and the harness is not to blame.
 */
export async function callModel(host: ModelHost, options: CallOptions, request: ModelRequest): Promise<Called> {
  const { model } = options;
  if (isFixtureModel(model)) return callFixture(host, options, request);
  const limit = request.maxOutputTokens ?? outputLimitOf(model);
  const first = await callProvider(host, options, request);
  // A model that was not known to reason has used up the low limit on reasoning.
  const wasStarved =
    !request.maxOutputTokens &&
    limit < REASONING_OUTPUT_LIMIT &&
    outputLimitOf(model) > limit &&
    !("failure" in first.result) &&
    first.result.finishReason === "length";
  if (!wasStarved) return first;
  const second = await callProvider(host, options, request);
  return { ...second, usage: usageOf([first, second]), ms: first.ms + second.ms };
}

const CHECK_MS = 60_000;
const CHECK_TOOL = { name: "report", description: "Not needed.", parameters: { type: "object", properties: {} } };

/**
 * Asks for a few tokens, outside any cap, and throws `InputError` with the server's words if the set-up is wrong.
 * A server that is busy or slow passes, since a run waits for that. `tools`: the model must take them.
 */
export async function checkModel(model: ModelSpec, { tools = false }: { tools?: boolean } = {}): Promise<void> {
  if (isFixtureModel(model)) return;
  const busy = new AbortController();
  const timer = setTimeout(() => busy.abort(), CHECK_MS);
  const unusable = (message: string): InputError => new InputError("model_unusable", `${model.id}: ${message}`);
  const host: ModelHost = {
    signal: busy.signal,
    reserve: async () => ({ settle: async () => {} }),
    pause: async () => {},
    progress: () => {},
  };
  const onFault = ({ kind, status, maybeBilled, message }: Fault): never => {
    if (kind === "outage" && (status !== undefined || maybeBilled)) busy.abort();
    throw unusable(message);
  };
  const request = {
    messages: [{ role: "user" as const, content: "Say OK." }],
    ...(tools && { tools: [CHECK_TOOL] }),
  };
  try {
    const { result } = await callProvider(host, { model: { ...model, maxOutputTokens: 16 }, onFault }, request);
    if ("failure" in result) throw unusable(result.message);
  } catch (error) {
    if (!busy.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
  }
}
