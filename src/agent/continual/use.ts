import { z } from "zod";
import type { ToolSpec } from "../harness/define.ts";
import { quote, ToolError } from "../tools/shell.ts";
import { readArguments, specOf } from "../tools/tools.ts";
import type { Entry, Kind } from "./state-file.ts";

const HEADINGS: Record<Kind, string> = {
  prompt: "Standing rules",
  memory: "Things learned earlier",
  skill: "Skills (call run_skill with the id)",
  subagent: "Subagents (call delegate with the id)",
};

const skillInput = z.object({ id: z.string(), arguments: z.record(z.string(), z.unknown()).default({}) });
const delegateInput = z.object({ id: z.string(), request: z.string().min(1) });

function line({ kind, id, title, content, arguments: inputs }: Entry): string {
  if (kind === "subagent") return `- ${id}: ${title}`;
  if (kind === "skill") return `- ${id}: ${title}. ${content} Arguments: ${JSON.stringify(inputs)}`;
  return `- ${title}: ${content}`;
}

/** The system prompt, with the entries after it. */
export function withEntries(systemPrompt: string, entries: readonly Entry[]): string {
  const sections = Object.entries(HEADINGS).flatMap(([kind, heading]) => {
    const lines = entries.filter((entry) => entry.kind === kind).map(line);
    return lines.length > 0 ? [`# ${heading}\n${lines.join("\n")}`] : [];
  });
  return [systemPrompt, ...sections].join("\n\n");
}

/** Offered beside the six tools, each only to a harness that has entries of its kind. */
export function entryTools(entries: readonly Entry[]): ToolSpec[] {
  const has = (kind: Kind): boolean => entries.some((entry) => entry.kind === kind);
  return [
    ...(has("skill") ? [specOf("run_skill", "Run one of the listed skills in the workspace.", skillInput)] : []),
    ...(has("subagent")
      ? [specOf("delegate", "Ask a listed subagent, which can read the workspace but not change it.", delegateInput)]
      : []),
  ];
}

function find(entries: readonly Entry[], kind: Kind, id: string): Entry {
  const entry = entries.find((candidate) => candidate.kind === kind && candidate.id === id);
  if (!entry) throw new ToolError(`unknown_${kind}`, `There is no ${kind} with the id "${id}".`);
  return entry;
}

const referenceShape = z.union([
  z.object({ type: z.literal("shell"), command: z.string().min(1) }),
  z
    .object({
      type: z.literal("python"),
      import: z.string().optional(),
      python_import: z.string().optional(),
      callable: z.string().optional(),
      call_pattern: z.string().optional(),
    })
    .refine((python) => (python.import ?? python.python_import) && (python.callable ?? python.call_pattern)),
]);

export const isReference = (reference: unknown): boolean => referenceShape.safeParse(reference).success;

const CALL_PYTHON = `import asyncio, functools, importlib, inspect, json, sys
module, name, arguments = sys.argv[1:]
target = functools.reduce(getattr, filter(None, name.split(".")), importlib.import_module(module))
result = target(**json.loads(arguments))
print(asyncio.run(result) if inspect.iscoroutine(result) else result)`;

/** The shell command for a call of `run_skill`. The model's arguments reach it as values, never as code. */
export function skillCommand(entries: readonly Entry[], input: unknown): string {
  const { id, arguments: given } = readArguments(skillInput, input);
  const skill = find(entries, "skill", id);
  const reference = referenceShape.safeParse(skill.reference).data;
  if (!reference) throw new ToolError("invalid_skill", `The skill ${id} names nothing that can be run.`);
  for (const [name, declared] of Object.entries(skill.arguments)) {
    if ((declared as { required?: unknown } | null)?.required === true && given[name] === undefined) {
      throw new ToolError("invalid_arguments", `The skill ${id} needs the argument ${name}.`);
    }
  }
  if (reference.type === "shell") {
    const values = Object.keys(skill.arguments)
      .filter((name) => given[name] !== undefined)
      .map((name) => quote(`${name}=${typeof given[name] === "string" ? given[name] : JSON.stringify(given[name])}`));
    return ["env", "--", ...values, "sh", "-c", quote(reference.command)].join(" ");
  }
  const module = reference.import ?? reference.python_import ?? "";
  const called = reference.callable ?? /([\w.]+)\(/.exec(reference.call_pattern ?? "")?.[1] ?? "";
  const name = called.startsWith(`${module}.`) ? called.slice(module.length) : called;
  return ["python3", "-c", ...[CALL_PYTHON, module, name, JSON.stringify(given)].map(quote)].join(" ");
}

export function delegation(entries: readonly Entry[], input: unknown): { subagent: Entry; request: string } {
  const { id, request } = readArguments(delegateInput, input);
  return { subagent: find(entries, "subagent", id), request };
}
