import { readBlobs } from "../operations/blobs.ts";
import type { Tx } from "../sql.ts";
import { decode } from "./decode.ts";
import { encode } from "./encode.ts";
import { isJsonObject, type Json, type JsonObject } from "./json.ts";
import { parseSealed } from "./seal.ts";

/** A value this large becomes a blob, so that equal ones, such as a message in many lists, are stored once. */
const BLOB_BYTES = 512;
/** A shorter string stays in a record of few fields, so that a message is one blob and not two. */
const FIELD_BLOB_BYTES = 8 * 1024;
const MOST_RECORD_FIELDS = 16;
const REFERENCE_BYTES = 73;
const ITEMS_PER_PIECE = 32;

const hashIn = (node: Json | undefined): string | undefined =>
  isJsonObject(node) && typeof node.$ === "string" && node.$[0] === "#" ? node.$.slice(1) : undefined;

/** The blobs that a packed text names. */
export const hashesIn = (text: string): string[] =>
  Array.from(text.matchAll(/\{"\$":"#([0-9a-f]{64})"\}/g), (match) => match[1] as string);

/** Where each node that is stored as a blob can be found. */
export type References = WeakMap<object, JsonObject>;

/** The pieces that lists were last cut into, by their first item. One that is used again need not be packed again. */
const knownPieces = new WeakMap<object, Json[]>();

function pieceOf(items: readonly Json[], start: number): Json[] {
  const piece = items.slice(start, start + ITEMS_PER_PIECE);
  const [first] = piece;
  if (typeof first !== "object" || first === null) return piece;
  const known = knownPieces.get(first);
  if (known?.length === piece.length && known.every((item, index) => item === piece[index])) return known;
  knownPieces.set(first, piece);
  return piece;
}

/**
 * Cuts long lists into pieces, so that one that has grown, as in each result of a thread, shares its older items. A part
 * that is stored already, or has no long list, stays the same object.
 */
function inPieces(node: Json, stored: References): Json {
  if (typeof node !== "object" || node === null || stored.has(node)) return node;
  if (!Array.isArray(node)) {
    let copy: JsonObject | undefined;
    for (const key in node) {
      const part = inPieces(node[key] as Json, stored);
      if (part === node[key]) continue;
      copy ??= { ...node };
      copy[key] = part;
    }
    return copy ?? node;
  }
  const items = node.map((item) => inPieces(item, stored));
  if (items.length <= 2 * ITEMS_PER_PIECE) return items.every((item, index) => item === node[index]) ? node : items;
  const pieces: Json[] = [];
  for (let start = 0; start < items.length; start += ITEMS_PER_PIECE) pieces.push(pieceOf(items, start));
  return { $: "pieces", v: pieces };
}

/** Replaces the large parts of encoded values by references to blobs: `{"$": "#<hash>"}`. */
export class Packer {
  /** Bytes of structure that were written to blobs so far, big strings aside. */
  structureBytes = 0;
  references: References = new WeakMap();
  /** The size of what `pack` last returned. */
  private lastBytes = 0;

  constructor(private readonly addBlob: (bytes: Uint8Array) => string) {}

  /** The text to store for a value. `name` starts the path in an error. */
  text(value: unknown, name: string): string {
    return this.textOf(encode(value, name));
  }

  textOf(node: Json): string {
    return JSON.stringify(this.pack(inPieces(node, this.references)));
  }

  /** Call it before changing a node in place. */
  forget(node: object): void {
    this.references.delete(node);
  }

  pack(node: Json, stringBlobBytes = BLOB_BYTES): Json {
    if (typeof node !== "object" || node === null) {
      this.lastBytes = typeof node === "string" ? node.length + 2 : 6;
      return this.lastBytes > stringBlobBytes ? this.toBlob(node) : node;
    }
    const known = this.references.get(node);
    this.lastBytes = REFERENCE_BYTES;
    if (known) return known;
    let bytes = 2;
    const keys = Array.isArray(node) ? undefined : Object.keys(node);
    const limit = keys && keys.length <= MOST_RECORD_FIELDS ? FIELD_BLOB_BYTES : BLOB_BYTES;
    const packChild = (child: Json): Json => {
      const packed = this.pack(child, limit);
      bytes += this.lastBytes + 1;
      return packed;
    };
    let packed: Json;
    if (Array.isArray(node)) packed = node.map(packChild);
    else {
      packed = {};
      for (const key of keys ?? []) {
        bytes += key.length + 3;
        packed[key] = packChild(node[key] as Json);
      }
    }
    this.lastBytes = bytes;
    if (bytes < BLOB_BYTES) return packed;
    this.structureBytes += bytes;
    const reference = this.toBlob(packed);
    this.references.set(node, reference);
    return reference;
  }

  private toBlob(node: Json): JsonObject {
    this.lastBytes = REFERENCE_BYTES;
    return { $: `#${this.addBlob(Buffer.from(JSON.stringify(node)))}` };
  }
}

/** The node itself, or the top level of the blob that it refers to. */
export function* open(runId: string, node: Json): Tx<Json> {
  const hash = hashIn(node);
  return hash === undefined ? node : JSON.parse(String((yield* readBlobs(runId, [hash]))[0]));
}

/** Replaces every reference in the list by its content, in place, with one read for each level of nesting. */
export function* unpackAll(runId: string, nodes: Json[], opened?: (hash: string, node: Json) => void): Tx<Json[]> {
  let slots: { holder: JsonObject; key: string | number; hash: string }[] = [];
  const collect = (holder: JsonObject, key: string | number): void => {
    const node = holder[key];
    if (typeof node !== "object" || node === null) return;
    const hash = hashIn(node);
    if (hash !== undefined) slots.push({ holder, key, hash });
    else for (const inner of Array.isArray(node) ? node.keys() : Object.keys(node)) collect(node as JsonObject, inner);
  };
  collect({ nodes }, "nodes");
  while (slots.length > 0) {
    const level = slots;
    slots = [];
    const contents = yield* readBlobs(
      runId,
      level.map((slot) => slot.hash),
    );
    level.forEach(({ holder, key, hash }, index) => {
      holder[key] = JSON.parse(String(contents[index]));
      opened?.(hash, holder[key] as Json);
      collect(holder, key);
    });
  }
  return nodes;
}

/** The values that packed columns hold. */
export function* readValues(runId: string, texts: readonly string[]): Tx<unknown[]> {
  const nodes = yield* unpackAll(
    runId,
    texts.map((text) => parseSealed<Json>(text, `A value of run ${runId}`)),
  );
  return nodes.map(decode);
}
