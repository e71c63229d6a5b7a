import type { Journal } from "../journal.ts";
import type { RunFacts } from "../world/tables.ts";

/** What each simulated call reserves, and what it then spends. */
export const WORST_TOKENS = 3;
export const SPENT_TOKENS = 1;

type Stage = "asked" | "granted" | "settling" | "settled";

/**
 * Spend: a call counts once, at its worst case until it is settled, and no reservation passes the cap. A call that is
 * waiting for a reply may have been counted or not, so the steps' own tallies give a least and a most.
 */
export class SpendCheck {
  private readonly runs = new Map<string, Record<Stage | "tokens", number>>();

  constructor(private readonly journal: Journal) {}

  note(runId: string, stage: Stage): void {
    this.tallyOf(runId)[stage]++;
    this.checkBounds(runId);
  }

  check(updates: readonly RunFacts[]): void {
    for (const { id, spent_tokens, max_tokens } of updates) {
      const tally = this.tallyOf(id);
      if (spent_tokens > tally.tokens && spent_tokens > (max_tokens ?? spent_tokens)) {
        this.journal.violate(
          "spend",
          `A reservation took a run to ${spent_tokens} tokens, over its cap of ${max_tokens}.`,
        );
      }
      tally.tokens = spent_tokens;
      this.checkBounds(id);
    }
  }

  private checkBounds(runId: string): void {
    const { asked, granted, settling, settled, tokens } = this.tallyOf(runId);
    const refund = WORST_TOKENS - SPENT_TOKENS;
    const [least, most] = [granted * WORST_TOKENS - settling * refund, asked * WORST_TOKENS - settled * refund];
    if (tokens >= least && tokens <= most) return;
    this.journal.violate("spend", `A run has ${tokens} tokens counted, where its calls make from ${least} to ${most}.`);
  }

  private tallyOf(runId: string): Record<Stage | "tokens", number> {
    const tally = this.runs.get(runId) ?? { asked: 0, granted: 0, settling: 0, settled: 0, tokens: 0 };
    this.runs.set(runId, tally);
    return tally;
  }
}
