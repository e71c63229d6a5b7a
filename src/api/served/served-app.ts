// A LangGraph app behind the Agent Server's API. A thread is one of our runs, what the API calls a run is a turn of that
// thread, and an assistant is a graph with a stored config. The files beside this one hold each resource's operations,
// which all ask the project's auth handlers first.
import type { RunnableConfig } from "@langchain/core/runnables";
import type { IndexConfig } from "@langchain/langgraph-checkpoint";
import { InputError } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import type { WorkflowRef } from "../../runtime/client-api.ts";
import { type Graph, topologyOf } from "../../runtime/graph/topology.ts";
import { type BlobRow, toBlobRow } from "../../store/operations/blobs.ts";
import type { Store } from "../../store/store.ts";
import { loadApp } from "../app.ts";
import type { AppClient } from "../client.ts";
import { type AuthHandlers, handlersOf } from "./caller.ts";

export interface ServedGraph {
  workflow: WorkflowRef;
  description: string | undefined;
  /** The export: a graph, or a function that makes one from a config. */
  exported: object;
}

export interface ServedApp {
  client: AppClient;
  store: Store;
  graphs: Map<string, ServedGraph>;
  /** The one bundle of all graphs, as it was when the server started. */
  code: BlobRow[];
  auth: AuthHandlers | undefined;
  index: IndexConfig | undefined;
  startedAt: number;
  /** Told of each turn that is queued, so that a worker is found for it. */
  onQueued(branch: { runId: string; branchId: string }): void;
}

export async function serveApp(client: AppClient, file: string, onQueued: ServedApp["onQueued"]): Promise<ServedApp> {
  const app = await loadApp(client, file);
  const blobs = new Map(app.blobs.map((bytes) => [hashOf(bytes), bytes]));
  const reader = { get: async (hashes: readonly string[]) => hashes.map((hash) => blobs.get(hash) as Buffer) };
  const graphs = new Map<string, ServedGraph>();
  for (const [id, workflow] of app.graphs) {
    const { workflow: exported } = await client.loadCode(workflow, reader);
    graphs.set(id, { workflow, exported, description: app.descriptions.get(id) });
  }
  return {
    client,
    store: client.store,
    graphs,
    code: [...blobs].map(([hash, bytes]) => toBlobRow(hash, bytes)),
    auth: app.auth === undefined ? undefined : handlersOf(app.auth, file),
    index: app.index,
    startedAt: Date.now(),
    onQueued,
  };
}

export function servedGraph({ graphs }: ServedApp, graphId: unknown): ServedGraph {
  const found = graphs.get(graphId as string);
  if (found) return found;
  const served = [...graphs.keys()].join(", ");
  throw new InputError("unknown_graph", `Graph ${JSON.stringify(graphId)} not found. The server has: ${served}.`);
}

/** A copy of the compiled graph, to look at. Only workers run one. */
export async function compiledGraph(app: ServedApp, graphId: unknown, config: RunnableConfig): Promise<Graph> {
  const { root } = await topologyOf(servedGraph(app, graphId).exported, { configurable: {}, ...config });
  return root.withConfig({}) as Graph;
}

export const timeOf = (ms: number): string => new Date(ms).toISOString();
