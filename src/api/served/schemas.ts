import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { isInteropZodSchema } from "@langchain/core/utils/types";
import {
  getConfigTypeSchema,
  getInputTypeSchema,
  getOutputTypeSchema,
  getUpdateTypeSchema,
} from "@langchain/langgraph/zod/schema";
import type { Graph } from "../../runtime/graph/topology.ts";

interface StateSchema {
  getJsonSchema?(): unknown;
  getInputJsonSchema?(): unknown;
}

type Definitions = Partial<Record<`_${"schema" | "input" | "output"}RuntimeDefinition`, StateSchema>> & {
  _configRuntimeSchema?: unknown;
};

/** Null where the graph has none, or JSON Schema has no form for it. */
function orNull(make: () => unknown): unknown {
  try {
    return make() ?? null;
  } catch {
    return null;
  }
}

/** The JSON Schemas of a graph that was declared with zod or `StateSchema`. An `Annotation` has only types, which are gone. */
export function schemasOf(graph: Graph): Record<"input" | "output" | "state" | "config", unknown> {
  const builder = (graph.builder ?? {}) as Definitions;
  const { _schemaRuntimeDefinition: state, _inputRuntimeDefinition: input, _configRuntimeSchema: config } = builder;
  return {
    input: orNull(() => input?.getInputJsonSchema?.() ?? state?.getInputJsonSchema?.() ?? getInputTypeSchema(graph)),
    output: orNull(() => builder._outputRuntimeDefinition?.getJsonSchema?.() ?? getOutputTypeSchema(graph)),
    state: orNull(() => state?.getJsonSchema?.() ?? getUpdateTypeSchema(graph)),
    config: orNull(() => getConfigTypeSchema(graph) ?? (isInteropZodSchema(config) ? toJsonSchema(config) : null)),
  };
}
