import { Chance } from "./chance.ts";
import { WORST_TOKENS } from "./checkers/spend.ts";
import type { FaultKind } from "./coverage.ts";

/**
 * `flaky` throws and `hangs` times out on the first attempt; `broken` throws until its branch is resumed; `pause` and
 * `spend` make a step wait for `resume`. A `child` runs the program that its key names.
 */
export type TaskKind = "work" | "flaky" | "hangs" | "broken" | "pause" | "spend" | "ask" | "sleep" | "child";

export interface Task {
  key: string;
  kind: TaskKind;
  ms: number;
  /** Its result is large enough to become a blob. */
  large: boolean;
}

/**
 * How a program is written in LangGraph: a node for each lane, one of them a subgraph; the same with a breakpoint before
 * each stage; one node that each task is sent to; or the functional API.
 */
export const GRAPH_FORMS = ["graph", "guarded", "send", "functional"] as const;
export type GraphForm = (typeof GRAPH_FORMS)[number];

/** Stages run one after another, and the tasks of a stage side by side. */
export interface Program {
  graph: GraphForm | false;
  workspace: boolean;
  stages: Task[][];
}

export type ActionKind =
  | "fork"
  | "turn"
  | "follow"
  | "foreground"
  | Extract<FaultKind, "cancel" | "prune" | "shutdown" | "database_outage" | "restart_everything">;

export interface Action {
  kind: ActionKind;
  atMs: number;
  /** Chooses among the branches, checkpoints or workers that exist by then. */
  pick: number;
}

export interface PlannedRun {
  program: string;
  atMs: number;
  maxRunning?: number;
  maxTokens?: number;
  /** It runs as a user's code, and is moved to a new version of it when it waits or fails. */
  moves?: boolean;
  /** Somebody reads its stream. */
  streamed?: boolean;
  /** It is a served thread, whose turns come with a multitask strategy. */
  served?: boolean;
}

export interface Plan {
  /** Each worker's concurrency. */
  workers: number[];
  /** Whether a worker can see that another's process is dead. */
  oneHost: boolean;
  leaseMs: number;
  pollMs: number;
  latencyMs: number;
  /** When the faults stop. */
  calmAtMs: number;
  rates: Partial<Record<FaultKind, number>>;
  programs: Record<string, Program>;
  runs: PlannedRun[];
  actions: Action[];
}

/** A seed with graphs costs several times one without. */
const GRAPH_SHARE = 1 / 40;

/** Most bugs need only a step or two and a fault at the right moment, and a small seed tries that in a third of the time. */
const SIZES = {
  small: { stages: [2, 1], parallel: 0.15, workers: [1, 2, 2], leases: 3, secondRun: 0, actions: 0.4 },
  large: { stages: [4, 2, 1], parallel: 0.3, workers: [1, 2, 2, 3], leases: 8, secondRun: 0.4, actions: 1.2 },
};
const LARGE_SHARE = 0.15;

type Size = (typeof SIZES)["large"];
const MOST_LANES = 3;

/** The highest rate of each fault, per chance that it has. */
const HIGHEST_RATES: Plan["rates"] = {
  crash: 0.03,
  crash_before_reply: 0.06,
  crash_mid_step: 0.5,
  stall: 0.04,
  stall_before_reply: 0.04,
  clock_skew: 0.04,
  missed_heartbeat: 0.9,
  failed_commit: 0.3,
  lost_reply: 0.3,
  lost_notification: 0.6,
  doubled_notification: 0.2,
  reordered_notification: 0.2,
  full_disk: 0.1,
};

const ACTION_SHARES: Record<ActionKind, number> = {
  fork: 0.45,
  turn: 0.12,
  follow: 0.12,
  foreground: 0.1,
  cancel: 0.25,
  prune: 0.2,
  shutdown: 0.15,
  database_outage: 0.1,
  restart_everything: 0.1,
};

const IN_GRAPHS: readonly TaskKind[] = ["broken", "pause", "spend", "ask", "child", "child"];
const IN_WORKFLOWS: readonly TaskKind[] = [...IN_GRAPHS, "flaky", "hangs", "sleep"];

function drawPrograms(
  chance: Chance,
  names: readonly string[],
  leaseMs: number,
  size: Size,
  withGraphs: boolean,
): Plan["programs"] {
  const programs: Plan["programs"] = {};
  const special = (withGraphs ? IN_GRAPHS : IN_WORKFLOWS).filter(() => chance.happens(0.5));

  function drawTask(key: string, depth: number): Task {
    const drawn = special.length > 0 && chance.happens(0.4) ? chance.pick(special) : "work";
    const kind = drawn === "child" && depth === size.stages.length - 1 ? "work" : drawn;
    if (kind === "child") drawProgram(key, depth + 1);
    // Past a second, a sleep or a back-off gives up its lease.
    const longMs = kind === "sleep" || kind === "flaky" ? 2_200 : leaseMs;
    const ms = chance.happens(kind === "work" ? 0.1 : 0.4) ? chance.between(longMs / 2, longMs) : chance.between(0, 40);
    return { key, kind, ms, large: chance.happens(0.1) };
  }

  function drawProgram(name: string, depth: number): void {
    const stages = Array.from({ length: chance.between(1, size.stages[depth] as number) }, (_, stage) => {
      const lanes = chance.happens(size.parallel) ? chance.between(2, MOST_LANES) : 1;
      return Array.from({ length: lanes }, (_, lane) => drawTask(`${name}.${stage}${"abc"[lane]}`, depth));
    });
    const graph = withGraphs && (name === names[0] || chance.happens(0.3)) && chance.pick(GRAPH_FORMS);
    programs[name] = { graph, workspace: depth === 0 && chance.happens(0.3), stages };
  }

  for (const name of names) drawProgram(name, 0);
  return programs;
}

/** Most faults are off in any one seed: constant crashes would hide the bugs that need a healthy stretch. */
export function drawPlan(seed: number): Plan {
  const chance = new Chance(seed, "plan");
  const withGraphs = chance.happens(GRAPH_SHARE);
  const size = chance.happens(withGraphs ? 0.5 : LARGE_SHARE) ? SIZES.large : SIZES.small;
  const leaseMs = chance.pick([200, 400, 800]);
  const calmAtMs = leaseMs * chance.between(2, size.leases);
  const soon = (): number => Math.floor(calmAtMs * chance.fraction() ** 2);
  const names = chance.happens(size.secondRun) ? ["one", "two"] : ["one"];
  const shareOn = chance.pick([0.1, 0.3, 0.6]);
  const rates = Object.entries(HIGHEST_RATES)
    .filter(() => chance.happens(shareOn))
    .map(([fault, highest]) => [fault, highest * chance.pick([0.2, 0.5, 1])]);
  const actions = (Object.keys(ACTION_SHARES) as ActionKind[])
    .filter((kind) => chance.happens(ACTION_SHARES[kind] * size.actions))
    .flatMap((kind) => (chance.happens(0.4) ? [kind, kind] : [kind]))
    .map((kind) => ({ kind, atMs: soon(), pick: chance.between(0, 9_999) }));
  const programs = drawPrograms(chance, names, leaseMs, size, withGraphs);
  const runs = names.map((program, index): PlannedRun => {
    const served = !programs[program]?.graph && chance.happens(0.08);
    return {
      program,
      atMs: index === 0 ? 0 : soon(),
      ...(chance.happens(0.15) && { maxRunning: chance.between(1, 2) }),
      ...(chance.happens(0.5) && { maxTokens: chance.between(WORST_TOKENS, 2 * WORST_TOKENS) }),
      ...(chance.happens(withGraphs ? 0.4 : 0.15) && { moves: true }),
      // A reader polls every few milliseconds, which makes a seed several times as long.
      ...(chance.happens(withGraphs ? 0.15 : 0.03) && { streamed: true }),
      ...(served && { served }),
    };
  });
  const extras: ActionKind[] = [
    ...(runs.some(({ served }) => served) ? (["turn", "turn"] as const) : []),
    ...(withGraphs && chance.happens(0.5) ? (["fork"] as const) : []),
  ];
  for (const kind of extras) actions.push({ kind, atMs: soon(), pick: chance.between(0, 9_999) });
  return {
    workers: Array.from({ length: chance.pick(size.workers) }, () => chance.pick([1, 2, 4])),
    oneHost: chance.happens(0.5),
    leaseMs,
    pollMs: leaseMs * chance.pick([0.5, 1]) + 1,
    latencyMs: chance.pick([1, 5, 20]),
    calmAtMs,
    rates: Object.fromEntries(rates),
    programs,
    runs,
    actions,
  };
}

export const hasGraphs = (plan: Plan): boolean => Object.values(plan.programs).some((program) => program.graph);

export const hasForm = (plan: Plan, form: GraphForm): boolean =>
  Object.values(plan.programs).some((program) => program.graph === form);
