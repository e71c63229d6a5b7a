import { defineWorkflow, type StepOptions, type WorkflowContext } from "../../runtime/workflow.ts";
import type { Program, Task } from "../plan.ts";
import { perform, programNamed } from "./perform.ts";
import { fold, type Input, inputFor, parseResult, resultOf, type Value, workflowOf } from "./values.ts";

/** A step fails once in each scope, and a fork inherits the attempts that were used up. */
const RETRIES = 5;

function optionsOf({ kind, ms }: Task): StepOptions {
  if (kind === "flaky") return { retries: RETRIES, backoffMs: ms };
  return kind === "hangs" ? { retries: RETRIES, backoffMs: 0, timeoutMs: ms + 1 } : {};
}

async function run(
  context: WorkflowContext,
  program: Program,
  task: Task,
  salt: string,
  carried: string,
): Promise<Value> {
  const { key, kind } = task;
  if (kind === "ask") return { digest: await context.ask<string>(key, key), by: "" };
  if (kind === "sleep") return context.sleep(key, task.ms).then(() => ({ digest: "", by: "" }));
  if (kind !== "child") return context.step(key, () => perform(program, task, salt, carried), optionsOf(task));
  const child = await context.spawn(key, workflowOf(programNamed(key)), inputFor(key));
  return { digest: parseResult(JSON.stringify(await context.join(child))).digest, by: "" };
}

export const stepsWorkload = defineWorkflow(async ({ salt, program: name }: Input, context) => {
  const program = programNamed(name);
  const all: Value[] = [];
  let carried = "";
  for (const stage of program.stages) {
    const values = await Promise.all(stage.map((task) => run(context, program, task, salt, carried)));
    carried = fold(carried, values);
    all.push(...values);
  }
  return resultOf(carried, all);
});
