import { z } from "zod";
import { InputError } from "../../base/errors.ts";
import { hasSearchState } from "../../search/state.ts";
import type { Branch, BranchSummary } from "../../store/records.ts";
import { BUILTINS } from "../builtins.ts";
import type { AppClient } from "../client.ts";
import { CONFIG_FILE, type ProjectConfig } from "../config.ts";
import { type LoopSpec, STEERING_FIELDS } from "../loop-spec.ts";
import { shapeOfField } from "../parse-spec.ts";
import { only, parsed } from "./input.ts";
import {
  HARNESS_SEARCH,
  MOCK_LOOP,
  type RegisteredWorkflow,
  type Registrations,
  readRegistrations,
  runsFileOf,
} from "./registrations.ts";

const MAX_HINT_LENGTH = 10_000;

const { hint, ...counts } = STEERING_FIELDS;

/** Named as in a search's state, so that one shape serves for starting and for forking. */
const steering = {
  ...Object.fromEntries(
    Object.entries(counts).map(([name, field]) => [
      name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`),
      shapeOfField(field).optional().describe(field.help),
    ]),
  ),
  hint: z.string().max(MAX_HINT_LENGTH).optional().describe(hint.help),
};

const asSpec = (config: object): LoopSpec =>
  Object.fromEntries(
    Object.entries(config).map(([key, value]) => [key.replace(/_(.)/g, (_, first) => first.toUpperCase()), value]),
  );

export const CAPS = {
  max_cost: z.number().min(0).optional().describe("The run's spend cap in US dollars"),
  max_tokens: z.int().min(0).optional().describe("The run's cap on tokens"),
};

const runName = z.string().optional();

const MockConfig = only({
  ...steering,
  mock_delay: z.number().min(0).max(3_600).optional().describe("Seconds that each made-up benchmark takes"),
  run_name: runName,
});

type Caps = z.output<z.ZodObject<typeof CAPS>>;

export interface Workload {
  name: string;
  description: string;
  config: z.ZodType;
  /** The state keys that a fork may change. */
  mods: string[];
  start(config: unknown, runName: string | undefined): Promise<Branch>;
}

/**
 * All that a caller may start or change. Everything is an allow-list: a built-in's state and settings name
 * commands, images, paths, servers and trees of code, and none of those may come from a request.
 */
export class Workloads {
  readonly all: Workload[];
  private readonly registered: Registrations;
  private readonly searchMods;

  constructor(
    private readonly client: AppClient,
    private readonly project: ProjectConfig,
    /** The flags of `loop`, as the config sets them. */
    private readonly search: LoopSpec,
  ) {
    this.registered = readRegistrations(project);
    // Another provider's model would send that provider's key to the run's base URL.
    const models = new Set([search.model ?? "scripted", ...this.registered.models]);
    this.searchMods = only({ ...steering, model: z.enum([...models]).optional() });
    const own = [...this.registered.workflows].map(([name, workflow]) => this.workflowWorkload(name, workflow));
    this.all = [this.mockLoop(), this.harnessSearch(), ...own];
  }

  async start(name: string, config: unknown, runName: string | undefined): Promise<Branch> {
    const workload = this.all.find((candidate) => candidate.name === name);
    if (!workload) {
      throw new InputError(
        "unknown_workload",
        `No workload is called ${JSON.stringify(name)}. Choose one of: ${this.all.map((one) => one.name).join(", ")}. ` +
          `Others are registered in the server's ${CONFIG_FILE}.`,
      );
    }
    return workload.start(config, runName).catch((cause: unknown) => {
      if ((cause as InputError).code !== "run_name_in_use") throw cause;
      throw new InputError("run_name_in_use", "A run of that name exists. Resume it, or give another run_name.");
    });
  }

  checkMods({ workflow }: BranchSummary, mods: Record<string, unknown>): void {
    const keys = Object.keys(mods);
    if (keys.length === 0) return;
    if (hasSearchState(workflow)) {
      parsed(this.searchMods, mods, "mods", "mod_not_allowed");
      return;
    }
    if (BUILTINS.some(({ name }) => name === workflow)) {
      throw new InputError(
        "mod_not_allowed",
        `The state of a ${workflow} branch decides what is run, so only the command line can change it. Fork it without mods.`,
      );
    }
    const allowed = [...this.registered.workflows.values()].flatMap((one) =>
      runsFileOf(one, workflow) ? one.mods : [],
    );
    const refused = keys.find((key) => !allowed.some((path) => key === path || key.startsWith(`${path}.`)));
    if (refused === undefined) return;
    throw new InputError(
      "mod_not_allowed",
      `The server allows no mod of ${JSON.stringify(refused.slice(0, 60))} in ${workflow}; it allows ${allowed.join(", ") || "none"}. ` +
        `Keys are listed under mods, in the workload's table of the server's ${CONFIG_FILE}.`,
    );
  }

  /** The caps in the server's config are ceilings. */
  checkCaps({ max_cost, max_tokens }: Caps): void {
    const caps = [
      ["max_cost", max_cost, this.search.maxCost],
      ["max_tokens", max_tokens, this.search.maxTokens],
    ] as const;
    for (const [key, asked = 0, ceiling = Number.POSITIVE_INFINITY] of caps) {
      if (asked <= ceiling) continue;
      throw new InputError(
        "cap_not_allowed",
        `The server allows a ${key} of at most ${ceiling}. A person can go higher with: meta-harness resume`,
      );
    }
  }

  private mockLoop(): Workload {
    return {
      name: MOCK_LOOP,
      description: "A harness search on made-up scores, for trying the runtime. A fixture: it measures nothing.",
      config: MockConfig,
      mods: Object.keys(this.searchMods.shape),
      start: (config, runName) => {
        const { mock_delay, run_name, ...chosen } = parsed(MockConfig, config ?? {}, "config");
        return this.startSearch({
          ...asSpec(chosen),
          mockBench: true,
          mockDelay: mock_delay,
          runName: runName ?? run_name,
        });
      },
    };
  }

  private harnessSearch(): Workload {
    const schema = only({ ...this.searchMods.shape, ...CAPS, run_name: runName });
    return {
      name: HARNESS_SEARCH,
      description: "A harness search with the server's own tasks, harness, model and proposer. It may spend money.",
      config: schema,
      mods: Object.keys(this.searchMods.shape),
      start: (config, runName) => {
        const { max_cost, max_tokens, run_name, ...chosen } = parsed(schema, config ?? {}, "config");
        this.checkCaps({ max_cost, max_tokens });
        const { maxCost, maxTokens } = this.search;
        const caps = { maxCost: max_cost ?? maxCost, maxTokens: max_tokens ?? maxTokens };
        return this.startSearch({ ...this.search, ...asSpec(chosen), ...caps, runName: runName ?? run_name });
      },
    };
  }

  private workflowWorkload(name: string, workflow: RegisteredWorkflow): Workload {
    const { file, description = `The workflow ${file}.`, mods, step_timeout, ...options } = workflow;
    const stepTimeoutMs = step_timeout && Math.ceil(step_timeout * 1_000);
    return {
      name,
      description,
      config: z.unknown().describe("The workflow's input"),
      mods,
      start: async (input, runName) => {
        // LangGraph takes any object with this key for a Command, which could set any state and jump to any node.
        if (Object.hasOwn(Object(input), "lg_name"))
          throw new InputError("bad_request", 'config: the key "lg_name" cannot be set. Give plain input.');
        const { startWorkflow } = await import("../start-workflow.ts");
        const sandbox = options.sandbox ?? this.search.sandbox;
        const image = options.image ?? (options.sandbox ? undefined : this.search.image);
        return startWorkflow(this.client, file, input, { ...options, sandbox, image, stepTimeoutMs, runName });
      },
    };
  }

  private async startSearch(options: LoopSpec): Promise<Branch> {
    const { loopRequest } = await import("../loop.ts");
    // Keys are the workers' business, so the server need not have one.
    const queued = { ...options, detach: true, fresh: false };
    return this.client.start(
      await loopRequest(this.client, queued, { config: this.project, database: this.client.location }),
    );
  }
}
