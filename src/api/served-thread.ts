// A served thread is a run, but its turns come through LangGraph's API. The commands that do not fit it say so.
import { InputError } from "../base/errors.ts";
import type { StoreReader } from "../runtime/client/reader.ts";
import { isServedTurn } from "../runtime/definition.ts";
import type { BranchRow } from "../store/operations/rows.ts";

export const TAKES_NEW_CODE = "Restart serve: a served thread's next turn, also an answer, then runs the new code.";

/** `instead` says what to do. */
export async function refuseIfServed(reader: StoreReader, branch: BranchRow, instead: string): Promise<void> {
  if (isServedTurn(branch, await reader.inputOf(branch)))
    throw new InputError("served_thread", `${branch.name} is a thread of a served LangGraph app. ${instead}`);
}
