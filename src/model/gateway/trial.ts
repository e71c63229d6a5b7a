import { setMaxListeners } from "node:events";
import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { type Api, type Json, listOf, objectOf, stringOf } from "../apis/api.ts";
import type { Fault } from "../faults.ts";
import { type ModelSpec, providerOf } from "../providers.ts";
import { type ModelHost, outageError, send } from "../send.ts";
import { tokensOf, usageOf } from "../usage.ts";
import { RefusedRequest } from "./admit.ts";
import type { Answer, Call, Exchange, ExchangeHooks } from "./exchange.ts";
import { TrialClock } from "./trial-clock.ts";

export interface ServeOptions extends ExchangeHooks {
  /** Draws on the part of the spend cap that was set aside. */
  fromSetAside?: boolean;
}

export interface Admitted {
  api: Api;
  model: ModelSpec;
  request: Json;
  headers: IncomingHttpHeaders;
  /** The provider will add input that the request does not hold. */
  isRemote: boolean;
}

/** Bounds the memory of a program that loops on a model that costs nothing. */
export const MAX_CALLS = 10_000;
/** Reserved for what a hosted tool or a remote file brings in. */
const REMOTE_TOKENS = 200_000;
/** How long a reply that the program did not wait for may still take, so that its real cost is known. */
const LAST_CALLS_MS = 2_000;
const PASSED_HEADERS = ["anthropic-version", "anthropic-beta", "openai-beta"];
const OURS = ["model", "stream", "stream_options"];

/** The reply broke off after the program had seen part of it, or the program gave up during an outage. */
class Unanswered extends Error {}

/** What a call has sent on to the program so far. */
interface Relayed {
  characters: number;
  at: number;
  /** Writes wait their turn here, behind the hook `beforeReply`. */
  written: Promise<unknown>;
}

interface InFlight {
  response: ServerResponse;
  relayed: Relayed;
  overlapped: boolean;
  done?: Promise<void>;
}

/** The calls of one trial. */
export class TrialCalls {
  /** In order of their ends. */
  readonly exchanges: Exchange[] = [];
  refused: RefusedRequest | undefined;
  private readonly abandoned = new AbortController();
  private readonly ended = new AbortController();
  private readonly clock = new TrialClock();
  private readonly inFlight = new Set<InFlight>();
  /** By request, the outages that the program has felt. A request that is sent again and answered is struck out. */
  private readonly outages = new Map<Json, string>();
  private accepted = 0;
  private readonly abandonWithHost = (): void => this.abandon(this.host.signal.reason);

  constructor(
    private readonly host: ModelHost,
    private readonly model: ModelSpec,
    private readonly options: ServeOptions,
  ) {
    setMaxListeners(0, this.ended.signal);
    host.signal.addEventListener("abort", this.abandonWithHost);
    if (host.signal.aborted) this.abandonWithHost();
  }

  get signal(): AbortSignal {
    return this.abandoned.signal;
  }

  abandon(reason: unknown): void {
    this.abandoned.abort(reason);
    this.ended.abort(reason);
    this.clock.stop();
  }

  countdown(ms: number): AbortSignal {
    const limit = new AbortController();
    this.clock.after(ms, () => {
      // A server that has hung would otherwise fail every trial as the program's time-out.
      const hung = [...this.inFlight].some(({ relayed }) => performance.now() - relayed.at > ms / 2);
      const why = `sent nothing for over half of the trial's ${ms / 1000} s. If it is only slow, raise --trial-timeout.`;
      if (hung) this.abandon(outageError(this.model, why));
      limit.abort();
    });
    return limit.signal;
  }

  /** Ends the calls still in flight. Throws if the trial cannot be scored. */
  async end(): Promise<void> {
    this.clock.stop();
    if (this.inFlight.size > 0) {
      const done = Promise.all([...this.inFlight].map((call) => call.done));
      await Promise.race([done, sleep(LAST_CALLS_MS, undefined, { signal: this.ended.signal }).catch(() => {})]);
      this.ended.abort();
      await done;
    }
    this.host.signal.removeEventListener("abort", this.abandonWithHost);
    this.signal.throwIfAborted();
    const [outage] = this.outages.values();
    if (outage) throw outageError(this.model, `left a call of the program unanswered. ${outage}`);
  }

  /** Answers the program. Throws only `RefusedRequest`. */
  async take(admitted: Admitted, response: ServerResponse): Promise<void> {
    const { api, model, request } = admitted;
    if (this.accepted >= MAX_CALLS)
      throw new RefusedRequest(403, "too_many_calls", `The program has made ${MAX_CALLS} model calls in one trial.`);
    const addedTokens = this.storedTokens(admitted);
    this.shareHistory(api, request);
    const call: Call = { index: this.accepted++, api: api.name, model: model.id, request };
    const relayed: Relayed = { characters: 0, at: performance.now(), written: Promise.resolve() };
    const awaited = [...this.inFlight].filter((other) => !other.response.destroyed);
    for (const other of awaited) other.overlapped = true;
    const own: InFlight = { response, relayed, overlapped: awaited.length > 0 };
    this.inFlight.add(own);
    const answering = async (): Promise<void> => {
      const recorded = await this.options.answer?.(call);
      if (recorded) this.clock.skip(recorded.ms);
      relayed.written = Promise.resolve(this.options.beforeReply?.(call)).catch((error) => this.abandon(error));
      const answer = recorded ?? (await this.forward(admitted, addedTokens, response, relayed));
      await relayed.written;
      this.signal.throwIfAborted();
      const exchange: Exchange = {
        ...answer,
        ...call,
        ...(recorded && { replayed: true }),
        ...(own.overlapped && { overlapped: true }),
        ...(response.destroyed && { left: true }),
      };
      this.exchanges.push(exchange);
      await this.options.record?.(exchange);
      if (!response.destroyed) this.strikeOutages(request);
      const { status, streamed, body } = answer.http;
      if (!response.headersSent) response.writeHead(status, headersFor(streamed));
      response.end(body.slice(relayed.characters));
    };
    own.done = answering()
      .catch((error) => {
        response.destroy();
        if (!(error instanceof Unanswered) && !this.ended.signal.aborted) this.abandon(error);
      })
      .finally(() => this.inFlight.delete(own));
    await own.done;
  }

  private async forward(
    { api, model, request, headers }: Admitted,
    addedTokens: number,
    response: ServerResponse,
    relayed: Relayed,
  ): Promise<Answer> {
    const { host, clock } = this;
    const { signal } = this.ended;
    // In a step, a branch that must wait never returns from these, and the trial's end would wait with it.
    const untilEnd = <Value>(waiting: Promise<Value>, undo?: (late: Value) => unknown): Promise<Value> =>
      new Promise((resolve, reject) => {
        const stop = (): void => reject(signal.reason);
        signal.addEventListener("abort", stop);
        if (signal.aborted) stop();
        waiting
          .then((value) => (signal.aborted ? undo?.(value) : resolve(value)))
          .catch(reject)
          .finally(() => signal.removeEventListener("abort", stop));
      });
    const calling: ModelHost = {
      signal,
      progress: (text) => host.progress(text),
      pause: (...why) => untilEnd(host.pause(...why)),
      reserve: (...worst) => untilEnd(host.reserve(...worst), (late) => late.settle({ tokens: 0, costUsd: 0 })),
    };
    const onFault = ({ kind, message }: Fault): void => {
      this.outages.set(request, message);
      if (kind === "outage" && (response.headersSent || response.destroyed)) throw new Unanswered();
    };
    try {
      const sent = await send(calling, {
        model,
        api,
        body: { ...api.withDefaults(request, model), model: providerOf(model).modelId },
        headers: Object.fromEntries(
          PASSED_HEADERS.flatMap((name) => (headers[name] ? [[name, String(headers[name])]] : [])),
        ),
        chosen: Object.keys(request).filter((field) => request[field] !== null && !OURS.includes(field)),
        hideUsage: api.name === "chat" && objectOf(request.stream_options).include_usage !== true,
        fromSetAside: this.options.fromSetAside,
        addedTokens,
        onFault,
        onWait(waits) {
          relayed.at = performance.now();
          clock.setWaiting(relayed, waits);
        },
        relay(events) {
          if (!response.headersSent) response.writeHead(200, headersFor(true));
          relayed.written = relayed.written.then(() => response.write(events));
          relayed.characters += events.length;
          relayed.at = performance.now();
        },
      });
      const { http, ms } = sent;
      if ("failure" in sent) {
        const failure = sent.failure === "overflow" ? "overflow" : "rejected";
        return { http, ms, result: { failure, message: sent.message } };
      }
      const responseId = api.name === "responses" && stringOf(sent.whole.id);
      return { http, ms, result: sent.reply, usage: sent.usage, ...(responseId && { responseId }) };
    } finally {
      clock.setWaiting(relayed, false);
    }
  }

  /** The most input that the provider can add to a request from what it has stored. */
  private storedTokens({ request, isRemote }: Admitted): number {
    let tokens = isRemote ? REMOTE_TOKENS : 0;
    if (request.previous_response_id) {
      const earlier = this.exchanges.find(({ responseId }) => responseId === request.previous_response_id);
      const why = "The request's previous_response_id is not that of a reply in this trial.";
      if (!earlier?.usage) throw new RefusedRequest(400, "bad_request", why);
      tokens += tokensOf(earlier.usage);
    }
    const refersBack = listOf(request.input).some((item) => item.id && !item.content && !item.call_id);
    return tokens + (refersBack ? usageOf(this.exchanges).outputTokens : 0);
  }

  /** An agent sends its whole history with each request. Keeping one copy of each message keeps memory linear. */
  private shareHistory(api: Api, request: Json): void {
    const before = this.exchanges.at(-1)?.request[api.inputField];
    const messages = request[api.inputField];
    if (!Array.isArray(before) || !Array.isArray(messages)) return;
    for (const [index, message] of messages.entries()) {
      if (isDeepStrictEqual(message, before[index])) messages[index] = before[index];
    }
  }

  private strikeOutages(answered: Json): void {
    for (const request of this.outages.keys()) if (isDeepStrictEqual(request, answered)) this.outages.delete(request);
  }
}

const headersFor = (streamed: boolean): Record<string, string> => ({
  "content-type": streamed ? "text/event-stream; charset=utf-8" : "application/json",
  // The server's answer to the same request would be the same.
  "x-should-retry": "false",
});
