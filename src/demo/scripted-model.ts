/**
 * A fixture, not a model. It knows the solutions of the bundled tasks and plays a script for each, in which it
 * succeeds only if the harness shows it enough or lets it go on for long enough. Its reply depends on nothing
 * but the request.
 */
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createPatch } from "diff";
import { globSync } from "tinyglobby";
import { assetPath } from "../base/assets.ts";
import type { Message, ModelReply, ModelRequest, ToolCall } from "../model/completion.ts";

/** What stands between the model and a task's solution, by the task's rank in its set. */
const OBSTACLES = ["stale", "tests", "careless", "tests", "stale", "stubborn", "tests", "wanders"] as const;
const WANDERING_TURNS = 24;
const STUBBORN_ATTEMPTS = 3;
const BLIND_RETRIES = 3;

interface KnownTask {
  instruction: string;
  obstacle: (typeof OBSTACLES)[number];
  testCommand: string;
  testPath: string;
  /** The longest line of the visible test, by which to tell that the test was shown. */
  testLine: string;
  path: string;
  before: string;
  after: string;
}

function readTask(file: string, rank: number): KnownTask {
  const read = (...parts: string[]): string => readFileSync(join(dirname(file), ...parts), "utf8");
  const task = JSON.parse(read("task.json"));
  const path: string = task.expected_files_changed[0];
  const testPath = globSync("**/*test*", { cwd: join(dirname(file), "workspace") }).sort()[0] ?? path;
  const [testLine = ""] = read("workspace", testPath)
    .split("\n")
    .filter((line) => line.includes("assert"))
    .sort((a, b) => b.length - a.length);
  return {
    instruction: task.instruction.trim(),
    obstacle: OBSTACLES[rank % OBSTACLES.length] ?? "stale",
    testCommand: task.test_command,
    testPath,
    testLine: testLine.trim(),
    path,
    before: read("workspace", path),
    after: read("solution", path),
  };
}

let knownTasks: KnownTask[] | undefined;

function taskIn(messages: Message[]): KnownTask | undefined {
  knownTasks ??= globSync("*", { cwd: assetPath("fixtures", "tasks"), onlyDirectories: true, absolute: true }).flatMap(
    (set) => globSync("*/task.json", { cwd: set, absolute: true }).sort().map(readTask),
  );
  return knownTasks.find((task) => messages[0]?.content.includes(task.instruction));
}

type Move = Omit<ToolCall, "id">;
const DONE: Move = { name: "task_complete", arguments: {} };

function scriptFor(task: KnownTask, { system = "", messages }: ModelRequest): Move[] {
  const { path, before, after } = task;
  const read = (file: string): Move => ({ name: "read_file", arguments: { path: file } });
  const patch = (from: string, to: string): Move => ({
    name: "apply_patch",
    arguments: { path, patch: createPatch(path, from, to) },
  });
  const guess = (attempt: number): string => (attempt === 0 ? before : `// attempt ${attempt}\n${before}`);
  const guesses = (count: number): Move[] =>
    Array.from({ length: count }, (_, attempt) => [patch(guess(attempt), guess(attempt + 1)), DONE]).flat();
  const solve = (from: string): Move[] => [
    patch(from, after),
    { name: "run_bash", arguments: { command: task.testCommand } },
    DONE,
  ];

  const stale = patch(`// as remembered\n${before}`, after);

  switch (task.obstacle) {
    case "stale":
      return [read(path), stale, ...solve(before)];
    case "tests": {
      const told = /\bread\b[^.\n]*\btests?\b/i.test(
        `${system}\n${messages[0]?.content.replace(task.instruction, "")}`,
      );
      if (told) return [read(task.testPath), read(path), ...solve(before)];
      return [read(path), ...(messages[0]?.content.includes(task.testLine) ? solve(before) : guesses(1))];
    }
    case "careless":
      return [read(path), stale, ...guesses(1), ...solve(guess(1))];
    case "stubborn":
      return [read(path), ...guesses(STUBBORN_ATTEMPTS), ...solve(guess(STUBBORN_ATTEMPTS))];
    case "wanders": {
      const glance = (_: unknown, turn: number): Move => ({
        name: "grep_search",
        arguments: { pattern: `^.{${turn + 20}}$`, path, context_lines: 0 },
      });
      return [read(path), ...Array.from({ length: WANDERING_TURNS }, glance), ...solve(before)];
    }
  }
}

export function scriptedReply(request: ModelRequest): ModelReply {
  const task = taskIn(request.messages);
  if (!request.tools?.length) {
    const text = task ? `1. Read ${task.path}.\n2. Patch it.\n3. Check the result.` : "I know only the bundled tasks.";
    return { text, toolCalls: [], finishReason: "stop" };
  }
  const say = (id: string, move = DONE): ModelReply => ({
    text: "",
    toolCalls: [{ id, ...move }],
    finishReason: "tool-calls",
  });
  // A call's id holds its place in the script, which therefore survives a shortened history.
  const last = request.messages.findLast((message) => message.role === "tool");
  const [place = 0, retries = 0] = last?.callId.match(/\d+/g)?.map(Number) ?? [];
  const script = task ? scriptFor(task, request) : [];
  const sentStalePatch = place === 2 && (task?.obstacle === "stale" || task?.obstacle === "careless");
  if (sentStalePatch && !last?.content.includes("context_mismatch")) {
    return say(`call_2_${retries + 1}`, retries < BLIND_RETRIES ? script[1] : DONE);
  }
  return say(`call_${place + 1}`, script[place]);
}
