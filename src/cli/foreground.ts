import type { Branch, Event } from "../store/records.ts";
import type { Cli } from "./action.ts";

export interface ForegroundOptions {
  detach?: boolean;
  concurrency?: number;
}

/** How the CLI shows a built-in workflow, whichever command drives it: `loop`, `fork`, `resume` or `answer`. */
export interface Presenter {
  /** A line of progress for an event of the run, if it deserves one. */
  progress?(event: Event): string | undefined;
  /** Called once the branch has settled, in any status. Gives the text for stdout and the next command's words. */
  summary(cli: Cli, branch: Branch): Promise<{ text: string; next?: string[] }>;
}

/**
 * Works on the branches until they settle, with progress on stderr; sets the exit status; prints the result and
 * the next command. `json` replaces the Branch as the `--json` value of a completed branch.
 */
export declare function foreground(
  cli: Cli,
  branches: Branch | Branch[],
  options: ForegroundOptions & { json?(branch: Branch): unknown },
): Promise<void>;
