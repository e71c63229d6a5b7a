import { toJson } from "../store/wire.ts";

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters to defuse
const CONTROL = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Text from users, models and tools must not move the cursor or retitle the terminal. */
export const asText = (text: string): string => text.replaceAll("\r\n", "\n").replace(CONTROL, escaped);

export function oneLine(text: string, width = 100): string {
  const line = asText(text.slice(0, width * 4)).replace(/\s+/g, " ");
  return line.length > width ? `${line.slice(0, width - 1)}…` : line;
}

export const shellQuote = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

export function table(header: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  const cells = [header, ...rows].map((row) => row.map((cell) => oneLine(String(cell))));
  const widths = header.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const line = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return cells.map((row) => line(row).trimEnd()).join("\n");
}

/** Results go to stdout and everything else to stderr, so that `--json` prints one value and nothing more. */
export class Output {
  private transient = false;
  private midLine = false;
  private stdoutWrite: typeof process.stdout.write | undefined;

  constructor(
    readonly json: boolean,
    /** The words that start a command on the same database. */
    private readonly program: readonly string[],
  ) {}

  /** Call it before a user's code runs: under `--json`, what that prints goes to stderr until the result. */
  guardStdout(): void {
    if (!this.json) return;
    this.stdoutWrite ??= process.stdout.write;
    process.stdout.write = process.stderr.write.bind(process.stderr);
  }

  /** `value` is printed as given under `--json`: pass records through `toWire`. */
  result(value: unknown, text: string | (() => string)): void {
    this.clear();
    if (this.stdoutWrite) process.stdout.write = this.stdoutWrite;
    const shown = this.json ? toJson(value, 2) : typeof text === "string" ? text : text();
    if (shown !== "") process.stdout.write(`${asText(shown)}\n`);
  }

  note(text: string): void {
    this.clear();
    process.stderr.write(`${asText(text)}\n`);
  }

  get hasStatusLine(): boolean {
    return process.stderr.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  }

  get statusWidth(): number {
    return (process.stderr.columns || 80) - 1;
  }

  /** A line that the next one replaces. Without a terminal it is not shown. */
  status(text: string): void {
    if (!this.hasStatusLine || this.midLine) return;
    process.stderr.write(`\r\u001b[K${oneLine(text, this.statusWidth)}`);
    this.transient = true;
  }

  /** A piece of a line, already made safe, that the next piece continues. */
  token(text: string): void {
    if (this.transient) this.clear();
    process.stderr.write(text);
    this.midLine ||= text !== "";
  }

  command(...words: string[]): string {
    return [...this.program, ...words.map(shellQuote)].join(" ");
  }

  /** Ends a command with the next useful one, ready to paste. */
  next(...words: string[]): void {
    this.note(`Next: ${this.command(...words)}`);
  }

  private clear(): void {
    if (this.transient) process.stderr.write("\r\u001b[K");
    if (this.midLine) process.stderr.write("\n");
    this.transient = false;
    this.midLine = false;
  }
}
