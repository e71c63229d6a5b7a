// An archive is gzipped JSON Lines: a header, `[table, row]` for each row in the order of `ROWS`, and `["end", {}]`.
import { z } from "zod";

export const FORMAT = "meta-harness-archive";
/** Raise it when `ROWS` changes, and keep reading the older ones. */
export const VERSION = 2;

const id = z.string().regex(/^[0-9a-f]{16}$/);
const hash = z.string().regex(/^[0-9a-f]{64}$/);
const count = z.int().nonnegative();
const flag = z.literal([0, 1]);
// Postgres refuses NUL.
const text = z.string().refine((value) => !value.includes("\0"), "it holds NUL");

function isJson(value: string): boolean {
  try {
    JSON.parse(value);
    return true;
  } catch {
    return false;
  }
}

const json = z.string().refine(isJson, "it is not JSON");
const jsonObject = json.startsWith("{", "it is not an object");
const threadId = z.guid();

/**
 * The store's columns, less `position` and `run_id`, and less those that only mean something to the workers of one
 * database. `queued` stands for those: it marks a branch that a worker would have taken up unasked.
 */
export const ROWS = {
  runs: z.strictObject({
    id,
    name: text,
    workflow: text,
    main_line: id,
    max_running: count.nullable(),
    max_cost_usd: z.number().nullable(),
    max_tokens: count.nullable(),
    spent_cost_usd: z.number(),
    spent_tokens: z.int(),
    aside_cost_usd: z.number(),
    aside_tokens: z.int(),
    created_at: count,
    is_thread: flag,
  }),
  branches: z.strictObject({
    id,
    line_id: id,
    scope: id,
    name: text,
    kind: z.enum(["root", "fork", "child", "successor"]),
    workflow: text,
    needs: text,
    spec: json,
    input: json,
    forkable: flag,
    parent_id: id.nullable(),
    parent_checkpoint_id: id.nullable(),
    predecessor_id: id.nullable(),
    successor_id: id.nullable(),
    base_id: id.nullable(),
    head_id: id.nullable(),
    head_step: count.nullable(),
    status: z.enum(["created", "running", "waiting", "completed", "failed", "cancelled"]),
    queued: flag,
    fence: count,
    wait_reason: z.enum(["answer", "timer", "children", "spend_cap", "credentials", "outage"]).nullable(),
    requests: json.nullable(),
    result: json.nullable(),
    error: json.nullable(),
    created_at: count,
    ended_at: count.nullable(),
  }),
  checkpoints: z.strictObject({
    id,
    branch_id: id,
    parent_id: id.nullable(),
    step: count,
    seq: count,
    fence: count,
    label: json,
    next: json,
    workspace: hash.nullable(),
    created_at: count,
    depth: count,
    credit: z.int(),
    state: json,
  }),
  pending_edits: z.strictObject({ branch_id: id, edits: json }),
  children: z.strictObject({ scope: id, key: json, line_id: id, shared: flag, fingerprint: text, step: z.int() }),
  waits: z.strictObject({ branch_id: id, group_index: count, line_id: id }),
  answers: z.strictObject({ scope: id, request_id: json, token: text, value: json }),
  events: z.strictObject({
    seq: count,
    branch_id: id,
    checkpoint_id: id.nullable(),
    type: text,
    data: json,
    created_at: count,
  }),
  threads: z.strictObject({
    id: threadId,
    temporary: z.literal(0),
    metadata: jsonObject,
    config: jsonObject,
    created_at: count,
    updated_at: count,
  }),
  thread_labels: z.strictObject({ thread_id: threadId, label: z.string().regex(/^[0-9a-f]{32}$/) }),
  turns: z.strictObject({
    id: z.union([z.guid(), id]),
    thread_id: threadId,
    branch_id: id,
    discarded: flag,
    fields: jsonObject.nullable(),
  }),
  looks: z.strictObject({ number: count, tasks: z.array(text), gate: id.nullish() }),
  blobs: z.strictObject({ hash, deflated: flag, bytes: z.string() }),
  end: z.strictObject({}),
};

export type Table = keyof typeof ROWS;
export type RowOf<Name extends Table> = z.output<(typeof ROWS)[Name]>;
export type Line = { [Name in Table]: [Name, RowOf<Name>] }[Table];

/** A line of an archive of version 1, as version 2 has it. */
export function upgradeLine(line: unknown): unknown {
  if (!Array.isArray(line)) return line;
  // Version 1 did not say, and `prune` is the more careful with a thread.
  if (line[0] === "runs")
    return ["runs", { ...line[1], is_thread: Number(/\.[cm]?[jt]sx?\b/.test(line[1]?.workflow)) }];
  if (line[0] !== "events") return line;
  const { at, ...row } = line[1] ?? {};
  return ["events", { ...row, created_at: at }];
}

export const columnsOf = (table: Table): string[] => Object.keys(ROWS[table].shape);

export interface ArchiveSummary {
  runId: string;
  name: string;
  branches: number;
  checkpoints: number;
  events: number;
}
