import type { Tx } from "../sql.ts";
import { childOf, isJsonObject, type Json, type JsonObject } from "./json.ts";
import { open, type Packer } from "./pack.ts";

type Splice = [start: number, removed: number, ...added: Json[]];

/** `[value]` replaces and `0` removes. An object edits by key; for a list, by index, and then by the splices in `s`. */
export type Patch = [Json] | 0 | { [key: string]: Patch | Splice[] };

/** A patch for the node at a path of escaped keys. Objects missing on the way are made. */
export type Edit = [path: string[], patch: Patch];

/** Lists an object's keys when their order changed. No escaped key looks like this. */
const ORDER = "$order";

function diffList(before: Json[], after: Json[], packer: Packer): Patch {
  const patch: Patch = {};
  const splices: Splice[] = [];
  let start = 0;
  while (start < before.length && start < after.length && before[start] === after[start]) start++;
  const found = start < after.length ? before.indexOf(after[start] as Json, start) : -1;
  const slid = found > start && before[found + 1] === after[start + 1];
  const dropped = slid ? found - start : 0;
  if (slid) splices.push([start, dropped]);
  const common = Math.min(before.length - dropped, after.length);
  for (let index = start; index < common; index++) {
    const [old, now] = [before[index + dropped] as Json, after[index] as Json];
    if (old !== now) patch[index + dropped] = diff(old, now, packer);
  }
  const removed = before.length - dropped - common;
  if (removed > 0 || after.length > common) {
    splices.push([common, removed, ...after.slice(common).map((item) => packer.pack(item))]);
  }
  if (splices.length > 0) patch.s = splices;
  return patch;
}

function diffObject(before: JsonObject, after: JsonObject, packer: Packer): Patch {
  const patch: Patch = {};
  const names = Object.keys(after);
  // Applying a patch keeps old keys where they are and adds new ones last.
  let inOrder = 0;
  let moved = false;
  for (const name of Object.keys(before)) {
    if (names[inOrder] === name) inOrder++;
    else if (Object.hasOwn(after, name)) moved = true;
    else patch[name] = 0;
  }
  for (const name of names) {
    const [old, now] = [childOf(before, name), after[name] as Json];
    if (old !== now) patch[name] = diff(old, now, packer);
  }
  if (moved) patch[ORDER] = [names];
  return patch;
}

/** `after` must have been encoded against `before`, so that equal parts are identical. */
export function diff(before: Json | undefined, after: Json, packer: Packer): Patch {
  if (Array.isArray(before) && Array.isArray(after) && before.length > 0) return diffList(before, after, packer);
  const alike = isJsonObject(before) && isJsonObject(after) && before.$ === after.$;
  return alike ? diffObject(before, after, packer) : [packer.pack(after)];
}

function* applyAt(runId: string, holder: JsonObject, key: string, patch: Patch): Tx<void> {
  if (patch === 0) delete holder[key];
  else if (Array.isArray(patch)) holder[key] = patch[0];
  else {
    let node = (yield* open(runId, childOf(holder, key) ?? {})) as JsonObject;
    for (const [inner, change] of Object.entries(patch)) {
      if (inner === ORDER) continue;
      if (inner !== "s" || !Array.isArray(node)) yield* applyAt(runId, node, inner, change as Patch);
      else for (const splice of change as Splice[]) applySplice(node, splice);
    }
    const order = (patch[ORDER] as [string[]] | undefined)?.[0];
    if (order) node = Object.fromEntries(order.map((name) => [name, node[name] as Json]));
    holder[key] = node;
  }
}

function applySplice(items: Json[], [start, removed, ...added]: Splice): void {
  items.splice(start, removed);
  // Items are only ever added at the end.
  for (const item of added) items.push(item);
}

/** Changes a packed tree in place, opening only the blobs that the edits reach into. */
export function* applyEdits(runId: string, tree: Json, edits: readonly Edit[]): Tx<Json> {
  const holder: JsonObject = { tree };
  for (const [path, patch] of edits) {
    const nested = path.reduceRight<Patch>((inner, key) => ({ [key]: inner }), patch);
    yield* applyAt(runId, holder, "tree", nested);
  }
  return holder.tree as Json;
}
