import { type Action, quote } from "../actions/action.ts";
import type { Predicate } from "./predicate.ts";
import { unchangedRepeats } from "./repeats.ts";

/** One retry is a fair test for flakiness. */
const ATTEMPTS = 3;

/** Words that any report of a failure has, whether or not it says why. */
const WRAPPING = /^(error|failed|status|exit_code|stdout|stderr|error_type|error_message)$/;

const wordsOf = (text: string): Set<string> =>
  new Set(
    text
      .toLowerCase()
      .match(/\p{L}[\p{L}_]{3,}/gu)
      ?.filter((word) => !WRAPPING.test(word)),
  );

/** By words, since a harness may quote, wrap or shorten an error and still have shown it. */
function wasHidden({ output, shown, text }: Action): boolean {
  if (shown === null) return false;
  const [seen, asked] = [wordsOf(shown), wordsOf(text)];
  const telling = [...wordsOf(output)].filter((word) => !asked.has(word));
  return telling.length > 0 && telling.filter((word) => seen.has(word)).length < Math.min(telling.length, 8) / 4;
}

export const blindRetry: Predicate = {
  name: "blind_retry",
  description: "A failing call is repeated with nothing changed in between.",
  component: "systemPrompt",
  find: ({ actions }) =>
    unchangedRepeats(actions, (action) => (action.failed ? action.text : undefined))
      .filter((attempts) => attempts.length >= ATTEMPTS)
      .map(([first, ...retries]) => {
        const evidence = `${quote(first.text)} failed ${retries.length + 1} times with nothing changed`;
        if (!wasHidden(first)) return { seq: first.seq, evidence };
        const hidden = `the tool said ${quote(first.output)} but the model was shown ${quote(first.shown ?? "")}`;
        return { seq: first.seq, evidence: `${evidence}; ${hidden}`, component: "formatToolResult" };
      }),
};
