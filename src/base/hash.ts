import { hash } from "node:crypto";

/** SHA-256 in hex: the identity of a blob, a tree, a task or a harness. */
export function hashOf(content: Uint8Array | string): string {
  return hash("sha256", content);
}
