import type { Journal } from "../journal.ts";
import type { KnownBranch, Ledger, Transaction } from "./ledger.ts";

/** I6: a cancelled branch gets no claim and no write, and leaves no child of its own alive. */
export function checkCancels({ writer, isEmpty, moves }: Transaction, ledger: Ledger, journal: Journal): void {
  const violate = ({ label }: KnownBranch, what: string): void => journal.violate("I6", `${label} ${what}.`, label);
  if (writer?.before.status === "cancelled" && !isEmpty) violate(writer.before, "was written to after its cancel");
  for (const { branch, before, after } of moves) {
    if (before?.status === "cancelled") {
      if (after.status !== "cancelled") violate(branch, `became ${after.status} after its cancel`);
    } else if (after.status === "cancelled") {
      for (const other of ledger.live) {
        if (other.isChild && ledger.branch(other.parent_id as string).scope === branch.scope) {
          violate(other, `outlived the cancel of its parent ${branch.label}`);
        }
      }
    }
  }
}
