// Reads a task in Harbor's format. `evaluators/builtin/container.ts` runs it.
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { parse } from "smol-toml";
import { z } from "zod";
import { decodeText } from "../base/text.ts";
import { readToml } from "../base/toml.ts";
import type { SandboxSpec } from "../sandbox/sandbox.ts";
import type { BlobReader } from "../store/blobs.ts";
import { readTreeFile, treeEntry } from "../workspace/tree.ts";
import { badTask, checked, seconds, storeFolder, type TaskSource, taskId } from "./source.ts";
import { subtree, type Task, treeOf } from "./task.ts";

const HOST_VARIABLE = /^\$\{(\w+)(?::-(.*))?\}$/s;
const MB_IN = { K: 1 / 1024, M: 1, G: 1024 };

const variables = z.record(z.string(), z.coerce.string()).default({});
const user = z.coerce.string().optional();
const networkMode = z.enum(["public", "no-network", "allowlist"]).optional();
const size = z
  .string()
  .toUpperCase()
  .regex(/^\d+(\.\d+)?[KMG]$/, 'must be a size such as "2G"')
  .transform((text) => Math.ceil(Number.parseFloat(text) * MB_IN[text.at(-1) as keyof typeof MB_IN]));

const taskFile = z.looseObject({
  task: z.object({ name: taskId }).optional(),
  agent: z.looseObject({ timeout_sec: seconds.optional(), user, network_mode: networkMode }).prefault({}),
  verifier: z
    .looseObject({ timeout_sec: seconds.default(600), env: variables, user, network_mode: networkMode })
    .prefault({}),
  solution: z.object({ env: variables }).prefault({}),
  environment: z
    .looseObject({
      build_timeout_sec: seconds.default(600),
      docker_image: z.string().optional(),
      workdir: z.string().optional(),
      env: variables,
      cpus: z.number().positive().default(1),
      memory_mb: z.int().positive().optional(),
      memory: size.optional(),
      network_mode: networkMode,
      allow_internet: z.boolean().default(true),
    })
    .prefault({}),
});
type TaskFile = z.infer<typeof taskFile>;

/** Who runs a phase's commands, with what, and for how long. */
interface Phase {
  user?: string;
  env: Record<string, string>;
  timeoutMs?: number;
}

export interface HarborTask {
  instruction: string;
  sandbox: SandboxSpec & { image: string };
  /** The tree to build the image from, unless the task names one. */
  build: { tree: string; timeoutMs: number } | null;
  /** Files for the working folder, which a task without a Dockerfile may have. */
  files: string | null;
  tests: string;
  solution: string | null;
  agent: Phase;
  oracle: Phase;
  verifier: Phase;
}

const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));

const networkOf = ({ environment }: TaskFile): string =>
  environment.network_mode ?? (environment.allow_internet ? "public" : "no-network");

/** The settings that a trial here would silently run without. */
function unsupported(file: TaskFile): string[] {
  const { agent, verifier, solution, environment } = file;
  const set = (table: string, values: Record<string, unknown>, keys: string[]): string[] =>
    keys.filter((key) => isSet(values[key])).map((key) => table + key);
  const fromHost = Object.entries({ environment, verifier, solution }).flatMap(([table, { env }]) =>
    Object.entries(env)
      .filter(([, value]) => HOST_VARIABLE.test(value) && !value.includes(":-"))
      .map(([name]) => `${table}.env.${name} from the host`),
  );
  const ownNetwork = Object.entries({ agent, verifier })
    .filter(([, { network_mode }]) => network_mode && network_mode !== networkOf(file))
    .map(([table]) => `${table}.network_mode`);
  return [
    ...set("", file, ["steps", "artifacts"]),
    ...set("agent.", agent, ["allowed_hosts"]),
    ...set("verifier.", verifier, ["allowed_hosts", "environment", "collect"]),
    ...set("environment.", environment, ["gpus", "gpu_types", "tpu", "healthcheck", "mcp_servers", "skills_dir"]),
    ...(verifier.environment_mode === "separate" ? ["verifier.environment_mode = separate"] : []),
    ...(environment.os && environment.os !== "linux" ? [`environment.os = ${environment.os}`] : []),
    ...(networkOf(file) === "allowlist" ? ["environment.network_mode = allowlist"] : []),
    ...ownNetwork,
    ...fromHost,
  ];
}

export function harborSource(folder: string): TaskSource {
  const origin = join(folder, "task.toml");
  const file = checked(taskFile, readToml(origin), origin);
  const has = (path: string): boolean => existsSync(join(folder, path));
  const refused = [...unsupported(file), ...["environment/docker-compose.yaml"].filter(has)];
  if (refused.length > 0) {
    throw badTask(origin, `the builtin evaluator cannot honour ${refused.join(", ")}. Use --evaluator harbor.`);
  }
  const required = [
    "instruction.md",
    "tests/test.sh",
    ...(file.environment.docker_image ? [] : ["environment/Dockerfile"]),
  ];
  const missing = required.filter((path) => !has(path));
  if (missing.length > 0) throw badTask(folder, `it has no ${missing.join(" and no ")}.`);

  const id = file.task?.name ?? checked(taskId, basename(resolve(folder)), folder);
  return {
    id,
    origin,
    async store(blobs) {
      // Part of the task, unlike a .env or .git of the user's own: a task may well be about a repository.
      const tree = await storeFolder(blobs, folder, ["!/*/**/.git", "!/*/**/.env"]);
      return { id, hash: tree, tree, harbor: true };
    },
  };
}

/** Nothing of the worker's environment reaches a task, so `${NAME:-fallback}` is always its fallback. */
function filled(...tables: Record<string, string>[]): Record<string, string> {
  const entries = tables.flatMap((table) => Object.entries(table));
  return Object.fromEntries(entries.map(([name, value]) => [name, HOST_VARIABLE.exec(value)?.[2] ?? value]));
}

const withoutCanary = (text: string): string => text.replace(/^(?:\s*(?:#|<!--).*canary.*(?:\r?\n|$))+/i, "").trim();

export async function readHarborTask(blobs: BlobReader, task: Task): Promise<HarborTask> {
  const [id, tree] = [task.id, treeOf(task)];
  const read = async (path: string): Promise<string> =>
    decodeText((await readTreeFile(blobs, tree, path)) ?? Buffer.alloc(0), `Task ${id}, ${path}`);
  const file = checked(taskFile, parse(await read("task.toml")), `Task ${id}`);
  const { agent, verifier, solution, environment } = file;
  const environmentTree = await subtree(blobs, tree, "environment");
  const hasDockerfile = (await treeEntry(blobs, tree, "environment/Dockerfile")) !== undefined;
  const agentPhase = { user: agent.user, timeoutMs: agent.timeout_sec && agent.timeout_sec * 1000 };
  return {
    instruction: withoutCanary(await read("instruction.md")),
    sandbox: {
      mode: "docker",
      image: environment.docker_image ?? `meta-harness-task:${environmentTree?.slice(0, 16)}`,
      workdir: environment.workdir,
      network: networkOf(file) === "public",
      limits: { cpus: environment.cpus, memoryMb: environment.memory_mb ?? environment.memory ?? 2048 },
    },
    build:
      environmentTree && !environment.docker_image
        ? { tree: environmentTree, timeoutMs: environment.build_timeout_sec * 1000 }
        : null,
    files: hasDockerfile ? null : environmentTree,
    tests: (await subtree(blobs, tree, "tests")) as string,
    solution: await subtree(blobs, tree, "solution"),
    agent: { ...agentPhase, env: filled(environment.env) },
    oracle: { ...agentPhase, env: filled(environment.env, solution.env) },
    verifier: {
      user: verifier.user,
      env: filled(environment.env, verifier.env),
      timeoutMs: verifier.timeout_sec * 1000,
    },
  };
}
