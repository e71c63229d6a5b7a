import { InputError } from "../base/errors.ts";
import type { SandboxSpec } from "../sandbox/sandbox.ts";
import type { Inheritance } from "../store/operations/children.ts";
import type { Definition } from "../store/operations/create.ts";
import type { Packer } from "../store/values/pack.ts";
import { parseSealed } from "../store/values/seal.ts";
import type { WorkflowRef } from "./client-api.ts";
import type { Builtin, BuiltinName } from "./workflow.ts";

/** What any worker needs, beside the input, to run a branch. */
export interface BranchSpec {
  workflow: WorkflowRef;
  /** Names the input. State that records another turn has not taken this input yet. */
  turn: string;
  inherits: Inheritance[];
  /** The tree to start from, until a checkpoint has one. */
  workspace?: string;
  sandbox?: SandboxSpec;
  stepTimeoutMs?: number;
  restartsWhole?: boolean;
}

export interface BranchInput {
  input: unknown;
  config: Record<string, unknown>;
  /** Set if somebody reads its stream. */
  streamModes?: readonly string[];
}

/** A fork of a served turn has its parent's input, but runs as any other graph does. */
export const isServedTurn = (branch: { parent_id: string | null }, input: BranchInput): boolean =>
  branch.parent_id === null && "served" in input;

/** Raise the number when bundles stored from then on could not be loaded by earlier workers. */
export const USER_CODE = "code@1";
const MAX_NAME_LENGTH = 100;
const LONGEST_STEP_TIMEOUT_MS = 100 * 365 * 24 * 60 * 60 * 1000;

export const specOf = ({ spec }: Pick<Definition, "spec">): BranchSpec => parseSealed(spec, "A branch's definition");

export const needsOf = (ref: WorkflowRef): string => ("builtin" in ref ? `${ref.builtin}@${ref.version}` : USER_CODE);

export function builtinRef(builtins: readonly Builtin[], given: string | BuiltinName): WorkflowRef {
  const name = typeof given === "string" ? given : given.builtin;
  const builtin = builtins.findLast((candidate) => candidate.name === name);
  if (!builtin) throw new InputError("unknown_workflow", `There is no built-in workflow ${JSON.stringify(name)}.`);
  return { builtin: name, version: builtin.version };
}

export const findBuiltin = (builtins: readonly Builtin[], ref: WorkflowRef): Builtin | undefined =>
  builtins.find(({ name, version }) => "builtin" in ref && name === ref.builtin && version === ref.version);

export function labelOf(ref: WorkflowRef): string {
  if ("builtin" in ref) return ref.builtin;
  return ref.export === "default" ? ref.file : `${ref.file}:${ref.export}`;
}

/** `input` is packed. */
export function define(spec: BranchSpec, input: string): Definition {
  const { stepTimeoutMs = 0 } = spec;
  if (!(stepTimeoutMs >= 0 && stepTimeoutMs <= LONGEST_STEP_TIMEOUT_MS)) {
    throw new InputError("bad_option", "A step's time-out is from 0 seconds to 100 years. Leave it out for none.");
  }
  return {
    workflow: labelOf(spec.workflow),
    needs: needsOf(spec.workflow),
    spec: JSON.stringify(spec),
    input,
    forkable: spec.restartsWhole ? 0 : 1,
  };
}

export const packInput = (packer: Packer, input: BranchInput): string => packer.text(input, "");

/** What a branch that starts from another's checkpoint inherits of its children. */
export function inheritanceFrom(source: { scope: string; spec: string }, step: number): Inheritance[] {
  const earlier = specOf(source).inherits.map((entry) => ({ ...entry, step: Math.min(entry.step, step) }));
  return [{ scope: source.scope, step }, ...earlier];
}

const UNPRINTABLE = /[\p{Cc}\p{Cs}]/gu;

/** Names become folder names and words of commands. */
export function checkName(name: string, what: string): void {
  const refuse = (reason: string): never => {
    throw new InputError("bad_name", `The ${what} ${JSON.stringify(name.slice(0, 40))} cannot be used: ${reason}.`);
  };
  if (name.trim() === "") refuse("it is empty");
  if ([...name].length > MAX_NAME_LENGTH) refuse(`keep it to ${MAX_NAME_LENGTH} characters`);
  if (/[/\\]/.test(name) || name.search(UNPRINTABLE) >= 0) refuse("it has a slash or a control character");
  if (name === "." || name === "..") refuse("it names a folder");
  if (name.startsWith("-")) refuse("it would be read as a flag");
  if (/@\d+$/.test(name)) refuse("it would be read as BRANCH@STEP");
}

/** Any key can name a child. */
export const asName = (text: string): string => text.slice(0, 2 * MAX_NAME_LENGTH).replace(UNPRINTABLE, "\uFFFD");
