// Decides which of an agent's requests are answered from a record. A process cannot be stored, so after a crash or in a
// fork the agent runs again from its start, and is given the replies that it had before. See docs/agents.md.
import { stringOf } from "../../../model/apis/api.ts";
import { APIS } from "../../../model/apis/index.ts";
import type { Call } from "../../../model/gateway/exchange.ts";
import { formOf, hashOfRequest, type RecordedCall } from "./record.ts";

type Request = Pick<RecordedCall, "request" | "form" | "after">;

export type Decision =
  | {
      /** The trial has this call already. */
      from: "record";
      call: RecordedCall;
      /** The files of this call are to be put in place. */
      restores: boolean;
    }
  | { from: "parent"; call: RecordedCall; own: Request & Pick<RecordedCall, "place" | "aside"> }
  | { from: "model"; call?: undefined; own: Request & Pick<RecordedCall, "place" | "aside"> };

const isSerial = ({ overlapped, aside }: RecordedCall): boolean => !overlapped && !aside;

/** In order of arrival, and without the replies that a client gave up on and asked for again. */
function replayable(calls: readonly RecordedCall[]): RecordedCall[] {
  const delivered = new Set(calls.filter(({ left }) => !left).map(({ request }) => request));
  return calls.filter(({ left, request }) => !(left && delivered.has(request))).sort((a, b) => a.place - b.place);
}

function remove<Item>(items: Item[], matches: (item: Item) => boolean): Item | undefined {
  const at = items.findIndex(matches);
  return at < 0 ? undefined : items.splice(at, 1)[0];
}

export class Replay {
  readonly counts: { recorded: number; replayed: number; requests_differed: number; went_live: number };
  private readonly unused: RecordedCall[];
  /** With calls in flight beside each other, no moment's files are known to fit. So this is the last serial call. */
  private readonly checkpoint: RecordedCall | undefined;
  /** The place of the last serial call that was replayed. */
  private reached = -1;
  /** Requests since then that went live instead of parallel calls of the record. */
  private standIns = 0;
  /** A request went live that stands for nothing in the record, so the agent is no longer where it was. */
  private strayed = false;
  private parent: RecordedCall[];
  private nextPlace: number;
  /** The places of replies, by what a later request quotes of them. */
  private readonly replies = new Map<string, number>();

  constructor(record: readonly RecordedCall[], parent: readonly RecordedCall[] = []) {
    this.unused = replayable(record);
    this.checkpoint = this.unused.findLast(isSerial);
    this.counts = { recorded: this.unused.length, replayed: 0, requests_differed: 0, went_live: 0 };
    this.nextPlace = record.reduce((next, { place }) => Math.max(next, place + 1), 0);
    this.parent = record.every(({ shared }) => shared) ? replayable(parent) : [];
    for (const own of record) remove(this.parent, ({ request }) => request === own.request);
  }

  decide(call: Call): Decision {
    const asked: Request = { request: hashOfRequest(call), form: formOf(call), ...this.continued(call) };
    const standInsBefore = this.standIns;
    const found = this.unused.find(({ request }) => request === asked.request) ?? this.byPosition(asked);
    if (found) return this.use(found, asked);

    const standsIn = this.standIns > standInsBefore;
    const aside = standsIn || this.reached < (this.checkpoint?.place ?? -1);
    const own = { ...asked, place: this.nextPlace++, ...(aside && { aside: true as const }) };
    const shared = remove(this.parent, ({ request }) => request === asked.request);
    if (shared) return { from: "parent", call: shared, own };
    this.parent = [];
    this.counts.went_live += Number(aside);
    this.strayed ||= aside && !standsIn;
    return { from: "model", own };
  }

  /** Call it for each reply that the agent gets. */
  noteReply({ place, result, responseId }: RecordedCall): void {
    if ("failure" in result) return;
    for (const mark of [responseId, result.text, ...result.toolCalls.map(({ id }) => id)]) {
      if (mark) this.replies.set(mark, place);
    }
  }

  private continued({ api, request }: Call): Pick<Request, "after"> {
    const turns = APIS[api].turnsIn(request);
    const lastReply = turns.findLastIndex(({ role }) => role === "assistant");
    const marks = [
      stringOf(request.previous_response_id),
      turns.slice(lastReply + 1).find(({ callId }) => callId)?.callId,
      turns[lastReply]?.content,
    ];
    const after = marks.map((mark) => this.replies.get(mark ?? "")).find((place) => place !== undefined);
    return after === undefined ? {} : { after };
  }

  /** Command output holds times and durations, so a request that is the same step is often not the same text. */
  private byPosition({ form, after }: Request): RecordedCall | undefined {
    const fitting = this.unused.filter(
      (call) =>
        call.place > this.reached &&
        !call.aside &&
        call.form === form &&
        (call.after === undefined || after === undefined || call.after === after),
    );
    const next = fitting.find(isSerial);
    // Parallel calls come in any order, so nothing tells which of their replies this request should have.
    if ((next ? fitting.indexOf(next) : fitting.length) <= this.standIns) return next;
    this.standIns++;
    return undefined;
  }

  private use(call: RecordedCall, asked: Request): Decision {
    remove(this.unused, (one) => one === call);
    this.counts.replayed++;
    this.counts.requests_differed += Number(call.request !== asked.request);
    if (isSerial(call) && call.place > this.reached) [this.reached, this.standIns] = [call.place, 0];
    return { from: "record", call, restores: call === this.checkpoint && !this.strayed };
  }
}
