import type { RunnableConfig } from "@langchain/core/runnables";
import { Command, type Send } from "@langchain/langgraph";
import { type Amendment, type GraphState, SENDS, START, type Values } from "./graph-state.ts";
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

  // A node without edges chose its successors by returning a `Command`, and cannot be asked again.
  const sends = [found.values[SENDS] ?? []].flat(2) as Send[];
  const triggered = found.saved.next.filter((node) => Object.hasOwn(found.values, `branch:to:${node}`));
  const commander = writers.find((node) => graph?.builder && !hasEdges(graph, node));
  const updates = writers.map((asNode, index) => {
    const values = ((index === 0 && update) || {}) as Values;
    return {
      asNode,
      values: asNode === commander ? new Command({ update: values, goto: [...triggered, ...sends] }) : values,
    };
  });
  const configurable = { ...config.configurable, checkpoint_ns: namespace, checkpoint_id: found.saved.id };
  await root.bulkUpdateState({ ...config, configurable }, [{ updates }]);
}
