// An operation's spec is declared once, as fields. The command line and meta-harness.toml get flags from them
// (`cli/flags.ts`); the library, REST and MCP get a zod shape (`parse-spec.ts`). They are plain data, so that `--help`
// and quick commands need not load zod.

interface Common {
  help: string;
  /** An environment variable that stands in for the flag. */
  env?: string;
  /** Listed after the common flags. */
  rare?: true;
}

/** `value` is what the help shows after the flag, such as `<n>`. */
interface Valued extends Common {
  value: string;
}

export type Field =
  | (Valued & { type: "text" })
  /** A flag that may be repeated. */
  | (Valued & { type: "list" })
  | (Valued & { type: "choice"; choices: readonly string[] })
  | (Valued & { type: "whole"; least: number; most?: number })
  /** Seconds or dollars: any number from 0 up. */
  | (Valued & { type: "amount"; most?: number })
  /** From 0 to below 1. The command line also takes `5%`. */
  | (Valued & { type: "share" })
  /** With `on`, it holds unless it is turned off with `--no-NAME`. */
  | (Common & { type: "switch"; on?: true });

/** By name, in camelCase. */
export type Fields = Record<string, Field>;

type ValueOf<Of extends Field> = Of extends { choices: readonly (infer Choice)[] }
  ? Choice
  : {
      text: string;
      list: string[];
      choice: string;
      whole: number;
      amount: number;
      share: number;
      switch: boolean;
    }[Of["type"]];

/** Every field may be left out. Defaults belong to the room that uses a field, so that it can tell what was given. */
export type SpecOf<Of extends Fields> = { -readonly [Name in keyof Of]?: ValueOf<Of[Name]> };

export const RUN_FIELDS = {
  runName: { type: "text", value: "<name>", help: "a name for the run" },
  fresh: { type: "switch", help: "set aside an earlier run of that name" },
  detach: { type: "switch", help: "queue the work for a worker, and return", rare: true },
} as const satisfies Fields;
