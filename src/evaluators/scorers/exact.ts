import { graded } from "../../traces/result.ts";
import { expectedOf, folded, problemIfEmpty, type Scorer, shown } from "./scorer.ts";

/** A table holds only text, in which the number 3 may be written 3.0. */
const isSameNumber = (number: unknown, text: unknown): boolean =>
  typeof number === "number" && typeof text === "string" && /\d/.test(text) && Number(text) === number;

export const exactScorer: Scorer = {
  name: "exact",
  usage: "exact",
  comparesWithOneColumn: true,
  problemWith: problemIfEmpty,
  describe: () => "An output scores 1 if it equals the expected value, but for spacing and letter case, and 0 if not.",
  open: () => ({
    score(output, row) {
      const expected = expectedOf(row);
      const isEqual =
        folded(output) === folded(expected) || isSameNumber(output, expected) || isSameNumber(expected, output);
      if (isEqual && output !== null) return graded({ score: 1 });
      return graded({ score: 0, feedback: `Expected ${shown(expected)}, got ${shown(output)}.` });
    },
  }),
};
