import { Annotation, END, entrypoint, interrupt, Send, START, StateGraph, task as taskOf } from "@langchain/langgraph";
import { uuid6 } from "@langchain/langgraph-checkpoint";
import { hostBranch } from "../../runtime/branch-context.ts";
import type { GraphForm, Task } from "../plan.ts";
import { passGuard, perform, programNamed } from "./perform.ts";
import { fold, type Input, inputFor, MORE_SALT, parseResult, resultOf, type Value, workflowOf } from "./values.ts";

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
const State = Annotation.Root({
  ...Place.spec,
  ...Outcome.spec,
  salt: Annotation<string>({
    reducer: (salt, given) => (given === MORE_SALT ? salt + given : given),
    default: () => "",
  }),
});

async function run(task: Task, state: { program: string; carried: string; salt?: string }): Promise<Value> {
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

const tasksAt = ({ program, stage }: typeof Place.State): Task[] | undefined => programNamed(program).stages[stage];

const lanesAt = (state: typeof Place.State): string[] | string => {
  const tasks = tasksAt(state);
  return tasks ? LANES.slice(0, tasks.length) : END;
};

const withLanes = () =>
  new StateGraph({ state: State, output: Outcome })
    .addNode("advance", advance)
    .addNode("a", lane(0))
    .addNode("b", nested)
    .addNode("c", lane(2))
    .addEdge(START, "advance")
    .addEdge("a", "advance")
    .addEdge("b", "advance")
    .addEdge("c", "advance");

const guarded = withLanes()
  .addNode("guard", ({ stage }) => passGuard(stage))
  .addConditionalEdges("advance", (state) => (tasksAt(state) ? "guard" : END), ["guard", END])
  .addConditionalEdges("guard", lanesAt, [...LANES, END])
  .compile({ interruptBefore: ["guard"] });

interface Order {
  program: string;
  carried: string;
  task: Task;
}

const send = new StateGraph({ state: State, output: Outcome })
  .addNode("advance", advance)
  .addNode("work", async (order: Order) => ({ values: { [order.task.key]: await run(order.task, order) } }))
  .addEdge(START, "advance")
  .addConditionalEdges(
    "advance",
    ({ program, carried, ...state }) =>
      tasksAt({ program, carried, ...state })?.map((task) => new Send("work", { program, carried, task })) ?? END,
    ["work", END],
  )
  .addEdge("work", "advance")
  .compile();

const work = taskOf("work", (order: Order) => run(order.task, order));

const functional = entrypoint("functional", async ({ program }: Input) => {
  const all: Value[] = [];
  let carried = "";
  for (const stage of programNamed(program).stages) {
    const values = await Promise.all(stage.map((task) => work({ program, carried, task })));
    carried = fold(carried, values);
    all.push(...values);
  }
  return resultOf(carried, all);
});

export const GRAPHS: Record<GraphForm, object> = {
  graph: withLanes()
    .addConditionalEdges("advance", lanesAt, [...LANES, END])
    .compile(),
  guarded,
  send,
  functional,
};

/** LangGraph's ids count up within a millisecond. One made at an earlier time has the next start from zero. */
export function resetCheckpointIds(): void {
  const { now } = Date;
  Date.now = () => 0;
  uuid6(0);
  Date.now = now;
}
