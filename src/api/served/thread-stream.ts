// The SDK's second streaming protocol: a caller sends a thread commands, and reads one stream of events for all its turns.
import { InputError } from "../../base/errors.ts";
import type { StreamChunk } from "../../runtime/relay.ts";
import { REFUSED, THREAD_EVENT, type ThreadEvent, ThreadEvents } from "../../runtime/served/thread-events.ts";
import { type ApiCommand, isKeyedById } from "../../runtime/served/turn.ts";
import { POSITIONS_PER_CLAIM } from "../../store/operations/chunks.ts";
import { type FollowedTurn, turnNumber, turnToFollow } from "../../store/operations/follow-turns.ts";
import { readThread, type ThreadRow } from "../../store/operations/threads.ts";
import type { Branch } from "../../store/records.ts";
import type { Caller } from "./caller.ts";
import type { Metadata } from "./labels.ts";
import type { RunRequest, Runs } from "./runs.ts";
import type { ServedApp } from "./served-app.ts";
import { ThreadWatch } from "./thread-watch.ts";
import { metadataOf, type Threads } from "./threads.ts";

export interface NumberedEvent extends ThreadEvent {
  type: "event";
  /** The same on every connection and server. The SDK drops repeats by it, so it can read a turn again from its start. */
  event_id: string;
  seq: number;
}

export interface Accepted {
  run_id: string;
  /** Events up to this one are of earlier turns. */
  appliedThroughSeq: number;
}

type Settings = Omit<RunRequest, "stream_mode">;

const SEQS_PER_CLAIM = 10_000_000;
const CLAIMS_PER_TURN = 100;
const SEQS_PER_TURN = SEQS_PER_CLAIM * CLAIMS_PER_TURN;

/** A chunk's position, pressed into a turn's share of the safe integers. Past that share it stops rising. */
const seqInTurn = (position: number): number =>
  Math.min(
    Math.floor(position / POSITIONS_PER_CLAIM) * SEQS_PER_CLAIM +
      Math.min(position % POSITIONS_PER_CLAIM, SEQS_PER_CLAIM - 1),
    SEQS_PER_TURN - 2,
  );

type Ended = Pick<Branch, "status" | "error" | "result" | "endedAt">;

/** What became of a turn whose thread was deleted under it. */
const DELETED: Ended = { status: "cancelled", error: null, result: null, endedAt: null };

function endingOf({ status, error, result }: Ended): Metadata {
  if (error !== null) return { event: "failed", error };
  const isDone = status === "completed" && !Object.hasOwn(Object(result), "__interrupt__");
  return { event: isDone ? "completed" : "interrupted" };
}

export class ThreadStreams {
  private readonly watch: ThreadWatch;

  constructor(
    private readonly app: ServedApp,
    private readonly threads: Threads,
    private readonly runs: Runs,
  ) {
    this.watch = new ThreadWatch(app.store);
  }

  /** As the protocol has it, input to a thread that waits for an answer is that answer. */
  async start(caller: Caller, id: string, { input, ...settings }: Settings): Promise<Accepted> {
    const thread = input === undefined || settings.checkpoint ? undefined : await this.existing(caller, id);
    const open = thread?.status === "interrupted" ? await this.threads.countQuestions(thread) : 0;
    if (open > 1 && !isKeyedById(input))
      throw new InputError("bad_request", `The thread has ${open} open interrupts. Answer them with input.respond.`);
    const given = open > 0 ? { command: { resume: input } } : { input };
    return this.queue(caller, id, { ...settings, ...given, if_not_exists: "create" });
  }

  /** The question may be seen before its turn has ended, so an answer to a busy thread is queued. */
  async respond(
    caller: Caller,
    id: string,
    command: ApiCommand,
    settings: Omit<Settings, "assistant_id">,
  ): Promise<Accepted> {
    const thread = await this.threads.open(caller, id);
    const { assistant_id, graph_id } = metadataOf(thread) as Record<string, string>;
    if (thread.status !== "busy" && (await this.threads.countQuestions(thread)) === 0)
      throw new InputError("bad_request", "The thread has no open interrupt to answer.");
    return this.queue(caller, id, { ...settings, assistant_id: assistant_id ?? String(graph_id), command });
  }

  /** Refuses another user's thread. One that does not exist yet is fine: the first command makes it. */
  async existing(caller: Caller, id: string): Promise<ThreadRow | undefined> {
    return (await this.app.store.read(readThread, id)) && this.threads.open(caller, id);
  }

  /**
   * The turn that is under way, or else the last one, from its start, and then each later one. It ends with the thread, or
   * with the caller's right to read it.
   */
  async *events(caller: Caller, id: string, signal: AbortSignal): AsyncIterable<NumberedEvent[]> {
    let runId: string | undefined;
    let after: number | undefined;
    while (!signal.aborted) {
      // Read first, so that what happens from here on ends the wait below.
      const mark = await this.watch.markOf(id);
      const thread = await this.existing(caller, id).catch((error) =>
        error instanceof InputError ? null : Promise.reject(error),
      );
      runId ??= thread?.run_id;
      if (thread === null || runId !== thread?.run_id) return;
      const turn: FollowedTurn | undefined = thread?.line_id
        ? await this.app.store.read(turnToFollow, thread.line_id, after)
        : undefined;
      if (!thread || !turn) await this.watch.change(id, mark, signal);
      else yield* this.eventsOf(turn, metadataOf(thread).graph_id, signal);
      after = turn?.position ?? after;
    }
  }

  private async *eventsOf(turn: FollowedTurn, graph: unknown, signal: AbortSignal): AsyncIterable<NumberedEvent[]> {
    const numbered = (event_id: string, seq: number, event: ThreadEvent): NumberedEvent => ({
      ...{ type: "event", event_id, seq: turn.number * SEQS_PER_TURN + seq },
      ...event,
    });
    // From an id of this form the SDK learns which run began or ended.
    const lifecycle = (name: string | number, seq: number, timestamp: number, data: Metadata): NumberedEvent =>
      numbered(`synth:${turn.id}:${name}`, seq, {
        method: "lifecycle",
        params: { namespace: [], timestamp, data: { ...data, graph_name: graph } },
      });
    let [claims, hasEvents, refusal] = [0, false, {}];
    const eventsIn = ({ position, mode, text }: StreamChunk): NumberedEvent[] => {
      if (mode === REFUSED) refusal = JSON.parse(text);
      // After a takeover. The SDK then drops the messages of the step that was cut off.
      if (mode === "metadata" && ++claims > 1)
        return [lifecycle(position, seqInTurn(position), Date.now(), { event: "running" })];
      if (mode !== THREAD_EVENT) return [];
      hasEvents = true;
      return [numbered(`${turn.id}:${position}`, seqInTurn(position), JSON.parse(text))];
    };

    yield [lifecycle("start", 0, turn.created_at, { event: "running" })];
    for await (const chunks of this.app.client.chunks(turn.branch_id, { signal })) yield chunks.flatMap(eventsIn);
    if (signal.aborted) return;
    const branch = await this.app.client
      .status(turn.branch_id)
      .catch((error: InputError) => (error.code === "unknown_branch" ? DELETED : Promise.reject(error)));
    const timestamp = branch.endedAt ?? Date.now();
    // A run of the first protocol has no such events, nor has one whose chunks have expired: its last values stand in.
    const last = hasEvents || branch.status !== "completed" ? [] : [branch.result];
    yield [
      ...last
        .flatMap((data) => new ThreadEvents().from({ method: "values", params: { namespace: [], timestamp, data } }))
        .map((event, index) => numbered(`${turn.id}:result:${index}`, SEQS_PER_TURN - 2, event)),
      lifecycle("end", SEQS_PER_TURN - 1, timestamp, { ...endingOf(branch), ...refusal }),
    ];
  }

  private async queue(caller: Caller, id: string, settings: Settings): Promise<Accepted> {
    const turn = await this.runs.create(caller, id, { ...settings, stream_mode: [THREAD_EVENT] });
    this.watch.ring();
    const number = await this.app.store.read(turnNumber, turn.branch_id);
    return { run_id: turn.id, appliedThroughSeq: number * SEQS_PER_TURN - 1 };
  }
}
