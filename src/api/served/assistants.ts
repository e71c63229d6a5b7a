import { randomUUID } from "node:crypto";
import { v5 as nameUuid } from "@langchain/core/utils/uuid";
import { InputError } from "../../base/errors.ts";
import {
  type AssistantRow,
  addVersion,
  createAssistant,
  deleteAssistant,
  listAssistants,
  listVersions,
  useVersion,
} from "../../store/operations/assistants.ts";
import type { Caller } from "./caller.ts";
import { contains, type Metadata } from "./labels.ts";
import { type ServedApp, servedGraph, timeOf } from "./served-app.ts";

export interface ApiConfig extends Metadata {
  configurable?: Metadata;
  tags?: string[];
  recursion_limit?: number;
}

interface Fields {
  graph_id: string;
  config: ApiConfig;
  context: unknown;
  metadata: Metadata;
  name: string;
  description: string | null;
}

export interface Assistant extends Fields {
  assistant_id: string;
  version: number;
  created_at: string;
  updated_at: string;
}

export interface AssistantQuery {
  graph_id?: string;
  name?: string;
  metadata?: Metadata;
  sort_by?: "assistant_id" | "graph_id" | "name" | "created_at" | "updated_at";
  sort_order?: "asc" | "desc";
}

/** LangGraph's servers derive a graph's assistant id from this, and front ends keep those ids. */
const GRAPH_ID_NAMESPACE = "6ba7b821-9dad-11d1-80b4-00c04fd430c8";

const toAssistant = ({ id, version, fields, created_at, updated_at }: AssistantRow): Assistant => ({
  assistant_id: id,
  version,
  ...(JSON.parse(fields) as Fields),
  created_at: timeOf(created_at),
  updated_at: timeOf(updated_at),
});

const unknownAssistant = (id: string): InputError =>
  new InputError("unknown_assistant", `No assistant or graph is called ${JSON.stringify(id.slice(0, 100))}.`);

export class Assistants {
  /** Each graph's own. They are not stored, so that they follow `langgraph.json` and no user can change another's default. */
  private readonly ofGraphs: Assistant[];

  constructor(private readonly app: ServedApp) {
    this.ofGraphs = [...app.graphs].map(([id, { description = null }]) => ({
      assistant_id: nameUuid(id, GRAPH_ID_NAMESPACE),
      version: 1,
      ...{ graph_id: id, config: {}, context: {}, metadata: { created_by: "system" }, name: id, description },
      created_at: timeOf(app.startedAt),
      updated_at: timeOf(app.startedAt),
    }));
  }

  /** `id` may be a graph's name. */
  async get(caller: Caller, id: string, action = "read", value: Metadata = {}): Promise<Assistant> {
    const found = this.ofGraph(id) ?? (await this.stored(id));
    const filter = await caller.permit(
      `assistants:${action}`,
      Object.assign(value, { assistant_id: found?.assistant_id ?? id }),
    );
    if (!found || !filter.admits(found.metadata)) throw unknownAssistant(id);
    return found;
  }

  /** Anyone may run a graph. A stored assistant's config is for those who may read it. */
  async toRun(caller: Caller, id: string): Promise<Assistant> {
    return this.ofGraph(id) ?? this.get(caller, id);
  }

  async search(caller: Caller, query: AssistantQuery): Promise<Assistant[]> {
    const { graph_id, name = "", metadata, sort_by = "created_at", sort_order = "desc" } = query;
    const filter = await caller.permit("assistants:search", structuredClone({ graph_id, metadata }));
    const sign = sort_order === "asc" ? 1 : -1;
    return [...this.ofGraphs, ...(await this.app.store.read(listAssistants)).map(toAssistant)]
      .filter(
        (one) => (graph_id ?? one.graph_id) === one.graph_id && one.name.toLowerCase().includes(name.toLowerCase()),
      )
      .filter((one) => filter.admits(one.metadata) && contains(one.metadata, metadata ?? {}))
      .sort((a, b) => sign * a[sort_by].localeCompare(b[sort_by]));
  }

  async create(
    caller: Caller,
    given: Partial<Fields> & { graph_id: string; assistant_id?: string; if_exists?: string },
  ): Promise<Assistant> {
    const { assistant_id = randomUUID(), if_exists = "raise", graph_id } = given;
    const { config = {}, context = {}, metadata = {}, name = "Untitled", description = null } = given;
    servedGraph(this.app, graph_id);
    const value = { assistant_id, if_exists, graph_id, config, context, metadata, name, description };
    const filter = await caller.permit("assistants:create", value);
    const fields = JSON.stringify({ graph_id, config, context, metadata: value.metadata, name, description });
    const isNew =
      !this.ofGraph(assistant_id) && (await this.app.store.write(createAssistant, assistant_id, randomUUID(), fields));
    const found = this.ofGraph(assistant_id) ?? (await this.stored(assistant_id));
    if (found && (isNew || (if_exists === "do_nothing" && filter.admits(found.metadata)))) return found;
    throw new InputError("already_exists", "Assistant already exists");
  }

  async update(caller: Caller, id: string, changes: Partial<Fields>): Promise<Assistant> {
    if (changes.graph_id !== undefined) servedGraph(this.app, changes.graph_id);
    const value = { ...changes, metadata: changes.metadata ?? {} };
    const { assistant_id } = await this.changeable(caller, id, "update", value);
    await this.app.store.write(addVersion, assistant_id, randomUUID(), (text) => {
      const before: Fields = JSON.parse(text);
      return JSON.stringify({ ...before, ...changes, metadata: { ...before.metadata, ...value.metadata } });
    });
    return this.reread(assistant_id);
  }

  async versions(caller: Caller, id: string, metadata: Metadata = {}): Promise<Omit<Assistant, "updated_at">[]> {
    const current = await this.get(caller, id);
    const rows = await this.app.store.read(listVersions, current.assistant_id);
    const versions = rows.length > 0 ? rows.map((row) => toAssistant({ ...row, updated_at: 0 })) : [current];
    return versions.filter((one) => contains(one.metadata, metadata)).map(({ updated_at: _, ...version }) => version);
  }

  async setLatest(caller: Caller, id: string, version: number): Promise<Assistant> {
    const { assistant_id } = await this.changeable(caller, id, "update", { version });
    if (!(await this.app.store.read(listVersions, assistant_id)).some((row) => row.version === version))
      throw new InputError("unknown_assistant", `Assistant ${assistant_id} has no version ${version}.`);
    await this.app.store.write(useVersion, assistant_id, version);
    return this.reread(assistant_id);
  }

  async delete(caller: Caller, id: string): Promise<string> {
    const { assistant_id } = await this.changeable(caller, id, "delete", {});
    await this.app.store.write(deleteAssistant, assistant_id);
    return assistant_id;
  }

  private async changeable(caller: Caller, id: string, action: string, value: Metadata): Promise<Assistant> {
    const found = await this.get(caller, id, action, value);
    if (!this.ofGraph(id)) return found;
    throw new InputError(
      "graph_assistant",
      "A graph's own assistant follows langgraph.json. Create another to change.",
    );
  }

  private ofGraph(id: string): Assistant | undefined {
    return this.ofGraphs.find((one) => one.graph_id === id || one.assistant_id === id);
  }

  private async stored(id: string): Promise<Assistant | undefined> {
    if (!/^[\da-f-]{36}$/.test(id)) return undefined;
    return (await this.app.store.read(listAssistants, id)).map(toAssistant)[0];
  }

  private async reread(id: string): Promise<Assistant> {
    return (await this.stored(id)) ?? Promise.reject(unknownAssistant(id));
  }
}
