// A LangGraph project as a whole, for the server: every graph of its `langgraph.json`, with its auth and store index.
import type { IndexConfig } from "@langchain/langgraph-checkpoint";
import { InputError } from "../base/errors.ts";
import type { CodeRef } from "../runtime/client-api.ts";
import { splitTarget, workflowIn } from "../runtime/code/store-code.ts";
import type { LoadedCode } from "../runtime/ports.ts";
import type { AppClient } from "./client.ts";
import { blobsOfCode, buildFile } from "./start-workflow.ts";

export interface App {
  /** The absolute path of `langgraph.json`, and its folder. */
  file: string;
  root: string;
  /** By id. All share one tree of code. */
  graphs: Map<string, CodeRef>;
  descriptions: Map<string, string | undefined>;
  /** That tree's blobs, which a run must hold before it can name one of the graphs. */
  blobs: Buffer[];
  /** The project's `Auth` from `@langchain/langgraph-sdk/auth`. */
  auth: object | undefined;
  index: IndexConfig | undefined;
}

/** Applies the project's `env` to this process, bundles its code and runs its top level. */
export async function loadApp(client: AppClient, path: string, include?: readonly string[]): Promise<App> {
  const { entry } = splitTarget(path);
  const built = await buildFile(entry, include);
  if (!built.graphs) throw new InputError("bad_app", `${path} is no langgraph.json.`);
  const graphs = new Map([...built.graphs.keys()].map((id) => [id, workflowIn(built, id)]));
  let code: LoadedCode | undefined;
  for (const graph of graphs.values()) code = await client.loadCode(graph, blobsOfCode(built));
  const blobs = [...built.blobs.values()];
  return {
    file: entry,
    root: built.root,
    graphs,
    descriptions: built.graphs,
    blobs,
    auth: code?.auth,
    index: code?.index,
  };
}
