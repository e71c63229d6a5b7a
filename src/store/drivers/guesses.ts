import pg from "pg";
import type { Statement } from "../sql.ts";

/** Operators see this in the server's log. */
const WRONG_GUESS = "meta-harness: harmless, a commit will be tried again; rows as expected: ";

/** Fails, and with it the rest of its transaction, unless the read gives the row that was guessed. */
export function confirmation({ text, values, guess = {} }: Statement): Statement {
  const matches = Object.keys(guess).map((column) => `found.${column} IS NOT DISTINCT FROM ?`);
  return {
    // Plain SQL cannot raise an error, but it can fail to cast.
    text: `SELECT CAST('${WRONG_GUESS}' || count(*) AS INTEGER) FROM (${text}) found WHERE ${matches.join(" AND ")} HAVING count(*) <> 1`,
    values: [...values, ...Object.values(guess)],
    reads: false,
  };
}

export const isWrongGuess = (error: unknown): boolean =>
  error instanceof pg.DatabaseError && error.message.includes(WRONG_GUESS);
