import { existsSync } from "node:fs";
import { basename, relative } from "node:path";
import { z } from "zod";
import { InputError } from "../../base/errors.ts";
import { SANDBOX_CHOICES } from "../../sandbox/sandbox.ts";
import { CONFIG_FILE, type ProjectConfig } from "../config.ts";
import { jsonObject, only, parsed } from "./input.ts";

export const MOCK_LOOP = "mock-loop";
export const HARNESS_SEARCH = "harness-search";

const names = z.array(z.string().min(1)).default([]);

const Workflow = only({
  file: z.string(),
  description: z.string().optional(),
  mods: names,
  config: jsonObject.optional(),
  workspace: z.string().optional(),
  sandbox: z.enum(SANDBOX_CHOICES).optional(),
  image: z.string().optional(),
  include: names,
  step_timeout: z.number().positive().optional(),
});

export type RegisteredWorkflow = z.output<typeof Workflow>;

/** The `[workloads.NAME]` tables of the config. */
export interface Registrations {
  workflows: Map<string, RegisteredWorkflow>;
  /** The models that a caller may choose for a search. */
  models: string[];
}

function tableOf<Schema extends z.ZodType>(schema: Schema, table: unknown, name: string): z.output<Schema> {
  const where = `${CONFIG_FILE}, [workloads.${name}]`;
  // As elsewhere in the file, a key may be spelt like a flag.
  const entries = Object.entries(parsed(jsonObject, table, where, "bad_config"));
  const settings = entries.map(([key, value]) => [key.toLowerCase().replaceAll("-", "_"), value]);
  return parsed(schema, Object.fromEntries(settings), where, "bad_config");
}

export function readRegistrations(config: ProjectConfig): Registrations {
  const tables = parsed(jsonObject, config.workloads ?? {}, `${CONFIG_FILE}, workloads`, "bad_config");
  const { [HARNESS_SEARCH]: search = {}, ...own } = tables;
  const workflows = new Map<string, RegisteredWorkflow>();
  for (const [name, table] of Object.entries(own)) {
    if (name === MOCK_LOOP)
      throw new InputError("bad_config", `${CONFIG_FILE}: the workload ${name} is built in. Choose another name.`);
    const workflow = tableOf(Workflow, table, name);
    if (!existsSync(workflow.file) && !existsSync(workflow.file.replace(/:[\w$]+$/, "")))
      throw new InputError("bad_config", `${CONFIG_FILE}, [workloads.${name}]: there is no file ${workflow.file}.`);
    workflows.set(name, workflow);
  }
  return { workflows, models: tableOf(only({ models: names }), search, HARNESS_SEARCH).models };
}

/** `label` is a branch's `workflow`: a path from the project's folder, or the name of a file outside it, then any export. */
export function runsFileOf({ file }: RegisteredWorkflow, label: string): boolean {
  const inside = relative(".", file);
  const target = (inside.startsWith("..") ? basename(file) : inside).replace(/:default$/, "");
  return label === target || (!file.includes(":") && label.startsWith(`${target}:`));
}
