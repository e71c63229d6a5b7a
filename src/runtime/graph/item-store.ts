import {
  BaseStore,
  type IndexConfig,
  InMemoryStore,
  type Item,
  type Operation,
  type OperationResults,
} from "@langchain/langgraph-checkpoint";
import { type ItemChange, itemChange, listItems, listNamespaces, readItem } from "../../store/operations/items.ts";
import type { Item as StoredItem } from "../../store/records.ts";
import type { Store } from "../../store/store.ts";

const toItem = ({ createdAt, updatedAt, ...item }: StoredItem): Item =>
  ({ ...item, createdAt: new Date(createdAt), updatedAt: new Date(updatedAt) }) as Item;

/** `config.store`, kept in the database. Filters and ranking are LangGraph's own, run over the items under the prefix. */
export class ItemStore extends BaseStore {
  constructor(
    /** A worker writes under its fence, and the server directly. */
    private readonly access: { store: Store; write(item: ItemChange): Promise<unknown> },
    /** The embeddings that rank a search. */
    private readonly index: IndexConfig | undefined,
  ) {
    super();
  }

  async batch<Ops extends Operation[]>(operations: Ops): Promise<OperationResults<Ops>> {
    const results: unknown[] = [];
    for (const operation of operations) results.push(await this.perform(operation));
    return results as OperationResults<Ops>;
  }

  private async perform(operation: Operation): Promise<unknown> {
    const { store } = this.access;
    if ("value" in operation) {
      await this.access.write(itemChange(operation.namespace, operation.key, operation.value ?? undefined));
      return undefined;
    }
    if ("key" in operation) {
      const item = await store.read(readItem, operation.namespace, operation.key);
      return item ? toItem(item) : null;
    }
    if (!("namespacePrefix" in operation)) {
      const scratch = new InMemoryStore();
      await scratch.batch((await store.read(listNamespaces)).map((namespace) => ({ namespace, key: "", value: {} })));
      return (await scratch.batch([operation]))[0];
    }
    const { namespacePrefix, filter, query, limit = 10, offset } = operation;
    if (!filter && !query) return (await store.read(listItems, namespacePrefix, { limit, offset })).map(toItem);
    const items = (await store.read(listItems, namespacePrefix)).map(toItem);
    const scratch = new InMemoryStore({ index: query ? this.index : undefined });
    await scratch.batch(items.map(({ namespace, key, value }) => ({ namespace, key, value })));
    const idOf = ({ namespace, key }: Item): string => JSON.stringify([namespace, key]);
    const byId = new Map(items.map((item) => [idOf(item), item]));
    const [matches = []] = await scratch.batch([operation]);
    return matches.map((match) => ({ ...match, ...byId.get(idOf(match)) }));
  }
}
