import { FIXTURE_FIELDS } from "../demo/mock-bench.ts";
import { EVALUATION_FIELDS } from "./evaluation-spec.ts";
import { type Fields, RUN_FIELDS, type SpecOf } from "./spec.ts";

export const MAX_BUDGET = 1_000;

/** What a fork of a search may change too. */
export const STEERING_FIELDS = {
  budget: {
    type: "whole",
    least: 0,
    most: MAX_BUDGET,
    value: "<n>",
    help: "iterations after scoring the starting harness (default: 3)",
  },
  maxTrials: {
    type: "whole",
    least: 1,
    value: "<n>",
    help: "end the search after n trials; given alone, it lifts --budget",
  },
  parallelProposals: {
    type: "whole",
    least: 1,
    most: 32,
    value: "<n>",
    help: "proposals written at once, while trials run (default: 1)",
  },
  trials: EVALUATION_FIELDS.trials,
  hint: { type: "text", value: "<text>", help: "text for the proposer" },
} as const satisfies Fields;

/** What `loop` and `refine` share. */
const SEARCH_FIELDS = {
  harness: {
    type: "text",
    value: "<harness>",
    help: "where to start: a file, a folder or RUN/NAME (default: the program's folder, or the bundled harness)",
  },
  ...EVALUATION_FIELDS,
  holdout: {
    type: "text",
    value: "<path|share>",
    help: "tasks that no proposer sees, on which the gate tests the winner",
  },
  editable: { type: "list", value: "<glob>", help: "the files that a proposal may change (repeatable; default: all)" },
  proposer: {
    type: "text",
    value: "<proposer>",
    help: "model, reflect, claude, ask, command:CMD or mock (default: model, or mock on the scripted model)",
  },
  proposerModel: {
    type: "text",
    value: "<model>",
    help: "the model that writes candidates (default: that of --model)",
  },
  ...STEERING_FIELDS,
  proposerBaseUrl: {
    type: "text",
    value: "<url>",
    help: "the proposer's server (default: --base-url, for the same provider)",
    rare: true,
  },
  proposerPrice: {
    type: "text",
    value: "<in,out>",
    help: "the proposer's US dollars for a million input and output tokens",
    rare: true,
  },
  proposeTimeout: {
    type: "amount",
    most: 7 * 24 * 3_600,
    value: "<seconds>",
    help: "the limit for one proposal (default: 2400)",
    rare: true,
  },
  skill: { type: "text", value: "<file>", help: "instructions that replace the proposer's default ones", rare: true },
  racing: { type: "switch", on: true, help: "score every candidate on every task", rare: true },
  skipSmoke: { type: "switch", help: "benchmark a candidate without trying it on one task first", rare: true },
  holdoutSeed: {
    type: "whole",
    least: 0,
    value: "<n>",
    help: "picks the tasks that a share holds out (default: 0)",
    rare: true,
  },
  gateTrials: {
    type: "whole",
    least: 1,
    most: 1_000,
    value: "<n>",
    help: "trials for each held-out task (default: that of --trials)",
    rare: true,
  },
  alpha: {
    type: "amount",
    value: "<p>",
    help: "the chance of a false promotion, for the whole run (default: 0.05)",
    rare: true,
  },
  looks: {
    type: "whole",
    least: 1,
    most: 1_000,
    value: "<n>",
    help: "how often the run and its forks may use the gate (default: 1)",
    rare: true,
  },
  ...RUN_FIELDS,
} as const satisfies Fields;

export const LOOP_FIELDS = {
  ...SEARCH_FIELDS,
  baseline: {
    type: "text",
    value: "<run>",
    help: "take the starting harness's score from an earlier benchmark or search",
    rare: true,
  },
  fullEval: { type: "switch", help: "run the winner again, five trials for each search task", rare: true },
  ...FIXTURE_FIELDS,
} as const satisfies Fields;

export const REFINE_FIELDS = {
  ...SEARCH_FIELDS,
  harness: { ...SEARCH_FIELDS.harness, help: "for an import: the agent that made it" },
  budget: { ...SEARCH_FIELDS.budget, help: "proposals to try until one helps (default: 1)" },
  screenTrials: {
    type: "whole",
    least: 0,
    most: 100,
    value: "<n>",
    help: "forks from each failure; 0 skips the screen (default: 2)",
  },
  predicates: { type: "list", value: "<file>", help: "a module with your own predicates (repeatable)", rare: true },
} as const satisfies Fields;

export type SearchSpec = SpecOf<typeof SEARCH_FIELDS>;
export type LoopSpec = SpecOf<typeof LOOP_FIELDS>;
export type RefineSpec = SpecOf<typeof REFINE_FIELDS>;
