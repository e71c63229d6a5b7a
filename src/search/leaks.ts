// The scan for copied answers. It catches careless copying, not disguise: the gate is the defence.
import type { TaskDescription } from "../evaluators/evaluator.ts";
import type { Task } from "../tasks/task.ts";

export type TaskSecrets = Pick<TaskDescription, "answers" | "given"> & Pick<Task, "id" | "row">;

// Shorter lines, such as `return result;`, are in everybody's code.
const LEAST_LINE_CHARACTERS = 16;
const LEAST_COPIED_CHARACTERS = 40;
/** A few rows are examples for a prompt. More are a table of answers. */
const MOST_ROWS = { count: 3, share: 0.25 };

/** An answer survives being indented, quoted or escaped into a string. */
const squeezed = (text: string): string => text.replace(/\\[nrt]|[\s\\"'`]/g, "");

function namesTask(lowerCase: string, id: string): boolean {
  if (id.length < 3 || !lowerCase.includes(id.toLowerCase())) return false;
  const literal = id.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  // An id such as "sort" is also a word, and one such as "12" a number: those count only as a whole string.
  const distinctive = id.length >= 6 && /\p{L}/u.test(id) && /[^\p{L}]/u.test(id);
  const pattern = distinctive ? `(?<![\\w-])${literal}(?![\\w-])` : `["'\`]${literal}["'\`]`;
  return new RegExp(pattern, "i").test(lowerCase);
}

const textsIn = (value: unknown): string[] =>
  typeof value === "object" && value !== null ? Object.values(value).flatMap(textsIn) : [String(value)];

/** Answers of one line that recur among the rows are labels, which a prompt has every reason to list. */
function areLabels(tasks: readonly TaskSecrets[]): boolean {
  const answers = tasks.flatMap(({ row, answers }) => (row ? answers.join(" ").trim() : []));
  return new Set(answers).size < answers.length && answers.every((answer) => !answer.includes("\n"));
}

/** The reason, if a candidate's text names a task or quotes its answer where the starting harness's did not. */
export function leakIn(text: string, startText: string, tasks: readonly TaskSecrets[]): string | null {
  const [own, inherited] = [squeezed(text), squeezed(startText)];
  const [ownWords, inheritedWords] = [text.toLowerCase(), startText.toLowerCase()];
  const isAdded = (line: string): boolean =>
    line.length >= LEAST_LINE_CHARACTERS && own.includes(line) && !inherited.includes(line);
  const labelled = areLabels(tasks);
  for (const { id, answers, given, row } of tasks) {
    if (namesTask(ownWords, id) && !namesTask(inheritedWords, id)) return `It names the task "${id}".`;
    if (row && labelled) continue;
    const added = [...new Set(answers.flatMap((answer) => answer.split("\n").map(squeezed)))].filter(isAdded);
    const known = added.length > 0 ? squeezed(given.join("\n")) : "";
    if (added.filter((line) => !known.includes(line)).join("").length >= LEAST_COPIED_CHARACTERS) {
      return `It quotes the ${row ? "expected value" : "solution or hidden tests"} of "${id}".`;
    }
  }
  // A text that several rows share, such as a category, singles none out.
  const inputs = tasks.map(({ row }) => [...new Set(row ? textsIn(row.input).map(squeezed) : [])]);
  const uses = new Map<string, number>();
  for (const input of inputs.flat()) uses.set(input, (uses.get(input) ?? 0) + 1);
  const quoted = inputs.filter((texts) => texts.some((input) => uses.get(input) === 1 && isAdded(input))).length;
  const isTable = quoted > Math.max(MOST_ROWS.count, MOST_ROWS.share * tasks.length);
  return isTable
    ? `It quotes ${quoted} of the ${tasks.length} search rows, so its score on them would say little.`
    : null;
}
