import { SANDBOX_CHOICES } from "../sandbox/sandbox.ts";
import { type Fields, RUN_FIELDS, type SpecOf } from "./spec.ts";

/** Where trials run, and how many at once. */
export const SANDBOX_FIELDS = {
  sandbox: {
    type: "choice",
    choices: SANDBOX_CHOICES,
    value: "<mode>",
    env: "META_HARNESS_SANDBOX",
    help: "where untrusted code runs (default: auto, which is bubblewrap, else Docker)",
    rare: true,
  },
  image: { type: "text", value: "<name>", help: "the Docker image for tasks that name none", rare: true },
  concurrency: {
    type: "whole",
    least: 1,
    most: 1_000,
    value: "<n>",
    help: "trials at once, over all workers (default: 4)",
  },
} as const satisfies Fields;

/** For the user's own program. */
export const PROGRAM_FIELDS = {
  program: { type: "text", value: "<program>", help: "your own program: FILE:FUNCTION, or command:CMD" },
  expected: { type: "list", value: "<column>", help: "the column of right answers, which the program does not see" },
  scorer: {
    type: "text",
    value: "<scorer>",
    help: "exact, contains, number, json, judge:RUBRIC or FILE:FUNCTION (default: exact)",
  },
  judgeModel: { type: "text", value: "<model>", help: "the model of a judge (default: that of --model)", rare: true },
  trialTimeout: {
    type: "amount",
    most: 7 * 86_400,
    value: "<seconds>",
    help: "for one row (default: 300), or an agent's run (default: the task's, else 1800)",
    rare: true,
  },
  mount: { type: "list", value: "<path>", help: "a path that the program may read", rare: true },
  env: { type: "list", value: "<name>", help: "a variable that the program gets", rare: true },
  network: { type: "switch", help: "let the program reach the network", rare: true },
  allowModel: { type: "list", value: "<id>", help: "another model that the program may call", rare: true },
} as const satisfies Fields;

/** What `benchmark`, `loop` and `refine` share. */
export const EVALUATION_FIELDS = {
  tasks: {
    type: "text",
    value: "<path>",
    help: "a folder of tasks, one task, or a file of rows (default: the fixture tasks)",
  },
  ...PROGRAM_FIELDS,
  limit: { type: "whole", least: 1, value: "<n>", help: "use only n tasks: a fair draw of rows, or the first folders" },
  model: {
    type: "text",
    value: "<model>",
    help: "PROVIDER/ID, such as anthropic/ID or openai/ID, or scripted, a fixture",
  },
  baseUrl: { type: "text", value: "<url>", help: "the model's server" },
  maxCost: { type: "amount", value: "<usd>", help: "wait instead of spending more than this" },
  trials: { type: "whole", least: 1, most: 1_000, value: "<n>", help: "trials for each task (default: 1)" },
  evaluator: { type: "text", value: "<evaluator>", help: "builtin, program, harbor or command:CMD (default: builtin)" },
  ...SANDBOX_FIELDS,
  price: { type: "text", value: "<in,out>", help: "US dollars for a million input and output tokens", rare: true },
  reasoningEffort: {
    type: "text",
    value: "<effort>",
    help: "how hard the model thinks, such as low or high",
    rare: true,
  },
  maxOutputTokens: {
    type: "whole",
    least: 1,
    value: "<n>",
    help: "the limit on one reply, reasoning included",
    rare: true,
  },
  maxTokens: { type: "whole", least: 0, value: "<n>", help: "wait instead of using more tokens than this", rare: true },
  maxUnscored: {
    type: "share",
    value: "<share>",
    help: "wait if more of the trials stay unscored (default: 0.05)",
    rare: true,
  },
  prefixReuse: {
    type: "switch",
    on: true,
    help: "run every trial from scratch, sharing nothing with the parent's",
    rare: true,
  },
} as const satisfies Fields;

export const BENCHMARK_FIELDS = {
  harness: { type: "text", value: "<harness>", help: "a file, a folder or RUN/NAME (default: the starting harness)" },
  ...EVALUATION_FIELDS,
  agent: {
    type: "choice",
    choices: ["oracle", "noop"],
    value: "<agent>",
    help: "apply each task's solution, or do nothing, in place of a harness",
    rare: true,
  },
  parent: {
    type: "text",
    value: "<run>",
    help: "an earlier benchmark, whose trials are shared as far as this harness repeats them",
    rare: true,
  },
  ...RUN_FIELDS,
} as const satisfies Fields;

export type BenchmarkSpec = SpecOf<typeof BENCHMARK_FIELDS>;

export const COMPARE_FIELDS = {
  outcomes: { type: "text", value: "<csv>", help: "a table with the columns task, harness, trial and reward" },
  alpha: {
    type: "amount",
    value: "<p>",
    help: "the accepted chance of calling B better when it is not (default: 0.05)",
  },
} as const satisfies Fields;

export type CompareSpec = SpecOf<typeof COMPARE_FIELDS>;
