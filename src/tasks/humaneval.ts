import { readFileSync } from "node:fs";
import { z } from "zod";
import { assetPath } from "../base/assets.ts";
import { readJsonRecords } from "../base/json.ts";
import { buildTree } from "../workspace/tree.ts";
import { checked, filledText, storeTask, TASK_DEFAULTS, type TaskSource, taskId } from "./source.ts";
import type { TaskRecord } from "./task.ts";

/** With -I, no module in the workspace can take the place of one that the checks import. */
const GRADE_COMMAND = "python3 -I -B humaneval.py";

/** Our grader keeps the solution in another process, so its exit status needs no further proof. */
export const hasOwnGrader = ({ gradeCommand }: TaskRecord): boolean => gradeCommand === GRADE_COMMAND;

const problemLine = z.object({
  task_id: taskId,
  prompt: filledText,
  entry_point: z.string().regex(/^[\p{L}_][\p{L}\d_]*$/u, "must be the name of a Python function"),
  test: filledText,
  canonical_solution: z.string().nullish(),
});

/** Each problem becomes a workspace with `solution.py`. All of its tests stay hidden. */
export function humanEvalSources(path: string): TaskSource[] {
  const grader = readFileSync(assetPath("fixtures", "graders", "humaneval.py"));
  return readJsonRecords(path).map(({ value, origin }): TaskSource => {
    const problem = checked(problemLine, value, origin);
    const { task_id: id, prompt, entry_point, test, canonical_solution: answer } = problem;
    const store: TaskSource["store"] = async (blobs) =>
      storeTask(blobs, {
        id,
        instruction: `Complete the function ${entry_point} in solution.py so that it does what its description says.\n\n${prompt}`,
        testCommand: null,
        gradeCommand: GRADE_COMMAND,
        expectedFilesChanged: ["solution.py"],
        ...TASK_DEFAULTS,
        workspace: await buildTree(blobs, { "solution.py": prompt }),
        hidden: await buildTree(blobs, {
          "humaneval.py": grader,
          "humaneval.json": JSON.stringify({ prompt, entry_point, test }),
        }),
        solution: answer ? await buildTree(blobs, { "solution.py": prompt + answer }) : null,
      });
    return { id, origin, store };
  });
}
