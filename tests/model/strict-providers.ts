// What each provider's documentation demands of a conversation with tools, as answers for `modelServer`.
// `refuse(entry, issued)` gives the server's refusal of a request, if any. `issued` holds the first call id of each of
// its earlier replies, with the request that got it. `reply` adds reasoning and the provider's own form of usage.
import { isDeepStrictEqual } from "node:util";

const refusal = (message, param) => ({ status: 400, type: "invalid_request_error", message, param });
const assistants = ({ body }) => body.messages.filter((message) => message.role === "assistant" && message.tool_calls);

/** Of the output, 20 tokens are reasoning. */
export const USAGE = { input: 1000, output: 50, cacheRead: 600, cacheWrite: 0 };
const chatUsage = { prompt_tokens: 1000, completion_tokens: 50, total_tokens: 1050 };
const cached = { prompt_tokens_details: { cached_tokens: 600 } };

/** All that precedes a message, without the marks for the cache, which move. */
const shownBefore = ({ system, tools, messages }, index) =>
  JSON.stringify([system, tools, messages.slice(0, index)], (key, value) =>
    key === "cache_control" ? undefined : value,
  );

const thinking = (id) => [
  { type: "thinking", thinking: "", signature: `signed ${id}` },
  { type: "redacted_thinking", data: `hidden ${id}` },
];

const details = (id) => [
  { type: "reasoning.text", text: `Think ${id}`, signature: "signed", format: "anthropic-claude-v1", index: 0 },
  { type: "reasoning.encrypted", data: `hidden ${id}`, index: 1 },
];

export const STRICT_PROVIDERS = {
  "anthropic/claude-opus-5-5": {
    tooLong: refusal("prompt is too long: 1000001 tokens > 1000000 maximum"),
    cacheWrite: 300,
    refuse({ body }, issued) {
      if (body.output_config?.effort !== "low") return refusal("The test asked for low effort.");
      for (const [index, { role, content }] of body.messages.entries()) {
        const id = role === "assistant" && content.find(({ type }) => type === "tool_use").id;
        if (!id) continue;
        const first = issued.get(id);
        const isBound = shownBefore(body, index) === shownBefore(first, first.messages.length);
        const blocks = content.filter(({ type }) => type.endsWith("thinking"));
        if (!isBound && blocks.length > 0) return refusal("The block is bound to a different conversation.");
        if (isBound && !isDeepStrictEqual(content.slice(0, 2), thinking(id)))
          return refusal("`thinking` or `redacted_thinking` blocks cannot be modified.");
      }
    },
    reply: (id) => ({ attached: thinking(id), usage: { ...USAGE, cacheWrite: 300 } }),
  },

  "openai/gpt-5.6-sol": {
    tooLong: { status: 400, body: { error: { message: "Your input is too big.", code: "context_length_exceeded" } } },
    cacheWrite: 300,
    refuse({ body, path }) {
      if (body.max_tokens)
        return refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", "max_tokens");
      if (path.endsWith("/completions")) {
        const words =
          "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses.";
        return body.tools && refusal(words, "reasoning_effort");
      }
      if (
        body.store !== false ||
        !body.include.includes("reasoning.encrypted_content") ||
        body.reasoning.effort !== "low"
      )
        return refusal("The test asked for low effort, and stores nothing.");
      if (body.tools.some(({ strict }) => strict !== false)) return refusal("Invalid schema: 'required' lacks a key.");
      for (const { type, call_id } of body.input) {
        const hasReasoning = body.input.some((item) => item.encrypted_content === `hidden ${call_id}`);
        if (type === "function_call" && !call_id.endsWith("b") && !hasReasoning)
          return refusal(
            "An item of type 'function_call' was provided without its required 'reasoning' item.",
            "input",
          );
      }
    },
    reply: (id, { path }) => ({
      usage: { ...USAGE, cacheWrite: 300 },
      ...(path.endsWith("/responses") && {
        attached: [{ type: "reasoning", id: `rs_${id}`, summary: [], encrypted_content: `hidden ${id}` }],
      }),
    }),
  },

  "google/gemini-3.8-flash": {
    tooLong: {
      status: 400,
      body: [
        {
          error: {
            code: 400,
            message: "The input token count (2000000) exceeds the maximum number of tokens allowed.",
          },
        },
      ],
    },
    refuse(entry) {
      const signed = ({ tool_calls: [first, ...rest] }) =>
        first.extra_content?.google.thought_signature === `signed ${first.id}` &&
        !rest.some((call) => call.extra_content);
      if (!assistants(entry).every(signed)) return refusal("Function call is missing a thought_signature.");
    },
    reply: (id) => ({
      onFirstCall: { extra_content: { google: { thought_signature: `signed ${id}` } } },
      wireUsage: { ...chatUsage, ...cached, completion_tokens: 30 },
      // Every call comes whole, and with the same index.
      events: (events) => {
        const calls = events.flatMap((event) => event.choices?.[0]?.delta.tool_calls ?? []);
        const whole = calls
          .filter((call) => call.id)
          .map((call) => {
            const pieces = calls.filter(({ index }) => index === call.index).map((piece) => piece.function.arguments);
            const tool_calls = [{ ...call, index: 0, function: { ...call.function, arguments: pieces.join("") } }];
            return { choices: [{ index: 0, delta: { tool_calls } }] };
          });
        return events.filter((event) => !event.choices?.[0]?.delta.tool_calls).toSpliced(1, 0, ...whole);
      },
    }),
  },

  "openrouter/moonshotai/kimi-k3": {
    tooLong: {
      status: 400,
      body: {
        error: { message: "Provider returned error", metadata: { raw: "Your request exceeded model token limit" } },
      },
    },
    refuse(entry) {
      const isWhole = (message) => isDeepStrictEqual(message.reasoning_details, details(message.tool_calls[0].id));
      if (!assistants(entry).every(isWhole)) return refusal("reasoning_details must be passed back unchanged.");
    },
    reply: (id) => ({
      wireUsage: { ...chatUsage, ...cached },
      events: (events) => {
        const [{ signature, text, ...block }, encrypted] = details(id);
        const pieces = [
          { ...block, text: "Th" },
          { ...block, text: text.slice(2) },
          { ...block, signature },
          encrypted,
        ];
        const chunks = pieces.map((piece) => ({ choices: [{ index: 0, delta: { reasoning_details: [piece] } }] }));
        return [(response) => response.write(": OPENROUTER PROCESSING\n\n"), ...chunks, ...events];
      },
    }),
  },

  "openai/deepseek-v4-pro": {
    tooLong: refusal("This model's maximum context length is 1048576 tokens."),
    refuse(entry) {
      if (!assistants(entry).every((message) => message.reasoning_content === `Think ${message.tool_calls[0].id}`))
        return refusal("The `reasoning_content` in the thinking mode must be passed back to the API.");
    },
    reply: (id) => ({
      attached: { reasoning_content: `Think ${id}` },
      wireUsage: { ...chatUsage, prompt_cache_hit_tokens: 600, prompt_cache_miss_tokens: 400 },
    }),
  },

  // As Groq serves it.
  "openai/openai/gpt-oss-120b": {
    tooLong: refusal("Please reduce the length of the messages or completion.", "messages"),
    refuse(entry) {
      if (!assistants(entry).every((message) => message.reasoning && !("reasoning_content" in message)))
        return refusal("property 'reasoning_content' is unsupported");
    },
    reply: (id) => ({ attached: { reasoning: `Think ${id}` }, wireUsage: { ...chatUsage, ...cached } }),
  },
};
