// One HTTP request to the provider. Node's `fetch` is not used, because it gives up on a reply after five minutes.
import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { text } from "node:stream/consumers";
import { createParser } from "eventsource-parser";
import { messageOf } from "../base/errors.ts";
import { isRecord } from "../base/json.ts";
import { type Api, type Json, listOf, objectOf, parsed } from "./apis/api.ts";
import { errorIn, type Fault, placeFault } from "./faults.ts";
import { type ModelSpec, providerOf } from "./providers.ts";

/** A reply as a client gets it. */
export interface HttpReply {
  status: number;
  /** The body is server-sent events, not JSON. */
  streamed: boolean;
  body: string;
}

export interface Post {
  model: ModelSpec;
  api: Api;
  body: Json;
  headers?: Record<string, string>;
  /** The fields of the body whose values came from the harness: see `placeFault`. */
  chosen: readonly string[];
  /** Leaves out the chunk that holds only usage, which breaks a client that did not ask for it. */
  hideUsage?: boolean;
  /** Gets a stream as it arrives, up to its closing event. What it gets is the start of the reply's `body`. */
  relay?(events: string): void;
}

/** `whole` is the reply in its unstreamed form. */
export type Posted = { http: HttpReply; whole: Json; fault?: undefined } | { http?: HttpReply; fault: Fault };

const NEVER_SENT = new Set(["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "EHOSTUNREACH", "ENETUNREACH"]);
const BAD_TLS = /CERT|^ERR_TLS|^ERR_SSL|^EPROTO$|^UNABLE_TO_/;
/** A shorter key is a placeholder such as `none`, and hiding that word would spoil replies. */
const SHORTEST_SECRET = 8;

export function secondsFrom(variable: string, usual: number): number {
  const seconds = Number.parseFloat(process.env[variable] ?? "");
  return seconds >= 0 ? seconds : usual;
}

function retryAfterMs(headers: IncomingHttpHeaders, body: string): number | undefined {
  const after = headers["retry-after"] ?? /"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1] ?? "";
  const readings = [
    Number.parseFloat(String(headers["retry-after-ms"])),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
  ];
  return readings.find((ms) => ms >= 0);
}

function open({ model, api, body, headers }: Post, signal: AbortSignal): Promise<IncomingMessage> {
  const { name, key, url } = providerOf(model);
  const target = new URL(`${model.baseUrl ?? url}${api.path}`);
  const own =
    name === "anthropic"
      ? { "anthropic-version": "2023-06-01", ...headers, "x-api-key": key }
      : { ...headers, ...(key && { authorization: `Bearer ${key}` }) };
  // An unstreamed reply is silent until it is whole.
  const silenceMs = secondsFrom("META_HARNESS_SILENCE_SECONDS", 600) * 1000 * (body.stream ? 1 : 6);
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const request = (target.protocol === "https:" ? httpsRequest : httpRequest)(target, {
      method: "POST",
      headers: { ...own, "content-type": "application/json", "user-agent": "meta-harness" },
      timeout: silenceMs,
      signal,
    });
    request.on("timeout", () => (response ?? request).destroy(new Error(`Nothing came for ${silenceMs / 1000} s.`)));
    request.on("error", reject);
    request.on("response", (incoming) => {
      response = incoming;
      resolve(incoming);
    });
    request.end(JSON.stringify(body));
  });
}

interface Received {
  body: string;
  /** Absent if the stream ended early, or the body is not JSON. */
  whole?: Json;
  reported?: ReturnType<typeof errorIn>;
}

async function readStream(response: IncomingMessage, post: Post, hideKey: (text: string) => string): Promise<Received> {
  const events: Json[] = [];
  const received: Received = { body: "" };
  let [held, ready, closed] = ["", "", false];
  const parser = createParser({
    onEvent({ event: name, data }) {
      const shown = hideKey(data);
      const event = objectOf(parsed(shown));
      events.push(event);
      received.reported ??= errorIn(event);
      if (post.hideUsage && event.usage && listOf(event.choices).length === 0) return;
      const lines = `${name ? `event: ${name}\n` : ""}data: ${shown.replaceAll("\n", "\ndata: ")}\n\n`;
      received.body += lines;
      held += lines;
      const place = data === "[DONE]" ? "closing" : post.api.placeOf(event);
      closed ||= place === "closing";
      // The opening is held back too: until a client has seen something, a failed call can be tried again unnoticed.
      if (place === "middle" && !closed && !received.reported) [ready, held] = [ready + held, ""];
    },
  });
  for await (const chunk of response.setEncoding("utf8")) {
    parser.feed(chunk);
    if (ready) post.relay?.(ready);
    ready = "";
  }
  // Some servers leave out the last blank line.
  parser.feed("\n\n");
  return closed ? { ...received, whole: post.api.assemble(events) } : received;
}

function readWhole(body: string): Received {
  const whole = parsed(body);
  return isRecord(whole) ? { body, whole, reported: errorIn(whole) } : { body };
}

/** One attempt, with the real key. It throws only when `signal` fires. */
export async function postOnce(post: Post, signal: AbortSignal): Promise<Posted> {
  const { lacksKey, key = "", keyName } = providerOf(post.model);
  if (lacksKey) return { fault: { kind: "setup", message: `${keyName} is not set for this worker.` } };
  if (/[^ -~]/.test(key)) return { fault: { kind: "setup", message: `${keyName} holds a character that no key has.` } };
  // Some servers quote the key that they refuse.
  const hideKey = (said: string): string => (key.length < SHORTEST_SECRET ? said : said.replaceAll(key, "[key]"));
  try {
    const response = await open(post, signal);
    const { statusCode: status = 0, headers } = response;
    const type = headers["content-type"] ?? "";
    const streamed = status === 200 && type.includes("text/event-stream");
    const { body, whole, reported } = streamed
      ? await readStream(response, post, hideKey)
      : readWhole(hideKey(await text(response)));
    const http = { status, streamed, body };
    if (status !== 200) {
      return {
        http,
        fault: { ...placeFault(status, body, post.chosen, keyName), retryAfterMs: retryAfterMs(headers, body) },
      };
    }
    if (reported) {
      const fault = placeFault(reported.status, JSON.stringify({ error: reported.error }), post.chosen, keyName);
      return { http, fault: { ...fault, maybeBilled: fault.maybeBilled || fault.kind === "outage" } };
    }
    if (whole && Array.isArray(whole[post.api.outputField])) return { http, whole };
    if (streamed || (!whole && type.includes("json")) || body.trim() === "")
      return { fault: { kind: "outage", message: "The reply ended early.", maybeBilled: true } };
    const start = body.slice(0, 200).replace(/\s+/g, " ");
    return { fault: { kind: "setup", message: `This is not a model's reply: ${start} Check --base-url.` } };
  } catch (error) {
    signal.throwIfAborted();
    const { code = "" } = error as NodeJS.ErrnoException;
    const said = hideKey(messageOf(error)) || code;
    if (BAD_TLS.test(code))
      return { fault: { kind: "setup", message: `${said.trim()}. Check --base-url and NODE_EXTRA_CA_CERTS.` } };
    return { fault: { kind: "outage", message: `The connection failed: ${said}`, maybeBilled: !NEVER_SENT.has(code) } };
  }
}
