// Runs rows on one candidate, and has its outputs scored.
import { tokensOf, usageOf } from "../../model/usage.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import type { Row } from "../../tasks/rows.ts";
import type { Task } from "../../tasks/task.ts";
import { eventsOfExchanges } from "../../traces/exchanges.ts";
import { clipped, crashed } from "../../traces/result.ts";
import type { Trace } from "../../traces/trace-file.ts";
import type { TrajectoryEvent } from "../../traces/trajectory.ts";
import type { Runner, TrialInput } from "../evaluator.ts";
import { scorerOf } from "../scorers/index.ts";
import { asText, type Scored } from "../scorers/scorer.ts";
import type { Outcome } from "./function.ts";
import { type Instance, openInstance } from "./instance.ts";
import { nameOf, type ProgramSettings } from "./settings.ts";

/** The call of the program around its model calls, with what it returned and printed. */
function eventsOf(name: string, row: Row, outcome: Outcome, modelCalls: TrajectoryEvent[]): TrajectoryEvent[] {
  const call = { call_id: "row", name, by: "program" };
  const returned = "error" in outcome ? outcome.error : clipped(asText(outcome.value));
  const output = outcome.log ? `${returned}\n\n[printed]\n${outcome.log}` : returned;
  return [
    { type: "tool_call", data: { ...call, arguments: row.input } },
    ...modelCalls,
    { type: "tool_result", data: { ...call, is_error: "error" in outcome, output } },
  ];
}

export function openRowRunner(input: Omit<TrialInput<ProgramSettings>, "task">): Runner {
  const { program, scorer, timeoutSeconds } = input.evaluator;
  const { fromSetAside } = input;
  const scoring = scorerOf(scorer).open(scorer, { fromSetAside });
  let current: { instance: Instance; served: Set<string> } | undefined;

  /** A process meets no row twice, or a cache in it would hide the noise between trials. */
  async function instanceFor({ hash }: Task): Promise<Instance> {
    if (current && (current.served.has(hash) || !current.instance.isAlive())) await discard(current.instance);
    current ??= { instance: await openInstance(hostBranch().blobs, input.harness as string, input), served: new Set() };
    current.served.add(hash);
    return current.instance;
  }

  function discard(instance: Instance): Promise<void> {
    if (current?.instance === instance) current = undefined;
    return instance.close();
  }

  async function answer(task: Task, row: Row) {
    const instance = await instanceFor(task);
    let failed = true;
    try {
      const served = await instance.serve(hostBranch(), { fromSetAside }, async (trial): Promise<Outcome> => {
        const loaded = await instance.load(trial);
        return "error" in loaded ? loaded : instance.call(row.input, trial, timeoutSeconds);
      });
      failed = "error" in served.result;
      return served;
    } finally {
      if (failed) await discard(instance);
    }
  }

  async function run(task: Task): Promise<Trace> {
    const row = task.row as Row;
    const { result: outcome, exchanges, usage } = await answer(task, row);
    const scored: Scored =
      "error" in outcome
        ? crashed(outcome.error, outcome.aborted ? "time_limit" : "harness_error")
        : await scoring.score(outcome.value, row);
    const { events: scorerCalls = [], usage: scorerUsage, ...judgement } = scored;
    const spent = usageOf([{ usage }, { usage: scorerUsage }]);
    return {
      events: [...eventsOf(nameOf(program), row, outcome, eventsOfExchanges(exchanges)), ...scorerCalls],
      result: {
        stop: "submitted",
        ...judgement,
        ...("value" in outcome && { output: asText(outcome.value) }),
        tokens: tokensOf(spent),
        cost_usd: spent.costUsd,
        turns: exchanges.length,
      },
      warnings: [],
    };
  }

  async function close(): Promise<void> {
    await Promise.all([current && discard(current.instance), scoring.close?.()]);
  }

  return { run, close };
}
