// A step may change any old item of a list in place, so every step must look at all of them. Walking the items beside
// their encoded copies is slow mostly because both lie scattered in memory. An imprint lays out what an item's objects
// held, when it was last encoded, in one flat array for the whole list, which is several times quicker to go through.
import { classNameOf } from "./classes.ts";
import type { Json } from "./json.ts";

type Fields = Record<string, unknown>;

/** In a shorter list there is little to gain. */
const LEAST_ITEMS = 32;

const differs = (left: unknown, right: unknown): boolean => left !== right || (left === 0 && !Object.is(left, right));

/** Where the fields end on the tape, or -1 if one of them has changed. */
function pastFields(object: Fields, tape: readonly unknown[], start: number): number {
  let at = start;
  for (const key in object) {
    if (key !== tape[at] || differs(object[key], tape[at + 1])) return -1;
    at += 2;
  }
  return at;
}

function pastItems(items: readonly unknown[], tape: readonly unknown[], start: number): number {
  for (let index = 0; index < items.length; index++) if (differs(items[index], tape[start + index])) return -1;
  return start + items.length;
}

export class Imprints {
  private static readonly byList = new WeakMap<Json[], Imprints>();

  /** For each item: its encoded node, where it ends, and its objects. For each object: itself, where it ends, its content. */
  private readonly tape: unknown[] = [];
  private readonly starts = new Map<Json, number>();
  private taken = 0;
  /** Items mostly come in the order of the tape. */
  private next = 0;

  /** Those taken for an encoded list, unless most are of items that have since gone. */
  static of(list: Json[], length: number): Imprints | undefined {
    if (length < LEAST_ITEMS) return undefined;
    const known = Imprints.byList.get(list);
    return known && known.taken < 2 * length ? known : new Imprints();
  }

  keepFor(list: Json[]): void {
    Imprints.byList.set(list, this);
  }

  /** True if this very item was encoded as `node`, and nothing in it has changed since. */
  match(item: unknown, node: Json | undefined): boolean {
    const { tape } = this;
    if (typeof item !== "object" || node === undefined) return false;
    const start = tape[this.next] === node ? this.next : this.starts.get(node);
    if (start === undefined || tape[start + 2] !== item) return false;
    const end = tape[start + 1] as number;
    this.next = end;
    for (let at = start + 2; at < end; ) {
      const object = tape[at];
      const past = Array.isArray(object) ? pastItems(object, tape, at + 2) : pastFields(object as Fields, tape, at + 2);
      if (past !== tape[at + 1]) return false;
      at = past;
    }
    return true;
  }

  /** Call it right after the item was encoded as `node`. */
  take(item: unknown, node: Json): void {
    if (typeof item !== "object" || item === null) return;
    const { tape } = this;
    const start = tape.length;
    tape.push(node, 0);
    if (!this.add(item)) {
      tape.length = start;
      return;
    }
    tape[start + 1] = tape.length;
    const outdated = this.starts.get(node);
    if (outdated !== undefined) tape[outdated] = undefined;
    this.starts.set(node, start);
    this.taken++;
  }

  /** False if it holds something, such as a Date or a Map, that can change without a field changing. */
  private add(object: object): boolean {
    const { tape } = this;
    const start = tape.length;
    const inner: unknown[] = [];
    tape.push(object, 0);
    if (Array.isArray(object)) {
      for (const item of object) {
        tape.push(item);
        inner.push(item);
      }
    } else {
      const prototype = Object.getPrototypeOf(object);
      const isInstance = prototype !== Object.prototype && prototype !== null;
      if (isInstance && classNameOf(object, prototype) === undefined) return false;
      for (const key in object) {
        const value = (object as Fields)[key];
        tape.push(key, value);
        if (Object.hasOwn(object, key) && !(isInstance && key.startsWith("lc_"))) inner.push(value);
      }
    }
    tape[start + 1] = tape.length;
    return inner.every((value) => typeof value !== "object" || value === null || this.add(value));
  }
}
