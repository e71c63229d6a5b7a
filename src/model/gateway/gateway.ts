/**
 * The gateway is the model endpoint of one program's process. It speaks the provider's own API on a Unix socket, so
 * that a client in any language works unchanged from inside a sandbox. It adds the real key, fixes the model, keeps
 * the run's spend cap, waits out outages and records every call for the trial in flight. See docs/gateway.md.
 */
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdtempSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { join } from "node:path";
import { InputError, MetaHarnessError } from "../../base/errors.ts";
import { ownScratch, removeFolder, scratchFolder } from "../../sandbox/scratch.ts";
import { pricedBeside } from "../prices.ts";
import { isFixtureModel, type ModelSpec, providerOf } from "../providers.ts";
import type { ModelHost } from "../send.ts";
import { type Usage, usageOf } from "../usage.ts";
import { apiAt, checkShape, modelFor, RefusedRequest, readRequest, remoteUseIn } from "./admit.ts";
import type { Exchange } from "./exchange.ts";
import { type ServeOptions, TrialCalls } from "./trial.ts";

export interface GatewayOptions {
  model: ModelSpec;
  /** `--allow-model`: other models of the same server. */
  allowModels?: readonly string[];
  /** `--network`: hosted tools and remote URLs are forwarded. */
  network?: boolean;
}

export interface ServedTrial {
  /** Fires when the trial cannot go on. Kill the program then: `serve` throws the reason. */
  signal: AbortSignal;
  /** Fires after this much of the trial's own time, which leaves out waits for the cap or an outage. */
  countdown(ms: number): AbortSignal;
}

export interface Served<Result> {
  result: Result;
  /** In order of arrival. */
  exchanges: Exchange[];
  /** Of all exchanges, replayed ones included. */
  usage: Usage;
  /** Why the first request that the gateway would not forward was refused, with the remedy. */
  refused?: InputError;
}

export interface Gateway {
  /** The path of the Unix socket. */
  readonly socket: string;
  /** The variables for a program that reaches the socket at `origin`, such as `http://127.0.0.1:4000`. */
  env(origin: string): Record<string, string>;
  /**
   * Runs one trial's `work`, and answers the program's calls meanwhile. Throws as `callModel` does if the run must wait
   * or the trial cannot be scored, whatever the program made of its failed call.
   */
  serve<Result>(
    host: ModelHost,
    options: ServeOptions,
    work: (trial: ServedTrial) => Promise<Result>,
  ): Promise<Served<Result>>;
  close(): Promise<void>;
}

/** A socket's path may have 103 bytes on macOS, and Node cuts a longer one without a word. */
const LONGEST_SCRATCH_PATH = 80;

/** In a form that both OpenAI's and Anthropic's clients read. */
function refuse(response: ServerResponse, { status, code, message }: RefusedRequest): void {
  response.writeHead(status, { "content-type": "application/json", "x-should-retry": "false" });
  response.end(JSON.stringify({ type: "error", error: { type: "invalid_request_error", code, message } }));
}

export async function openGateway({ model, allowModels = [], network = false }: GatewayOptions): Promise<Gateway> {
  if (isFixtureModel(model))
    throw new InputError("bad_model", "A program needs a real model. Give --model anthropic/ID or openai/ID.");
  const allowed = await Promise.all(allowModels.map((id) => pricedBeside(model, id)));
  // With --network or without a sandbox, others on this machine can reach the port. The token is in the address as
  // well as in the key, for programs that send a key of their own or none.
  const token = `mh-${randomBytes(16).toString("hex")}`;
  let current: TrialCalls | undefined;

  async function answer(incoming: IncomingMessage, response: ServerResponse, trial?: TrialCalls): Promise<void> {
    const { method, url = "", headers } = incoming;
    const route = url.replace(`/${token}`, "").replace(/^(\/+v1)*\/+|\/*(\?.*)?$/g, "");
    if (method === "GET" && route === "models") {
      const data = [model, ...allowed].map((one) => ({ id: providerOf(one).modelId, object: "model", type: "model" }));
      response.writeHead(200, { "content-type": "application/json" });
      return void response.end(JSON.stringify({ object: "list", data, has_more: false }));
    }
    const api = apiAt(method, `/${route}`, model);
    const request = await readRequest(incoming);
    if (!trial || trial !== current)
      throw new RefusedRequest(403, "no_trial", "No trial is running. Call the model only while handling a task.");
    checkShape(api, request);
    const remoteUse = remoteUseIn(api, request);
    if (remoteUse && !network)
      throw new RefusedRequest(403, "needs_network", `The request uses ${remoteUse}, which needs --network.`);
    const admitted = { api, request, headers, model: modelFor(api, request, model, allowed), isRemote: !!remoteUse };
    await trial.take(admitted, response);
  }

  const server = createServer({ keepAliveTimeout: 0 }, (incoming, response) => {
    const { url = "", headers } = incoming;
    if (![url, headers.authorization, headers["x-api-key"]].some((text) => text?.includes(token)))
      return refuse(response, new RefusedRequest(401, "bad_key", "Use the base URL and key from the environment."));
    const trial = current;
    answer(incoming, response, trial).catch((error) => {
      // Anything else is a client that left in the middle of its request.
      if (!(error instanceof RefusedRequest)) return response.destroy();
      if (trial) trial.refused ??= error;
      // Clients read no reply until they have sent all of the request.
      incoming.resume();
      refuse(response, error);
    });
  });
  const fits = Buffer.byteLength(ownScratch()) <= LONGEST_SCRATCH_PATH;
  const folder = fits ? scratchFolder("gateway") : mkdtempSync("/tmp/meta-harness-gateway-");
  const socket = join(folder, "socket");
  await once(server.listen(socket), "listening");
  // Its folder is private. A container that is given the socket may run as another user.
  chmodSync(socket, 0o666);
  const abandonCurrent = (): void => current?.abandon(new MetaHarnessError("trial_abandoned", "The trial was left."));

  return {
    socket,
    env: (origin) => ({
      OPENAI_BASE_URL: `${origin}/${token}/v1`,
      // The name that LiteLLM and LangChain read.
      OPENAI_API_BASE: `${origin}/${token}/v1`,
      OPENAI_API_KEY: token,
      ANTHROPIC_BASE_URL: `${origin}/${token}`,
      ANTHROPIC_API_KEY: token,
    }),
    async serve(host, options, work) {
      // A step that waited runs again, while its first run never returns.
      abandonCurrent();
      const trial = new TrialCalls(host, model, options);
      current = trial;
      let result: Awaited<ReturnType<typeof work>>;
      try {
        trial.signal.throwIfAborted();
        result = await work({ signal: trial.signal, countdown: (ms) => trial.countdown(ms) });
      } finally {
        if (current === trial) current = undefined;
        await trial.end();
      }
      const exchanges = trial.exchanges.toSorted((a, b) => a.index - b.index);
      return { result, exchanges, usage: usageOf(exchanges), ...(trial.refused && { refused: trial.refused }) };
    },
    async close() {
      abandonCurrent();
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
      await removeFolder(folder);
    },
  };
}
