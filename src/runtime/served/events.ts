import { AIMessageChunk, type BaseMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import type { StreamMode } from "@langchain/langgraph";
import { withoutSecrets } from "../../base/secrets.ts";
import type { Values } from "../graph/graph-state.ts";
import type { Stream } from "../relay.ts";
import { apiJson, checkpointOf } from "./wire.ts";

/** The API's modes that are not simply LangGraph's mode of the same name. */
const SOURCES: Record<string, StreamMode[]> = {
  "messages-tuple": ["messages"],
  messages: ["messages", "values"],
  events: [],
};

/** These may quote what a node or tool threw. The others hold state, which is never rewritten. */
const TELL_OF_ERRORS = ["tasks", "tools", "debug", "events", "lifecycle"];

interface CheckpointChunk extends Values {
  config: RunnableConfig;
  parentConfig?: RunnableConfig;
  tasks: Values[];
}

/** A config as LangGraph hands it round holds its own machinery too. */
function shownConfig(config: RunnableConfig | undefined): RunnableConfig | undefined {
  if (!config) return undefined;
  const { callbacks: _, signal: __, configurable = {}, ...rest } = config;
  const shown = Object.entries(configurable).filter(([key]) => !key.startsWith("__"));
  return { ...rest, configurable: Object.fromEntries(shown) };
}

function shownTask({ state, ...task }: Values): Values {
  const { thread_id, checkpoint_ns } = (state as RunnableConfig | undefined)?.configurable ?? {};
  if (thread_id === undefined) return task;
  return { ...task, checkpoint: { thread_id, checkpoint_id: null, checkpoint_ns, checkpoint_map: null } };
}

const shownCheckpoint = ({ config, parentConfig, tasks, ...rest }: CheckpointChunk): Values => ({
  ...rest,
  config: shownConfig(config),
  parent_config: shownConfig(parentConfig),
  checkpoint: checkpointOf(config),
  parent_checkpoint: checkpointOf(parentConfig),
  tasks: tasks.map(shownTask),
});

function shown(mode: string, chunk: unknown): unknown {
  const { type, payload, values, metadata, next } = (chunk ?? {}) as Values;
  if (mode === "checkpoints") return { values, metadata, next };
  if (mode !== "debug" || type !== "checkpoint") return chunk;
  return { ...(chunk as Values), payload: shownCheckpoint(payload as CheckpointChunk) };
}

/** Turns LangGraph's chunks into the server-sent events that a caller asked for, ready to be passed on as they are. */
export class ApiEvents {
  private readonly partial = new Map<string, AIMessageChunk>();
  private readonly complete = new Set<string>();

  constructor(private readonly stream: Stream | undefined) {}

  /** The modes to ask LangGraph for. With none it would choose its own. */
  get sources(): StreamMode[] {
    const modes = this.stream?.modes.flatMap((mode) => SOURCES[mode] ?? [mode as StreamMode]) ?? [];
    return [...new Set<StreamMode>([...modes, "custom"])];
  }

  wants(mode: string): boolean {
    return this.stream?.modes.includes(mode) ?? false;
  }

  /** `kind` is the event's mode or channel. */
  send(event: string, data: unknown, kind = event): void {
    const text = apiJson(data);
    this.stream?.sendText(event, TELL_OF_ERRORS.includes(kind) && text.includes("error") ? withoutSecrets(text) : text);
  }

  take(namespace: readonly string[], mode: string, chunk: unknown): void {
    if (this.wants(mode === "messages" ? "messages-tuple" : mode))
      this.send([mode, ...namespace].join("|"), shown(mode, chunk), mode);
    if (!this.wants("messages")) return;
    if (mode === "messages") this.addToken(...(chunk as [BaseMessage, Values]));
    else if (mode === "values" && namespace.length === 0) this.addMessages((chunk as Values | undefined)?.messages);
  }

  private addToken(token: BaseMessage, metadata: Values): void {
    if (!AIMessageChunk.isInstance(token) || token.id === undefined) return;
    const before = this.partial.get(token.id);
    if (!before) this.send("messages/metadata", { [token.id]: { metadata } });
    const message = before ? before.concat(token) : token;
    this.partial.set(token.id, message);
    this.send("messages/partial", [message]);
  }

  private addMessages(messages: unknown): void {
    const fresh = ([messages ?? []].flat() as BaseMessage[]).filter(({ id }) => id && !this.complete.has(id));
    for (const { id } of fresh) this.complete.add(id as string);
    if (fresh.length > 0) this.send("messages/complete", fresh);
  }
}
