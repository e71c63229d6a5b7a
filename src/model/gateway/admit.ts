// Which requests of a program the gateway forwards, and to which model.
import type { IncomingMessage } from "node:http";
import { InputError } from "../../base/errors.ts";
import { isRecord } from "../../base/json.ts";
import { type Api, type Json, listOf, objectOf, stringOf } from "../apis/api.ts";
import { APIS } from "../apis/index.ts";
import { allowedModel, MOST_OUTPUT_TOKENS, type ModelSpec, providerOf } from "../providers.ts";

/** Anthropic's own limit, and well above a context of a million tokens. */
export const MAX_REQUEST_BYTES = 32 * 1024 * 1024;
const MAX_DEPTH = 200;
const MAX_REPLIES = 128;

/** A request that is not forwarded. `status` is what the program gets. */
export class RefusedRequest extends InputError {
  constructor(
    readonly status: number,
    code: string,
    message: string,
  ) {
    super(code, message);
  }
}

const malformed = (why: string): RefusedRequest => new RefusedRequest(400, "bad_request", `The request ${why}`);

/** Tools that the program runs itself. Any other is run by the provider, which has a network. */
const OWN_TOOL =
  /^(function|custom|namespace|local_shell|apply_patch|computer(_use_preview)?|(bash|text_editor|computer|memory)_\d+)$/;
/** Fields that have the provider fetch something, or read what is stored in the account. */
const REMOTE_FIELDS = [
  ...["web_search_options", "search_parameters", "enable_search", "plugins", "data_sources", "extra_body"],
  ...["mcp_servers", "container", "conversation", "prompt", "thread"],
];
/** Fields that choose another model or another price, or that leave the reply to be fetched later. */
const UNCAPPED_FIELDS = ["models", "route", "preset", "fallbacks", "background"];
const USUAL_TIERS: unknown[] = ["auto", "default", "flex", "standard", "standard_only"];
const COUNT_FIELDS = ["n", "best_of", "n_cmpl"];

export function apiAt(method: string | undefined, route: string, model: ModelSpec): Api {
  const api = method === "POST" ? Object.values(APIS).find(({ path }) => path === route) : undefined;
  if (!api) {
    const served = Object.values(APIS).map(({ path }) => `/v1${path}`);
    const message = `The gateway does not serve ${method} ${route.slice(0, 100)}. It takes POST to ${served.join(", ")}.`;
    throw new RefusedRequest(404, "unknown_route", message);
  }
  const isAnthropic = providerOf(model).name === "anthropic";
  if (isAnthropic === (api.name === "messages")) return api;
  const [client, other, flag] = isAnthropic
    ? ["OpenAI", "Anthropic", "--model openai/ID, google/ID or openrouter/ID"]
    : ["Anthropic", "OpenAI", "--model anthropic/ID"];
  const message = `The program uses an ${client} client, but ${model.id} speaks ${other}'s API. Give ${flag}, or use the ${other} client in the program.`;
  throw new RefusedRequest(400, "wrong_client", message);
}

function depthOf(value: unknown, depth = 0): number {
  if (typeof value !== "object" || value === null || depth > MAX_DEPTH) return depth;
  return Object.values(value).reduce<number>((most, inner) => Math.max(most, depthOf(inner, depth + 1)), depth);
}

export async function readRequest(incoming: IncomingMessage): Promise<Json> {
  const tooLarge = (): RefusedRequest =>
    new RefusedRequest(413, "bad_request", `The request is larger than ${MAX_REQUEST_BYTES / 2 ** 20} MB.`);
  if (Number(incoming.headers["content-length"]) > MAX_REQUEST_BYTES) throw tooLarge();
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of incoming.iterator({ destroyOnReturn: false })) {
    bytes += chunk.length;
    if (bytes > MAX_REQUEST_BYTES) throw tooLarge();
    chunks.push(chunk);
  }
  let request: unknown;
  try {
    request = JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    throw malformed("is not JSON.");
  }
  if (!isRecord(request)) throw malformed("is not a JSON object.");
  if (depthOf(request) > MAX_DEPTH) throw malformed(`is nested more than ${MAX_DEPTH} deep.`);
  return request;
}

/** Refuses a request whose cost could not be bounded, or that could reach another model. */
export function checkShape(api: Api, request: Json): void {
  const input = request[api.inputField];
  const takesText = api.inputField === "input";
  if (!(Array.isArray(input) && input.length > 0) && !(takesText && typeof input === "string"))
    throw malformed(`needs "${api.inputField}": ${takesText ? "text or " : ""}a list that is not empty.`);
  // Servers written in Go read a field's name in any letter case, so "Model" would get past every check here.
  const odd = Object.keys(request).find((field) => /[^a-z0-9_-]/.test(field) && isChecked(api, field));
  if (odd) throw malformed(`has the field "${odd}", which must be in lower case.`);
  for (const field of [...api.limitFields, ...COUNT_FIELDS]) {
    const count = request[field] ?? 1;
    const most = COUNT_FIELDS.includes(field) ? MAX_REPLIES : MOST_OUTPUT_TOKENS;
    if (typeof count !== "number" || !Number.isInteger(count) || count < 1 || count > most)
      throw malformed(`needs "${field}" to be a whole number from 1 to ${most}.`);
  }
  if (typeof (request.stream ?? false) !== "boolean") throw malformed('needs "stream" to be true or false.');
  const uncapped =
    UNCAPPED_FIELDS.find((field) => request[field]) ??
    ["service_tier", "speed"].find((field) => !USUAL_TIERS.includes(request[field] ?? "auto"));
  if (uncapped) throw malformed(`sets "${uncapped}", under which the run's model, price or cap would not hold.`);
}

function isChecked(api: Api, field: string): boolean {
  const checked = [api.inputField, "model", "tools", "stream", "stream_options", "service_tier", "speed"];
  const all = [...checked, ...api.limitFields, ...COUNT_FIELDS, ...REMOTE_FIELDS, ...UNCAPPED_FIELDS];
  return all.includes(field.toUpperCase().toLowerCase());
}

/** Looks only where content lies: a tool call's arguments and a reply's citations hold URLs that nobody fetches. */
function hasRemotePart(part: unknown): boolean {
  if (Array.isArray(part)) return part.some(hasRemotePart);
  return Object.entries(objectOf(part)).some(([name, value]) => {
    const field = name.toLowerCase();
    if (field === "file_id") return Boolean(value);
    if (typeof value === "string")
      return /(^|_)url$|^file_data$/.test(field) && /^\s*(?!data:)[\w+.-]*(:|\/\/)/i.test(value);
    return /^(content|output|source|file|\w+_url)$/.test(field) && hasRemotePart(value);
  });
}

/** What in the request would have the provider reach outside the conversation, if anything. */
export function remoteUseIn(api: Api, request: Json): string | undefined {
  const isOwn = (tool: Json): boolean =>
    tool.type === "shell"
      ? (objectOf(tool.environment).type ?? "local") === "local"
      : tool.type === undefined
        ? "name" in tool || "function" in tool
        : OWN_TOOL.test(stringOf(tool.type));
  const input = request[api.inputField];
  // Responses also takes tools among the items of its input.
  const tools = [request, ...listOf(input)].flatMap((holder) => listOf(holder.tools));
  const hosted = tools.find((tool) => !isOwn(tool));
  if (hosted) return `the hosted tool "${(stringOf(hosted.type) || Object.keys(hosted).join()).slice(0, 60)}"`;
  const field = REMOTE_FIELDS.find((name) => request[name]);
  if (field) return `"${field}"`;
  return hasRemotePart([input, request.system]) ? "a remote URL or a stored file" : undefined;
}

/** The run's model, unless the request names one of `allowed`. */
export function modelFor(api: Api, request: Json, model: ModelSpec, allowed: readonly ModelSpec[]): ModelSpec {
  const named = stringOf(request.model);
  const listed = allowed.find((one) => providerOf(one).modelId === named || one.id === allowedModel(model, named).id);
  if (listed) return listed;
  if (api.name !== "embeddings" || named === providerOf(model).modelId) return model;
  const id = named.slice(0, 100) || "ID";
  throw new RefusedRequest(403, "model_not_allowed", `The program asks for embeddings. Give --allow-model ${id}.`);
}
