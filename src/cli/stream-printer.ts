import { InputError } from "../base/errors.ts";
import { toJson } from "../store/wire.ts";
import { asText, type Output, oneLine } from "../ui/output.ts";

const MODES = ["values", "updates", "messages", "custom", "tasks", "tools", "checkpoints", "debug"];

/** Prints chunks on stderr, since stdout is for the result: tokens as they come, or a line of JSON each under `--json`. */
export function streamPrinter(
  output: Output,
  list: string,
): { modes: string[]; print(mode: string, data: unknown): void } {
  const modes = list.split(",").map((mode) => mode.trim().toLowerCase());
  const unknown = modes.find((mode) => !MODES.includes(mode));
  if (unknown !== undefined)
    throw new InputError("bad_usage", `There is no stream mode "${unknown}". Use: ${MODES.join(", ")}.`);
  return {
    modes,
    print(mode, data) {
      if (output.json) return output.note(toJson({ mode, data }));
      if (mode === "messages") return output.token(asText((data as [{ text: string }])[0].text));
      output.note(
        mode === "retry"
          ? `(a step starts again, so its output may repeat: ${toJson(data)})`
          : `${mode}: ${oneLine(toJson(data), 400)}`,
      );
    },
  };
}
