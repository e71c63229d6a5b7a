import { realpathSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { parseJson } from "../base/json.ts";
import { trajectoriesIn } from "./atif-lines.ts";
import { type Atif, type AtifStep, atifShape, OURS } from "./atif-shape.ts";
import { exitCodeIn } from "./exit-code.ts";
import { knownSum, readTraceText, readTraceWithin, shaped, type Trace, usageOf, whyUnreadable } from "./trace-file.ts";
import type { ModelCallData, TrajectoryEvent } from "./trajectory.ts";

const MAX_SUBAGENT_DEPTH = 16;

/** The name of a result that answers no call: agents that parse commands out of plain text log these. */
const UNCALLED = "observation";

/** One agent's steps, which may go on through several files. */
interface Thread {
  /** Set for a subagent. */
  by: string | undefined;
  depth: number;
  /** What the next model call is the first to see. */
  input: NonNullable<ModelCallData["input"]>;
  compacted: boolean;
}

/** The fields that are set. The store would keep an `undefined`. */
const present = <Fields extends object>(fields: Fields): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Fields;

class AtifReader {
  readonly events: TrajectoryEvent[] = [];
  readonly warnings: string[] = [];
  /** Real paths. No file is read twice, so references cannot loop. */
  readonly files = new Set<string>();

  constructor(private readonly folder: string) {}

  /** Reads a trajectory and its continuations, and gives the last of them. */
  readThread(first: Atif, from: string, by?: string, depth = 0): Atif {
    const thread: Thread = { by, depth, input: [], compacted: false };
    let [part, path] = [first, from];
    for (;;) {
      this.readPart(part, path, thread, part !== first);
      const next = part.continued_trajectory_ref && this.follow(part.continued_trajectory_ref, path);
      if (!next) return part;
      [part, path] = next;
      thread.compacted = true;
    }
  }

  private follow(reference: string, from: string): [Atif, string] | undefined {
    const path = resolve(dirname(from), reference);
    try {
      if (this.files.has(realpathSync(path))) return undefined;
      const part = shaped(atifShape, parseJson(readTraceWithin(this.folder, path), "its text"));
      this.files.add(realpathSync(path));
      return [part, path];
    } catch (error) {
      this.warnings.push(`${reference} is left out: ${whyUnreadable(error)}`);
      return undefined;
    }
  }

  private readPart(part: Atif, path: string, thread: Thread, continues: boolean): void {
    const embedded = new Map(
      part.subagent_trajectories?.map((value, at) => [(value as Atif | null)?.trajectory_id ?? at, value]),
    );
    for (const step of part.steps) {
      // A copied reply was made, and paid for, elsewhere. A copied prompt is new only to a reader who starts here.
      if (step.is_copied_context && (continues || step.source === "agent")) continue;
      this.readStep(step, part.agent.model_name ?? null, thread);
      for (const reference of step.observation?.results.flatMap((one) => one.subagent_trajectory_ref ?? []) ?? []) {
        const { trajectory_id: id = "", trajectory_path: file } = reference;
        const found = embedded.has(id) ? [embedded.get(id), path] : file && this.follow(file, path);
        embedded.delete(id);
        if (found) this.readSubagent(found[0], found[1] as string, thread);
      }
    }
    for (const unnamed of embedded.values()) this.readSubagent(unnamed, path, thread);
  }

  private readSubagent(value: unknown, path: string, { depth }: Thread): void {
    try {
      if (depth === MAX_SUBAGENT_DEPTH) throw new Error(`subagents nest more than ${MAX_SUBAGENT_DEPTH} deep`);
      const trajectory = shaped(atifShape, value);
      this.readThread(trajectory, path, trajectory.agent.name || "subagent", depth + 1);
    } catch (error) {
      this.warnings.push(`A subagent's trajectory is left out: ${whyUnreadable(error)}`);
    }
  }

  private readStep(step: AtifStep, model: string | null, thread: Thread): void {
    const ours = step.extra?.[OURS];
    const by = ours?.by ?? thread.by;
    if (ours?.verify) {
      this.events.push({ type: "verify", data: present({ ...ours.verify, output: step.message, by }) });
    } else if (step.source !== "agent") {
      const texts = [step.message, ...(step.observation?.results ?? []).map(({ content }) => content)];
      for (const content of texts) if (content) thread.input.push({ role: step.source, content });
    } else {
      if (step.llm_call_count !== 0) this.readReply(step, model, by, thread);
      this.readTools(step, by);
    }
  }

  private readReply(step: AtifStep, model: string | null, by: string | undefined, thread: Thread): void {
    const ours = step.extra?.[OURS];
    const data: ModelCallData = {
      model: step.model_name ?? model,
      phase: ours?.phase,
      input: thread.input.splice(0),
      text: step.reasoning_content ? `${step.reasoning_content}\n\n${step.message}`.trim() : step.message,
      finish_reason: ours?.finish_reason ?? null,
      input_tokens: step.metrics?.prompt_tokens ?? null,
      output_tokens: step.metrics?.completion_tokens ?? null,
      cache_read_tokens: step.metrics?.cached_tokens,
      cost_usd: step.metrics?.cost_usd ?? null,
      compacted: thread.compacted || ours?.compacted,
      by,
    };
    thread.compacted = false;
    this.events.push({ type: "model_call", data: present(data) });
  }

  private readTools(step: AtifStep, by: string | undefined): void {
    const calls = step.tool_calls ?? [];
    const results = step.observation?.results ?? [];
    for (const call of calls) {
      const data = { call_id: call.tool_call_id, name: call.function_name, arguments: call.arguments, by };
      this.events.push({ type: "tool_call", data: present(data) });
    }
    const byId = new Map(calls.map((call) => [call.tool_call_id, call]));
    for (const [at, { source_call_id: id, content, extra }] of results.entries()) {
      // Results that name no call go with the last calls: a terminal is read once, after all of a turn's keystrokes.
      const call = id === undefined ? calls[calls.length - results.length + at] : byId.get(id);
      const failed = extra?.is_error ?? extra?.tool_result_is_error ?? step.extra?.tool_result_is_error;
      const data = {
        call_id: call?.tool_call_id ?? id ?? `${UNCALLED}-${this.events.length}`,
        name: call?.function_name ?? UNCALLED,
        is_error: failed ?? false,
        error_type: extra?.error_type,
        exit_code:
          exitCodeIn(extra) ?? (results.length === 1 ? exitCodeIn({ ...step.extra, [OURS]: null }) : undefined),
        output: content,
        by,
      };
      this.events.push({ type: "tool_result", data: present(data) });
    }
  }
}

export type AtifTrace = Trace & { files: Set<string> };

/**
 * Reads each trajectory of an ATIF file, with its continuations and subagents. With `within`, the file itself must lie in that folder;
 * what it refers to always must, or else lie beside it.
 */
export function readTrajectories(path: string, within?: string): AtifTrace[] {
  const text = within ? readTraceWithin(within, path) : readTraceText(path);
  return trajectoriesIn(text).map((trajectory) => traceOf(shaped(atifShape, trajectory), path, within));
}

/** For a file that holds one trial. */
export function readAtif(path: string, within?: string): AtifTrace {
  const [only, ...more] = readTrajectories(path, within);
  if (only && more.length === 0) return only;
  throw new Error(`it holds ${only ? "several trajectories" : "no trajectory"}`);
}

function traceOf(first: Atif, path: string, within: string | undefined): AtifTrace {
  const reader = new AtifReader(within ?? dirname(path));
  reader.files.add(realpathSync(path));
  // The totals run on from file to file and include subagents, so the last file's are the whole trial's.
  const totals = reader.readThread(first, path).final_metrics;
  const { events, warnings, files } = reader;
  const summed = usageOf(events);
  const result = {
    agent: first.agent.name,
    model: first.agent.model_name ?? first.steps.find((step) => step.model_name)?.model_name ?? null,
    turns: summed.turns,
    tokens: knownSum([totals?.total_prompt_tokens, totals?.total_completion_tokens]) ?? summed.tokens,
    cost_usd: totals?.total_cost_usd ?? summed.cost_usd,
    ...present(first.extra?.[OURS] ?? {}),
  };
  return { events, warnings, files, result };
}
