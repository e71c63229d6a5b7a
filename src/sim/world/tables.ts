import { createHash } from "node:crypto";
import BetterSqlite from "better-sqlite3";
import { hasSqliteTables, SqliteConnection } from "../../store/drivers/sqlite-connection.ts";
import type { BranchKind, Status } from "../../store/records.ts";
import { migrate, TABLES } from "../../store/schema.ts";
import type { Call } from "../../store/store.ts";
import { unseal } from "../../store/values/seal.ts";

/** The database's time of day when a seed begins. */
export const EPOCH_MS = Date.UTC(2030, 0, 1);

export interface BranchFacts {
  id: string;
  run_id: string;
  line_id: string;
  scope: string;
  name: string;
  kind: BranchKind;
  parent_id: string | null;
  predecessor_id: string | null;
  base_id: string | null;
  head_id: string | null;
  status: Status;
  fence: number;
  lease_expires_at: number | null;
  result: string | null;
  error: string | null;
}

export interface CheckpointFacts {
  id: string;
  branch_id: string;
  parent_id: string | null;
  step: number;
  fence: number;
}

export interface EventFacts {
  run_id: string;
  seq: number;
  branch_id: string;
  checkpoint_id: string | null;
  type: string;
  data: string;
}

export interface RunFacts {
  id: string;
  spent_tokens: number;
  max_tokens: number | null;
}

export interface ChunkFacts {
  branch_id: string;
  position: number;
  lines: string;
}

/** The rows that one transaction wrote, in order. */
export class Writes {
  readonly branches: BranchFacts[] = [];
  readonly checkpoints: CheckpointFacts[] = [];
  readonly events: EventFacts[] = [];
  /** The branches of checkpoints that were changed or removed. */
  readonly rewritten: { branch_id: string }[] = [];
  readonly removedRuns: { id: string }[] = [];
  readonly runs: RunFacts[] = [];
  readonly chunks: ChunkFacts[] = [];
  readonly others: object[] = [];
}

const BRANCH = `id run_id line_id scope name kind parent_id predecessor_id base_id head_id status fence
  lease_expires_at result error`;

const WATCHED: [list: keyof Writes, when: string, columns: string][] = [
  ["branches", "INSERT ON branches", BRANCH],
  ["branches", "UPDATE ON branches", BRANCH],
  ["checkpoints", "INSERT ON checkpoints", "id branch_id parent_id step fence"],
  ["events", "INSERT ON events", "run_id seq branch_id checkpoint_id type data"],
  ["rewritten", "UPDATE ON checkpoints", "branch_id"],
  ["rewritten", "DELETE ON checkpoints", "branch_id"],
  ["removedRuns", "DELETE ON runs", "id"],
  ["others", "INSERT ON pending_edits", "branch_id"],
  ["runs", "UPDATE ON runs", "id spent_tokens max_tokens"],
  ["chunks", "INSERT ON chunks", "branch_id position lines"],
];

function factsOf(json: string): object {
  const row = JSON.parse(json);
  for (const column of ["data", "result", "error"]) row[column] &&= unseal(row[column], column);
  return row;
}

const DATA_TABLES = TABLES.filter((table) => table !== "schema_version");

/**
 * The shipped schema and driver on SQLite in memory. Triggers report every write, so the checkers learn what was stored
 * from the database and not from the code that they check.
 */
export class Tables {
  private readonly handle = new BetterSqlite(":memory:");
  private readonly connection = new SqliteConnection(this.handle, () => EPOCH_MS + this.time.now);
  private readonly erasers: BetterSqlite.Statement[];
  private readonly findLostBlob: BetterSqlite.Statement;
  private time = { now: 0 };
  private writes = new Writes();

  constructor() {
    const { handle } = this;
    // Each page that a statement touches is first copied to a journal.
    handle.pragma("page_size = 1024");
    handle.pragma("temp_store = MEMORY");
    // Else a row that `INSERT OR REPLACE` removes would go unseen.
    handle.pragma("recursive_triggers = ON");
    this.connection.transact({ mode: "write", start: () => migrate(hasSqliteTables) });
    for (const [index, [list, when, columns]] of WATCHED.entries()) {
      const row = when.startsWith("DELETE") ? "OLD" : "NEW";
      const fields = columns.split(/\s+/).map((column) => `'${column}', ${row}.${column}`);
      handle.function(`saw_${index}`, (json: string) => (this.writes[list] as object[]).push(factsOf(json)));
      handle.exec(`CREATE TRIGGER watch_${index} AFTER ${when} BEGIN SELECT saw_${index}(json_object(${fields})); END`);
    }
    this.erasers = DATA_TABLES.map((table) => handle.prepare(`DELETE FROM ${table}`));
    this.findLostBlob = handle.prepare("SELECT hash FROM holds WHERE hash NOT IN (SELECT hash FROM blobs)").pluck();
  }

  /** Emptying the tables is far quicker than preparing every statement again. */
  reset(time: { now: number }): void {
    this.time = time;
    for (const eraser of this.erasers) eraser.run();
  }

  transact<Result>(call: Pick<Call<Result>, "mode" | "start">): { result: Result; hints: Set<string>; writes: Writes } {
    this.writes = new Writes();
    const { result, hints } = this.connection.transact(call);
    return { result, hints, writes: this.writes };
  }

  lostBlob(): string | undefined {
    return this.findLostBlob.get() as string | undefined;
  }

  digest(): string {
    const rows = DATA_TABLES.map((table) => this.handle.prepare(`SELECT * FROM ${table} ORDER BY 1, 2`).raw().all());
    return createHash("sha256").update(JSON.stringify(rows)).digest("hex").slice(0, 16);
  }
}
