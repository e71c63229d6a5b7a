import { isRecord } from "../base/json.ts";

const EXIT_CODE = /^(exit|return)_?(code|status)$/i;
const MAX_DEPTH = 3;

/** A command's exit status in a record of its result, which each agent names and nests in its own way. */
export function exitCodeIn(value: unknown, depth = 0): number | undefined {
  if (!isRecord(value) || depth > MAX_DEPTH) return undefined;
  const entries = Object.entries(value);
  const own = entries.find(
    ([key, held]) => EXIT_CODE.test(key) && /^-?\d{1,10}$/.test(typeof held === "object" ? "" : String(held)),
  );
  return own
    ? Number(own[1])
    : entries.map(([, held]) => exitCodeIn(held, depth + 1)).find((code) => code !== undefined);
}
