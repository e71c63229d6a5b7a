import { InputError } from "../base/errors.ts";
import { badTable, foldName, readTable } from "../base/table.ts";
import type { Outcome, Side } from "./verdict.ts";

const KEY_COLUMNS = ["task", "harness", "trial"];
const SCORE_COLUMNS = ["reward", "score"];

const REWARD_WORDS = new Map<string, number | null>([
  ...["true", "pass", "passed", "yes"].map((word) => [word, 1] as const),
  ...["false", "fail", "failed", "no"].map((word) => [word, 0] as const),
  ...["", "na", "n/a", "#n/a", "nan", "null", "none", "unscored"].map((word) => [word, null] as const),
]);

/** Undefined if it is no score, or if its comma could mark either decimals or thousands. */
function rewardOf(cell: string): number | null | undefined {
  const text = foldName(cell).replace("\u2212", "-");
  if (REWARD_WORDS.has(text)) return REWARD_WORDS.get(text);
  const [, digits, percent] = /^'?([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?) ?(%)?$/.exec(text) ?? [];
  if (digits === undefined || /^[+-]?[1-9]\d{0,2},\d{3}$/.test(digits)) return undefined;
  const reward = Number(digits.replace(",", ".")) / (percent ? 100 : 1);
  return Number.isFinite(reward) ? reward : undefined;
}

/** Each harness of a table with the columns `task`, `harness`, `trial` and `reward` or `score`. */
export function readOutcomeTable(path: string): Side[] {
  const { columns, rows } = readTable(path, KEY_COLUMNS);
  const names = columns.map(foldName);
  const wanted = [...KEY_COLUMNS, SCORE_COLUMNS.find((name) => names.includes(name)) ?? "reward"];
  const missing = wanted.filter((name) => !names.includes(name));
  if (missing.length > 0) {
    throw badTable(path, `the header lacks ${missing.join(" and ")}. Give the columns ${wanted.join(", ")}.`);
  }

  const sides = new Map<string, Side & { outcomes: Outcome[] }>();
  const taskNames = new Map<string, string>();
  const seen = new Map<string, number>();
  for (const { cells, line } of rows) {
    const bad = (problem: string): InputError => badTable(path, problem, line);
    const values = wanted.map((name) => cells[names.indexOf(name)] ?? "");
    const [task = "", harness = "", trial = "", written = ""] = values;
    const empty = KEY_COLUMNS.find((_, index) => values[index] === "");
    if (empty) throw bad(`the ${empty} is empty. Fill it in, or remove the row if it is a note or a total.`);
    const reward = rewardOf(written);
    if (reward === undefined) {
      throw bad(
        `the ${wanted[3]} "${written.slice(0, 40)}" is not a plain number such as 1234.5, or empty for unscored.`,
      );
    }
    const key = JSON.stringify([task, harness, trial].map(foldName));
    if (seen.has(key)) throw bad(`trial ${trial} of ${harness} on ${task} is also on line ${seen.get(key)}.`);
    seen.set(key, line);

    const side = sides.get(foldName(harness)) ?? { name: harness, outcomes: [], fixture: false };
    const taskName = taskNames.get(foldName(task)) ?? task;
    sides.set(foldName(harness), side);
    taskNames.set(foldName(task), taskName);
    side.outcomes.push({ task: taskName, reward, tokens: null });
  }
  if (sides.size === 0) throw badTable(path, "there is no row below the header.");
  return [...sides.values()];
}

/** By its name in any letter case, or by a start of it that no other shares. */
export function pickByName<Named extends { name: string }>(all: readonly Named[], name: string, holder: string): Named {
  const equal = all.filter((one) => foldName(one.name) === foldName(name));
  const fitting = equal.length > 0 ? equal : all.filter((one) => foldName(one.name).startsWith(foldName(name)));
  if (fitting[0] && fitting.length === 1) return fitting[0];
  const choices = (fitting.length > 0 ? fitting : all).slice(0, 20).map((one) => one.name);
  const problem = fitting.length > 0 ? `several harnesses that fit "${name}"` : `no harness "${name}"`;
  throw new InputError("unknown_harness", `${holder} has ${problem}. Name one of: ${choices.join(", ")}`);
}
