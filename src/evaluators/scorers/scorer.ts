// A scorer grades what a program returned for a row. It is trusted, and runs outside the program's sandbox: only it sees
// the expected columns. To add one, write a file that exports a `Scorer` and list it in `index.ts`.
import { stringifyJson } from "../../base/json.ts";
import type { ModelOptions, ModelSpec } from "../../model/spec.ts";
import type { Usage } from "../../model/usage.ts";
import type { Row } from "../../tasks/rows.ts";
import type { Judgement } from "../../traces/result.ts";
import type { TrajectoryEvent } from "../../traces/trajectory.ts";

/** A scorer's own settings, beside its name. Plain data, stored with a run. */
export interface ScorerSettings {
  name: string;
  /** Absolute paths of the files that it was made from, which no program may read. */
  paths?: string[];
}

export interface ScorerRequest extends Pick<ModelOptions, "maxCost" | "detach"> {
  /** What follows the colon in `--scorer`. */
  argument?: string;
  judgeModel?: string;
  baseUrl?: string;
  price?: string;
  /** The program's model, if it has one. */
  runModel?: ModelSpec;
  /** Reads the expected value of every row. */
  expectedValues(): unknown[];
}

export interface Scored extends Judgement {
  /** The model calls that it made. */
  events?: TrajectoryEvent[];
  usage?: Usage;
}

export interface Scoring {
  /** Inside a step. An output that cannot be scored is the program's fault, and so a crash. */
  score(output: unknown, row: Row): Scored | Promise<Scored>;
  close?(): Promise<void>;
}

export interface Scorer<Settings extends ScorerSettings = ScorerSettings> {
  name: string;
  /** How `--scorer` names it, for help and errors. */
  usage: string;
  /** It compares with exactly one expected column. Otherwise there may be any number, and no rows at all. */
  comparesWithOneColumn: boolean;
  /** Why a value of that column cannot be compared with, as in "is empty". */
  problemWith?(expected: unknown): string | undefined;
  /** Checks the request before any work is queued, and throws `InputError`. Without it, the scorer takes no argument. */
  resolve?(request: ScorerRequest): Promise<Omit<Settings, "name">>;
  /**
   * The last check before money is spent. `samples` are real outputs that came for free, and `row` is any one row.
   * Throws `InputError`.
   */
  checkReady?(
    settings: Settings,
    check: { samples: readonly { output: unknown; row: Row }[]; row?: Row; asksModel: boolean },
  ): Promise<void>;
  /** How outputs are scored, for a proposer. It gives no answer away. */
  describe(settings: Settings): string;
  open(settings: Settings, run: { fromSetAside?: boolean }): Scoring;
}

export const expectedOf = ({ expected }: Row): unknown => Object.values(expected)[0];

export const asText = (value: unknown): string => (typeof value === "string" ? value : stringifyJson(value));

/** Without the differences that a reader would not see, or would not mind: spacing, letter case, composed accents. */
export const folded = (value: unknown): string => asText(value).normalize().replace(/\s+/g, " ").trim().toLowerCase();

export const problemIfEmpty = (expected: unknown): string | undefined =>
  expected === null || folded(expected) === "" ? "is empty" : undefined;

const MAX_QUOTED_CHARACTERS = 200;

/** For feedback. */
export function shown(value: unknown): string {
  const text = stringifyJson(value);
  return text.length > MAX_QUOTED_CHARACTERS ? `${text.slice(0, MAX_QUOTED_CHARACTERS)}…` : text;
}
