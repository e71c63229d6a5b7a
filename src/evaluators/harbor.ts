// The Harbor CLI runs a trial of the user's own Python agent, as a job of one trial.
import { existsSync, realpathSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { z } from "zod";
import { InputError } from "../base/errors.ts";
import { withoutSecrets } from "../base/secrets.ts";
import type { ExecResult } from "../sandbox/sandbox.ts";
import type { BlobReader } from "../store/blobs.ts";
import { readHarborTrial, trialFoldersIn } from "../traces/harbor-trial.ts";
import { isOutsideFault } from "../traces/harbor-verdict.ts";
import type { Trace } from "../traces/trace-file.ts";
import { restoreTree } from "../workspace/restore.ts";
import { type Evaluator, NO_MODEL } from "./evaluator.ts";
import { type Attempt, noVerdict, outOfTime, outsideRunner } from "./outside/attempt.ts";
import { inScratch, lastWords, type OutsideOptions, runOutside } from "./outside/run.ts";
import { OUTSIDE, outsideSetup, readTable, timeout } from "./outside/setup.ts";
import { harborTasks, storeTasks } from "./outside/tasks.ts";

const globs = z.union([z.string().transform((one) => [one]), z.array(z.string())]).default([]);

const harborTable = z.strictObject({
  program: z.string().min(1).default("harbor"),
  python: z.string().min(1).optional(),
  agent: z
    .string()
    .regex(/^[\p{L}_][\p{L}\d_.]*:[\p{L}_][\p{L}\d_]*$/u, "give it as module:Class")
    .default("agent:Agent"),
  dataset: z.string().min(1).optional(),
  registry_path: z.string().min(1).optional(),
  include: globs,
  exclude: globs,
  environment: z.string().min(1).default("docker"),
  args: z.array(z.string()).default([]),
  timeout: timeout(4 * 3_600),
});

/** `cwd` is the folder in which the run was started, so that relative paths mean the same to every worker. */
type HarborSettings = { kind: "harbor"; cwd: string } & z.output<typeof harborTable>;

const IMPORT_SECONDS = 60;
const DOWNLOAD_SECONDS = 1_800;
const JOB = "job";

/** These decide what a job runs and where it reports, which must be one trial of the candidate. */
const OUR_FLAGS = new Set(
  `-a --agent --agent-import-path -m --model -e --env -p --path -d --dataset -t --task -i --include-task-name
   -x --exclude-task-name -l --n-tasks -k --n-attempts -n --n-concurrent -o --jobs-dir --job-name --launch`.split(
    /\s+/,
  ),
);

/** A copy of the module that is installed elsewhere would be scored in place of every candidate. */
const IMPORT_CHECK = `
import importlib, inspect, os, sys
from harbor.agents.base import BaseAgent
folder, module_name, class_name = sys.argv[1:]
module = importlib.import_module(module_name)
if not os.path.realpath(module.__file__ or "/").startswith(os.path.realpath(folder) + os.sep):
    sys.exit(f"{module_name} is not a module of the candidate: it comes from {module.__file__}")
agent = getattr(module, class_name)
if not (inspect.isclass(agent) and issubclass(agent, BaseAgent)):
    sys.exit(f"{class_name} is not a subclass of harbor.agents.base.BaseAgent")
if inspect.isabstract(agent):
    sys.exit(f"{class_name} does not define {', '.join(sorted(agent.__abstractmethods__))}")
print("imported")
`;

function programPath({ program, cwd }: HarborSettings): string | undefined {
  const folders = program.includes("/") ? [cwd] : (process.env.PATH ?? "").split(delimiter);
  return folders.map((folder) => resolve(folder, program)).find(existsSync);
}

/** In a virtual environment, and under uv, pipx and conda, Harbor's Python lies beside its script. */
function pythonOf(evaluator: HarborSettings): string {
  if (evaluator.python) return evaluator.python;
  const program = programPath(evaluator);
  const beside = program && join(dirname(realpathSync(program)), "python");
  return beside && existsSync(beside) ? beside : "python3";
}

function environmentFor(candidate: string | null): Record<string, string> {
  const PYTHONPATH = [candidate, process.env.PYTHONPATH].filter(Boolean).join(delimiter);
  // COLUMNS keeps Harbor from wrapping its error messages.
  return { HARBOR_TELEMETRY: "off", PYTHONDONTWRITEBYTECODE: "1", NO_COLOR: "1", COLUMNS: "400", PYTHONPATH };
}

function harbor(evaluator: HarborSettings, args: string[], options: Omit<OutsideOptions, "cwd">): Promise<ExecResult> {
  return runOutside(evaluator.program, args, { env: environmentFor(null), ...options, cwd: evaluator.cwd });
}

function checkHarbor(evaluator: HarborSettings): void {
  if (!programPath(evaluator)) {
    throw new InputError(
      "no_harbor",
      `${evaluator.program} was not found. Install Harbor (uv tool install harbor), or set program under [harbor].`,
    );
  }
  const taken = evaluator.args.find((word) => OUR_FLAGS.has(word.split("=")[0] as string));
  if (taken) {
    throw new InputError(
      "bad_config",
      `args under [harbor] cannot hold ${taken}: meta-harness sets it for each trial, from its own flags and settings.`,
    );
  }
}

/** Downloads a registry's dataset, and gives the folder that holds its tasks. */
async function downloadDataset(evaluator: HarborSettings, dataset: string, into: string): Promise<string> {
  const registry = evaluator.registry_path ? ["--registry-path", evaluator.registry_path] : [];
  const args = ["datasets", "download", "--output-dir", into, ...registry, "--", dataset];
  const ran = await harbor(evaluator, args, { timeoutMs: DOWNLOAD_SECONDS * 1_000 });
  if (ran.exitCode !== 0) throw new InputError("bad_dataset", `Harbor cannot download ${dataset}: ${lastWords(ran)}`);
  return join(into, dataset.replace(/@.*/, "").replace(/.*\//, ""));
}

/** Why the agent's class does not import in Harbor's Python, or null if it does. */
function importProblem(blobs: BlobReader, evaluator: HarborSettings, harness: string): Promise<string | null> {
  return inScratch(async (folder) => {
    await restoreTree(blobs, harness, folder);
    const python = pythonOf(evaluator);
    // -P keeps the current folder, which holds the starting harness, off the module path.
    const args = ["-P", "-c", IMPORT_CHECK, folder, ...evaluator.agent.split(":")];
    const options = { cwd: evaluator.cwd, env: environmentFor(folder), timeoutMs: IMPORT_SECONDS * 1_000 };
    const ran = await runOutside(python, args, options);
    if (ran.timedOut) return `Importing ${evaluator.agent} took more than ${IMPORT_SECONDS} s.`;
    if (ran.exitCode === 0 && ran.stdout.trimEnd().endsWith("imported")) return null;
    const lines = lastWords(ran).replaceAll(`${folder}/`, "").split("\n");
    const place = lines.findLast((line) => /^\s*File "[^/<]/.test(line))?.trim();
    return `${evaluator.agent} does not import in ${python}: ${lines.at(-1)}${place ? ` (${place})` : ""}`;
  });
}

/** Runs a job of one trial. Harbor exits 0 whatever became of it, so only the trial's own result counts. */
async function runTrial({ input, candidate, task, output, confined }: Attempt<HarborSettings>): Promise<Trace> {
  const { evaluator } = input;
  const { id: model, baseUrl } = input.model;
  const ownAgent = input.agent === "oracle" ? "oracle" : "nop";
  const args = [
    ...["run", "--path", task, "--env", evaluator.environment, "--jobs-dir", output, "--job-name", JOB],
    ...["--agent", candidate ? evaluator.agent : ownAgent],
    ...(candidate && model !== NO_MODEL ? ["--model", model] : []),
    ...["--n-attempts", "1", "--quiet", ...evaluator.args],
  ];
  const env = environmentFor(candidate);
  // Harbor's own --base-url is refused for an agent that does not declare a model connection.
  if (baseUrl) env[/^anthropic\//i.test(model) ? "ANTHROPIC_BASE_URL" : "OPENAI_BASE_URL"] = baseUrl;
  const ran = await harbor(evaluator, args, { ...confined, env, timeoutMs: evaluator.timeout * 1_000 });

  const trials = existsSync(join(output, JOB)) ? trialFoldersIn(join(output, JOB)) : [];
  const trace = trials.length === 1 ? readHarborTrial(trials[0] as string) : undefined;
  if (ran.timedOut) return outOfTime(evaluator.timeout, trace);
  // Harbor verifies an agent that an outage or a refused key stopped. Its reward then says nothing of the candidate.
  if (trace?.result.status === "failed" && isOutsideFault(trace.result))
    return noVerdict(trace.result.error ?? "", trace);
  if (trace?.result.stop) return trace;
  const found = trace?.result.error ?? `It left ${trials.length} trials where one was expected.`;
  return noVerdict(`Harbor exited ${ran.exitCode}. ${found}\n${lastWords(ran)}`, trace);
}

export const harborEvaluator: Evaluator<HarborSettings> = {
  ...OUTSIDE,
  kind: "harbor",
  usage: "harbor",
  resolve(request, { config }, base) {
    if (request.evaluator === undefined && base) return outsideSetup(base.evaluator, request, base);
    const evaluator = { kind: "harbor", cwd: process.cwd(), ...readTable("harbor", harborTable, config) } as const;
    checkHarbor(evaluator);
    return outsideSetup(evaluator, request, base);
  },
  async loadTasks({ path, limit }, { evaluator }, { blobs, note }) {
    if (path !== undefined) return storeTasks(blobs, harborTasks(path, evaluator), limit);
    const { dataset } = evaluator;
    if (dataset === undefined) {
      throw new InputError("bad_tasks", "Harbor needs tasks. Give --tasks FOLDER, or set dataset under [harbor].");
    }
    note?.(`Downloading ${dataset} with Harbor.`);
    return inScratch(async (folder) =>
      storeTasks(blobs, harborTasks(await downloadDataset(evaluator, dataset, folder), evaluator), limit),
    );
  },
  hasSolution: async () => true,
  harnessProblem: async (blobs, harness, { evaluator }) =>
    withoutSecrets(await importProblem(blobs, evaluator, harness)),
  runner: outsideRunner(runTrial),
};
