import type { Journal } from "../journal.ts";
import { EPOCH_MS } from "../world/tables.ts";
import { isLive, type Ledger, type Move, type Transaction } from "./ledger.ts";

function wrongIn({ before, after }: Move, { actor, now, writer }: Transaction): string | undefined {
  if (!before) return undefined;
  if (after.fence < before.fence) return `had its fence lowered to ${after.fence}`;
  if (!isLive(before) && after.status !== before.status) return `was ${before.status} and became ${after.status}`;
  if (before.status !== "running") {
    return after.status === "running" && after.fence === before.fence ? "was claimed without a new fence" : undefined;
  }
  const isHeld = (before.lease_expires_at ?? 0) > now && before.owner?.alive;
  const isTaken = after.status === "running" ? after.fence > before.fence : after.status !== "cancelled";
  // A claim that meets one crash too many fails the branch under the lease that it has just taken.
  const isOwnDoing = writer?.lease.branchId === after.id || (after.status === "failed" && before.owner === actor);
  if (isHeld && isTaken && !isOwnDoing) return "was taken from a live lease";
  const isRenewed = after.status === "running" && !isTaken && after.lease_expires_at !== before.lease_expires_at;
  return isRenewed && actor !== before.owner ? `had its lease renewed by ${actor.name}, not by its owner` : undefined;
}

/** I5: fences only rise, no claim takes a live lease, and every write of a worker carries the newest fence. */
export function checkLeases(transaction: Transaction, journal: Journal): void {
  const { writer, actor } = transaction;
  if (writer && !transaction.isEmpty) {
    const { status, fence, label, owner } = writer.before;
    if (status !== "running" || fence !== writer.lease.fence || owner !== actor) {
      const message = `${actor.name} wrote to ${label} under fence ${writer.lease.fence}; it was ${status} at fence ${fence}.`;
      journal.violate("I5", message, label);
    }
  }
  for (const move of transaction.moves) {
    const wrong = wrongIn(move, transaction);
    if (wrong) journal.violate("I5", `${move.branch.label} ${wrong}.`, move.branch.label);
  }
}

/** I2: call it as a worker boots, and what it gives once that worker has reconciled. No orphan may be as it was. */
export function watchRecovery(ledger: Ledger, journal: Journal, elapsedMs: number, seesDeaths: boolean): () => void {
  const orphans = [...ledger.live]
    .filter(({ status }) => status === "running")
    .filter(
      ({ lease_expires_at, owner }) => (lease_expires_at ?? 0) <= EPOCH_MS + elapsedMs || (seesDeaths && !owner?.alive),
    )
    .map((branch) => ({ ...branch }));
  return () => {
    for (const { id, label, fence, lease_expires_at } of orphans) {
      const now = ledger.branch(id);
      if (now.status === "running" && now.fence === fence && now.lease_expires_at === lease_expires_at) {
        journal.violate("I2", `${label} is still running without a live lease after reconciliation.`, label);
      }
    }
  };
}
