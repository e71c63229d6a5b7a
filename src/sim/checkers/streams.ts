import type { StreamChunk } from "../../runtime/relay.ts";
import type { Journal } from "../journal.ts";
import type { ChunkFacts } from "../world/tables.ts";
import type { KnownBranch, Ledger } from "./ledger.ts";

/** I7 for the relay: a reader gets each stored chunk once and in order, across takeovers and its own reconnects. */
export class Streams {
  private readonly stored = new Map<string, { position: number; line: string }[]>();

  constructor(
    private readonly ledger: Ledger,
    private readonly journal: Journal,
  ) {}

  check(batches: readonly ChunkFacts[]): void {
    for (const { branch_id, position, lines } of batches) {
      const chunks = this.stored.get(branch_id) ?? [];
      this.stored.set(branch_id, chunks);
      const own = lines.split("\n").slice(1);
      for (const [index, line] of own.entries()) chunks.push({ position: position - own.length + index + 1, line });
    }
  }

  /** `earlier` is how many the reader had. */
  checkReceived(branchId: string, earlier: number, { position, text }: StreamChunk): void {
    const due = this.stored.get(branchId)?.[earlier];
    if (due?.position === position && due.line.endsWith(text)) return;
    this.violate(this.ledger.branch(branchId), `gave a reader chunk ${position}, where ${due?.position} was due`);
  }

  /** `steps` are the keys that the stream must name if one claim ran the whole branch. */
  checkEnded(branchId: string, received: number, steps: readonly string[]): void {
    const branch = this.ledger.branch(branchId);
    if (this.ledger.prunedRuns.has(branch.run_id)) return;
    const chunks = this.stored.get(branchId) ?? [];
    if (this.ledger.live.has(branch)) this.violate(branch, `ended its stream while it is ${branch.status}`);
    if (received < chunks.length) this.violate(branch, `ended its stream after ${received} of ${chunks.length} chunks`);
    if (branch.status !== "completed") return;
    if (branch.fence > 1) this.journal.mark("stream_crossed_claims");
    const missing = branch.fence === 1 && steps.find((key) => !chunks.some(({ line }) => line.includes(`"${key}"`)));
    if (missing) this.violate(branch, `streamed nothing of ${missing}`);
  }

  private violate({ label }: KnownBranch, what: string): void {
    this.journal.violate("I7", `${label} ${what}.`, label);
  }
}
