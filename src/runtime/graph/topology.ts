import type { RunnableConfig } from "@langchain/core/runnables";
import { InputError, MetaHarnessError } from "../../base/errors.ts";
import type { BranchInput } from "../definition.ts";
import { stopId } from "./answers.ts";
import { type GraphState, nodePathOf, ROOT, type Saved, type Stops, type Values } from "./graph-state.ts";
import { type Graph, isStateKey, START } from "./internals.ts";

export type { Graph };

export interface Topology {
  root: Graph;
  /** The root under "", and each subgraph that is a node under `outer/inner`. */
  graphs: Map<string, Graph>;
}

const known = new WeakMap<object, Topology>();

/** `--config` holds configurable values, or is shaped like LangGraph's config. */
export function configOf({ config }: BranchInput, threadId: string): RunnableConfig & { context?: Values } {
  const { configurable, recursionLimit, maxConcurrency, context, ...loose } = config;
  const values = { ...loose, ...(configurable as Values) };
  return {
    configurable: { thread_id: threadId, ...values },
    context: (context as Values) ?? (Object.keys(values).length > 0 ? values : undefined),
    recursionLimit: recursionLimit as number | undefined,
    maxConcurrency: maxConcurrency as number | undefined,
  };
}

export function compile(exported: unknown): Graph {
  const value = exported as { lg_is_pregel?: boolean; graph?: unknown; compile?: () => Graph } | null | undefined;
  if (value?.lg_is_pregel) return value as Graph;
  if (typeof value?.compile === "function") return value.compile();
  // LangChain's `createAgent` wraps its graph.
  if (value?.graph) return compile(value.graph);
  throw new MetaHarnessError("bad_workflow", "The export is neither a LangGraph graph nor made by defineWorkflow.");
}

export async function topologyOf(exported: object, config: RunnableConfig): Promise<Topology> {
  const source = typeof exported === "function" ? await exported(config) : exported;
  let topology = known.get(source);
  if (!topology) {
    const root = compile(source);
    const inner = [...root.getSubgraphs(undefined, true)].map(([path, graph]): [string, Graph] => [
      path.replaceAll("|", "/"),
      graph as Graph,
    ]);
    topology = { root, graphs: new Map([["", root], ...inner]) };
    // We store only what changed anyway, and a whole value in each checkpoint can be shown and modded.
    for (const graph of topology.graphs.values()) {
      for (const channel of Object.values(graph.channels))
        if ("snapshotFrequency" in channel) channel.snapshotFrequency = 1;
    }
    known.set(source, topology);
  }
  return topology;
}

export const graphAt = ({ graphs }: Topology, namespace: string): Graph | undefined =>
  graphs.get(nodePathOf(namespace).join("/"));

export const stateKeysOf = ({ graphs }: Topology): Record<string, string[]> =>
  Object.fromEntries([...graphs].map(([path, graph]) => [path, Object.keys(graph.channels).filter(isStateKey)]));

/** LangGraph would find nothing to run, and report success. */
export function checkNodesOf(graph: Graph, next: readonly string[]): void {
  const missing = next.find((node) => node !== START && !Object.hasOwn(graph.nodes, node));
  if (missing === undefined) return;
  const nodes = Object.keys(graph.nodes).filter((node) => node !== START);
  throw new InputError(
    "workflow_mismatch",
    `The checkpoint's next node "${missing}" is not in this code, whose nodes are: ${nodes.join(", ")}. ` +
      "Keep the old name, or fork from an earlier checkpoint.",
  );
}

/** A graph that a node calls by hand is known only once it is called, and is checked then. */
export function checkNextNodes(topology: Topology, state: GraphState): void {
  for (const namespace of state.namespaces()) {
    const graph = graphAt(topology, namespace);
    if (graph) checkNodesOf(graph, state.nextOf(namespace));
  }
}

const names = (setting: unknown, nodes: readonly string[]): string[] =>
  nodes.filter((node) => node !== START && (setting === "*" || (Array.isArray(setting) && setting.includes(node))));

/** Where `interruptBefore` and `interruptAfter` have a graph stop at this checkpoint, if anywhere. */
export function stopsOf(
  settings: { interruptBefore?: unknown; interruptAfter?: unknown } | undefined,
  { next, wrote }: Pick<Saved, "next" | "wrote">,
): Stops | undefined {
  if (!settings) return undefined;
  const stops = { before: names(settings.interruptBefore, next), after: names(settings.interruptAfter, wrote) };
  return stops.before.length + stops.after.length > 0 ? stops : undefined;
}

/** The breakpoints at the current checkpoints. */
export function breakpoints(topology: Topology, state: GraphState): { id: string; value: Stops }[] {
  return state.namespaces().flatMap((namespace) => {
    const saved = state.saved(namespace);
    if (!saved || (namespace === ROOT && saved.next.length === 0) || !state.isLive(namespace)) return [];
    const known = graphAt(topology, namespace);
    const stops = stopsOf(known, saved) ?? saved.stops;
    if (!stops) return [];
    const named = (nodes: string[]): string[] =>
      nodes.map((node) => (known ? node : [...nodePathOf(namespace), node].join("/")));
    return [{ id: stopId(saved.id), value: { before: named(stops.before), after: named(stops.after) } }];
  });
}
