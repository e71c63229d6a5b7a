import { readFileSync, statSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { z } from "zod";
import { assetPath } from "../base/assets.ts";
import { messageOf } from "../base/errors.ts";
import { buildTree } from "../workspace/tree.ts";
import {
  badTask,
  checked,
  filledText,
  parseJson,
  storeTask,
  TASK_DEFAULTS,
  type TaskSource,
  taskId,
  textOf,
} from "./source.ts";

const MAX_MIB = 256;

const problemLine = z.object({
  task_id: taskId,
  prompt: filledText,
  entry_point: z.string().regex(/^[\p{L}_][\p{L}\d_]*$/u, "must be the name of a Python function"),
  test: filledText,
  canonical_solution: z.string().nullish(),
});

function bytesOf(path: string): Buffer {
  const maxOutputLength = MAX_MIB * 2 ** 20;
  if (statSync(path).size > maxOutputLength) throw badTask(path, `larger than the limit of ${MAX_MIB} MiB.`);
  const bytes = readFileSync(path);
  try {
    return /\.gz$/i.test(path) ? gunzipSync(bytes, { maxOutputLength }) : bytes;
  } catch (error) {
    throw badTask(path, `not a gzip file of at most ${MAX_MIB} MiB (${messageOf(error)}).`);
  }
}

/** Each problem becomes a workspace with `solution.py`. All of its tests stay hidden. */
export function humanEvalSources(path: string): TaskSource[] {
  const grader = readFileSync(assetPath("fixtures", "graders", "humaneval.py"));
  const lines = textOf(bytesOf(path), path).split(/\r\n?|\n/);
  return lines.flatMap((line, at): TaskSource[] => {
    if (line.trim() === "") return [];
    const origin = `${path}, line ${at + 1}`;
    const problem = checked(problemLine, parseJson(line, origin), origin);
    const { task_id: id, prompt, entry_point, test, canonical_solution: answer } = problem;
    const store: TaskSource["store"] = async (blobs) =>
      storeTask(blobs, {
        id,
        instruction: `Complete the function ${entry_point} in solution.py so that it does what its description says.\n\n${prompt}`,
        testCommand: null,
        // With -I, no module in the workspace can stand in for one that the checks import.
        gradeCommand: "python3 -I -B humaneval.py",
        expectedFilesChanged: ["solution.py"],
        ...TASK_DEFAULTS,
        workspace: await buildTree(blobs, { "solution.py": prompt }),
        hidden: await buildTree(blobs, {
          "humaneval.py": grader,
          "humaneval.json": JSON.stringify({ prompt, entry_point, test }),
        }),
        solution: answer ? await buildTree(blobs, { "solution.py": prompt + answer }) : null,
      });
    return [{ id, origin, needs: "python3", store }];
  });
}
