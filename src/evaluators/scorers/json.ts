import { isRecord, parseExactJson } from "../../base/json.ts";
import { graded } from "../../traces/result.ts";
import { expectedOf, problemIfEmpty, type Scorer, shown } from "./scorer.ts";

const MAX_DIFFERENCES_NAMED = 10;

/** Text is parsed, with or without a Markdown fence around it. Undefined if it is not JSON. */
function parsed(given: unknown): unknown {
  if (typeof given !== "string") return given;
  try {
    return parseExactJson(given.trim().replace(/^```\w*\n(.*)\n\s*```$/s, "$1"));
  } catch {
    return undefined;
  }
}

function differences(expected: unknown, got: unknown, path: string): string[] {
  if (got === undefined) return [`${path} is missing`];
  if (expected === undefined) return [`${path} is not expected`];
  const areLists = Array.isArray(expected) && Array.isArray(got);
  if (!areLists && !(isRecord(expected) && isRecord(got))) {
    return expected === got ? [] : [`${path} is ${shown(got)}, not ${shown(expected)}`];
  }
  const [wanted, given] = [new Map(Object.entries(expected as object)), new Map(Object.entries(got as object))];
  return [...new Set([...wanted.keys(), ...given.keys()])].flatMap((key) =>
    differences(wanted.get(key), given.get(key), areLists ? `${path}[${key}]` : `${path}.${key}`),
  );
}

export const jsonScorer: Scorer = {
  name: "json",
  usage: "json",
  comparesWithOneColumn: true,
  problemWith: (expected) => (parsed(expected) === undefined ? (problemIfEmpty(expected) ?? "is not JSON") : undefined),
  describe: () =>
    "An output scores 1 if it is the expected JSON value, as data or as text, with its keys in any order. Otherwise it scores 0.",
  open: () => ({
    score(output, row) {
      const [expected, got] = [parsed(expectedOf(row)), parsed(output)];
      if (output === expected) return graded({ score: 1 });
      if (got === undefined) return graded({ score: 0, feedback: `The output is not JSON: ${shown(output)}.` });
      const found = differences(expected, got, "output");
      if (found.length === 0) return graded({ score: 1 });
      return graded({ score: 0, feedback: `${found.slice(0, MAX_DIFFERENCES_NAMED).join("; ")}.` });
    },
  }),
};
