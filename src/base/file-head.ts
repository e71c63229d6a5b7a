// Tells a file's kind by how it begins, without reading the rest.
import { closeSync, openSync, readSync } from "node:fs";

const HEAD_BYTES = 4096;

export function headOf(path: string): Buffer {
  const file = openSync(path, "r");
  try {
    const head = Buffer.alloc(HEAD_BYTES);
    return head.subarray(0, readSync(file, head));
  } finally {
    closeSync(file);
  }
}

export const isGzip = (head: Buffer): boolean => head[0] === 0x1f && head[1] === 0x8b;
