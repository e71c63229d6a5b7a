/** What a candidate must not hold of one search task. */
export interface TaskSecrets {
  id: string;
  /** The text of its reference solution and hidden tests. */
  answers: string[];
  /** The text that every trial starts with, which gives nothing away. */
  given: string[];
}

// Shorter lines, such as `return result;`, are in everybody's code.
const LEAST_LINE_CHARACTERS = 16;
const LEAST_COPIED_CHARACTERS = 40;

/** An answer survives being indented, quoted or escaped into a string. */
const squeezed = (text: string): string => text.replace(/\\[nrt]|[\s\\"'`]/g, "");

function namesTask(text: string, id: string): boolean {
  const literal = id.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  // An id such as "sort" is also a word, and one such as "12" a number: those count only as a whole string.
  const distinctive = id.length >= 6 && /\p{L}/u.test(id) && /[^\p{L}]/u.test(id);
  const pattern = distinctive ? `(?<![\\w-])${literal}(?![\\w-])` : `["'\`]${literal}["'\`]`;
  return id.length >= 3 && new RegExp(pattern, "i").test(text);
}

/** The finder gives the reason if a candidate's text names the task, or quotes its answer, where its parent's did not. */
export function leakFinder(text: string, parentText: string): (task: TaskSecrets) => string | null {
  const [own, inherited] = [squeezed(text), squeezed(parentText)];
  return ({ id, answers, given }) => {
    if (namesTask(text, id) && !namesTask(parentText, id)) return `It names the task "${id}".`;
    const known = squeezed(given.join("\n"));
    const copied = [...new Set(answers.flatMap((answer) => answer.split("\n").map(squeezed)))].filter(
      (line) =>
        line.length >= LEAST_LINE_CHARACTERS &&
        own.includes(line) &&
        !inherited.includes(line) &&
        !known.includes(line),
    );
    return copied.join("").length >= LEAST_COPIED_CHARACTERS
      ? `It quotes the solution or hidden tests of "${id}".`
      : null;
  };
}
