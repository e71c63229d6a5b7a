import { Command } from "commander";
import type { TrialTrace } from "../../api/trace.ts";
import { toWire } from "../../store/wire.ts";
import { describeEvent, isTrajectoryEvent } from "../../traces/trajectory.ts";
import { action } from "../action.ts";

const section = (title: string, body: string | null | undefined): string[] =>
  body?.trim() ? [title, body.trimEnd().replace(/^/gm, "    ")] : [];

function describeTrace({ result, events }: TrialTrace): string {
  const { task, trial, status, reward, metrics, grading, fixture } = result;
  const figures = Object.entries({ score: reward, ...metrics }).filter(([, value]) => value !== null);
  const results = new Set(
    events.filter(isTrajectoryEvent).flatMap((one) => (one.type === "tool_result" ? one.data.output : [])),
  );
  return [
    ...events.filter(isTrajectoryEvent).flatMap((event) => {
      const { title, body } = describeEvent(event);
      const shown = event.type === "model_call" ? (event.data.input ?? []) : [];
      return [
        // A result that the model got as it was has just been printed.
        ...shown.filter(({ content }) => !results.has(content)).flatMap(({ role, content }) => section(role, content)),
        ...(body.trim() ? section(title, body) : [title]),
      ];
    }),
    ...section("output", result.output),
    ...section("tests", grading?.output),
    ...section("put back before grading", grading?.put_back.join("\n")),
    ...section("feedback", result.feedback),
    ...section("error", result.error),
    [`${task}#${trial} ${status}${fixture ? " (fixture)" : ""}`, ...figures.map((pair) => pair.join(" "))].join(", "),
  ].join("\n");
}

export const traceCommand = new Command("trace")
  .description("Show one trial: what the model was told, what it did, and how it was graded")
  .argument("<run>", "a benchmark, an import, a search or RUN/NAME")
  .argument("[trial]", "a task's id, or ID#N for its Nth trial (default: the lowest-scoring trial)")
  .action(
    action(async (cli, run: string, name: string | undefined) => {
      const found = await (await import("../../api/trace.ts")).trace(await cli.client(), run, name);
      cli.output.result({ ...found, events: found.events.map(toWire) }, () => describeTrace(found));
    }),
  );
