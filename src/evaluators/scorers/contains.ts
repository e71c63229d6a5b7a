// An output that lists every label contains the right one too. So the column's other values count against it.
import { InputError } from "../../base/errors.ts";
import { graded } from "../../traces/result.ts";
import { expectedOf, folded, problemIfEmpty, type Scorer, type ScorerSettings, shown } from "./scorer.ts";

const MAX_VALUES = 1_000;
/** A column with no more values than this holds labels, even if none of them repeats. */
const FEW_VALUES = 20;
/** An open answer may mention another row's in passing: "Paris, France". */
const OTHERS_IN_AN_OPEN_ANSWER = 2;

/** Chinese, Japanese and Thai put no space between words. */
const WORD_CHARACTER = /(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{N}\p{M}_]/u;

interface Settings extends ScorerSettings {
  /** The column's commonest values. */
  values: string[];
  othersAllowed: number;
}

/** Whether a cut at this place would fall inside a word, or inside a number such as -3.5. */
function splitsWord(text: string, at: number): boolean {
  if (WORD_CHARACTER.test(text[at - 1] ?? "") && WORD_CHARACTER.test(text[at] ?? "")) return true;
  const [before, after] = [text.slice(Math.max(0, at - 2), at), text.slice(at, at + 2)];
  return (/\d$/.test(before) && /^\.\d/.test(after)) || (/(\d\.|(^|\s)-)$/.test(before) && /^\d/.test(after));
}

/** Longer values first, so that "not spam" does not also name "spam". */
function valuesNamed(output: string, values: readonly string[]): string[] {
  const taken = new Uint8Array(output.length);
  return values
    .toSorted((one, other) => other.length - one.length)
    .filter((value) => {
      let found = false;
      for (let start = output.indexOf(value); start >= 0; start = output.indexOf(value, start + 1)) {
        const end = start + value.length;
        if (taken[start] || taken[end - 1] || splitsWord(output, start) || splitsWord(output, end)) continue;
        taken.fill(1, start, end);
        found = true;
      }
      return found;
    });
}

export const containsScorer: Scorer<Settings> = {
  name: "contains",
  usage: "contains",
  comparesWithOneColumn: true,
  problemWith: problemIfEmpty,
  async resolve({ argument, expectedValues }) {
    if (argument !== undefined) throw new InputError("bad_scorer", "The scorer contains takes no argument.");
    const all = expectedValues().map(folded);
    const counts = new Map<string, number>();
    for (const value of all) counts.set(value, (counts.get(value) ?? 0) + 1);
    const ranked = [...counts].sort(([a, inA], [b, inB]) => inB - inA || (a < b ? -1 : 1));
    const unique = ranked.filter(([, count]) => count === 1).length;
    const areLabels = counts.size <= FEW_VALUES || unique * 2 <= all.length;
    const values = ranked.slice(0, MAX_VALUES).map(([value]) => value);
    return { values: values.sort(), othersAllowed: areLabels ? 0 : OTHERS_IN_AN_OPEN_ANSWER };
  },
  describe: ({ othersAllowed }) =>
    "An output scores 1 if it holds the expected value as whole words, in any letter case, and " +
    `${othersAllowed ? `at most ${othersAllowed} of the other rows' values` : "no other label"}. Otherwise it scores 0.`,
  open: ({ values, othersAllowed }) => ({
    score(output, row) {
      const expected = folded(expectedOf(row));
      const named = valuesNamed(output === null ? "" : folded(output), [...new Set([expected, ...values])]);
      const others = named.filter((value) => value !== expected);
      if (!named.includes(expected))
        return graded({ score: 0, feedback: `${shown(expectedOf(row))} is not in the output.` });
      if (others.length <= othersAllowed) return graded({ score: 1 });
      return graded({ score: 0, feedback: `Besides ${shown(expectedOf(row))}, the output names ${shown(others)}.` });
    },
  }),
};
