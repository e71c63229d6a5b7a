// The two routes behind the SDK's `threads.stream()`, over server-sent events.
import { isPrefixMatch } from "@langchain/langgraph/stream";
import type { Hono } from "hono";
import { z } from "zod";
import { jsonObject } from "../../api/remote/input.ts";
import type { Caller } from "../../api/served/caller.ts";
import type { Accepted, NumberedEvent, ThreadStreams } from "../../api/served/thread-stream.ts";
import type { Threads } from "../../api/served/threads.ts";
import { InputError } from "../../base/errors.ts";
import { apiJson } from "../../runtime/served/wire.ts";
import { type BodyOptions, longBody, SSE_HEADERS } from "../event-stream.ts";
import { Command, fields, idIn, notServed, readBody, readFields, reply, selected } from "./requests.ts";
import { requestOf } from "./runs.ts";

const Sent = fields({ id: z.int().min(0), method: z.string().max(100), params: jsonObject.default({}) });
const Answer = z.object({ interrupt_id: z.string(), response: z.unknown().optional() });
const Answers = z.union([z.object({ responses: z.array(Answer).min(1) }), Answer], {
  error: "Give an interrupt_id, or responses that each have one",
});
const Keys = fields({ keys: z.array(z.string()).optional() });

const Filter = fields({
  channels: z.array(z.string()),
  namespaces: z.array(z.array(z.string())).default([]),
  depth: z.int().min(0).optional(),
  since: z.int().min(0).default(0),
});

function isWanted({ seq, method, params }: NumberedEvent, filter: z.output<typeof Filter>): boolean {
  const { channels, namespaces, depth = Number.POSITIVE_INFINITY, since } = filter;
  const namespace = [...params.namespace];
  const own = [method.replace(/\..*/, "")];
  if (method === "custom") own.push(`custom:${(params.data as { name?: string } | null)?.name}`);
  const isUnder = (prefix: string[]): boolean =>
    isPrefixMatch(namespace, prefix) && namespace.length - prefix.length <= depth;
  return seq > since && own.some((one) => channels.includes(one)) && (!namespaces.length || namespaces.some(isUnder));
}

const frameOf = (event: NumberedEvent): string =>
  `event: ${event.method}\ndata: ${apiJson(event)}\nid: ${event.event_id}\n\n`;

export function threadStreamRoutes(
  routes: Hono,
  threads: Threads,
  streams: ThreadStreams,
  log: BodyOptions["log"],
): void {
  async function obey(caller: Caller, id: string, { method, params }: z.output<typeof Sent>): Promise<object> {
    const accepted = (result: object, { appliedThroughSeq }: Accepted): object => ({
      result,
      meta: { thread_id: id, applied_through_seq: appliedThroughSeq },
    });
    if (method === "run.start") {
      const turn = await streams.start(caller, id, requestOf(params, []));
      return accepted({ run_id: turn.run_id }, turn);
    }
    if (method === "input.respond") {
      const given = readFields(Answers, params);
      const answers = "responses" in given ? given.responses : [given];
      const resume = Object.fromEntries(answers.map(({ interrupt_id, response = null }) => [interrupt_id, response]));
      const { config, metadata, strict_resume } = requestOf({ ...params, assistant_id: "" }, []);
      const command = { ...readFields(Command, params), resume };
      return accepted({}, await streams.respond(caller, id, command, { config, metadata, strict_resume }));
    }
    if (method !== "state.get") throw notServed(`the command ${method}`);
    const { values, checkpoint } = await threads.state(await threads.open(caller, id));
    const { checkpoint_id, checkpoint_ns } = (checkpoint ?? {}) as Record<string, string>;
    const at = checkpoint_id && { id: checkpoint_id, ns: checkpoint_ns };
    return { result: { values: selected(values as object, readFields(Keys, params).keys), checkpoint: at } };
  }

  routes.post("/threads/:thread_id/commands", async (c) => {
    const command = await readBody(c, Sent);
    try {
      return reply({ type: "success", id: command.id, ...(await obey(c.var.caller, idIn(c, "thread_id"), command)) });
    } catch (error) {
      // The protocol has a reply of its own for a command that makes no sense.
      if (!(error instanceof InputError) || error.code !== "bad_request") throw error;
      return reply({ type: "error", id: command.id, error: "invalid_argument", message: error.message });
    }
  });

  routes.post("/threads/:thread_id/stream/events", async (c) => {
    const [{ caller }, id, filter] = [c.var, idIn(c, "thread_id"), await readBody(c, Filter)];
    await streams.existing(caller, id);
    async function* frames(signal: AbortSignal): AsyncIterable<string> {
      for await (const events of streams.events(caller, id, signal))
        yield events.flatMap((event) => (isWanted(event, filter) ? frameOf(event) : [])).join("");
    }
    return new Response(longBody(frames, { filler: ": keep-alive\n\n", log }), { headers: SSE_HEADERS });
  });
}
