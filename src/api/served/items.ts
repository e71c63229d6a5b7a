// The long-term store over the API: the same items that nodes reach through `config.store`.
import type { Item, SearchItem } from "@langchain/langgraph-checkpoint";
import { InputError } from "../../base/errors.ts";
import { ItemStore } from "../../runtime/graph/item-store.ts";
import { changeItem } from "../../store/operations/items.ts";
import { UNBOUNDED } from "../../store/sql.ts";
import { type Caller, type Filter, Refusal } from "./caller.ts";
import type { Metadata } from "./labels.ts";
import type { ServedApp } from "./served-app.ts";

/** Where searches keep their memories, and the gate its count of looks. */
const OWN_NAMESPACE = "meta-harness";
const ITEMS_PER_SCAN = 1_000;
/** What an index of Postgres is sure to hold. */
const MAX_NAME_BYTES = 2_000;

interface Page {
  limit: number;
  offset: number;
}

function checkLabels(labels: readonly string[]): void {
  const bad = labels.find((label) => label === "" || [".", ":", "\0"].some((mark) => label.includes(mark)));
  if (bad === undefined) return;
  const shown = JSON.stringify(bad.slice(0, 100));
  throw new InputError(
    "bad_namespace",
    `A namespace label cannot be empty, or hold a period, a colon or NUL: ${shown}`,
  );
}

function checked(namespace: string[]): string[] {
  if (namespace[0] === OWN_NAMESPACE) throw new Refusal(403, `The namespace ${OWN_NAMESPACE} is the server's own.`);
  checkLabels(namespace);
  return namespace;
}

/** A handler's filter sees an item's value, with its namespace and key laid over it. */
const admits = (filter: Filter, { namespace, key, value }: Partial<Item>): boolean =>
  namespace?.[0] !== OWN_NAMESPACE && filter.admits({ ...value, namespace, key });

const shown = ({ createdAt, updatedAt, ...item }: SearchItem): Metadata => ({
  ...item,
  created_at: createdAt,
  updated_at: updatedAt,
});

export class Items {
  private readonly items: ItemStore;

  constructor({ store, index }: ServedApp) {
    this.items = new ItemStore({ store, write: (item) => store.write(changeItem, item) }, index);
  }

  async get(caller: Caller, value: Pick<Item, "namespace" | "key">): Promise<Metadata | null> {
    const item = await this.existing(await caller.permit("store:get", value), value);
    return item && shown(item);
  }

  async put(caller: Caller, value: Pick<Item, "namespace" | "key" | "value">): Promise<void> {
    const filter = await caller.permit("store:put", value);
    if (Buffer.byteLength(JSON.stringify([value.namespace, value.key])) > MAX_NAME_BYTES)
      throw new InputError("bad_request", `An item's namespace and key may have ${MAX_NAME_BYTES} bytes together.`);
    await this.existing(filter, value);
    if (!admits(filter, value)) throw new Refusal(403, "The project's auth handler does not allow this item.");
    await this.items.batch([{ namespace: value.namespace, key: value.key, value: value.value }]);
  }

  async delete(caller: Caller, value: Pick<Item, "namespace" | "key">): Promise<void> {
    if (await this.existing(await caller.permit("store:delete", value), value))
      await this.items.delete(value.namespace, value.key);
  }

  async search(
    caller: Caller,
    value: Page & { namespace: string[]; filter?: Metadata; query?: string },
  ): Promise<Metadata[]> {
    const allowed = await caller.permit("store:search", value);
    const { namespace, filter, query, limit, offset } = value;
    // A filter or a query goes through all the items anyway.
    const size = filter || query ? UNBOUNDED : Math.max(ITEMS_PER_SCAN, offset + limit);
    const found: SearchItem[] = [];
    for (let scanned = 0, full = true; full && found.length < offset + limit; scanned += size) {
      const page = await this.items.search(checked(namespace), { filter, query, limit: size, offset: scanned });
      for (const item of page) if (admits(allowed, item)) found.push(item);
      full = page.length === size;
    }
    return found.slice(offset, offset + limit).map(shown);
  }

  async namespaces(
    caller: Caller,
    value: Page & { namespace?: string[]; suffix?: string[]; max_depth?: number },
  ): Promise<string[][]> {
    const filter = await caller.permit("store:list_namespaces", value);
    const { namespace: prefix, suffix, max_depth: maxDepth, limit, offset } = value;
    checkLabels([...(prefix ?? []), ...(suffix ?? [])]);
    const all = await this.items.listNamespaces({ prefix, suffix, maxDepth, limit: UNBOUNDED });
    return all.filter((namespace) => admits(filter, { namespace })).slice(offset, offset + limit);
  }

  private async existing(filter: Filter, { namespace, key }: Pick<Item, "namespace" | "key">): Promise<Item | null> {
    const item = await this.items.get(checked(namespace), key);
    if (item && !admits(filter, item)) throw new InputError("unknown_item", "Item not found");
    return item;
  }
}
