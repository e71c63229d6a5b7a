import { InputError } from "../../base/errors.ts";
import { containsScorer } from "./contains.ts";
import { exactScorer } from "./exact.ts";
import { fileScorer } from "./file.ts";
import { jsonScorer } from "./json.ts";
import { judgeScorer } from "./judge.ts";
import { numberScorer } from "./number.ts";
import type { Scorer, ScorerSettings } from "./scorer.ts";

const SCORERS: Scorer[] = [exactScorer, containsScorer, numberScorer, jsonScorer, judgeScorer, fileScorer];

export const scorerOf = ({ name }: ScorerSettings): Scorer => SCORERS.find((scorer) => scorer.name === name) as Scorer;

/** Reads `--scorer`: a name with its argument, or `FILE:FUNCTION`. Throws `InputError`. */
export function parseScorer(text: string): { scorer: Scorer; argument?: string } {
  const [, name = "", argument] = /^([^:]*)(?::(.*))?$/s.exec(text.trim()) ?? [];
  const scorer = SCORERS.find((one) => one.name === name.trim().toLowerCase());
  if (scorer && (scorer.resolve || argument === undefined)) return { scorer, argument: argument?.trim() };
  if (name.includes(".")) return { scorer: fileScorer, argument: text };
  throw new InputError(
    "bad_scorer",
    `"${text}" is not a scorer. Give one of: ${SCORERS.map(({ usage }) => usage).join(", ")}.`,
  );
}
