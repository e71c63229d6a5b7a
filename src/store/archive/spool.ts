import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const BATCH_CHARACTERS = 2 ** 20;

/**
 * Keeps values on disk and gives them back in batches, synchronously and any number of times, which is what an
 * operation needs. The file has no name, so it goes with the process.
 */
export class Spool<Value> {
  private readonly file: number;
  private readonly sizes: number[] = [];
  private batch: string[] = [];
  private characters = 0;

  constructor() {
    const path = join(tmpdir(), `meta-harness-spool-${randomUUID()}`);
    this.file = openSync(path, "wx+", 0o600);
    unlinkSync(path);
  }

  add(value: Value): void {
    const text = JSON.stringify(value);
    this.batch.push(text);
    this.characters += text.length;
    if (this.characters >= BATCH_CHARACTERS) this.flush();
  }

  *batches(): Generator<Value[]> {
    this.flush();
    let position = 0;
    for (const size of this.sizes) {
      const bytes = Buffer.allocUnsafe(size);
      position += readSync(this.file, bytes, 0, size, position);
      yield JSON.parse(bytes.toString());
    }
  }

  close(): void {
    closeSync(this.file);
  }

  private flush(): void {
    if (this.batch.length === 0) return;
    const bytes = Buffer.from(`[${this.batch.join()}]`);
    writeFileSync(this.file, bytes);
    this.sizes.push(bytes.length);
    [this.batch, this.characters] = [[], 0];
  }
}
