import type { StateTree } from "../../store/values/state-tree.ts";
import { FUNCTIONAL_NAMES, INTERRUPT, isStateKey, JOIN, SENDS, START, TRIGGER } from "./internals.ts";

export type Values = Record<string, unknown>;

/** A LangGraph checkpoint without its channels' values. */
export interface Saved {
  id: string;
  parentId: string | undefined;
  /** The checkpoint's other fields. */
  rest: { channel_versions: Record<string, number | string> };
  metadata: { parents?: Record<string, string> } & Values;
  next: string[];
  /** The nodes whose writes it holds. */
  wrote: string[];
  /** Set if a subgraph stops here. Only the call can tell that of a graph that a node calls by hand. */
  stops?: Stops;
}

/** The nodes that a breakpoint is before and after. */
export interface Stops {
  before: string[];
  after: string[];
}

export interface TaskWrites {
  path: string;
  writes: [index: number, channel: string, value: unknown][];
}

/** What a fork asked for that needs the graph itself, and so is left to the worker. */
export interface Amendment {
  namespace: string;
  update?: unknown;
}

export const ROOT = "";
/** Where the outermost graph's channels are in the state. */
export const ROOT_VALUES = ["graph", ROOT, "values"];

/** `outer:id|inner:id` gives `["outer", "inner"]`. A bare number counts the subgraphs that one node calls. */
export const nodePathOf = (namespace: string): string[] =>
  namespace.split("|").flatMap((part) => (/^\d*$/.test(part) ? [] : [part.split(":")[0] as string]));

/** The nodes that a checkpoint's trigger channels name. A deferred node's channel also holds whether its time has come. */
export function nextNodes(values: Values): string[] {
  const next: string[] = [];
  for (const [channel, value] of Object.entries(values)) {
    if (channel === START) next.push(START);
    else if (channel === SENDS) for (const send of [value].flat(2)) next.push(...nodeOf(send));
    else if (channel.startsWith(TRIGGER)) {
      if (Array.isArray(value) ? value[1] === true : value !== undefined) next.push(channel.slice(TRIGGER.length));
    } else if (channel.startsWith(JOIN) && Array.isArray(value)) {
      const [, sources = "", node = ""] = channel.split(":");
      const [seen, due] = Array.isArray(value[0]) ? value : [value, true];
      if (due && seen.length >= sources.split("+").length && !next.includes(node)) next.push(node);
    }
  }
  return next;
}

const nodeOf = (send: unknown): string[] => {
  const node = (send as { node?: unknown } | null)?.node;
  return typeof node === "string" ? [node] : [];
};

/**
 * A LangGraph thread inside a branch's state: the newest checkpoint of the graph and of each subgraph under way, with
 * their pending writes. It loads no LangGraph, so that looking and forking stay quick.
 */
export class GraphState {
  constructor(
    readonly tree: StateTree,
    /** That of the branch, which owns its answers. */
    private readonly scope = "",
  ) {}

  namespaces(): string[] {
    return this.tree.keys(["graph"]);
  }

  /** The namespace of the newest checkpoint, then those around it, out to the root. */
  activeNamespaces(): string[] {
    return this.outwardFrom(this.tree.get<string>(["at"]) ?? ROOT);
  }

  /** The namespace that has asked the question or stopped at the breakpoint with this id, and those around it. */
  namespacesAround(id: string): string[] {
    const asks = (namespace: string): boolean =>
      id.includes(this.idOf(namespace) as string) ||
      Object.values(this.writes(namespace)).some(({ writes }) =>
        writes.some(
          ([, channel, value]) => channel === INTERRUPT && [value].flat().some((one) => (one as Values).id === id),
        ),
      );
    const [innermost] = this.namespaces()
      .filter((name) => this.isLive(name) && asks(name))
      .sort((a, b) => b.length - a.length);
    return innermost === undefined ? this.activeNamespaces() : this.outwardFrom(innermost);
  }

  /** False for a subgraph with a memory of its own between two visits. */
  isLive(namespace: string): boolean {
    const parents = this.tree.get<Values>(["graph", namespace, "saved", "metadata", "parents"]) ?? {};
    return Object.entries(parents).every(([outer, id]) => outer === namespace || this.idOf(outer) === id);
  }

  /** Whether an answer has had its one effect on the state. A new turn or a fork has answers of its own. */
  isSettled(id: string): boolean {
    return this.tree.has(["settled", this.scope, id]);
  }

  settle(id: string): void {
    for (const scope of this.tree.keys(["settled"])) if (scope !== this.scope) this.tree.remove(["settled", scope]);
    this.tree.set(["settled", this.scope, id], true);
  }

  private outwardFrom(at: string): string[] {
    const outer = Object.keys(this.saved(at)?.metadata.parents ?? {}).sort((a, b) => b.length - a.length);
    return [at, ...outer.filter((namespace) => namespace !== at)];
  }

  idOf(namespace: string): string | undefined {
    return this.tree.get(["graph", namespace, "saved", "id"]);
  }

  nextOf(namespace: string): string[] {
    return this.tree.get(["graph", namespace, "saved", "next"]) ?? [];
  }

  saved(namespace: string): Saved | undefined {
    return this.tree.get(["graph", namespace, "saved"]);
  }

  /** The newest checkpoint, or an earlier one if it was kept. */
  find(namespace: string, id = this.idOf(namespace)): { saved: Saved; values: Values } | undefined {
    if (id === undefined) return undefined;
    return this.tree.get(id === this.idOf(namespace) ? ["graph", namespace] : ["earlier", namespace, id]);
  }

  ids(namespace: string): string[] {
    return [...this.tree.keys(["earlier", namespace]), this.idOf(namespace) as string];
  }

  /** A channel without a value whose version did not change keeps its value: a delta channel is only sent when written. */
  put(namespace: string, saved: Saved, values: Values, keepEarlier: boolean): void {
    const before = this.saved(namespace);
    if (!keepEarlier) for (const area of ["earlier", "writes"]) this.tree.remove([area, namespace]);
    else if (before) this.tree.set(["earlier", namespace, before.id], this.find(namespace));
    const parent = before?.id === saved.parentId ? before : this.rewindTo(namespace, saved.parentId);
    const path = ["graph", namespace, "values"];
    if (!this.tree.has(path)) this.tree.set(path, {});
    for (const channel of this.tree.keys(path)) {
      const version = saved.rest.channel_versions[channel];
      const unchanged = version !== undefined && parent?.rest.channel_versions[channel] === version;
      if (!Object.hasOwn(values, channel) && !unchanged) this.tree.remove([...path, channel]);
    }
    for (const [channel, value] of Object.entries(values)) this.tree.set([...path, channel], value, channel);
    this.tree.set(["graph", namespace, "saved"], saved);
    this.tree.set(["at"], namespace);
  }

  /** Drops the subgraphs that ran under this namespace's previous checkpoint. One with a memory of its own has no task id. */
  dropFinishedSubgraphs(namespace: string): void {
    for (const inner of this.namespaces()) {
      if (inner === namespace || !inner.includes(":")) continue;
      if (!this.tree.has(["graph", inner, "saved", "metadata", "parents", namespace])) continue;
      for (const area of ["graph", "earlier", "writes", "finished"]) this.tree.remove([area, inner]);
    }
  }

  writes(namespace: string, id = this.idOf(namespace)): Record<string, TaskWrites> {
    return (id !== undefined && this.tree.get(["writes", namespace, id])) || {};
  }

  /** In a served thread, what the tasks of the checkpoint before the newest wrote. */
  finished(namespace: string): Record<string, TaskWrites> {
    return this.tree.get(["finished", namespace]) ?? {};
  }

  /** An ordinary write is kept as first given; a special one, with a negative index, is replaced. */
  putWrites(namespace: string, id: string, taskId: string, added: TaskWrites): void {
    const path = ["writes", namespace, id, taskId];
    const byIndex = new Map(this.tree.get<TaskWrites>(path)?.writes.map((write) => [write[0], write]));
    for (const write of added.writes) if (write[0] < 0 || !byIndex.has(write[0])) byIndex.set(write[0], write);
    this.tree.set(path, { path: added.path, writes: [...byIndex.values()] });
  }

  /** The state's keys in a namespace, each with its channel. */
  channelsOf(namespace: string): Map<string, string> {
    const stored = this.tree.keys(["graph", namespace, "values"]);
    const declared = this.tree.get<string[]>(["keys", nodePathOf(namespace).join("/")]);
    if (declared?.length === 0) {
      return new Map(
        stored.flatMap((channel) => (FUNCTIONAL_NAMES[channel] ? [[FUNCTIONAL_NAMES[channel], channel]] : [])),
      );
    }
    return new Map([...(declared ?? []), ...stored.filter(isStateKey)].map((channel) => [channel, channel]));
  }

  /** Inside a subgraph, its values lie over those of the graphs around it. */
  view(): Values {
    const entries = this.activeNamespaces()
      .reverse()
      .flatMap((namespace) =>
        [...this.channelsOf(namespace)].map(([key, channel]) => ({
          key,
          path: ["graph", namespace, "values", channel],
        })),
      );
    return Object.fromEntries(
      entries.filter(({ path }) => this.tree.has(path)).map(({ key, path }) => [key, this.tree.get(path)]),
    );
  }

  private rewindTo(namespace: string, parentId: string | undefined): Saved | undefined {
    const parent = parentId === undefined ? undefined : this.find(namespace, parentId);
    this.tree.set(["graph", namespace, "values"], parent?.values ?? {});
    return parent?.saved;
  }
}
