// `config.store`, kept in the database. Items that the code put into an `InMemoryStore` as it loaded lie underneath, so
// they are there from the start and follow the code when it changes. Filters and ranking are LangGraph's own.
import {
  BaseStore,
  type IndexConfig,
  InMemoryStore,
  type Item,
  type Operation,
  type OperationResults,
  type SearchOperation,
} from "@langchain/langgraph-checkpoint";
import { type ItemChange, itemChange, listItems, listNamespaces, readItem } from "../../store/operations/items.ts";
import type { Item as StoredItem } from "../../store/records.ts";
import type { Store } from "../../store/store.ts";

export interface ItemAccess {
  store: Store;
  write(change: ItemChange): Promise<unknown>;
}

/** Under this namespace lie the marks of deleted items that the code would otherwise bring back. */
const DELETED = "#deleted";
const MOST_REMEMBERED_VECTORS = 10_000;

const toItem = ({ createdAt, updatedAt, ...item }: StoredItem): Item =>
  ({ ...item, createdAt: new Date(createdAt), updatedAt: new Date(updatedAt) }) as Item;

const idOf = ({ namespace, key }: Pick<Item, "namespace" | "key">): string => JSON.stringify([namespace, key]);

const vectorsByModel = new WeakMap<object, Map<string, number[]>>();

/** Embeds each text once in a process, not once for each search. */
function remembering(index: IndexConfig): IndexConfig {
  const model = index.embeddings;
  const vectors = vectorsByModel.get(model) ?? new Map<string, number[]>();
  vectorsByModel.set(model, vectors);
  async function embedDocuments(texts: string[]): Promise<number[][]> {
    const known = new Map(texts.map((text) => [text, vectors.get(text)]));
    const missing = texts.filter((text) => !known.get(text));
    const made = missing.length > 0 ? await model.embedDocuments(missing) : [];
    for (const [place, text] of missing.entries()) known.set(text, made[place]);
    for (const [text, vector] of known) {
      vectors.delete(text);
      if (vector) vectors.set(text, vector);
    }
    for (const oldest of vectors.keys()) {
      if (vectors.size <= MOST_REMEMBERED_VECTORS) break;
      vectors.delete(oldest);
    }
    return texts.map((text) => known.get(text) as number[]);
  }
  const embeddings = { embedDocuments, embedQuery: (text: string) => model.embedQuery(text) };
  return { ...index, embeddings: embeddings as IndexConfig["embeddings"] };
}

export class ItemStore extends BaseStore {
  constructor(
    private readonly access: ItemAccess,
    private readonly index?: IndexConfig,
    private readonly seeds?: InMemoryStore,
  ) {
    super();
  }

  async batch<Ops extends Operation[]>(operations: Ops): Promise<OperationResults<Ops>> {
    const results: unknown[] = [];
    for (const operation of operations) results.push(await this.perform(operation));
    return results as OperationResults<Ops>;
  }

  private async perform(operation: Operation): Promise<unknown> {
    if ("namespacePrefix" in operation) return this.find(operation);
    const { store, write } = this.access;
    if (!("key" in operation)) {
      const stored = (await store.read(listNamespaces)).filter(([first]) => first !== DELETED);
      const scratch = new InMemoryStore();
      const namespaces = [...stored, ...(await this.seedsUnder([])).map(({ namespace }) => namespace)];
      await scratch.batch(namespaces.map((namespace) => ({ namespace, key: "", value: {} })));
      return (await scratch.batch([operation]))[0];
    }
    const { namespace, key } = operation;
    const seed = (await this.askSeeds({ namespace, key })) as Item | null | undefined;
    if ("value" in operation) {
      if (seed && operation.value === null) await write(itemChange([DELETED, ...namespace], key, true));
      await write(itemChange(namespace, key, operation.value ?? undefined));
      return undefined;
    }
    const item = await store.read(readItem, namespace, key);
    if (item) return toItem(item);
    return seed && !(await store.read(readItem, [DELETED, ...namespace], key)) ? seed : null;
  }

  private async find(search: SearchOperation): Promise<Item[]> {
    const { store } = this.access;
    const { namespacePrefix, filter, query, limit = 10, offset } = search;
    const seeds = await this.seedsUnder(namespacePrefix);
    if (!filter && !query && seeds.length === 0 && namespacePrefix.length > 0)
      return (await store.read(listItems, namespacePrefix, { limit, offset })).map(toItem);
    const stored = (await store.read(listItems, namespacePrefix)).filter(({ namespace }) => namespace[0] !== DELETED);
    const items = new Map([...seeds, ...stored.map(toItem)].map((item) => [idOf(item), item]));
    const scratch = new InMemoryStore({ index: query && this.index ? remembering(this.index) : undefined });
    await scratch.batch([...items.values()].map(({ namespace, key, value }) => ({ namespace, key, value })));
    const [matches = []] = await scratch.batch([search]);
    return matches.map((match) => ({ ...match, ...items.get(idOf(match)) }));
  }

  private async seedsUnder(namespacePrefix: string[]): Promise<Item[]> {
    const seeds = ((await this.askSeeds({ namespacePrefix, limit: Number.POSITIVE_INFINITY })) ?? []) as Item[];
    if (seeds.length === 0) return [];
    const marks = await this.access.store.read(listItems, [DELETED, ...namespacePrefix]);
    const deleted = new Set(marks.map(({ namespace, key }) => idOf({ namespace: namespace.slice(1), key })));
    return seeds.filter((seed) => !deleted.has(idOf(seed)));
  }

  /** By the class's own method, since the instance's leads back here while a branch runs. */
  private async askSeeds(operation: Operation): Promise<unknown> {
    return this.seeds && (await InMemoryStore.prototype.batch.call(this.seeds, [operation]))[0];
  }
}
