import { isTrajectoryEvent } from "../../traces/trajectory.ts";
import { type Action, quote } from "../actions/action.ts";
import type { Predicate } from "./predicate.ts";
import { unchangedRepeats } from "./repeats.ts";

const WALKS = 2;
const READS = 3;

const onlyReads = ({ intents, failed }: Action): boolean =>
  !failed && intents.length > 0 && intents.every(({ kind }) => kind === "read");

const walks = ({ intents }: Action): boolean => intents.some((intent) => intent.kind === "read" && intent.broad);

export const redundantScan: Predicate = {
  name: "redundant_scan",
  description: "The same search or read is repeated and gives the same answer.",
  component: "buildInitialContext",
  find({ actions, events }) {
    // What was cut from the history has to be read again.
    const cuts = events.filter((event) => isTrajectoryEvent(event) && "compacted" in event.data);
    const keyOf = (action: Action): string | undefined =>
      onlyReads(action)
        ? [cuts.findLast(({ seq }) => seq <= action.seq)?.seq, action.text, action.output].join()
        : undefined;
    return unchangedRepeats(actions, keyOf)
      .filter((reads) => reads.length >= (walks(reads[0]) ? WALKS : READS))
      .map((reads) => ({
        seq: (reads[1] as Action).seq,
        evidence: `${quote(reads[0].text)} gave the same answer ${reads.length} times with nothing changed`,
      }));
  },
};
