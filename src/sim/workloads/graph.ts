import { Annotation, END, interrupt, START, StateGraph } from "@langchain/langgraph";
import { uuid6 } from "@langchain/langgraph-checkpoint";
import { hostBranch } from "../../runtime/branch-context.ts";
import type { Task } from "../plan.ts";
import { perform, programNamed } from "./perform.ts";
import { fold, inputFor, parseResult, resultOf, type Value, workflowOf } from "./values.ts";

type Values = Record<string, Value>;

const Results = Annotation.Root({
  values: Annotation<Values>({ reducer: (known, added) => ({ ...known, ...added }), default: () => ({}) }),
});
const Place = Annotation.Root({
  ...Results.spec,
  program: Annotation<string>,
  stage: Annotation<number>,
  carried: Annotation<string>,
});
const Outcome = Annotation.Root({ result: Annotation<string> });
const State = Annotation.Root({ ...Place.spec, ...Outcome.spec, salt: Annotation<string> });

async function run(task: Task, state: typeof Place.State & { salt?: string }): Promise<Value> {
  const { key, kind } = task;
  if (kind === "ask") return { digest: interrupt(key), by: "" };
  if (kind !== "child") return perform(programNamed(state.program), task, state.salt ?? "", state.carried);
  const child = await hostBranch().spawn(key, workflowOf(programNamed(key)), inputFor(key));
  return { digest: parseResult(JSON.stringify(await hostBranch().join(child))).digest, by: "" };
}

const lane =
  (index: number) =>
  async (state: typeof Place.State): Promise<{ values: Values }> => {
    const task = programNamed(state.program).stages[state.stage]?.[index] as Task;
    return { values: { [task.key]: await run(task, state) } };
  };

function advance({ program, stage = -1, carried = "", values }: typeof State.State): typeof State.Update {
  const { stages } = programNamed(program);
  const valuesOf = (tasks: Task[]): Value[] => tasks.map((task) => values[task.key] as Value);
  const next = stage < 0 ? "" : fold(carried, valuesOf(stages[stage] as Task[]));
  const result = stage + 1 === stages.length ? resultOf(next, valuesOf(stages.flat())) : "";
  return { stage: stage + 1, carried: next, result };
}

const LANES = ["a", "b", "c"] as const;

const nested = new StateGraph({ state: Place, output: Results })
  .addNode("inner", lane(1))
  .addEdge(START, "inner")
  .compile();

export const graphWorkload = new StateGraph({ state: State, output: Outcome })
  .addNode("advance", advance)
  .addNode("a", lane(0))
  .addNode("b", nested)
  .addNode("c", lane(2))
  .addEdge(START, "advance")
  .addConditionalEdges(
    "advance",
    ({ program, stage }) => {
      const tasks = programNamed(program).stages[stage];
      return tasks ? LANES.slice(0, tasks.length) : END;
    },
    [...LANES, END],
  )
  .addEdge("a", "advance")
  .addEdge("b", "advance")
  .addEdge("c", "advance")
  .compile();

/** LangGraph's ids count up within a millisecond. One made at an earlier time has the next start from zero. */
export function resetCheckpointIds(): void {
  const { now } = Date;
  Date.now = () => 0;
  uuid6(0);
  Date.now = now;
}
