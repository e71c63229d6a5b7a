import { Document } from "@langchain/core/documents";
import * as messages from "@langchain/core/messages";
import { Command, Overwrite, Send } from "@langchain/langgraph";
import { DeltaSnapshot } from "@langchain/langgraph-checkpoint";
import { registerClasses, type StoredClass } from "../../store/values/classes.ts";

type Fields = Record<string, unknown>;
type Constructor = { prototype: object; new (fields: never): object };

const { AIMessage, AIMessageChunk, ChatMessage, ChatMessageChunk, FunctionMessage, FunctionMessageChunk } = messages;
const {
  HumanMessage,
  HumanMessageChunk,
  RemoveMessage,
  SystemMessage,
  SystemMessageChunk,
  ToolMessage,
  ToolMessageChunk,
} = messages;

const CONSTRUCTED: Record<string, Constructor> = {
  ...{ AIMessage, AIMessageChunk, ChatMessage, ChatMessageChunk, FunctionMessage, FunctionMessageChunk },
  ...{
    HumanMessage,
    HumanMessageChunk,
    RemoveMessage,
    SystemMessage,
    SystemMessageChunk,
    ToolMessage,
    ToolMessageChunk,
  },
  Command,
};

const PLAIN: Record<string, { prototype: object }> = { Document, Send, Overwrite, DeltaSnapshot };

/** The constructor sets up the `lc_` fields; the stored ones then win over whatever it derived. */
const constructed = ([name, Type]: [string, Constructor]): StoredClass => ({
  name,
  prototype: Type.prototype,
  revive(fields: Fields) {
    const given: Fields = {};
    for (const key in fields) if (fields[key] !== undefined && key !== "type") given[key] = fields[key];
    return Object.assign(new Type(given as never), fields);
  },
});

const plain = ([name, { prototype }]: [string, { prototype: object }]): StoredClass => ({
  name,
  prototype,
  revive: (fields: Fields) => Object.assign(Object.create(prototype), fields),
});

/** A subclass, or a message made by another copy of LangChain, is stored as the class that it calls itself. */
function recognise(value: object): string | undefined {
  const name = messages.BaseMessage.isInstance(value) ? value.lc_id.at(-1) : undefined;
  return name !== undefined && name in CONSTRUCTED ? name : undefined;
}

registerClasses([...Object.entries(CONSTRUCTED).map(constructed), ...Object.entries(PLAIN).map(plain)], recognise);
