import { z } from "zod";
import { InputError, messageOf } from "../../base/errors.ts";
import { shaped } from "../../traces/trace-file.ts";

/** The model's id when none was given: the outside agent needs none, or chooses its own. */
export const NO_MODEL = "none";

const MAX_TIMEOUT_SECONDS = 7 * 24 * 3_600;

const timeout = (seconds: number) => z.number().positive().max(MAX_TIMEOUT_SECONDS).default(seconds);
const list = z.union([z.string().transform((one) => [one]), z.array(z.string())]).default([]);

const TABLES = {
  harbor: z.strictObject({
    program: z.string().min(1).default("harbor"),
    python: z.string().min(1).optional(),
    agent: z
      .string()
      .regex(/^[\p{L}_][\p{L}\d_.]*:[\p{L}_][\p{L}\d_]*$/u, "give it as module:Class")
      .default("agent:Agent"),
    dataset: z.string().min(1).optional(),
    registry_path: z.string().min(1).optional(),
    include: list,
    exclude: list,
    environment: z.string().min(1).default("docker"),
    args: z.array(z.string()).default([]),
    timeout: timeout(4 * 3_600),
  }),
  command: z.strictObject({ timeout: timeout(3_600) }),
};

type Table<Kind extends keyof typeof TABLES> = z.output<(typeof TABLES)[Kind]>;

/** `cwd` is the folder in which the run was started, so that relative paths mean the same to every worker. */
export type HarborEvaluator = { kind: "harbor"; cwd: string } & Table<"harbor">;
export type CommandEvaluator = { kind: "command"; cwd: string; command: string } & Table<"command">;

/** An outside program that runs and scores a trial. Each trial is a child of the built-in `external-trial`. */
export type ExternalEvaluator = HarborEvaluator | CommandEvaluator;

export function readTable<Kind extends keyof typeof TABLES>(
  kind: Kind,
  config: Record<string, unknown> = {},
): Table<Kind> {
  try {
    return shaped(TABLES[kind], config[kind] ?? {}) as Table<Kind>;
  } catch (cause) {
    throw new InputError("bad_config", `meta-harness.toml, [${kind}]: ${messageOf(cause)}`, { cause });
  }
}
