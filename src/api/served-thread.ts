// A served thread is a run, but its turns come through LangGraph's API. The commands that do not fit it say so.
import { InputError } from "../base/errors.ts";
import type { StoreReader } from "../runtime/client/reader.ts";
import type { BranchRow } from "../store/operations/rows.ts";

export const TAKES_NEW_CODE = "Restart serve: a served thread's next turn, also an answer, then runs the new code.";

/** `instead` says what to do. A fork has its parent's input, but runs as any other graph does. */
export async function refuseIfServed(reader: StoreReader, branch: BranchRow, instead: string): Promise<void> {
  if (branch.parent_id === null && "served" in (await reader.inputOf(branch)))
    throw new InputError("served_thread", `${branch.name} is a thread of a served LangGraph app. ${instead}`);
}
