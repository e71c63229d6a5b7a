import type { Plan, Program, Task } from "../plan.ts";
import { answerTo, fold, mix, parseResult, resultOf, takesSalt, type Value } from "../workloads/values.ts";

export interface DoneStep {
  by: string;
  salt: string;
}

/** What a program gives with no runtime under it, given who ran each step: a fork inherits some and runs the rest. */
export function expectedResult(
  plan: Plan,
  name: string,
  doneStep: (key: string) => DoneStep | undefined,
): ReturnType<typeof parseResult> {
  const program = plan.programs[name] as Program;
  const all: Value[] = [];
  let carried = "";
  const evaluate = (task: Task): Value => {
    const { key, kind } = task;
    if (kind === "ask") return { digest: answerTo(key), by: "" };
    if (kind === "sleep") return { digest: "", by: "" };
    if (kind === "child") return { digest: expectedResult(plan, key, () => ({ by: "", salt: key })).digest, by: "" };
    const { by = "nobody", salt = "never committed" } = doneStep(key) ?? {};
    return { digest: mix(key, takesSalt(program, task) ? salt : "", carried), by };
  };
  for (const stage of program.stages) {
    const values = stage.map(evaluate);
    carried = fold(carried, values);
    all.push(...values);
  }
  return parseResult(resultOf(carried, all));
}
