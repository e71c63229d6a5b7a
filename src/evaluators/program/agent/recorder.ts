// The gateway's hooks for one run of an agent: they answer what can be replayed, and turn every other call into a
// checkpoint with its part of the trace.
import { MetaHarnessError } from "../../../base/errors.ts";
import type { Answer, Call, Exchange } from "../../../model/gateway/exchange.ts";
import { ExchangeReader } from "../../../traces/exchanges.ts";
import type { ReplayReport } from "../../../traces/result.ts";
import type { TrajectoryEvent } from "../../../traces/trajectory.ts";
import type { AgentFiles } from "./files.ts";
import type { AgentJob, RecordedCall } from "./record.ts";
import { type Decision, Replay } from "./replay.ts";

/** The provider no longer has a reply that the record continues from. Another attempt must start afresh. */
export const RECORD_EXPIRED = "The provider no longer keeps the replies that this trial was replayed from.";

/** `result` comes first, so that the start of a call, which is what `diff` shows, says what the model did. */
function answerOf({ http, result, usage, responseId, ms }: Answer): Answer {
  return { result, http, ms: Math.round(ms), ...(usage && { usage }), ...(responseId && { responseId }) };
}

export class Recorder {
  private readonly replay: Replay;
  private readonly reader = new ExchangeReader();
  /** By `Call.index`. */
  private readonly inFlight = new Map<number, { decision: Decision; workspace?: string }>();
  private readonly replayedIds = new Set<unknown>();
  private events: TrajectoryEvent[] = [];
  private filesDiffered: number | null = null;
  /** A history that came with the input has no events in this branch yet. */
  private readonly tellsHistory: boolean;

  constructor(
    { history = [], parent }: AgentJob,
    own: readonly RecordedCall[],
    private readonly files: AgentFiles | undefined,
    private readonly commit: (call: RecordedCall, events: TrajectoryEvent[]) => Promise<void>,
  ) {
    this.replay = new Replay([...history, ...own], parent);
    this.tellsHistory = own.length === 0;
  }

  /** Absent if there was nothing to replay. */
  get report(): ReplayReport | undefined {
    const { counts } = this.replay;
    return counts.recorded > 0 ? { ...counts, files_differed: this.filesDiffered } : undefined;
  }

  /** Those that no commit has had yet. */
  takeEvents(): TrajectoryEvent[] {
    return this.events.splice(0);
  }

  async answer(call: Call): Promise<Answer | undefined> {
    const decision = this.replay.decide(call);
    this.inFlight.set(call.index, { decision });
    if (!decision.call) return undefined;
    const { workspace, overlapped, responseId } = decision.call;
    if (responseId) this.replayedIds.add(responseId);
    if (decision.from === "record" && decision.restores && workspace && this.files)
      this.filesDiffered = await this.files.putInPlace(workspace);
    // A replayed call uses up the trial's time as it once did. Parallel ones would count the same time twice.
    return { ...answerOf(decision.call), ...(overlapped && { ms: 0 }) };
  }

  /** Before any of the reply, since some agents run a tool as soon as its call has streamed in. */
  async takeFiles({ index }: Call): Promise<void> {
    const pending = this.inFlight.get(index);
    if (pending && pending.decision.from !== "record") pending.workspace = await this.files?.snapshot();
  }

  async record(exchange: Exchange): Promise<void> {
    const { decision, workspace } = this.inFlight.get(exchange.index) as { decision: Decision; workspace?: string };
    this.inFlight.delete(exchange.index);
    if (decision.from === "record") return this.tell(exchange, decision.call, this.tellsHistory);
    const { request, result, left } = exchange;
    const lacksEarlier = "failure" in result && /previous.response/i.test(result.message);
    if (lacksEarlier && this.replayedIds.has(request.previous_response_id))
      throw new MetaHarnessError("record_expired", RECORD_EXPIRED);
    const call: RecordedCall = {
      ...answerOf(decision.call ?? exchange),
      ...decision.own,
      ...((exchange.overlapped || decision.call?.overlapped) && { overlapped: true }),
      ...(left && { left }),
      ...(workspace && { workspace }),
      ...(decision.from === "parent" && { shared: true }),
    };
    this.tell(exchange, call, true);
    await this.commit(call, this.takeEvents());
  }

  private tell({ replayed: _, ...exchange }: Exchange, call: RecordedCall, isNew: boolean): void {
    this.replay.noteReply(call);
    const events = this.reader.eventsOf({ ...exchange, ...(call.shared && { replayed: true }) });
    // A trial that carries on from a tool call takes over the reply that asked for it.
    for (const { type, data } of events) data.effect = call.place + Number(type === "tool_call");
    if (isNew) this.events.push(...events);
  }
}
