import type { Event } from "../../store/records.ts";
import {
  isTrajectoryEvent,
  type ModelCallData,
  type ToolCallData,
  type ToolResultData,
  type TrajectoryEvent,
} from "../../traces/trajectory.ts";
import type { Action } from "./action.ts";
import { type Move, movesOf } from "./tool-intents.ts";

type Step = Event & TrajectoryEvent;

const TESTS_FAILED = /\b[1-9]\d{0,5} (failed|failing|failures?)\b|^(FAIL|FAILED|not ok|--- FAIL)\b|^(#|ℹ) fail [1-9]/m;
const COMMAND_FAILED =
  /^(Traceback \(most recent call last\)|(\w{0,40}(Error|Exception)|error(\[\w+\])?|ERROR|fatal|E):|npm (ERR!|error)|make.{0,5}: \*\*\*)|: (command not found|not found|No such file or directory|Permission denied|error:)|Segmentation fault|Could not resolve host|Connection refused|Failed to connect/m;
const TOOL_FAILED =
  /^\s*(<tool_use_error>|error\b|failed\b|no replacement was performed|[^\n]{0,80}: No such file or directory)/i;
const STATED_EXIT = /(?:exit(?:ed with)?[ _](?:code|status)|<returncode>)"?[:= ]{0,3}(-?\d+)/i;

/** Imported traces often have no exit status, and a pipe hides one. */
function hasFailed({ intents }: Move, output: string, result: Partial<ToolResultData> = {}): boolean {
  const kinds = new Set(intents.map(({ kind }) => kind));
  if (result.is_error || result.exit_code || (kinds.has("test") && TESTS_FAILED.test(output))) return true;
  if (result.exit_code === 0) return false;
  // A file that is read may well speak of errors.
  if (!kinds.has("run") && !kinds.has("test") && !kinds.has("change")) return TOOL_FAILED.test(output);
  const stated = STATED_EXIT.exec(output)?.[1];
  return stated === undefined ? COMMAND_FAILED.test(output) : stated !== "0";
}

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
      const output = (move.typed ? screens.get(move) : result?.output) ?? "";
      const failed = hasFailed(move, output, move.typed ? undefined : result);
      return { seq, tool, text: move.text, intents: move.intents, failed, output, shown, byHarness };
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
