import type { Branch, Event } from "../../store/records.ts";
import type { Cli } from "../action.ts";

/** How the CLI shows a built-in workflow, whichever command drives it: `loop`, `fork`, `resume` or `answer`. */
export interface Presenter {
  /** The types of event that `progress` is given, beside the results of trials. */
  events: readonly string[];
  /** A line for an event of the run, if it deserves one. `trials` is how many the branch is expected to take. */
  progress(event: Event, trials: number): string | undefined;
  /** Called once the branch has settled, in any status. Gives the text for stdout and the next command's words. */
  summary(cli: Cli, branch: Branch): Promise<{ text: string; next?: string[] }>;
}
