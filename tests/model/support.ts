import { once } from "node:events";
import { connect, createServer } from "node:net";
import { afterEach, beforeEach, onTestFinished, vi } from "vitest";
import { openGateway } from "../../src/model/gateway/gateway.ts";
import { modelServer } from "../support/model-server.ts";

export const KEY = "made-up-key-for-this-test";

export function withKeys() {
  beforeEach(() => {
    for (const name of ["ANTHROPIC", "OPENAI", "GEMINI", "OPENROUTER"]) vi.stubEnv(`${name}_API_KEY`, KEY);
  });
  afterEach(() => vi.unstubAllEnvs());
}

/** A step's host with no store and no cap. It logs reservations in `ledger`, and throws where a branch would wait. */
export function ledgerHost({ answered = [] } = {}) {
  const host = {
    ledger: [],
    notes: [],
    signal: new AbortController().signal,
    progress: (text) => host.notes.push(text),
    async pause(reason, message, key) {
      if (!answered.includes(key)) throw Object.assign(new Error(message), { reason, key });
    },
    async reserve(reserved) {
      const entry = { reserved };
      host.ledger.push(entry);
      return { settle: async (spent) => Object.assign(entry, { spent }) };
    },
  };
  return host;
}

/** A loopback port that leads to the gateway's socket, as in a sandbox. Gives the program's variables. */
export async function bridge(gateway) {
  const relay = createServer((client) => {
    const inner = connect(gateway.socket);
    for (const [from, to] of [
      [client, inner],
      [inner, client],
    ])
      from.on("error", () => to.destroy()).pipe(to);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void relay.close());
  return gateway.env(`http://127.0.0.1:${relay.address().port}`);
}

/** A gateway in front of a loopback provider. `trial(work, options)` serves one trial, and gives `{error}` if that throws. */
export async function gatewayTo(id, answer, { model, ...options } = {}) {
  const { baseUrl, requests } = await modelServer(answer);
  const gateway = await openGateway({ model: { id, baseUrl, ...model }, ...options });
  onTestFinished(() => gateway.close());
  const env = await bridge(gateway);
  const host = ledgerHost();
  const trial = (work, hooks = {}) => gateway.serve(host, hooks, work).catch((error) => ({ error }));
  const post = (path, body) =>
    fetch(`${env.OPENAI_BASE_URL}${path}`, {
      method: "POST",
      body: typeof body === "string" ? body : JSON.stringify(body),
    }).then(async (response) => ({ status: response.status, text: await response.text() }));
  return { gateway, env, host, requests, trial, post };
}
