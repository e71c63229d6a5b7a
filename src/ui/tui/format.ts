import type { Status } from "../../store/records.ts";
import { toJson } from "../../store/wire.ts";
import { patchTone } from "../standings.ts";
import { type Line, type Span, span, type Tone } from "./text.ts";

const MAX_TEXT_CHARACTERS = 100_000;

const STATUS_LOOKS: Record<Status, [string, Tone]> = {
  created: ["○", "faint"],
  running: ["●", "accent"],
  waiting: ["◐", "amber"],
  completed: ["✓", "good"],
  failed: ["✗", "bad"],
  cancelled: ["×", "faint"],
};

export function statusSpan(status: Status, text: string = status): Span {
  const [icon, tone] = STATUS_LOOKS[status];
  return span(tone, `${icon} ${text}`);
}

export const FIXTURE = span("amber", "fixture");

export function ago(at: number): string {
  const seconds = Math.max(0, Math.round((Date.now() - at) / 1000));
  if (seconds < 100) return `${seconds}s ago`;
  if (seconds < 6_000) return `${Math.round(seconds / 60)}m ago`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)}h ago` : `${Math.round(seconds / 86_400)}d ago`;
}

/** A long text keeps its start and its end. */
export function textLines(text: string, tone: Tone | ((line: string) => Tone) = "plain"): Line[] {
  const lines = (part: string): Line[] =>
    part.split(/\r?\n/).map((line) => [span(typeof tone === "string" ? tone : tone(line), line)]);
  const excess = text.length - MAX_TEXT_CHARACTERS;
  if (excess <= 0) return lines(text.trimEnd());
  const half = MAX_TEXT_CHARACTERS / 2;
  const gap = [span("amber", `… ${excess.toLocaleString("en")} characters left out …`)];
  return [...lines(text.slice(0, half)), gap, ...lines(text.slice(-half))];
}

export const valueLines = (value: unknown): Line[] => textLines(toJson(value, 2));

export const patchLines = (patch: string): Line[] => textLines(patch, patchTone);

export const heading = (text: string): Line[] => [[], [span("strong", text)]];

export const note = (text: string): Line[] => [[span("faint", text)]];

/** Labelled values, without the empty ones. */
export function facts(entries: Record<string, Span | string | null | undefined | false>): Line[] {
  const width = Math.max(...Object.keys(entries).map((label) => label.length)) + 2;
  return Object.entries(entries).flatMap(([label, value]) =>
    value ? [[span("faint", label.padEnd(width)), value]] : [],
  );
}
