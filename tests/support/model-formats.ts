// The three APIs as a server writes them: `read` gives {system, messages, tools}, `write` a reply, `stream` its events.

const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
const jsonText = (input) => (typeof input === "string" ? input : JSON.stringify(input));
const halves = (text) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)].filter(Boolean);

const chat = {
  read(body) {
    const isSystem = ({ role }) => role === "system" || role === "developer";
    const messages = body.messages
      .filter((message) => !isSystem(message))
      .map((message) => ({
        role: message.role,
        content: textOf(message.content),
        callId: message.tool_call_id,
        toolCalls: message.tool_calls?.map(({ id, function: call }) => ({ id, ...call })),
      }));
    const system = textOf(body.messages.find(isSystem)?.content);
    return { system, messages, tools: body.tools?.map((tool) => tool.function) };
  },

  write(model, { number, text, toolCalls, finishReason, usage, attached }) {
    const calls = toolCalls.map(({ id, name, arguments: input, attached }) => ({
      id,
      type: "function",
      function: { name, arguments: jsonText(input) },
      ...attached,
    }));
    const message = { role: "assistant", content: text, tool_calls: calls.length ? calls : undefined, ...attached };
    return {
      id: `chatcmpl-${number}`,
      object: "chat.completion",
      created: 0,
      model,
      choices: [{ index: 0, message, finish_reason: finishReason.replace("-", "_") }],
      usage: usage && {
        prompt_tokens: usage.input,
        completion_tokens: usage.output,
        total_tokens: usage.input + usage.output,
        prompt_tokens_details: { cached_tokens: usage.cacheRead ?? 0, cache_write_tokens: usage.cacheWrite },
      },
    };
  },

  stream({ choices: [{ message, finish_reason }], usage, ...head }, request) {
    const { content, tool_calls = [], ...opening } = message;
    const chunk = (delta, finish_reason = null) => ({
      ...head,
      object: "chat.completion.chunk",
      choices: [{ index: 0, delta, finish_reason }],
    });
    return [
      chunk(opening),
      ...halves(content).map((content) => chunk({ content })),
      ...tool_calls.flatMap((call, index) => [
        chunk({ tool_calls: [{ index, ...call, function: { name: call.function.name, arguments: "" } }] }),
        ...halves(call.function.arguments).map((piece) =>
          chunk({ tool_calls: [{ index, function: { arguments: piece } }] }),
        ),
      ]),
      chunk({}, finish_reason),
      ...(usage && request.stream_options?.include_usage ? [{ ...chunk({}), choices: [], usage }] : []),
      "[DONE]",
    ];
  },
};

const STOP_REASONS = { stop: "end_turn", "tool-calls": "tool_use", length: "max_tokens", "content-filter": "refusal" };

const messages = {
  read(body) {
    const messages = body.messages.flatMap(({ role, content }) => {
      const parts = typeof content === "string" ? [{ text: content }] : content;
      if (role === "assistant") {
        const calls = parts.filter(({ type }) => type === "tool_use");
        const toolCalls = calls.map(({ id, name, input }) => ({ id, name, arguments: input }));
        return [{ role, content: textOf(parts), toolCalls }];
      }
      return parts.map((part) =>
        part.type === "tool_result"
          ? { role: "tool", callId: part.tool_use_id, content: textOf(part.content) }
          : { role, content: part.text },
      );
    });
    return { system: textOf(body.system), messages, tools: body.tools };
  },

  write(model, { number, text, toolCalls, finishReason, usage, attached = [] }) {
    const calls = toolCalls.map((call) => ({ type: "tool_use", id: call.id, name: call.name, input: call.arguments }));
    const { input, output, cacheRead = 0, cacheWrite = 0 } = usage ?? {};
    return {
      id: `msg_${number}`,
      type: "message",
      role: "assistant",
      model,
      content: [...attached, ...(text ? [{ type: "text", text }] : []), ...calls],
      stop_reason: STOP_REASONS[finishReason],
      usage: usage && {
        input_tokens: input - cacheRead - cacheWrite,
        output_tokens: output,
        cache_read_input_tokens: cacheRead,
        cache_creation_input_tokens: cacheWrite,
      },
    };
  },

  stream({ content, stop_reason, usage, ...head }) {
    const parts = (block) =>
      ({
        text: () => [{ ...block, text: "" }, halves(block.text).map((text) => ({ type: "text_delta", text }))],
        thinking: () => [
          { type: "thinking", thinking: "", signature: "" },
          [
            { type: "thinking_delta", thinking: block.thinking },
            { type: "signature_delta", signature: block.signature },
          ],
        ],
        tool_use: () => [
          { ...block, input: {} },
          halves(jsonText(block.input)).map((partial_json) => ({ type: "input_json_delta", partial_json })),
        ],
      })[block.type]?.() ?? [block, []];
    return [
      {
        type: "message_start",
        message: { ...head, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
      },
      { type: "ping" },
      ...content
        .map(parts)
        .flatMap(([content_block, deltas], index) => [
          { type: "content_block_start", index, content_block },
          ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
          { type: "content_block_stop", index },
        ]),
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: usage?.output_tokens } },
      { type: "message_stop" },
    ];
  },
};

const responses = {
  read(body) {
    const items = typeof body.input === "string" ? [{ role: "user", content: body.input }] : body.input;
    const isSystem = ({ role }) => role === "system" || role === "developer";
    const messages = items.flatMap((item) => {
      if (item.type === "function_call_output") return [{ role: "tool", callId: item.call_id, content: item.output }];
      if (item.type === "function_call")
        return [{ role: "assistant", content: "", toolCalls: [{ ...item, id: item.call_id }] }];
      return item.role && !isSystem(item) ? [{ role: item.role, content: textOf(item.content) }] : [];
    });
    return { system: body.instructions ?? textOf(items.find(isSystem)?.content), messages, tools: body.tools };
  },

  write(model, { number, text, toolCalls, finishReason, usage, attached = [] }) {
    const content = [{ type: "output_text", text, annotations: [] }];
    const calls = toolCalls.map((call) => ({
      type: "function_call",
      id: `fc_${call.id}`,
      call_id: call.id,
      name: call.name,
      arguments: jsonText(call.arguments),
      status: "completed",
    }));
    const cut = finishReason === "length";
    return {
      id: `resp_${number}`,
      object: "response",
      created_at: 0,
      model,
      status: cut ? "incomplete" : "completed",
      error: null,
      incomplete_details: cut ? { reason: "max_output_tokens" } : null,
      output: [
        ...attached,
        ...(text ? [{ type: "message", id: `msg_${number}`, role: "assistant", content }] : []),
        ...calls,
      ],
      usage: usage && {
        input_tokens: usage.input,
        input_tokens_details: { cached_tokens: usage.cacheRead ?? 0, cache_write_tokens: usage.cacheWrite ?? 0 },
        output_tokens: usage.output,
        total_tokens: usage.input + usage.output,
      },
    };
  },

  stream(response) {
    const deltas = (item, at) => {
      if (item.type === "function_call")
        return halves(item.arguments).map((delta) => ({
          type: "response.function_call_arguments.delta",
          ...at,
          delta,
        }));
      if (item.type !== "message") return [];
      const [part] = item.content;
      return [
        { type: "response.content_part.added", ...at, content_index: 0, part: { ...part, text: "" } },
        ...halves(part.text).map((delta) => ({ type: "response.output_text.delta", ...at, content_index: 0, delta })),
      ];
    };
    const empty = { message: { content: [] }, function_call: { arguments: "" } };
    return [
      { type: "response.created", response: { ...response, status: "in_progress", output: [], usage: null } },
      ...response.output.flatMap((item, output_index) => [
        { type: "response.output_item.added", output_index, item: { ...item, ...empty[item.type] } },
        ...deltas(item, { output_index, item_id: item.id }),
        { type: "response.output_item.done", output_index, item },
      ]),
      { type: `response.${response.status}`, response },
    ].map((event, sequence_number) => ({ ...event, sequence_number }));
  },
};

const embeddings = {
  read: ({ input }) => ({ messages: [input].flat().map((content) => ({ role: "user", content })) }),
  write: (model, { usage }) => ({
    object: "list",
    model,
    data: [{ object: "embedding", index: 0, embedding: [0.5, 0.25] }],
    usage: usage && { prompt_tokens: usage.input, total_tokens: usage.input },
  }),
};

/** By the last part of the path. */
export const FORMATS = { completions: chat, messages, responses, embeddings };
