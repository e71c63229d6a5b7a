import type { Reader } from "../../../runtime/client-api.ts";
import type { Event } from "../../../store/records.ts";
import { toJson } from "../../../store/wire.ts";
import { describeEvent, isTrajectoryEvent, TRAJECTORY_TYPES } from "../../../traces/trajectory.ts";
import { note, textLines } from "../format.ts";
import { type Line, span } from "../text.ts";
import type { PaneContent } from "../view.ts";

/** Its place among the panes of every view that has one. */
export const TRANSCRIPT_PANE = 1;

const ENTRIES_SHOWN = 200;
const BODY_CHARACTERS = 4_000;

function entry(title: Line, body: string): Line[] {
  const cut = body.length > BODY_CHARACTERS ? note(`… ${body.length - BODY_CHARACTERS} more characters`) : [];
  return [title, ...(body.trim() ? textLines(body.slice(0, BODY_CHARACTERS)) : []), ...cut];
}

/** Opens at the entry `focus`, with the entries about it. */
function around<Item>(items: Item[], focus: number, linesOf: (item: Item) => Line[]): PaneContent {
  const first = Math.max(0, Math.min(focus - ENTRIES_SHOWN / 2, items.length - ENTRIES_SHOWN));
  const earlier = first > 0 ? note(`… ${first} earlier entries`) : [];
  const before = [...earlier, ...items.slice(first, focus).flatMap(linesOf)];
  return { lines: [...before, ...items.slice(focus, first + ENTRIES_SHOWN).flatMap(linesOf)], anchor: before.length };
}

/** An agent's trajectory, open at the first of the events that `isMarked` picks, or else at its end. */
export function trajectoryPane(events: Event[], isMarked: (event: Event) => boolean): PaneContent {
  const trajectory = events.filter(isTrajectoryEvent);
  const focus = trajectory.findIndex(isMarked);
  return around(trajectory, focus === -1 ? trajectory.length : focus, (event) => {
    const { title, body } = describeEvent(event);
    return entry([isMarked(event) ? span("alert", `▶ ${title}`) : span("accent", title)], body);
  });
}

/** A branch's whole trajectory, with the event `seq` marked. It needs no checkpoint, so it serves imported traces too. */
export async function wholeTrajectory(reader: Reader, branchId: string, seq?: number): Promise<PaneContent> {
  const events = await reader.history(branchId, TRAJECTORY_TYPES);
  return events.length > 0
    ? trajectoryPane(events, (event) => event.seq === seq)
    : { lines: note("No agent ran on this branch.") };
}

interface Message {
  type?: string;
  role?: string;
  content?: unknown;
  tool_calls?: unknown[];
}

/** A graph's `messages` channel, open at its end. */
export function messagesPane(messages: unknown): PaneContent {
  if (!Array.isArray(messages)) return { lines: note("No agent events, and no messages in the state.") };
  return around<Message | null>(messages, messages.length, (message) => {
    const content = message?.content ?? message;
    const calls = message?.tool_calls?.length ? `\n${toJson(message.tool_calls)}` : "";
    const title = span("accent", String(message?.role ?? message?.type ?? "message"));
    return entry([title], (typeof content === "string" ? content : toJson(content)) + calls);
  });
}
