import { Command, Option } from "commander";
import type { Survey } from "../../api/detect.ts";
import type { Finding } from "../../diagnose/finding.ts";
import { oneLine, table } from "../../ui/output.ts";
import { action } from "../action.ts";

const SHOWN_OCCURRENCES = 3;

export const predicatesOption = (): Option =>
  new Option("--predicates <file>", "a module of your own patterns to look for; may be repeated").argParser(
    (file, earlier: string[] = []) => [...earlier, file],
  );

function details({ pattern, description, attribution, occurrences }: Finding): string {
  const places = occurrences
    .toSorted((a, b) => Number(b.outcome === "failed") - Number(a.outcome === "failed"))
    .slice(0, SHOWN_OCCURRENCES)
    .map(({ task, outcome, branch_id, seq, checkpoint_id }) => {
      const fork = checkpoint_id ? `, fork point ${checkpoint_id}` : "";
      return `at ${task ?? "a run"} (${outcome}): branch ${branch_id}, seq ${seq}${fork}`;
    });
  const more = occurrences.length > places.length ? [`and ${occurrences.length - places.length} more (--json)`] : [];
  const lines = [...attribution.evidence, ...places, ...more].map((line) => `  ${oneLine(line, 300)}`);
  return [`${pattern}: ${description}`, ...lines].join("\n");
}

const counted = (count: number, one: string, many = `${one}s`): string => `${count} ${count === 1 ? one : many}`;

function coverage({ trials, trajectories, calls }: Survey): string {
  const unread =
    trials > trajectories ? ` No call could be read in ${counted(trials - trajectories, "other trial")}.` : "";
  return `Read ${counted(calls, "call")} in ${counted(trajectories, "trajectory", "trajectories")}.${unread}`;
}

function describe({ findings, trials, trajectories }: Survey): string {
  if (findings.length === 0) return `No known pattern in ${counted(trajectories, "trajectory", "trajectories")}.`;
  const overview = table(
    ["PATTERN", "TRAJECTORIES", "FAILED", "PASSED", "BLAME", "COMPONENT"],
    findings.map(({ pattern, failed, passed, attribution, ...finding }) => [
      pattern,
      `${finding.trajectories}/${trials}`,
      `${failed.hit}/${failed.of}`,
      `${passed.hit}/${passed.of}`,
      attribution.blame,
      attribution.component ?? "",
    ]),
  );
  const fixture = findings.some((finding) => finding.fixture) ? ["Fixture: the model was scripted."] : [];
  return [overview, ...findings.map(details), ...fixture].join("\n\n");
}

export const detectCommand = new Command("detect")
  .description("Find recurring failure patterns in runs, and say whose fault they are")
  .argument("<run...>", "runs, candidates (RUN/NAME) or single trials")
  .addOption(predicatesOption())
  .action(
    action(async (cli, runs: string[], options: { predicates?: string[] }) => {
      const { bundlePredicates, loadPredicates } = await import("../../diagnose/predicates/custom.ts");
      const { detect } = await import("../../api/detect.ts");
      const predicates = await loadPredicates(await Promise.all((options.predicates ?? []).map(bundlePredicates)));
      const survey = await detect(await cli.client(), runs, predicates);
      const { findings } = survey;
      cli.output.result(findings, () => describe(survey));
      cli.output.note(coverage(survey));
      if (runs.length === 1 && findings[0]?.attribution.blame === "harness") cli.output.next("refine", ...runs);
    }),
  );
