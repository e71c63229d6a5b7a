import type { Journal } from "../journal.ts";
import type { KnownBranch, Ledger, Transaction } from "./ledger.ts";

/** I4: a checkpoint never changes, and only a branch's own lease, or its making, adds one or moves its head. */
export function checkIsolation(transaction: Transaction, ledger: Ledger, journal: Journal): void {
  const { writer, moves, checkpoints, rewritten, removedRuns } = transaction;
  const violate = ({ label }: KnownBranch, what: string): void => journal.violate("I4", `${label} ${what}.`, label);
  const culprit = writer?.before.label ?? "a client";
  const isOwn = (id: string): boolean =>
    writer?.lease.branchId === id || moves.some(({ before, after }) => !before && after.id === id);

  for (const { branch_id } of checkpoints) {
    if (!isOwn(branch_id)) violate(ledger.branch(branch_id), `was given a checkpoint by ${culprit}`);
  }
  for (const branch of rewritten) {
    if (!removedRuns.includes(branch.run_id)) violate(branch, `had a checkpoint changed or removed by ${culprit}`);
  }
  for (const { branch, before, after } of moves) {
    // A queued turn learns where it starts when the turn before it ends.
    const isStarting = after.fence === 0 && after.head_id === after.base_id;
    if (before && before.head_id !== after.head_id && !isOwn(after.id) && !isStarting) {
      violate(branch, `had its head moved by ${culprit}`);
    }
  }
  for (const branch of removedRuns.length > 0 ? ledger.live : []) {
    if (removedRuns.includes(branch.run_id)) violate(branch, `was pruned while it was ${branch.status}`);
  }
}
