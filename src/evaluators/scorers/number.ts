import { InputError } from "../../base/errors.ts";
import { graded } from "../../traces/result.ts";
import { asText, expectedOf, problemIfEmpty, type Scorer, type ScorerSettings, shown } from "./scorer.ts";

/** For the rounding of floating point, relative to the expected value. */
const ROUNDING = 1e-12;

const PLAIN = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const COMMA_GROUPS = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/;
const DECIMAL_COMMA = /^[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+$/;
/** A minus is a sign only where no word or number ends before it, unlike in "COVID-19" and "3-5". */
const IN_PROSE = /((?<![\w.])-[$€£]?)?(\d{1,3}(,\d{3})+(?!\d)(\.\d+)?|\d+(\.\d+)?|(?<![\w.])\.\d+)(e[+-]?\d+)?/gi;

interface Settings extends ScorerSettings {
  tolerance: number;
}

const normalized = (value: unknown): string => asText(value).normalize("NFKC").replaceAll("\u2212", "-").trim();

/** What a cell may mean: nothing, one number, or two for the likes of 1,234. The English reading comes first. */
function readings(value: unknown): number[] {
  const text = normalized(value).replace(/^([+-]?)[$€£¥] ?| ?[$€£¥%]$|(?<=\d)[ '](?=\d{3}(?!\d))/g, "$1");
  const spellings = [
    PLAIN.test(text) && text,
    COMMA_GROUPS.test(text) && text.replaceAll(",", ""),
    DECIMAL_COMMA.test(text) && text.replaceAll(".", "").replace(",", "."),
  ];
  return spellings.filter(Boolean).map(Number).filter(Number.isFinite);
}

function numberIn(output: unknown): number | undefined {
  if (typeof output === "object") return undefined;
  const [whole] = readings(output);
  const last = normalized(output).match(IN_PROSE)?.at(-1);
  return whole ?? (last === undefined ? undefined : Number(last.replace(/[,$€£]/g, "")));
}

export const numberScorer: Scorer<Settings> = {
  name: "number",
  usage: "number[:TOLERANCE]",
  comparesWithOneColumn: true,
  problemWith(expected) {
    const [one, other] = readings(expected);
    if (other !== undefined) return `is ${shown(expected)}, which may be ${one} or ${other}`;
    return problemIfEmpty(expected) ?? (one === undefined ? `is ${shown(expected)}, which is no number` : undefined);
  },
  async resolve({ argument = "0" }) {
    if (PLAIN.test(argument) && Number(argument) >= 0) return { tolerance: Number(argument) };
    throw new InputError("bad_scorer", `"${argument}" is no tolerance. Give a number, as in number:0.01.`);
  },
  describe: ({ tolerance }) =>
    `An output scores 1 if it, or the last number in its text, ${tolerance ? `is within ${tolerance} of` : "equals"} ` +
    "the expected number. Otherwise it scores 0.",
  open: ({ tolerance }) => ({
    score(output, row) {
      const expected = readings(expectedOf(row))[0] as number;
      const got = numberIn(output);
      if (got === undefined)
        return graded({ score: 0, feedback: `Expected ${expected}, got no number: ${shown(output)}.` });
      const rounding = Number.isInteger(expected) && Number.isInteger(got) ? 0 : ROUNDING * (Math.abs(expected) || 1);
      const digits = [expectedOf(row), output].map(normalized);
      // Whole numbers past 2^53 differ in digits that a number does not hold.
      const differs = tolerance === 0 && digits.every((text) => /^\d{16,}$/.test(text)) && digits[0] !== digits[1];
      if (Math.abs(got - expected) <= tolerance + rounding && !differs) return graded({ score: 1 });
      return graded({
        score: 0,
        feedback: `Expected ${differs ? digits[0] : expected}, got ${differs ? digits[1] : got}.`,
      });
    },
  }),
};
