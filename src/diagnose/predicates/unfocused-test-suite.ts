import { type Action, does, quote } from "../actions/action.ts";
import type { Predicate } from "./predicate.ts";

const FAILING_RUNS = 3;
/** Narrowing a smaller suite gains nothing. */
const LEAST_TESTS = 10;

const COUNTS = /\b(\d{1,7}) (?:passed|failed|passing|failing|tests?)\b|^(?:#|ℹ) tests (\d+)/gm;

function isSmall({ output }: Action): boolean {
  const counts = [...output.matchAll(COUNTS)].map(([, before, after]) => Number(before ?? after));
  return counts.length > 0 && counts.reduce((total, count) => total + count) < LEAST_TESTS;
}

const isFocused = ({ intents }: Action): boolean => intents.some((intent) => intent.kind === "test" && intent.focused);

export const unfocusedTestSuite: Predicate = {
  name: "unfocused_test_suite",
  description: "The whole suite is run again and again while it fails, never narrowed to a failing test.",
  component: "composeActPrompt",
  find({ actions }) {
    const streaks: Action[][] = [[]];
    for (const action of actions) {
      if (action.byHarness || !does(action, "test")) continue;
      if (action.failed && !isFocused(action) && !isSmall(action)) streaks.at(-1)?.push(action);
      else streaks.push([]);
    }
    return streaks
      .filter((runs) => runs.length >= FAILING_RUNS)
      .map((runs) => {
        const { seq, text } = runs[1] as Action;
        return { seq, evidence: `${quote(text)} ran the whole suite and failed ${runs.length} times in a row` };
      });
  },
};
