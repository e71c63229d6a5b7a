import type { MultitaskStrategy } from "../../store/operations/turns.ts";
import type { Journal } from "../journal.ts";
import type { KnownBranch, Ledger, Transaction } from "./ledger.ts";

/** I4 and I6 on a thread: its turns run one at a time, and a new one treats those before it as its strategy says. */
export class Turns {
  /** By the id of the turn's branch, from before it is asked for. */
  readonly strategies = new Map<string, MultitaskStrategy>();
  private readonly rolledBack = new Set<string>();

  constructor(
    private readonly ledger: Ledger,
    private readonly journal: Journal,
  ) {}

  check({ moves }: Transaction): void {
    const cancelled = moves.flatMap(({ branch, before, after }) =>
      after.status === "cancelled" && before?.status !== "cancelled" ? [branch] : [],
    );
    for (const { branch, before, after } of moves) {
      if (!before && this.strategies.has(after.id)) this.checkArrival(branch, cancelled);
      if (after.status === "running" && after.fence !== before?.fence) this.checkClaim(branch);
    }
  }

  private othersIn({ id, line_id }: KnownBranch): KnownBranch[] {
    return [...this.ledger.live].filter((other) => other.line_id === line_id && other.id !== id);
  }

  private checkArrival(turn: KnownBranch, cancelled: readonly KnownBranch[]): void {
    const strategy = this.strategies.get(turn.id);
    const violate = (what: string): void =>
      this.journal.violate("I6", `${turn.label} (${strategy}) ${what}.`, turn.label);
    const [[survivor], [victim]] = [this.othersIn(turn), cancelled];
    if (survivor && strategy !== "enqueue") violate(`was queued while ${survivor.label} is ${survivor.status}`);
    if (!victim) return;
    if (strategy === "enqueue" || strategy === "reject") violate(`cancelled ${victim.label}`);
    else this.journal.mark(strategy === "rollback" ? "turn_rolled_back" : "turn_interrupted");
    if (strategy === "rollback") for (const { id } of cancelled) this.rolledBack.add(id);
  }

  private checkClaim(branch: KnownBranch): void {
    if (branch.kind !== "successor") return;
    const violate = (what: string): void => this.journal.violate("I4", `${branch.label} ${what}.`, branch.label);
    const begun = this.othersIn(branch).find(({ fence }) => fence > 0);
    if (begun) violate(`runs while ${begun.label}, of the same thread, is ${begun.status}`);
    const base = this.rolledBack.size > 0 && this.ledger.checkpoints.find(({ id }) => id === branch.base_id);
    if (!base || !this.rolledBack.has(base.branch_id)) return;
    // A fork may be made from any checkpoint, and its resume then starts there too.
    if (this.ledger.branch(base.branch_id).line_id === branch.line_id)
      violate("starts from a turn that was rolled back");
  }
}
