import type pg from "pg";
import type { Row, Statement } from "../sql.ts";
import { forPostgres } from "./dialects.ts";

const BIGINT = 20;
const BYTEA = 17;
const NUMBER_TYPES = new Set([BIGINT, 21, 23, 700, 701, 1700]);

interface Column {
  name: string;
  dataTypeID: number;
}

/** The part of the wire protocol that `pg` hands to a custom query. */
interface Wire {
  stream: { cork(): void; uncork(): void };
  parse(message: { name: string; text: string }): void;
  bind(message: { statement: string; values: unknown[] }): void;
  describe(message: { type: "P"; name: string }): void;
  execute(message: object): void;
  sync(): void;
}

const translations = new Map<string, { name: string; text: string }>();

function translated(text: string): { name: string; text: string } {
  let found = translations.get(text);
  if (!found) {
    found = { name: `mh${translations.size}`, text: forPostgres(text) };
    translations.set(text, found);
  }
  return found;
}

const toParameter = (value: unknown): unknown => (value === null || Buffer.isBuffer(value) ? value : String(value));

/** Either form of the server's `bytea_output`: hex, or text with octal escapes. */
function bytesIn(text: string): Buffer {
  if (text.startsWith("\\x")) return Buffer.from(text.slice(2), "hex");
  const byteOf = (_: string, code: string): string =>
    code === "\\" ? code : String.fromCharCode(Number.parseInt(code, 8));
  return Buffer.from(text.replace(/\\(\\|[0-7]{3})/g, byteOf), "latin1");
}

function fromColumn(text: string | null, type: number): unknown {
  if (text === null) return null;
  if (type === BYTEA) return bytesIn(text);
  return NUMBER_TYPES.has(type) ? Number(text) : text;
}

/**
 * Sends several statements in one packet and waits once, which makes a step's commit one round trip. `pg` on its own
 * flushes and waits after each statement.
 */
export class PostgresConnection {
  private readonly prepared = new Set<string>();

  constructor(
    private readonly client: pg.ClientBase,
    /** False behind a pooler, where the next transaction may run on another session. */
    private readonly keepsSession: boolean,
  ) {}

  /** Gives the rows of the last statement, if it reads. */
  async send(statements: readonly Statement[]): Promise<Row[]> {
    return (await this.sendAll(statements)).at(-1) ?? [];
  }

  /** Gives the rows of each statement that reads. */
  sendAll(statements: readonly Statement[]): Promise<Row[][]> {
    return new Promise((resolve, reject) => {
      const replies: Row[][] = [];
      let rows: Row[] = [];
      let completed = 0;
      let columns: Column[] | undefined;
      const query = {
        submit: (wire: Wire) => this.write(wire, statements),
        handleRowDescription(message: { fields: Column[] }) {
          columns = message.fields;
        },
        handleDataRow({ fields }: { fields: (string | null)[] }) {
          if (!columns) return;
          const row: Row = {};
          columns.forEach((column, index) => {
            row[column.name] = fromColumn(fields[index] ?? null, column.dataTypeID);
          });
          rows.push(row);
        },
        handleCommandComplete() {
          if (statements[completed++]?.reads) replies.push(rows);
          rows = [];
          columns = undefined;
        },
        handleError: reject,
        handleReadyForQuery: () => resolve(replies),
      };
      this.client.query(query as unknown as pg.Submittable);
    });
  }

  private write(wire: Wire, statements: readonly Statement[]): void {
    wire.stream.cork();
    for (const statement of statements) {
      const { name: ownName, text } = translated(statement.text);
      const name = this.keepsSession ? ownName : "";
      if (!this.prepared.has(name)) wire.parse({ name, text });
      if (this.keepsSession) this.prepared.add(name);
      wire.bind({ statement: name, values: statement.values.map(toParameter) });
      if (statement.reads) wire.describe({ type: "P", name: "" });
      wire.execute({});
    }
    wire.sync();
    wire.stream.uncork();
  }
}
