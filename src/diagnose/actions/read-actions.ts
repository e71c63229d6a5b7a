import type { Event } from "../../store/records.ts";
import {
  isTrajectoryEvent,
  type ModelCallData,
  type ToolCallData,
  type ToolResultData,
  type TrajectoryEvent,
} from "../../traces/trajectory.ts";
import type { Action } from "./action.ts";
import { withoutNotes } from "./intent.ts";
import { outcomeOf } from "./outcome.ts";
import { type Move, movesOf } from "./tool-intents.ts";

type Step = Event & TrajectoryEvent;

/** A terminal echoes each command after its prompt, so a command's output runs from its echo to the next one. */
function splitScreen(screen: string, moves: readonly Move[]): Map<Move, string> {
  let from = 0;
  const echoes = moves.flatMap((move) => {
    const line = move.text.split("\n", 1)[0] ?? "";
    const prompted = [`# ${line}`, `$ ${line}`].map((echo) => screen.indexOf(echo, from)).filter((at) => at >= 0);
    if (prompted.length === 0) return [];
    const start = Math.min(...prompted);
    from = start + 2 + line.length;
    return [{ move, start: screen.lastIndexOf("\n", start) + 1, end: from }];
  });
  if (echoes.length === 0) return new Map(moves.slice(-1).map((move) => [move, screen]));
  return new Map(echoes.map(({ move, end }, index) => [move, screen.slice(end, echoes[index + 1]?.start).trim()]));
}

/** Some agents have no tool calls: their reply is JSON that lists keystrokes, or holds one block of shell. */
function movesInReply(text: string): Move[] {
  const block = /```(?:bash|sh|mswea_bash_command)\n(.*?)```/s.exec(text)?.[1];
  if (!text.includes('"keystrokes"')) return block === undefined ? [] : movesOf("bash", { command: block });
  try {
    return movesOf("terminal", JSON.parse(text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1)));
  } catch {
    return [];
  }
}

interface Call {
  seq: number;
  tool: string;
  moves: Move[];
  byHarness: boolean;
  result?: Partial<ToolResultData>;
}

function callsIn(turn: readonly Step[]): Call[] {
  const calls: Call[] = [];
  const open = new Map<string, Call>();
  const add = (seq: number, { name, arguments: given, by }: ToolCallData): Call => {
    calls.push({ seq, tool: name, moves: movesOf(name, given), byHarness: by !== undefined });
    return calls.at(-1) as Call;
  };
  for (const { type, data, seq } of turn) {
    if (type === "tool_call") open.set(data.call_id, add(seq, data));
    else if (type === "verify") {
      const moves: Move[] = [{ text: data.command, intents: [{ kind: "test", focused: false }] }];
      const result = { output: data.output, exit_code: Number(!data.passed) };
      calls.push({ seq, tool: "verify", moves, byHarness: true, result });
    } else if (type === "tool_result") {
      const [reply] = turn;
      if (calls.length === 0 && reply?.type === "model_call") {
        calls.push({ seq: reply.seq, tool: "terminal", moves: movesInReply(reply.data.text), byHarness: false });
      }
      const call = open.get(data.call_id) ?? calls.at(-1);
      if (call) call.result ??= data;
    }
  }
  return calls;
}

function actionsIn(turn: readonly Step[], next: ModelCallData | undefined): Action[] {
  const calls = callsIn(turn);
  const typing = calls.filter(({ moves }) => moves.some(({ typed }) => typed));
  const screens = splitScreen(
    (typing.length > 0 ? calls : []).map(({ result }) => result?.output ?? "").join("\n"),
    typing.flatMap(({ moves }) => moves),
  );
  const told = next?.input?.filter(({ role }) => role === "tool") ?? [];
  const shown = told.length > 0 ? told.map(({ content }) => content).join("\n") : null;
  return calls.flatMap(({ seq, tool, moves, byHarness, result }) =>
    moves.map((move) => {
      const outcome = outcomeOf(move, move.typed ? { output: screens.get(move) } : (result ?? {}));
      return { seq, tool, text: move.text, intents: withoutNotes(move.intents), ...outcome, shown, byHarness };
    }),
  );
}

export function actionsOf(events: readonly Event[]): Action[] {
  const turns: Step[][] = [[]];
  for (const event of events.filter(isTrajectoryEvent)) {
    if (event.type === "model_call" && event.data.by === undefined) turns.push([]);
    turns.at(-1)?.push(event);
  }
  return turns.flatMap((turn, index) => actionsIn(turn, turns[index + 1]?.[0]?.data as ModelCallData | undefined));
}
