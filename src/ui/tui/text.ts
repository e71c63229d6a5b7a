import stringWidth from "string-width";
import { asText } from "../output.ts";

export type Tone = "plain" | "strong" | "faint" | "accent" | "good" | "amber" | "bad" | "badge" | "alert";

export interface Span {
  text: string;
  tone: Tone;
}

export type Line = (Span | string)[];

export const span = (tone: Tone, text: string): Span => ({ text, tone });

const PRINTABLE_ASCII = /^[ -~]*$/;
const graphemes = new Intl.Segmenter();

/** Everything on the screen passes through here, so no data reaches the terminal as a control code. */
function printable(part: Span | string): Span {
  const { text, tone } = typeof part === "string" ? span("plain", part) : part;
  return span(tone, asText(text).replaceAll("\t", "  ").replaceAll("\n", " "));
}

/** The longest start of `text` that fits in `width` cells, and the cells that it takes. */
function head(text: string, width: number): [string, number] {
  if (PRINTABLE_ASCII.test(text.slice(0, width + 1))) return [text.slice(0, width), Math.min(width, text.length)];
  let [taken, used] = ["", 0];
  // The segmenter's time grows with its whole input, and no cell needs more code units than this.
  for (const { segment } of graphemes.segment(text.slice(0, (width + 1) * 16))) {
    const cells = PRINTABLE_ASCII.test(segment) ? 1 : stringWidth(segment);
    if (used + cells > width) break;
    taken += segment;
    used += cells;
  }
  return [taken, used];
}

/** Splits printable spans after `width` cells. */
function split(spans: Span[], width: number): { row: Span[]; used: number; rest: Span[] } {
  const row: Span[] = [];
  let used = 0;
  for (const [index, { text, tone }] of spans.entries()) {
    const [taken, cells] = head(text, width - used);
    row.push(span(tone, taken));
    used += cells;
    if (taken.length < text.length) {
      return { row, used, rest: [span(tone, text.slice(taken.length)), ...spans.slice(index + 1)] };
    }
  }
  return { row, used, rest: [] };
}

export const widthOf = (line: Line): number => line.reduce((sum, part) => sum + stringWidth(printable(part).text), 0);

/** Exactly `width` cells: cut with an ellipsis, or padded by a last span of its own. */
export function toWidth(line: Line, width: number): Span[] {
  if (width <= 0) return [];
  const whole = split(line.map(printable), width);
  if (whole.rest.length === 0) return [...whole.row, span("plain", " ".repeat(width - whole.used))];
  const { row, used } = split(whole.row, width - 1);
  return [...row, span("faint", "…".padEnd(width - used))];
}

/** Breaks between words where that costs little room. */
export function wrap(line: Line, width: number): Span[][] {
  const rows: Span[][] = [];
  let rest = line.map(printable);
  do {
    // A wide character must fit in a row, or the text would never end.
    const next = split(rest, Math.max(width, 8));
    const [last, first] = [next.row.at(-1), next.rest[0]];
    const cutWord = last && first && !first.text.startsWith(" ") ? /(?<=\S )\S{1,24}$/.exec(last.text) : null;
    if (last && first && cutWord) {
      last.text = last.text.slice(0, cutWord.index);
      first.text = cutWord[0] + first.text;
    }
    rows.push(next.row);
    rest = next.rest;
  } while (rest.length > 0);
  return rows;
}
