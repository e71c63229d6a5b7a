import type { Harness } from "../agent/harness/define.ts";
import { assetPath } from "../base/assets.ts";

/** The folder of the harness that a search starts from when it is given none. */
export const startingHarnessPath = (): string => assetPath("fixtures", "harness");

/** A prepared change to one hook. Its effect on the scripted model is a fixture, not a measurement. */
export interface Variant {
  name: string;
  kind: "improvement" | "harmless" | "fault" | "fix" | "probe";
  hook: keyof Harness;
  hypothesis: string;
  /** For a fix: the pattern of `detect` that it answers. */
  answers?: string;
  /** The property as it stands in `harness.ts`. */
  source: string;
}

const prepared = (kind: Variant["kind"], name: string, hypothesis: string, source: string): Variant => ({
  name,
  kind,
  hook: /(?:async )?(\w+)/.exec(source)?.[1] as keyof Harness,
  hypothesis,
  source,
});

/** The improvements are in the order in which the mock proposer offers them. */
export const VARIANTS: readonly Variant[] = [
  prepared(
    "improvement",
    "read-tests",
    "The agent guesses at the wanted behaviour. Told to read the tests first, it will solve more tasks.",
    `systemPrompt: \`You are a careful software engineer working in a project folder.
Read the tests first: they say exactly what is wanted.
Read a file before you change it, follow your plan, and keep each patch small.
Check your work, then call task_complete.\`,`,
  ),
  prepared(
    "improvement",
    "more-verify-runs",
    "Some trials are still making progress at their third verify run. Two more runs will let them finish.",
    "maxVerifyRetries: 5,",
  ),
  prepared(
    "improvement",
    "more-turns",
    "Some trials run out of turns before their first edit. With 35 turns they will reach it.",
    "maxActTurns: 35,",
  ),
  prepared(
    "improvement",
    "compact-results",
    "Most fields of a tool's result tell the model nothing. Leaving them out will save tokens and lose no task.",
    `formatToolResult(name, result, { standard }) {
    if (result.status === "error" || name === "verify" || name === "run_bash") return standard;
    return String(result.content ?? result.matches ?? "ok");
  },`,
  ),
  prepared(
    "harmless",
    "reworded",
    "Spelling out the rule for going back to work will make the agent recover more often.",
    `shouldLoopBackToAct(result) {
    return result.passed === false;
  },`,
  ),
  prepared(
    "fault",
    "hide-errors",
    "Error details are long. Leaving them out will save tokens.",
    `formatToolResult(_name, result, { standard }) {
    return result.status === "error" ? "error" : standard;
  },`,
  ),
  {
    ...prepared(
      "fix",
      "show-errors",
      "The agent repeats a failed call because it is not told why it failed. Shown the error, it will correct the call.",
      `formatToolResult(_name, _result, { standard }) {
    return standard;
  },`,
    ),
    answers: "blind_retry",
  },
  ...Object.entries({
    "system-prompt": 'systemPrompt: "You are a software engineer. Solve the task, then call task_complete.",',
    "plan-prompt": 'planPrompt: "{instruction}\\n\\nFiles:\\n{tree}\\n\\nPlan the change in three lines.",',
    "act-turns": "maxActTurns: 30,",
    "verify-retries": "maxVerifyRetries: 4,",
    "initial-context": `async buildInitialContext({ tests }, { exec, standard }) {
    const { stdout } = await exec("cat " + tests.slice(0, 3).join(" "));
    return standard + "\\n\\nTests:\\n" + stdout;
  },`,
    "tool-result": `formatToolResult(_name, result) {
    return JSON.stringify(result);
  },`,
    "act-prompt": `composeActPrompt(_parts, { standard }) {
    return standard + " Work in small steps.";
  },`,
    "call-model": `callModel(request, { model }) {
    return model({ ...request, temperature: 0 });
  },`,
    "loop-back": `shouldLoopBackToAct(result, { verifyRuns }) {
    return !result.passed && verifyRuns < 2;
  },`,
    overflow: `summarizeForOverflow(messages) {
    return [messages[0], ...messages.slice(-8)];
  },`,
    "next-phase": `nextPhase(finished, { standard }) {
    return finished === "verify" && standard === "act" ? "plan" : standard;
  },`,
  }).map(([name, source]) => prepared("probe", `probe-${name}`, "A change to this hook alone.", source)),
];

export function variant(name: string): Variant {
  const found = VARIANTS.find((candidate) => candidate.name === name);
  if (!found) throw new Error(`There is no variant named ${name}.`);
  return found;
}

/** The text of a `harness.ts` with the variant's hook in place of its own. */
export function applyVariant(harnessSource: string, { hook, source }: Variant): string {
  const text = harnessSource.replaceAll("\r\n", "\n");
  const end = text.lastIndexOf("})");
  if (end < 0) return text;
  // A property runs up to the next one at its depth. One written otherwise stays, and loses to the later one.
  const own = new RegExp(`^  (?:async )?${hook}\\b.*?,\\n(?=  [\\w/]|\\}\\))`, "ms");
  if (own.test(text)) return text.replace(own, () => `  ${source}\n`);
  const before = text.slice(0, end).trimEnd();
  return `${before}${/[{,]$/.test(before) ? "" : ","}\n  ${source}\n${text.slice(end)}`;
}
