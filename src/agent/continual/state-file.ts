import { z } from "zod";
import { InputError } from "../../base/errors.ts";
import { parseJson as parseUserJson, quoteUnsafeIntegers } from "../../base/json.ts";
import { problemIn } from "../harness/shapes.ts";

/** Named and shaped as Prime Agent's, so that either program can read the other's. Unknown fields are kept. */
export const STATE_FILE = "harness_state.json";

export const KINDS = ["prompt", "memory", "skill", "subagent"] as const;
export type Kind = (typeof KINDS)[number];

const table = z.record(z.string(), z.unknown());

const entryShape = z.looseObject({
  title: z.string(),
  content: z.string(),
  path: z.string().default("general"),
  reference: table.default({}),
  arguments: table.default({}),
  metadata: table.default({}),
  version: z.int().default(1),
});

export type Entry = z.output<typeof entryShape> & { id: string; kind: Kind };

const entriesById = z.record(z.string(), entryShape).default({});

const stateShape = z.looseObject({
  schema: z.literal(1).default(1),
  entries: z.looseObject({ prompt: entriesById, memory: entriesById, skill: entriesById, subagent: entriesById }),
  refinements: z.array(table).default([]),
});

export type ContinualState = z.output<typeof stateShape>;

export function parseJson<Value>(shape: z.ZodType<Value>, text: string, source: string): Value {
  const parsed = shape.safeParse(parseUserJson(quoteUnsafeIntegers(text), source));
  if (parsed.success) return parsed.data;
  throw new InputError("bad_harness_state", `${source} is not valid: ${problemIn(parsed.error)}`);
}

export const parseState = (text: string, source: string): ContinualState => parseJson(stateShape, text, source);

/** A damaged file is an error, never an empty state: the next edit would overwrite it. */
export const readState = (files: Record<string, string>): ContinualState =>
  parseState(files[STATE_FILE]?.trim() || '{"entries":{}}', STATE_FILE);

/** By kind, path, title and id. The order must not depend on the locale: it decides a request's hash. */
export function entriesOf(state: ContinualState): Entry[] {
  const key = (entry: Entry): string => [entry.path, entry.title, entry.id].join("\0");
  return KINDS.flatMap((kind) =>
    Object.entries(state.entries[kind])
      .map(([id, entry]) => ({ ...entry, id, kind }))
      .sort((a, b) => (key(a) < key(b) ? -1 : 1)),
  );
}
