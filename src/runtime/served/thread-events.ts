// The events of the SDK's second streaming protocol, which `threads.stream()` reads. LangGraph makes most of them itself;
// a worker adds the questions, and the server says when a turn begins and ends.
import { isRecord } from "../../base/json.ts";

/** The relay's mode for a `ThreadEvent`. */
export const THREAD_EVENT = "thread-event";
/** The relay's mode for why a strict answer was refused. */
export const REFUSED = "refused";

export interface ThreadEvent {
  method: string;
  params: { namespace: readonly string[]; timestamp: number; node?: string; data: unknown };
}

const PASSED_ON = ["messages", "tools", "custom", "checkpoints", "tasks"];

/** Knows which questions a turn has told of, since each graph around a subgraph repeats them. */
export class ThreadEvents {
  private readonly asked = new Set<string>();

  from({ method, params: { namespace, timestamp, data } }: ThreadEvent): ThreadEvent[] {
    const event = (name: string, shown: unknown, node?: string): ThreadEvent => ({
      method: name,
      params: { namespace, timestamp, node, data: shown },
    });
    const questions = (interrupts: unknown): ThreadEvent[] =>
      this.unasked(interrupts).map(({ id, value }) => event("input.requested", { interrupt_id: id, payload: value }));

    if (PASSED_ON.includes(method)) return [event(method, data)];
    if (method === "lifecycle") return namespace.length === 0 ? [] : [event(method, data)];
    if (method === "updates") {
      const { node, values } = data as { node?: string; values: unknown };
      return node === "__interrupt__" ? questions(values) : [event(method, values, node)];
    }
    if (method !== "values") return [event("custom", { name: method.replace(/^custom:/, ""), payload: data })];
    if (!isRecord(data)) return [event(method, data)];
    const { __interrupt__: interrupts, ...values } = data;
    return [...questions(interrupts), ...(Object.keys(values).length > 0 ? [event(method, values)] : [])];
  }

  private unasked(interrupts: unknown): { id: string; value: unknown }[] {
    const fresh = (Array.isArray(interrupts) ? interrupts : []).filter(({ id }) => id && !this.asked.has(id));
    for (const { id } of fresh) this.asked.add(id);
    return fresh;
  }
}
