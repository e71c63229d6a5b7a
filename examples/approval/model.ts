import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";

/** A fixture that stands in for a real model, so that the example needs no key. Put `ChatAnthropic` in its place. */
export class ScriptedModel extends BaseChatModel {
  _llmType(): string {
    return "scripted";
  }

  override bindTools(): this {
    return this;
  }

  async _generate(messages: BaseMessage[]): Promise<ChatResult> {
    const last = messages.at(-1) as BaseMessage;
    const call = {
      id: `call-${messages.length}`,
      name: "refund",
      args: { amount: Number(/\d+/.exec(last.text)?.[0] ?? 0) },
    };
    const message =
      last.type === "tool" ? new AIMessage(last.text) : new AIMessage({ content: "", tool_calls: [call] });
    return { generations: [{ text: message.text, message }] };
  }
}
