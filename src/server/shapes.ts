// What replies hold, for the OpenAPI document. Later versions may add fields.
import { z } from "@hono/zod-openapi";

const text = z.string();
const count = z.int();
const time = z.int().describe("Milliseconds since the epoch");
const Status = z.enum(["created", "running", "waiting", "completed", "failed", "cancelled"]);

export const Run = z
  .object({
    run_id: text,
    name: text,
    workflow: text,
    branch_id: text.describe("The newest branch of the main line"),
    status: Status,
    max_cost_usd: z.number().nullable(),
    max_tokens: count.nullable(),
    spent_cost_usd: z.number(),
    spent_tokens: count,
    last_seq: count,
    created_at: time,
  })
  .openapi("Run");

const summary = {
  branch_id: text,
  run_id: text,
  name: text,
  kind: z.enum(["root", "fork", "child", "successor"]),
  workflow: text,
  status: Status,
  lease_generation: count.describe("The fence: each claim raises it by one"),
  lease_owner: text.nullable(),
  lease_expires_at: time.nullable(),
  parent_branch_id: text.nullable(),
  parent_checkpoint_id: text.nullable(),
  predecessor_branch_id: text.nullable(),
  successor_branch_id: text.nullable(),
  head_checkpoint_id: text.nullable(),
  step: count.nullable(),
  forkable: z.boolean(),
  error: text.nullable(),
  created_at: time,
  ended_at: time.nullable(),
};

export const TreeNode = z.object({ ...summary, depth: count }).openapi("TreeNode");

export const Branch = z
  .object({
    ...summary,
    result: z.unknown(),
    waiting: z.object({ reason: text, requests: z.array(z.object({ id: text, value: z.unknown() })) }).nullable(),
    notice: text.nullish().describe("Set if the branch has work to do and no worker is alive. Not in lists"),
  })
  .openapi("Branch");

export const Checkpoint = z
  .object({
    checkpoint_id: text,
    run_id: text,
    branch_id: text,
    parent_checkpoint_id: text.nullable(),
    step: count,
    next: z.array(text),
    label: text,
    lease_generation: count,
    workspace: text.nullable(),
    created_at: time,
  })
  .openapi("Checkpoint");

export const Event = z
  .object({ seq: count, branch_id: text, checkpoint_id: text.nullable(), type: text, data: z.unknown(), at: time })
  .openapi("Event");

export const Candidate = z
  .object({
    name: text,
    iteration: count,
    parent: text.nullable(),
    harness: text.nullable(),
    hypothesis: text,
    changes: text,
    predicted_delta: z.number().nullable(),
    problem: text.nullable(),
    score: z
      .looseObject({ accuracy: z.number(), tokens: count, fixture: z.boolean().describe("True of a fixture's score") })
      .nullable(),
  })
  .openapi("Candidate");

export const Memory = z
  .object({
    id: text,
    text,
    run_id: text.nullable(),
    fixture: z.boolean(),
    task_ids: z.array(text),
    created_at: time,
  })
  .openapi("Memory");

export const Worker = z
  .object({
    worker_id: text,
    hostname: text,
    pid: count,
    process: text,
    concurrency: count,
    run_id: text.nullable(),
    started_at: time,
    seen_at: time,
    alive: z.boolean(),
  })
  .openapi("Worker");

export const Workload = z
  .object({ name: text, description: text, config_schema: z.looseObject({}), mods: z.array(text) })
  .openapi("Workload");

export const Failure = z.object({ error: z.object({ code: text, message: text }) }).openapi("Error");
