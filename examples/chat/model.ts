// A fixture, so that the example runs with no key: it repeats what it is told, a word at a time, and calls the tool when
// a message starts with "email". Put a real chat model in its place in graph.ts.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessageChunk, type BaseMessage } from "@langchain/core/messages";
import { ChatGenerationChunk, type ChatResult } from "@langchain/core/outputs";

const WORD_MS = 60;

function replyTo(last: BaseMessage): AIMessageChunk[] {
  if (last.type === "human" && /^email\b/i.test(last.text)) {
    const call = { name: "send_email", args: JSON.stringify({ text: last.text.slice(5).trim() }), id: randomUUID() };
    return [new AIMessageChunk({ content: "", tool_call_chunks: [{ ...call, index: 0 }] })];
  }
  const text = last.type === "tool" ? `The tool said: ${last.text}` : `You said: ${last.text}`;
  return text.split(/(?<= )/).map((word) => new AIMessageChunk(word));
}

export class EchoModel extends BaseChatModel {
  _llmType(): string {
    return "echo";
  }

  override async *_streamResponseChunks(
    messages: BaseMessage[],
    _options: unknown,
    run?: CallbackManagerForLLMRun,
  ): AsyncGenerator<ChatGenerationChunk> {
    for (const message of replyTo(messages.at(-1) as BaseMessage)) {
      await sleep(WORD_MS);
      const chunk = new ChatGenerationChunk({ message, text: message.text });
      yield chunk;
      await run?.handleLLMNewToken(chunk.text, undefined, undefined, undefined, undefined, { chunk });
    }
  }

  async _generate(messages: BaseMessage[]): Promise<ChatResult> {
    const message = replyTo(messages.at(-1) as BaseMessage).reduce((whole, piece) => whole.concat(piece));
    return { generations: [{ message, text: message.text }] };
  }
}
