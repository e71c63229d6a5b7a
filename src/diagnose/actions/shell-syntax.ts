// Enough of the shell's grammar to tell what a trace's commands were for. Nothing here is ever run.

export interface SimpleCommand {
  /** Without their quotes. */
  words: string[];
  /** Files that its output was sent to. */
  writes: string[];
  /** It reads the output of the command before it. */
  piped: boolean;
  /** It ends in `&`. */
  background?: true;
}

/** What one press of Enter runs, with its here-documents. */
export interface ShellLine {
  text: string;
  commands: SimpleCommand[];
}

const QUOTED = /'[^']*'|"[^"\\]*(?:\\.[^"\\]*)*"/s;
const TOKEN = new RegExp(
  [
    /(?<blank>[^\S\n]+|\\\n|#[^\n]*|\d?>&[\d-])/.source,
    /(?<redirect>[\d&]?>>?|<<<|<<-?|<)/.source,
    /(?<separator>&&|\|\||[;|&()\n])/.source,
    `(?<word>(?:${QUOTED.source}|\\\\.?|[^\\s;|&()<>'"\\\\]+|['"])+)`,
  ].join("|"),
  "sy",
);

const QUOTED_OR_ESCAPED = new RegExp(`\\\\.|${QUOTED.source}`, "gs");

const unquote = (word: string): string =>
  word.replace(QUOTED_OR_ESCAPED, (part) => (part.startsWith("\\") ? part.slice(1) : part.slice(1, -1)));

function endOfHereDocument(script: string, from: number, marker: string): number {
  let start = from;
  while (start < script.length) {
    const end = script.indexOf("\n", start) + 1 || script.length;
    if (script.slice(start, end).trim() === marker) return end;
    start = end;
  }
  return start;
}

export function shellLines(script: string): ShellLine[] {
  const lines: ShellLine[] = [];
  const fresh = (piped: boolean): SimpleCommand => ({ words: [], writes: [], piped });
  let [position, lineStart, redirect] = [0, 0, ""];
  let command = fresh(false);
  let commands = [command];
  let markers: string[] = [];

  const endLine = (): void => {
    for (const marker of markers) position = endOfHereDocument(script, position, marker);
    const filled = commands.filter(({ words, writes }) => words.length + writes.length > 0);
    if (filled.length > 0) lines.push({ text: script.slice(lineStart, position).trim(), commands: filled });
    [lineStart, command, markers] = [position, fresh(false), []];
    commands = [command];
  };

  while (position < script.length) {
    TOKEN.lastIndex = position;
    const match = TOKEN.exec(script);
    position += match?.[0].length || 1;
    const token = match?.groups ?? {};
    if (token.redirect) redirect = token.redirect;
    else if (token.separator === "\n") endLine();
    else if (token.separator) {
      if (token.separator === "&") command.background = true;
      command = fresh(token.separator === "|");
      commands.push(command);
    } else if (token.word) {
      const word = unquote(token.word);
      if (redirect === "") command.words.push(word);
      else if (/^<<-?$/.test(redirect)) markers.push(word);
      else if (/^1?>/.test(redirect) && !word.startsWith("/dev/")) command.writes.push(word);
      redirect = "";
    }
  }
  endLine();
  return lines;
}
