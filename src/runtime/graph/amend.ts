import type { RunnableConfig } from "@langchain/core/runnables";
import { Command, type Send } from "@langchain/langgraph";
import type { Amendment, GraphState, Values } from "./graph-state.ts";
import { SENDS, START, TRIGGER } from "./internals.ts";
import { type Graph, graphAt, type Topology } from "./topology.ts";

const hasConditionalEdges = (graph: Graph, node: string): boolean =>
  Object.keys(graph.builder?.branches[node] ?? {}).length > 0;

const hasEdges = (graph: Graph, node: string): boolean =>
  hasConditionalEdges(graph, node) || [...(graph.builder?.allEdges ?? [])].some(([from]) => from === node);

/** Applies a fork's `--update` as the nodes that wrote the checkpoint, whose edges then choose the way again. */
export async function amend(
  root: Graph,
  topology: Topology,
  state: GraphState,
  amendment: Amendment,
  config: RunnableConfig,
): Promise<void> {
  const { namespace, update } = amendment;
  const found = state.find(namespace);
  const graph = graphAt(topology, namespace);
  if (!found) return;
  const writers = found.saved.wrote.length > 0 ? found.saved.wrote : [START];
  if (update === undefined && !writers.some((node) => graph && hasConditionalEdges(graph, node))) return;

  // A node that chose successors by returning a `Command` cannot be asked again. Beside edges, those are its `ends`.
  const sends = [found.values[SENDS] ?? []].flat(2) as Send[];
  const triggered = found.saved.next.filter((node) => Object.hasOwn(found.values, TRIGGER + node));
  const commander = writers.find((node) => graph?.builder && !hasEdges(graph, node));
  const unclaimed = new Set<string | Send>([...triggered, ...sends]);
  const chosenBy = (node: string): (string | Send)[] => {
    const ends = (graph && !hasConditionalEdges(graph, node) && graph.builder?.nodes[node]?.ends) || [];
    const isOwn = (target: string | Send): boolean =>
      node === commander || ends.includes(typeof target === "string" ? target : target.node);
    return [...unclaimed].filter((target) => isOwn(target) && unclaimed.delete(target));
  };
  const updates = writers.map((asNode, index) => {
    const values = ((index === 0 && update) || {}) as Values;
    const goto = chosenBy(asNode);
    return { asNode, values: goto.length > 0 ? new Command({ update: values, goto }) : values };
  });
  const configurable = { ...config.configurable, checkpoint_ns: namespace, checkpoint_id: found.saved.id };
  await root.bulkUpdateState({ ...config, configurable }, [{ updates }]);
}
