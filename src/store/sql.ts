export type Row = Record<string, unknown>;

export interface Statement {
  /** `?` stands for each value. Words in braces differ between the stores: see `drivers/dialects.ts`. */
  text: string;
  values: readonly unknown[];
  /** If false, nothing waits for the rows, so a driver may send it together with the next statement. */
  reads: boolean;
  /**
   * The one row that it will most likely read. A driver may go on with that row without waiting, if it has the
   * database confirm it in the same transaction. The operation must not throw on the strength of a guess.
   */
  guess?: Row;
}

/** An operation: it yields SQL and is given the rows. It must be safe to start again from the top. */
export type Tx<Result> = Generator<Statement, Result, Row[]>;

const texts = new WeakMap<TemplateStringsArray, string>();

function textOf(parts: TemplateStringsArray): string {
  let text = texts.get(parts);
  if (text === undefined) {
    text = parts.join("?").replace(/\s+/g, " ").trim();
    texts.set(parts, text);
  }
  return text;
}

export function sql(parts: TemplateStringsArray, ...values: unknown[]): Statement {
  return { text: textOf(parts), values, reads: false };
}

export function* all<Shape>(parts: TemplateStringsArray, ...values: unknown[]): Tx<Shape[]> {
  return (yield { text: textOf(parts), values, reads: true }) as Shape[];
}

export function* one<Shape>(parts: TemplateStringsArray, ...values: unknown[]): Tx<Shape | undefined> {
  return (yield { text: textOf(parts), values, reads: true })[0] as Shape | undefined;
}

/** For `IN (SELECT value FROM json_each(…))`, which keeps a statement's text the same for any number of values. */
export const list = (values: Iterable<string>): string => JSON.stringify([...values]);

/** A hint, sent if the transaction commits, that a run has new work or has changed status. */
export const notify = (runId: string): Statement => sql`{notify}(${runId})`;

export const isNotify = (statement: Statement): boolean => statement.text === "{notify}(?)";

/** Stands for "no limit" where SQL wants a number. */
export const UNBOUNDED = Number.MAX_SAFE_INTEGER;
