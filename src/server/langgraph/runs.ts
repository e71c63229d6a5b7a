import type { Context, Hono } from "hono";
import { z } from "zod";
import { jsonObject, parsed } from "../../api/remote/input.ts";
import type { ApiEvent, RunRequest, Runs } from "../../api/served/runs.ts";
import type { Threads } from "../../api/served/threads.ts";
import { InputError, messageOf } from "../../base/errors.ts";
import { apiJson } from "../../runtime/served/wire.ts";
import type { TurnRow } from "../../store/operations/turns.ts";
import { type BodyOptions, longBody, SSE_HEADERS } from "../event-stream.ts";
import { bodyOf } from "../router.ts";
import {
  Checkpoint,
  Command,
  Config,
  fields,
  flag,
  idIn,
  listIn,
  metadata,
  noContent,
  notServed,
  page,
  readBody,
  readFields,
  readQuery,
  reply,
  selected,
  uuid,
} from "./requests.ts";

const Mode = z.enum([
  "values",
  "updates",
  "messages",
  "messages-tuple",
  "custom",
  "tasks",
  "tools",
  "checkpoints",
  "debug",
  "events",
  "lifecycle",
]);
const Nodes = z.union([z.literal("*"), z.array(z.string())]).optional();

const Create = fields({
  assistant_id: z.string(),
  // LangGraph takes any object with this key for a Command.
  input: z
    .unknown()
    .refine((input) => !Object.hasOwn(Object(input), "lg_name"), "Send a command as command, not as input")
    .optional(),
  command: Command.refine((command) => Object.keys(command).length > 0, "Give resume, update or goto").optional(),
  config: Config.optional(),
  context: jsonObject.optional(),
  metadata,
  checkpoint: Checkpoint.optional(),
  checkpoint_id: z.string().optional(),
  interrupt_before: Nodes,
  interrupt_after: Nodes,
  strict_resume: z.boolean().optional(),
  stream_mode: z.union([Mode, z.array(Mode)]).optional(),
  stream_subgraphs: z.boolean().optional(),
  stream_resumable: z.boolean().optional(),
  multitask_strategy: z.enum(["reject", "enqueue", "interrupt", "rollback"]).optional(),
  if_not_exists: z.enum(["create", "reject"]).optional(),
  on_completion: z.enum(["delete", "keep"]).optional(),
  on_disconnect: z.enum(["cancel", "continue"]).optional(),
});

const Cancel = fields({ wait: flag, action: z.enum(["interrupt", "rollback"]).optional() });
const CancelMany = fields({
  thread_id: uuid.optional(),
  run_ids: z.array(uuid).optional(),
  status: z.enum(["pending", "running", "all"]).optional(),
});
const Join = fields({ cancel_on_disconnect: flag });
const List = fields({ status: z.string().optional(), ...page() });
const MOST_IN_BATCH = 1_000;

export function requestOf(body: unknown, defaultModes: string[]): RunRequest & { on_disconnect?: string } {
  const { stream_mode, checkpoint, checkpoint_id, ...request } = readFields(Create, body);
  const modes = [stream_mode ?? []].flat();
  if (modes.includes("lifecycle")) throw notServed("the stream mode lifecycle");
  const id = checkpoint?.checkpoint_id ?? checkpoint_id ?? request.config?.configurable?.checkpoint_id;
  return {
    ...request,
    stream_mode: modes.length > 0 ? modes : defaultModes,
    checkpoint: typeof id === "string" ? { ...checkpoint, checkpoint_id: id } : undefined,
  };
}

function isAmong({ event }: ApiEvent, modes: readonly string[]): boolean {
  const [mode = ""] = event.split(/[|/]/);
  if (modes.length === 0 || ["metadata", "error", "end"].includes(mode)) return true;
  return modes.includes(mode) || (mode === "messages" && modes.includes("messages-tuple"));
}

/** A node's name is part of an event's, and must not start a line of its own. */
const frameOf = ({ id, event, data }: ApiEvent): string =>
  `event: ${event.replace(/[\r\n]/g, " ")}\ndata: ${data}\n${id === undefined ? "" : `id: ${id}\n`}\n`;

/** Each route for a run on a thread has a twin for a stateless one. */
const bothPaths = (rest: string): string[] => [`/threads/:thread_id/runs${rest}`, `/runs${rest}`];

const threadIdIn = (c: Context): string | undefined => (c.req.param("thread_id") ? idIn(c, "thread_id") : undefined);

const pathOf = (c: Context, turn: TurnRow): string =>
  `${threadIdIn(c) ? `/threads/${turn.thread_id}` : ""}/runs/${turn.id}`;

export function runRoutes(
  routes: Hono,
  threads: Threads,
  runs: Runs,
  { stopping, log }: { stopping: AbortSignal; log: BodyOptions["log"] },
): void {
  const turnIn = (c: Context, action?: string, value?: Record<string, unknown>): Promise<TurnRow> =>
    runs.open(c.var.caller, threadIdIn(c), idIn(c, "run_id"), action, value);

  /** A reader that the server itself cuts off has not left: it comes back to the next server. */
  const cancelling = (turn: TurnRow, cancels: boolean) => (): void => {
    if (cancels && !stopping.aborted)
      runs.cancel(turn).catch((error: unknown) => log(`Could not cancel run ${turn.id}: ${messageOf(error)}`));
  };

  /** Leaving cancels the run, so it takes the right to cancel. */
  async function joined(c: Context): Promise<[TurnRow, boolean]> {
    const { cancel_on_disconnect } = readQuery(c, Join);
    if (cancel_on_disconnect) await turnIn(c, "update");
    return [await turnIn(c), cancel_on_disconnect];
  }

  function streamReply(c: Context, turn: TurnRow, cancels: boolean, after = 0, modes: string[] = []): Response {
    async function* frames(signal: AbortSignal): AsyncIterable<string> {
      for await (const events of runs.events(turn, { after, signal }))
        yield events.flatMap((event) => (isAmong(event, modes) ? frameOf(event) : [])).join("");
    }
    const body = longBody(frames, { filler: ": keep-alive\n\n", log, onLeave: cancelling(turn, cancels) });
    // The SDK rejoins at `location` by itself when a connection drops.
    const paths = { "content-location": pathOf(c, turn), location: `${pathOf(c, turn)}/stream` };
    return new Response(body, { headers: { ...SSE_HEADERS, ...paths } });
  }

  function resultReply(c: Context, turn: TurnRow, cancels: boolean): Response {
    async function* result(signal: AbortSignal): AsyncIterable<string> {
      yield apiJson(await runs.result(turn, signal));
    }
    const body = longBody(result, { filler: "\n", log, onLeave: cancelling(turn, cancels) });
    return new Response(body, { headers: { "content-type": "application/json", "content-location": pathOf(c, turn) } });
  }

  routes.on("POST", bothPaths(""), async (c) => {
    const turn = await runs.create(c.var.caller, threadIdIn(c), requestOf(await bodyOf(c), ["values"]));
    return reply(await runs.present(turn), { "content-location": pathOf(c, turn) });
  });

  routes.on("POST", bothPaths("/stream"), async (c) => {
    const request = requestOf(await bodyOf(c), ["values"]);
    return streamReply(c, await runs.create(c.var.caller, threadIdIn(c), request), request.on_disconnect === "cancel");
  });

  routes.on("POST", bothPaths("/wait"), async (c) => {
    const request = requestOf(await bodyOf(c), []);
    return resultReply(c, await runs.create(c.var.caller, threadIdIn(c), request), request.on_disconnect === "cancel");
  });

  routes.post("/runs/batch", async (c) => {
    const bodies = parsed(z.array(z.unknown()).max(MOST_IN_BATCH), await bodyOf(c), "The body");
    const made: unknown[] = [];
    for (const request of bodies.map((body) => requestOf(body, ["values"])))
      made.push(await runs.present(await runs.create(c.var.caller, undefined, request)));
    return reply(made);
  });

  routes.post("/runs/cancel", async (c) => {
    const { caller } = c.var;
    const [{ action }, { thread_id, run_ids, status }] = [readQuery(c, Cancel), await readBody(c, CancelMany)];
    if (!run_ids && !status) throw new InputError("bad_request", "Give run_ids, or a status.");
    const ids = run_ids ?? [];
    const ofThreads = run_ids
      ? []
      : await threads.all(caller, { status: "busy", ids: thread_id ? [thread_id] : undefined });
    const statuses = status === "all" ? ["pending", "running"] : [status as string];
    for (const { id } of ofThreads)
      for (const turn of await runs.list(caller, id, statuses, Number.MAX_SAFE_INTEGER, 0)) ids.push(turn.id);
    const turns: TurnRow[] = [];
    for (const id of ids) turns.push(await runs.open(caller, thread_id, id, "update", { action }));
    for (const turn of turns) await runs.cancel(turn, action);
    return noContent();
  });

  routes.get("/threads/:thread_id/runs", async (c) => {
    const { status, limit, offset } = readQuery(c, List);
    const turns = await runs.list(c.var.caller, idIn(c, "thread_id"), status ? [status] : undefined, limit, offset);
    const shown: object[] = [];
    for (const turn of turns) shown.push(selected(await runs.present(turn), listIn(c, "select")));
    return reply(shown);
  });

  routes.get("/threads/:thread_id/runs/:run_id", async (c) => reply(await runs.present(await turnIn(c))));

  routes.delete("/threads/:thread_id/runs/:run_id", async (c) => {
    await runs.delete(await turnIn(c, "delete", { run_id: idIn(c, "run_id") }));
    return noContent();
  });

  routes.get("/threads/:thread_id/runs/:run_id/join", async (c) => resultReply(c, ...(await joined(c))));

  routes.on("GET", bothPaths("/:run_id/stream"), async (c) => {
    const after = parsed(z.coerce.number().int().min(-1), c.req.header("last-event-id") || 0, "Last-Event-ID");
    return streamReply(c, ...(await joined(c)), Math.max(after, 0), listIn(c, "stream_mode"));
  });

  routes.post("/threads/:thread_id/runs/:run_id/cancel", async (c) => {
    const { wait, action } = readQuery(c, Cancel);
    // The fence has moved by the time this returns, so there is nothing to wait for.
    await runs.cancel(await turnIn(c, "update", { action }), action);
    return noContent(wait ? 204 : 202);
  });
}
