// The one rule for whose fault a failed model call is. Servers share no error codes, so their words have to be read.
import { type Json, listOf, objectOf, parsed, stringOf } from "./apis/api.ts";

export interface Fault {
  /**
   * - `overflow`, `rejected`: the harness's. The request is too long, or something that it chose is refused.
   * - `garbled`: the model's. The server could not read its tool call.
   * - `outage`: it may pass.
   * - `setup`: a person must mend the key, the account, the server or a flag.
   * - `unplaced`: a refusal that fits none of these, and so is never held against the harness.
   */
  kind: "overflow" | "rejected" | "garbled" | "outage" | "setup" | "unplaced";
  message: string;
  status?: number;
  retryAfterMs?: number;
  /** The server may have done the work although no reply arrived. */
  maybeBilled?: boolean;
}

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join("|"), "i");

const TOO_LONG = anyOf(
  /context[_ ](length|size|window|limit)/, // OpenAI, vLLM, llama.cpp, OpenRouter, DeepSeek
  /(prompt|input) is too long|request_too_large/, // Anthropic, Bedrock
  /input token count.*exceeds/, // Gemini
  /maximum prompt length/, // xAI
  /reduce the length of the messages/, // Groq
  /exceeded model token limit/, // Kimi
  /longer than the maximum model length|string_above_max_length/, // vLLM, OpenAI
);
/** Waiting cannot help a request that is larger than the limit for a whole minute. */
const OVER_A_MINUTE = /request too large|request would exceed.*reduce the prompt length.*maximum tokens requested/i;
const GARBLED = /Failed to parse (input at pos|tool call)|error parsing tool call|tool_use_failed/i;
const NO_CREDIT = /insufficient_quota|billing_error|credit balance|usage limits|enforced_spend_limit_reached/i;
const BAD_KEY = /api[_ -]?key|authentication_error/i;
const FILTERED = /content[_ ](filter|policy|management)|invalid_prompt|was flagged/i;
const SERVER_LACKS = anyOf(
  /--enable-auto-tool-choice|--jinja|--embeddings|chat[_ ]template/,
  /(not|n't) support (tool|function)|(tools?|tool use|function calling) (is |are )?not (supported|enabled)/,
  /\/v1\/responses|not a chat model|must be verified|location is not supported/,
  /model_not_found|model_decommissioned|(invalid|unknown|not a valid) model|model.{0,80}(not found|not exist)/,
  // We send these back, so a harness cannot have lost them.
  /thought_signature|reasoning_content|reasoning_details|encrypted.content|`thinking`/,
);
/** Errors inside a stream have no status of their own. */
const STATUS_BY_TYPE: [RegExp, number][] = [
  [/rate_limit/, 429],
  [/authentication|permission/, 401],
  [/invalid_request|invalid_prompt|context_length|insufficient_quota|billing/, 400],
];

/** The error that a reply of status 200, or one event of its stream, reports. */
export function errorIn(body: Json): { status: number; error: Json } | undefined {
  const failedChoice = listOf(body.choices).find((choice) => choice.finish_reason === "error");
  const reported = body.error ?? objectOf(body.response).error ?? failedChoice?.error;
  if (!reported && !failedChoice && body.type !== "error" && body.type !== "response.failed") return undefined;
  const error = typeof reported === "string" ? { message: reported } : objectOf(reported ?? body);
  const named = STATUS_BY_TYPE.find(([type]) => type.test(`${error.type} ${error.code}`))?.[1];
  return { status: Number(error.code) >= 400 && Number(error.code) < 600 ? Number(error.code) : (named ?? 502), error };
}

function wordsIn(body: string): { words: string; param: string } {
  // Gemini wraps its errors in a list.
  const outer = objectOf([parsed(body)].flat()[0]);
  const error = objectOf(outer.error);
  const own = stringOf(error.message ?? outer.error ?? outer.message ?? outer.detail) || body;
  // OpenRouter puts the words of the provider behind it here.
  const words = `${own} ${stringOf(objectOf(error.metadata).raw)}`;
  return { words: words.replace(/\s+/g, " ").trim().slice(0, 500), param: stringOf(error.param ?? outer.param) };
}

/** Whether the server blames one of these fields. A plain word counts only where it is written as a field's name. */
function blames(fields: readonly string[], words: string, param: string): boolean {
  if (param) return fields.includes(/^\w*/.exec(param)?.[0] ?? "");
  return fields.some((field) => {
    if (!/^\w+$/.test(field)) return false;
    const isOnlyAName = field.includes("_") || field === "temperature";
    return new RegExp(isOnlyAName ? `\\b${field}\\b` : `(^|['"\`])${field}['"\`:]|\\b${field}(\\[|\\.)\\d`, "i").test(
      words,
    );
  });
}

/** `chosen` names the request's fields whose values came from the harness. */
export function placeFault(status: number, body: string, chosen: readonly string[], keyName: string): Fault {
  const { words, param } = wordsIn(body);
  const fault = (kind: Fault["kind"], remedy = ""): Fault => ({
    kind,
    status,
    message: `HTTP ${status}: ${words}${remedy && ` ${remedy}`}`,
  });
  if (GARBLED.test(body)) return { ...fault("garbled"), maybeBilled: true };
  if (status === 402 || (status < 500 && NO_CREDIT.test(body)))
    return fault("setup", "Check the account's credit and limits.");
  if ((status === 429 || status === 413) && /per min/i.test(body) && OVER_A_MINUTE.test(body))
    return fault("setup", "Raise the account's rate limit, or lower --max-output-tokens.");
  if (status === 413 || (status !== 429 && TOO_LONG.test(body))) return fault("overflow");
  if (SERVER_LACKS.test(body) && status !== 429 && status < 502) return fault("setup");
  if (status >= 500 || [408, 409, 425, 429, 498].includes(status)) return fault("outage");
  if (status !== 401 && FILTERED.test(body)) return fault("rejected");
  if (status === 401 || status === 403 || BAD_KEY.test(body)) return fault("setup", `Check ${keyName}.`);
  if (status < 400 || status === 404 || status === 405) return fault("setup", "Check --model and --base-url.");
  if (blames(chosen, words, param)) return fault("rejected");
  // The messages come from the task, the model and the harness alike, so blaming them places nothing.
  const blamesOurs =
    /^(?!messages|input)\w/.test(param) ||
    /unsupported|not supported|unrecognized|unknown (name|param|field)/i.test(words);
  return fault(blamesOurs ? "setup" : "unplaced");
}
