// What a program's sandbox is given of this host, and what it is kept from. The same on rows and on tasks with a workspace.
import { existsSync, readdirSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { InputError } from "../../base/errors.ts";
import type { ModelSpec } from "../../model/spec.ts";
import { isWithin, realPaths } from "../../sandbox/mounts.ts";
import type { Access } from "../../sandbox/sandbox.ts";
import { scratchRoot } from "../../sandbox/scratch.ts";
import {
  type Conditions,
  type HarnessLayout,
  NO_MODEL,
  type Preparation,
  type Setup,
  type SetupRequest,
} from "../evaluator.ts";

/** A project's own files, in the folder where a run starts. */
const OF_THE_PROJECT = ["meta-harness.toml", "runs", ".meta-harness", ".env"];
/** With one of these, a program could go round the gateway or read the store. */
const RESERVED_VARIABLE = /^((OPENAI|ANTHROPIC)_(API_KEY|AUTH_TOKEN|BASE_URL|API_BASE)|META_HARNESS_\w+)$/;

/** Paths are absolute. */
export interface Grants {
  /** Where the run was started, and so where its virtual environment and `node_modules` are. */
  project: string;
  /** The user's own folder of the harness. */
  home: string;
  /** Never part of a harness, and never shown to a program. */
  hidden: string[];
  mounts: string[];
  /** Names only: each worker reads its own environment. */
  env: string[];
  allowModels: string[];
}

export function privatePaths({ tasks, holdout }: SetupRequest, { database }: Preparation): string[] {
  const given = [tasks, holdout].filter((path) => path !== undefined && existsSync(path)) as string[];
  const store = database?.startsWith("/") ? ["", "-wal", "-shm"].map((ending) => database + ending) : [];
  return [...OF_THE_PROJECT, ...given, ...store].map((path) => resolve(path));
}

/** Installed packages are mounted, not stored. */
export function packagesIn(home: string): string[] {
  const names = statSync(home, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(home) : [];
  const isEnvironment = (name: string): boolean =>
    ["pyvenv.cfg", "conda-meta"].some((mark) => existsSync(join(home, name, mark)));
  return names.filter((name) => name === "node_modules" || isEnvironment(name)).map((name) => join(home, name));
}

export const layoutOf = ({ evaluator: { home, hidden } }: { evaluator: Grants }): HarnessLayout => ({
  defaultPath: home,
  leftOut: [...hidden, ...packagesIn(home)],
});

export const conditionsOf = ({ sandbox }: Pick<Setup, "sandbox">): Conditions => ({
  sandbox: sandbox.mode,
  fixture: false,
  isolated: sandbox.mode !== "subprocess",
});

export function grantsOf(request: SetupRequest, earlier?: Grants): Pick<Grants, "mounts" | "env" | "allowModels"> {
  const either = (given: readonly string[] | undefined, before: string[] = []): string[] =>
    given?.length ? [...new Set(given)] : before;
  return {
    mounts: either(
      request.mount?.map((path) => resolve(path)),
      earlier?.mounts,
    ),
    env: either(request.env, earlier?.env),
    allowModels: either(request.allowModel, earlier?.allowModels),
  };
}

function mountProblem(mount: string, hidden: readonly string[]): string | undefined {
  const [real] = realPaths([mount]);
  if (real === undefined) return "it does not exist";
  const shown = realPaths([...hidden, scratchRoot()]).find((path) => isWithin(path, real) || isWithin(real, path));
  return shown && `it would show ${relative(".", shown)}, which a candidate may not read. Mount a narrower path`;
}

function variableProblem(name: string, detach: boolean | undefined): string | undefined {
  if (!/^[A-Za-z_]\w*$/.test(name)) return "give only a name, and set its value in the environment or in .env";
  if (RESERVED_VARIABLE.test(name))
    return "it stays outside the sandbox. A program reaches --model through the gateway";
  return process.env[name] === undefined && !detach ? "it is not set" : undefined;
}

/** Throws `InputError`. */
export function checkGrants(grants: Grants, { model, detach }: { model: ModelSpec; detach?: boolean }): void {
  for (const mount of grants.mounts) {
    const problem = mountProblem(mount, grants.hidden);
    if (problem) throw new InputError("bad_mount", `--mount ${mount}: ${problem}.`);
  }
  for (const name of grants.env) {
    const problem = variableProblem(name, detach);
    if (problem) throw new InputError("bad_env", `--env ${name.replace(/=.*/s, "=…")}: ${problem}.`);
  }
  if (grants.allowModels.length > 0 && model.id === NO_MODEL) {
    throw new InputError("bad_model", "--allow-model adds to the models of one server. Give --model too.");
  }
}

export function grantedEnv({ env }: Grants): Record<string, string> {
  return Object.fromEntries(
    env.map((name) => {
      const value = process.env[name];
      if (value === undefined) throw new InputError("bad_env", `The program needs ${name}, which this worker lacks.`);
      return [name, value];
    }),
  );
}

/** `candidate` is the folder on this host that holds the harness to run. */
export function accessOf(
  { project, home, hidden, mounts }: Grants,
  candidate: string,
  heldOut: readonly string[] = [],
): Access {
  return { project, shadow: { original: home, copy: candidate }, readOnly: mounts, hide: [...hidden, ...heldOut] };
}
