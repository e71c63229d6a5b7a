import type { ClaimedBranch } from "../claimed-branch.ts";

/** Commits finished steps. In a workspace that waits until no step is at work, so overlapping steps commit together. */
export class QuietPoints {
  private working = 0;
  private due: { labels: string[]; done: Promise<void>; settle(commit: Promise<void>): void } | undefined;
  private committing: Promise<void> | undefined;

  constructor(private readonly branch: ClaimedBranch) {}

  /** Whether a finished step's files are not in a snapshot yet. */
  get hasUnsavedWork(): boolean {
    return this.due !== undefined || this.committing !== undefined;
  }

  /** No step may start on the files while they are being snapshotted. */
  async enter(): Promise<void> {
    while (this.committing) await this.committing;
    this.working++;
  }

  leave(): void {
    this.working--;
  }

  save(label: string): Promise<void> {
    if (!this.branch.hasWorkspace) return this.commit(label);
    if (!this.due) {
      let settle: (commit: Promise<void>) => void = () => {};
      const done = new Promise<void>((resolve) => {
        settle = resolve;
      });
      this.due = { labels: [], done, settle };
    }
    const { labels, done } = this.due;
    labels.push(label);
    this.commitIfQuiet();
    return done;
  }

  commitIfQuiet(): void {
    if (!this.due || this.working > 0 || this.committing) return;
    const { labels, settle } = this.due;
    this.due = undefined;
    this.committing = this.commit(labels.join(", ")).then(() => {
      this.committing = undefined;
      this.commitIfQuiet();
    });
    settle(this.committing);
  }

  private async commit(label: string): Promise<void> {
    try {
      await this.branch.checkpoint(label, []);
    } catch (error) {
      this.branch.stop(error);
      throw error;
    }
  }
}
