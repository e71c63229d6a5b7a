import { isTrajectoryEvent } from "../../traces/trajectory.ts";
import type { Predicate } from "./predicate.ts";

const TOO_LONG = /context.?(length|window|size)|prompt is too long|request_too_large/i;

export const contextOverflow: Predicate = {
  name: "context_overflow",
  description: "The history outgrows the model's context, and is refused or cut.",
  component: "summarizeForOverflow",
  find({ events, stop, error }) {
    const calls = events.filter(isTrajectoryEvent).filter((event) => event.type === "model_call");
    const refused = calls.filter(({ data }) => data.finish_reason === "overflow");
    const cut = calls.filter(({ data }) => data.compacted);
    const fatal = TOO_LONG.test(`${stop} ${error}`);
    const first = calls.find((call) => call === refused[0] || call === cut[0]) ?? (fatal ? events.at(-1) : undefined);
    if (!first) return [];
    const evidence = [
      refused.length > 0 && `the model refused ${refused.length} of its calls as too long`,
      cut.length > 0 && `the history was cut before ${cut.length} of ${calls.length} calls`,
      fatal && "the trial ended on it",
    ].filter((part) => part !== false);
    return [{ seq: first.seq, evidence: evidence.join("; "), ...(fatal && { component: "summarizeForOverflow" }) }];
  },
};
