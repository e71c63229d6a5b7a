import { z } from "zod";
import type { ToolResult, ToolSpec } from "../harness/define.ts";
import { applyPatch } from "./patch.ts";
import { clip, type Exec, execOnPath, MUST_BE_FILE, MUST_EXIST, orFail, quote, refuse, ToolError } from "./shell.ts";

const MAX_LINES = 2000;
const MAX_READ_BYTES = 256 * 1024;
const MAX_PATCHED_BYTES = 16 * 1024 * 1024;
/** Below Linux's limit for one argument of a process. */
const MAX_COMMAND_BYTES = 100_000;

const argument = (maxBytes: number) =>
  z
    .string()
    .refine((text) => !text.includes("\0"), "must not hold NUL")
    .refine((text) => Buffer.byteLength(text) <= maxBytes, `must be at most ${maxBytes} bytes`);
const path = argument(4096).min(1).describe("Relative to the workspace");
const whole = z.coerce.number().refine(Number.isSafeInteger, "must be a whole number");

interface Tool {
  spec: ToolSpec;
  changesFiles: boolean;
  run(input: unknown, exec: Exec): Promise<Record<string, unknown>>;
}

export function specOf(name: string, description: string, input: z.ZodObject): ToolSpec {
  const { $schema, ...parameters } = z.toJSONSchema(input, { io: "input" });
  return { name, description, parameters };
}

export function readArguments<Input>(schema: z.ZodType<Input>, given: unknown): Input {
  if (typeof given !== "object" || given === null || Array.isArray(given)) {
    throw new ToolError("invalid_arguments", "The arguments are not a JSON object.");
  }
  // Models write null for an argument that they mean to leave out.
  const parsed = schema.safeParse(Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null)));
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map((issue) => `${issue.path.join(".")}: ${issue.message}`);
  throw new ToolError("invalid_arguments", problems.join("; "));
}

function defineTool<Shape extends z.ZodRawShape>(
  name: string,
  description: string,
  shape: Shape,
  { changesFiles }: { changesFiles: boolean },
  run: (input: z.output<z.ZodObject<Shape>>, exec: Exec) => Promise<Record<string, unknown>>,
): Tool {
  const schema = z.object(shape);
  return {
    spec: specOf(name, description, schema),
    changesFiles,
    run: async (input, exec) => run(readArguments(schema, input), exec),
  };
}

const readFile = defineTool(
  "read_file",
  "Read a text file with line numbers. A file of more than 2000 lines needs a range.",
  { path, start_line: whole.default(1), end_line: whole.default(-1).describe("Inclusive; -1 is the last line") },
  { changesFiles: false },
  async ({ path, start_line, end_line }, exec) => {
    if (start_line < 1 || (end_line !== -1 && end_line < start_line)) {
      throw new ToolError("invalid_range", "Lines count from 1, and end_line cannot be before start_line.");
    }
    const last = Math.min(end_line === -1 ? Number.POSITIVE_INFINITY : end_line, start_line + MAX_LINES - 1);
    const script = `${MUST_BE_FILE}
[ "$(head -c 4096 "$p" | tr -dc '\\000' | wc -c)" -eq 0 ] || ${refuse("binary_file")}
LC_ALL=C grep -ac '' "$p"; LC_ALL=C sed -n '${start_line},${last}p;${last}q' "$p"`;
    const result = orFail(await execOnPath(exec, path, script, { maxOutputBytes: MAX_READ_BYTES }), "read_failed");
    const [count, ...lines] = result.stdout.replace(/\r?\n$/, "").split(/\r?\n/);
    const n_lines = Number(count);
    if (result.truncated || (n_lines > MAX_LINES && start_line === 1 && end_line === -1)) {
      const advice = "Give a smaller range with start_line and end_line, or use grep_search.";
      throw new ToolError("file_too_large", `${path} has ${n_lines} lines and is too large to show. ${advice}`);
    }
    if (start_line > Math.max(n_lines, 1)) throw new ToolError("invalid_range", `${path} has ${n_lines} lines.`);
    const content = lines.map((line, index) => `${String(start_line + index).padStart(6)}→${line}`).join("\n");
    return { path, start_line, end_line: Math.min(last, n_lines), n_lines, content };
  },
);

const writeFile = defineTool(
  "write_file",
  "Create a new file, and its folders. It never overwrites.",
  { path, content: z.string() },
  { changesFiles: true },
  async ({ path, content }, exec) => {
    const script = `[ -e "$p" ] && ${refuse("file_exists")}; mkdir -p "\${p%/*}/" && cat > "$p"`;
    orFail(await execOnPath(exec, path, script, { stdin: content }), "write_failed");
    return { path, bytes_written: Buffer.byteLength(content) };
  },
);

const applyPatchTool = defineTool(
  "apply_patch",
  "Change one existing file by a unified diff. If the context does not match, the result shows the real lines.",
  { path, patch: z.string() },
  { changesFiles: true },
  async ({ path, patch }, exec) => {
    const read = `${MUST_BE_FILE}
[ "$(wc -c < "$p")" -le ${MAX_PATCHED_BYTES} ] || ${refuse("file_too_large")}; base64 < "$p"`;
    const { stdout } = orFail(
      await execOnPath(exec, path, read, { maxOutputBytes: 2 * MAX_PATCHED_BYTES }),
      "read_failed",
    );
    const stdin = applyPatch(Buffer.from(stdout, "base64"), patch, path).toString("base64");
    orFail(await execOnPath(exec, path, 'base64 -d > "$p"', { stdin }), "write_failed");
    return { path, patch_applied: true };
  },
);

const runBash = defineTool(
  "run_bash",
  "Run a shell command in the workspace, with no input. Long output is shortened.",
  { command: argument(MAX_COMMAND_BYTES).min(1), timeout_sec: z.coerce.number().default(30).describe("1 to 120") },
  { changesFiles: true },
  async ({ command, timeout_sec }, exec) => {
    const seconds = Math.min(Math.max(timeout_sec, 1), 120);
    const result = await exec(command, { timeoutMs: seconds * 1000, maxOutputBytes: 8000 });
    const output = { stdout: result.stdout, stderr: clip(result.stderr, 500, 1500) };
    if (result.timedOut) throw new ToolError("timeout", `The command was stopped after ${seconds} s.`, output);
    return { ...output, exit_code: result.exitCode };
  },
);

const grepSearch = defineTool(
  "grep_search",
  "Search text files for a regular expression.",
  {
    pattern: argument(10_000).min(1),
    path: path.default("."),
    file_glob: argument(1000).optional().describe("Such as *.py"),
    context_lines: whole.default(2).describe("0 to 10"),
  },
  { changesFiles: false },
  async ({ pattern, path, file_glob, context_lines }, exec) => {
    const glob = (file_glob || "*").replaceAll("**/", "");
    const filter = glob.includes("/") ? `-path ${quote(`*/${glob}`)}` : `-name ${quote(glob)}`;
    const context = context_lines > 0 ? `-C ${Math.min(context_lines, 10)}` : "";
    // Sorted, because the order of a folder's entries differs between two copies of one workspace.
    const script = `${MUST_EXIST}
pattern=${quote(pattern)}; syntax=-P; grep -P '' </dev/null 2>/dev/null; [ $? -lt 2 ] || syntax=-E
grep $syntax -e "$pattern" </dev/null; [ $? -lt 2 ] || exit 2
find -H "$p" -type d ! -path "$p" \\( -name .git -o -name node_modules \\) -prune -o -type f ${filter} -print0 |
  LC_ALL=C sort -z | xargs -0 grep -nHIs $syntax ${context} -e "$pattern" /dev/null; exit 0`;
    const result = orFail(await execOnPath(exec, path, script, { maxOutputBytes: 8000 }), "invalid_pattern");
    const matches = result.stdout.trimEnd().replace(/^\.\//gm, "");
    return { matches, match_count: matches === "" ? 0 : matches.split("\n").length, truncated: result.truncated };
  },
);

const taskComplete = defineTool(
  "task_complete",
  "Say that the task is done.",
  {},
  { changesFiles: false },
  async () => ({
    signal: "task_complete",
  }),
);

export const TOOLS: ReadonlyMap<string, Tool> = new Map(
  [readFile, writeFile, applyPatchTool, runBash, grepSearch, taskComplete].map((tool) => [tool.spec.name, tool]),
);

export function errorResult(error: unknown): ToolResult {
  if (!(error instanceof ToolError)) throw error;
  return { status: "error", error_type: error.type, error_message: error.message, ...error.details };
}

export async function runTool(exec: Exec, name: string, input: unknown): Promise<ToolResult> {
  try {
    const tool = TOOLS.get(name);
    if (!tool) throw new ToolError("unknown_tool", `There is no ${name}. Use ${[...TOOLS.keys()].join(", ")}.`);
    return { status: "ok", ...(await tool.run(input, exec)) };
  } catch (error) {
    return errorResult(error);
  }
}
