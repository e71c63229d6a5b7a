// Names each node and tool call of a graph so that the name is the same in every attempt: the idempotency key.
import { AsyncLocalStorage } from "node:async_hooks";
import type { RunnableConfig } from "@langchain/core/runnables";
import { StructuredTool } from "@langchain/core/tools";
import { getConfig } from "@langchain/langgraph";
import { hashOf } from "../../base/hash.ts";
import { stringifyJson } from "../../base/json.ts";
import { type Loop, taskIdOf } from "./internals.ts";

const CALLER = "__meta_harness_caller";

const digest = (...parts: unknown[]): string => hashOf(stringifyJson(parts)).slice(0, 32);

/**
 * LangGraph derives a task's id from its checkpoint's. A subgraph's checkpoint may not have been committed, and then has
 * a new id in the next attempt, so a node in a subgraph is named by its place under the task that called the subgraph.
 */
export function nodeKeyOf(config: RunnableConfig | undefined): string {
  const { checkpoint_ns = "", [CALLER]: caller } = config?.configurable ?? {};
  const outer = String(checkpoint_ns).split("|").slice(0, -1).join("|");
  if (outer === "") return taskIdOf(config) ?? "graph";
  const hasOnlyStableIds = caller === undefined || (outer.split(":").length === 2 && outer.includes(caller));
  const place = hasOnlyStableIds ? outer : `${caller}|${outer.replace(/:[^|]*/g, "")}`;
  return digest(place, config?.metadata?.langgraph_step, config?.metadata?.langgraph_path);
}

export function noteCaller(loop: Loop): void {
  if (taskIdOf(loop.config) !== undefined) loop.configure({ [CALLER]: nodeKeyOf(loop.config) });
}

interface ToolCall {
  /** The task that it runs in. A graph that the tool calls has tasks of its own. */
  taskId: string | undefined;
  outer: ToolCall | undefined;
  name: string;
  args: unknown;
  id: string | undefined;
}

const runningTool = new AsyncLocalStorage<ToolCall>();

const { call } = StructuredTool.prototype;

// LangChain tells a tool's function which call it serves only through its arguments, which `currentBranch()` cannot see.
StructuredTool.prototype.call = function (this: StructuredTool, args: unknown, config: unknown, tags?: string[]) {
  const taskId = taskIdOf(getConfig());
  const run = (): Promise<never> => call.call(this, args as never, config as never, tags) as Promise<never>;
  if (taskId === undefined) return run();
  const id = (config as { toolCall?: { id?: string } } | undefined)?.toolCall?.id;
  return runningTool.run({ taskId, outer: runningTool.getStore(), name: this.name, args, id }, run);
};

function argumentsOf({ args }: ToolCall): string {
  try {
    return stringifyJson(args);
  } catch {
    return "";
  }
}

/**
 * The keys of one attempt's tool calls. A call is named by its tool and arguments, since a node that asks its model again
 * gets new call ids. The ids only number equal calls, and tell them from a call that middleware tries again.
 */
export class ToolKeys {
  private readonly idsByCall = new Map<string, (string | undefined)[]>();

  constructor(private readonly taskId: string) {}

  /** For the node's next attempt. */
  reset(): void {
    this.idsByCall.clear();
  }

  /** What to add to the node's key, if a tool is running. */
  suffix(tool = runningTool.getStore()): string {
    if (tool?.taskId !== this.taskId) return "";
    const outer = tool.outer ? this.suffix(tool.outer) : "";
    const name = digest(outer, tool.name, argumentsOf(tool)).slice(0, 16);
    const ids = this.idsByCall.get(name) ?? [];
    this.idsByCall.set(name, ids);
    if (!ids.includes(tool.id)) ids.push(tool.id);
    return `:${name}-${ids.indexOf(tool.id) + 1}`;
  }
}
