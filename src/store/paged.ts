import { parseExactJson, stringifyJson } from "../base/json.ts";
import type { BlobReader, Blobs } from "./blobs.ts";

const PAGE_BYTES = 1024 * 1024;

interface Pages<Item> {
  pages: { hash: string; length: number }[];
  length: number;
  /** At hand without a read, to tell what kind of list it is. */
  first: Item;
}

/** A list of JSON values that may be too long for one stored value. A short one is the list itself. */
export type Paged<Item> = readonly Item[] | Pages<Item>;

export async function paged<Item>(blobs: Blobs, items: readonly Item[]): Promise<Paged<Item>> {
  const pages: Pages<Item>["pages"] = [];
  let [texts, size]: [string[], number] = [[], 0];
  for (const [at, item] of items.entries()) {
    const text = stringifyJson(item);
    texts.push(text);
    size += text.length;
    if (size < PAGE_BYTES && (at < items.length - 1 || pages.length === 0)) continue;
    pages.push({ hash: await blobs.put(Buffer.from(`[${texts.join()}]`)), length: texts.length });
    [texts, size] = [[], 0];
  }
  return pages.length === 0 ? items : { pages, length: items.length, first: items[0] as Item };
}

/** The items from `start` up to `end`. Only the pages that hold them are read. */
export async function unpaged<Item>(
  blobs: BlobReader,
  list: Paged<Item>,
  start = 0,
  end = list.length,
): Promise<Item[]> {
  if (!("pages" in list)) return list.slice(start, end);
  const parts: Item[][] = [];
  let first = 0;
  for (const { hash, length } of list.pages) {
    if (first < end && first + length > start) {
      const items = parseExactJson(String((await blobs.get([hash]))[0])) as Item[];
      parts.push(items.slice(Math.max(0, start - first), end - first));
    }
    first += length;
  }
  return parts.flat() as Item[];
}
