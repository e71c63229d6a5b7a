// The flags of the program evaluator, checked and turned into plain data that is stored with a run.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { InputError } from "../../base/errors.ts";
import { isFixtureModel, type ModelSpec, resolveModel } from "../../model/spec.ts";
import { checkSandbox, resolveSandbox } from "../../sandbox/open.ts";
import type { SandboxSpec } from "../../sandbox/sandbox.ts";
import { columnsOf, listColumns, readRows } from "../../tasks/rows.ts";
import { NO_MODEL, type Preparation, type Setup, type SetupRequest } from "../evaluator.ts";
import { parseScorer } from "../scorers/index.ts";
import type { ScorerSettings } from "../scorers/scorer.ts";
import { checkGrants, type Grants, grantsOf, privatePaths } from "./access.ts";
import { type FunctionName, parseFunctionName } from "./function.ts";

const DEFAULT_TIMEOUT_SECONDS = 300;

export interface ProgramSettings extends Grants {
  kind: "program";
  /** A function's file is relative to the harness. */
  program: FunctionName | { command: string };
  expected: string[];
  scorer: ScorerSettings;
  timeoutSeconds: number;
}

export type ProgramSetup = Setup<ProgramSettings>;

export const nameOf = (program: ProgramSettings["program"]): string =>
  "command" in program ? program.command : `${program.file}:${program.name}`;

const bad = (message: string): InputError => new InputError("bad_program", message);

const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() === true;

/** The file may be named from the harness's folder, or from the current one. */
export function locate(text: string, harness: string | undefined): Pick<ProgramSettings, "program" | "home"> {
  const folder = harness === undefined || !existsSync(harness) ? undefined : resolve(harness);
  const root = folder && (isFile(folder) ? dirname(folder) : folder);
  const command = /^\s*command:(.*)$/is.exec(text)?.[1]?.trim();
  if (command === "") throw bad("--program command: needs a command, as in command:./classify.sh.");
  if (command) return { program: { command }, home: root ?? process.cwd() };

  const { file, name } = parseFunctionName(text, "--program");
  // An earlier run's candidate, whose files are not on disk.
  if (harness !== undefined && !folder) return { program: { file, name }, home: dirname(resolve(file)) };
  const path = [root && resolve(root, file), resolve(file)].find((one) => one && isFile(one));
  if (!path)
    throw bad(`--program: there is no file ${root && !isAbsolute(file) ? join(relative(".", root), file) : file}.`);
  const inside = relative(root ?? dirname(path), path);
  if (inside.startsWith("../") || (folder && folder !== root && folder !== path)) {
    throw bad(`${file} is not in the harness ${harness}. Leave out --harness, or name a folder that holds it.`);
  }
  return { program: { file: inside, name }, home: root ?? dirname(path) };
}

export async function modelOf(request: SetupRequest, base?: Setup): Promise<ModelSpec> {
  if (request.model === undefined || request.model === NO_MODEL) return base?.model ?? { id: NO_MODEL };
  if (isFixtureModel({ id: request.model })) {
    const remedy = "Give --model anthropic/ID or openai/ID, or no model if the program calls none.";
    throw new InputError("bad_model", `The scripted model cannot answer a program. ${remedy}`);
  }
  return resolveModel({ ...request, model: request.model });
}

async function scorerSettings(request: SetupRequest, expected: string[], model: ModelSpec): Promise<ScorerSettings> {
  const { tasks } = request;
  const { scorer, argument } = parseScorer(request.scorer ?? "exact");
  if (scorer.comparesWithOneColumn && (tasks === undefined || expected.length !== 1)) {
    const own = "give --scorer FILE:FUNCTION or judge:RUBRIC";
    const problem =
      tasks === undefined
        ? `Give a table with --tasks FILE and --expected COLUMN. Without one, ${own}.`
        : expected.length === 0
          ? `Name the column of right answers with --expected. ${basename(tasks)} has: ${listColumns(columnsOf(tasks))}.`
          : `The scorer ${scorer.name} takes one --expected. For several, ${own}.`;
    throw new InputError("bad_scorer", problem);
  }
  if (request.judgeModel !== undefined && scorer.name !== "judge") {
    throw new InputError("bad_scorer", "--judge-model is for --scorer judge:RUBRIC.");
  }
  const own = await scorer.resolve?.({
    ...request,
    argument,
    runModel: model.id === NO_MODEL ? undefined : model,
    expectedValues: () =>
      readRows(tasks as string, { expected, problemWith: scorer.problemWith }).flatMap(({ row }) =>
        Object.values(row.expected),
      ),
  });
  return { ...own, name: scorer.name };
}

/** Also checks what the sandbox is to be given, and for how long. */
export async function sandboxOf(
  request: SetupRequest,
  { grants, model, base }: { grants: Grants; model: ModelSpec; base: Setup | undefined },
): Promise<SandboxSpec> {
  checkGrants(grants, { model, detach: request.detach });
  if (request.trialTimeout === 0) throw bad("--trial-timeout must be more than 0 seconds.");
  const network = request.network ?? base?.sandbox.network;
  const asked = { mode: request.sandbox, image: request.image };
  const chosen = base && !asked.mode && !asked.image ? base.sandbox : await resolveSandbox(asked);
  const sandbox = { ...chosen, ...(network !== undefined && { network }) };
  if (!request.detach) await checkSandbox(sandbox);
  return sandbox;
}

export async function resolveProgram(
  request: SetupRequest,
  context: Preparation,
  base?: ProgramSetup,
): Promise<ProgramSetup> {
  const earlier = base?.evaluator;
  const located = request.program === undefined ? earlier : locate(request.program, request.harness);
  if (!located) throw bad("Name the program with --program FILE:FUNCTION or --program command:CMD.");
  const { program, home } = located;
  const expected = [...(request.expected?.length ? request.expected : (earlier?.expected ?? []))];
  if (expected.length > 0 && request.tasks === undefined && !earlier)
    throw bad("--expected needs a table: give --tasks FILE.");

  const model = await modelOf(request, base);
  const keepsScorer = earlier && request.scorer === undefined;
  const scorer = keepsScorer ? earlier.scorer : await scorerSettings(request, expected, model);
  if ("file" in program && scorer.paths?.includes(resolve(home, program.file))) {
    throw bad(
      `The program and the scorer are both in ${program.file}. A candidate may not see its scorer: move it to another file.`,
    );
  }
  const hidden = [...new Set([...privatePaths(request, context), ...(scorer.paths ?? []), ...(earlier?.hidden ?? [])])];
  const grants = { ...grantsOf(request, earlier), project: process.cwd(), home, hidden };
  const sandbox = await sandboxOf(request, { grants, model, base });
  const timeoutSeconds = request.trialTimeout ?? earlier?.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS;
  return { evaluator: { kind: "program", program, expected, scorer, timeoutSeconds, ...grants }, model, sandbox };
}
