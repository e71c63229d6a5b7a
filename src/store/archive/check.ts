import { isEnded } from "../records.ts";
import { type Line, ROWS, type RowOf, type Table } from "./format.ts";

const MAX_ROWS = 10_000_000;
const ORDER = Object.keys(ROWS);

/** What is wrong with an archive, as the end of a sentence. */
export class Flaw extends Error {}

function demand(holds: unknown, flaw: string): asserts holds {
  if (!holds) throw new Flaw(flaw);
}

type Links = Pick<RowOf<"branches">, "id" | "successor_id" | "base_id" | "head_id" | "parent_checkpoint_id">;

/**
 * Checks rows as they stream past. Ids are shared by all runs of a database, so a row may name only rows of its own
 * archive, or it could add to another run's history; and only earlier ones, or a reader could go round for ever.
 */
export class RowCheck {
  readonly branches = new Map<string, Links & { position: number }>();
  readonly checkpoints = new Map<string, { step: number; position: number }>();
  events = 0;
  ended = false;
  private run: RowOf<"runs"> | undefined;
  private threadId: string | undefined;
  private section = 0;
  private rows = 0;

  take(value: unknown): Line {
    const [table, fields] = Array.isArray(value) ? value : [];
    const section = ORDER.indexOf(table);
    demand(section >= this.section && !this.ended, "a row is of no known table, or out of order");
    demand((table === "runs") === (this.run === undefined), "it does not start with exactly one run");
    demand(++this.rows <= MAX_ROWS, `it has more than ${MAX_ROWS} rows`);
    this.section = section;
    const parsed = ROWS[table as Table].safeParse(fields);
    const issue = parsed.error?.issues[0];
    demand(!issue, `${[table, ...(issue?.path ?? [])].join(".")} is not valid: ${issue?.message}`);
    const line = [table, parsed.data] as Line;
    this.relate(line);
    return line;
  }

  private relate([table, row]: Line): void {
    if (table === "runs") this.run = row;
    else if (table === "branches") this.addBranch(row);
    else if (table === "checkpoints") this.addCheckpoint(row);
    else if (table === "end") this.finish();
    else if (table === "events") {
      demand(row.seq === ++this.events, `event ${this.events} is missing`);
      this.demandBranches(row.branch_id);
      this.demandCheckpoints(row.checkpoint_id);
    } else if (table === "threads") {
      demand(this.threadId === undefined, "it has two threads");
      this.threadId = row.id;
    } else if (table === "thread_labels" || table === "turns") {
      demand(row.thread_id === this.threadId, `it names thread ${row.thread_id}, which it lacks`);
      if (table === "turns") this.demandBranches(row.branch_id);
    } else if (table !== "blobs" && table !== "looks") {
      this.demandBranches("scope" in row ? row.scope : row.branch_id, "line_id" in row ? row.line_id : null);
    }
  }

  private demandBranches(...ids: (string | null)[]): void {
    for (const id of ids) demand(id === null || this.branches.has(id), `it names branch ${id}, which it lacks`);
  }

  private demandCheckpoints(...ids: (string | null)[]): void {
    for (const id of ids) demand(id === null || this.checkpoints.has(id), `it names checkpoint ${id}, which it lacks`);
  }

  private addBranch(row: RowOf<"branches">): void {
    const { id, status, successor_id, base_id, head_id, parent_checkpoint_id } = row;
    demand(!this.branches.has(id), `it has branch ${id} twice`);
    this.demandBranches(row.parent_id, row.predecessor_id);
    this.branches.set(id, { id, successor_id, base_id, head_id, parent_checkpoint_id, position: this.branches.size });
    this.demandBranches(row.line_id, row.scope);
    const agrees = isEnded(status) ? row.ended_at !== null && !row.queued : row.ended_at === null;
    demand(agrees && (status !== "running" || row.queued), `branch ${id} is not what its status says`);
  }

  private addCheckpoint({ id, branch_id, parent_id, step, depth }: RowOf<"checkpoints">): void {
    demand(!this.checkpoints.has(id), `it has checkpoint ${id} twice`);
    this.demandBranches(branch_id);
    this.demandCheckpoints(parent_id);
    const parentStep = parent_id === null ? -1 : this.checkpoints.get(parent_id)?.step;
    demand(parentStep === step - 1 && depth <= step, `checkpoint ${id} does not follow its parent`);
    this.checkpoints.set(id, { step, position: this.branches.get(branch_id)?.position as number });
  }

  private finish(): void {
    this.demandBranches(this.run?.main_line ?? null);
    for (const { id, position, successor_id, base_id, head_id, parent_checkpoint_id } of this.branches.values()) {
      this.demandBranches(successor_id);
      this.demandCheckpoints(base_id, head_id, parent_checkpoint_id);
      const base = this.checkpoints.get(base_id ?? "")?.position ?? -1;
      const successor = this.branches.get(successor_id ?? "")?.position ?? Number.POSITIVE_INFINITY;
      demand(base < position && position < successor, `branch ${id} descends from itself`);
    }
    this.ended = true;
  }
}
