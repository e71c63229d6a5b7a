import { Writable } from "node:stream";

const CSI = "\u001b[";
// The alternate screen, with the cursor hidden and without wrapping at the right edge.
const TAKE = `${CSI}?1049h${CSI}?25l${CSI}?7l`;
const GIVE_BACK = `${CSI}0m${CSI}?7h${CSI}?25h${CSI}?1049l`;

/**
 * Takes whole frames from Ink and repaints the rows that changed. Ink's own full-screen output clears the terminal,
 * scrollback included, for every frame, and draws nothing where `CI` is set.
 */
export class Screen extends Writable {
  private painted: string[] = [];
  private taken = true;

  constructor(private readonly terminal: NodeJS.WriteStream) {
    super({ decodeStrings: false });
    terminal.write(TAKE);
    terminal.on("resize", this.forget);
    process.on("exit", this.giveBack);
  }

  get columns(): number {
    return this.terminal.columns || 80;
  }

  get rows(): number {
    return this.terminal.rows || 24;
  }

  override _write(frame: string, _encoding: string, done: () => void): void {
    if (this.taken && frame !== "") {
      const lines = frame.split("\n");
      const next = Array.from({ length: this.rows }, (_, row) => lines[row] ?? "");
      const changes = next.map((line, row) => (line === this.painted[row] ? "" : `${CSI}${row + 1}H${CSI}2K${line}`));
      this.painted = next;
      if (changes.some(Boolean)) this.terminal.write(changes.join(""));
    }
    done();
  }

  readonly forget = (): void => {
    this.painted = [];
  };

  readonly giveBack = (): void => {
    if (!this.taken) return;
    this.taken = false;
    this.terminal.off("resize", this.forget);
    process.off("exit", this.giveBack);
    this.terminal.write(GIVE_BACK);
  };
}
