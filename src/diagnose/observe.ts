import { InputError, messageOf } from "../base/errors.ts";
import type { Branch, Event } from "../store/records.ts";
import type { Trial } from "../traces/result.ts";
import { isTrajectoryEvent } from "../traces/trajectory.ts";
import type { Trajectory } from "./actions/action.ts";
import { actionsOf } from "./actions/read-actions.ts";
import type { Occurrence } from "./finding.ts";
import type { Hit, Predicate } from "./predicates/predicate.ts";

export type Subject = Pick<
  Trial,
  | "branch_id"
  | "position"
  | "task"
  | "task_hash"
  | "status"
  | "stop"
  | "error"
  | "agent"
  | "harness"
  | "model"
  | "fixture"
>;

export interface Sighting {
  pattern: string;
  occurrence: Occurrence;
  /** The part of the harness that the trace itself shows to be at fault. */
  component?: string;
}

/** What is kept of a trial once its trace has been read. */
export interface Observed {
  trial: Subject;
  sightings: Sighting[];
  /** How many of the agent's calls could be read. */
  calls: number;
  /** A sign that something outside the agent was down. */
  outage: { component: string; occurrence: Occurrence } | null;
  /** The trial's last event. */
  end: Occurrence;
}

const OUTAGES: [component: string, sign: RegExp][] = [
  [
    "network",
    /could not resolve host|temporary failure (in name resolution|resolving)|network is unreachable|EAI_AGAIN/i,
  ],
  ["network", /50[23] (service unavailable|bad gateway)/i],
  ["sandbox", /no space left on device|cannot connect to the docker daemon/i],
];
const UNSCORED_BY: [component: string, sign: RegExp][] = [
  ["sandbox", /sandbox|container|docker|environment|healthcheck|TestsDir|VerifierDir/i],
  ["model", /model|provider|\bapi|rate.?limit|overloaded|\b(429|5\d\d)\b/i],
];

function hitsOf(
  predicate: Predicate,
  trajectory: Trajectory,
  events: ReadonlyMap<number, Event>,
  branch: string,
): Hit[] {
  try {
    const hits = predicate.find(trajectory);
    if (Array.isArray(hits) && hits.every((hit) => events.has(hit?.seq))) return hits;
    throw new Error("find() must return a list of { seq, evidence }, each with the seq of an event of the trajectory.");
  } catch (cause) {
    const message = `The predicate "${predicate.name}" failed on branch ${branch}: ${messageOf(cause)}`;
    throw new InputError("bad_predicates", message, { cause });
  }
}

function outageIn(
  trial: Subject,
  { actions }: Trajectory,
): { component: string; seq?: number; text: string } | undefined {
  const error = trial.error ?? "";
  const cause = trial.status === "unscored" ? UNSCORED_BY.find(([, sign]) => sign.test(error)) : undefined;
  if (cause) return { component: cause[0], text: error };
  for (const { seq, output } of actions.filter(({ failed }) => failed && trial.status === "failed")) {
    for (const [component, sign] of OUTAGES) {
      const text = sign.exec(output)?.[0];
      if (text) return { component, seq, text };
    }
  }
  return undefined;
}

export function observe(
  { runId, forkable }: Branch,
  trial: Subject,
  history: readonly Event[],
  predicates: readonly Predicate[],
): Observed {
  // An outside grader runs after the agent has ended: it is no check of the agent's.
  const events = history.filter((event) => isTrajectoryEvent(event) && event.data.by !== "grader");
  const trajectory = { events, actions: actionsOf(events), stop: trial.stop, error: trial.error };
  const bySeq = new Map(history.map((event) => [event.seq, event]));

  const at = (seq: number | undefined, evidence: string): Occurrence => {
    const event = seq === undefined ? history.at(-1) : bySeq.get(seq);
    // A shared step was never taken in this branch, so it has no checkpoint before it.
    const canFork = forkable && !(event?.data as { shared?: true } | undefined)?.shared;
    return {
      branch_id: trial.branch_id,
      ...(trial.position !== undefined && { position: trial.position }),
      seq: event?.seq ?? 0,
      checkpoint_id: (canFork && event?.checkpointId) || null,
      run_id: runId,
      task: trial.task || null,
      outcome: trial.status,
      evidence,
    };
  };
  const sightings = predicates.flatMap((predicate) =>
    hitsOf(predicate, trajectory, bySeq, trial.branch_id).map(({ seq, evidence = "", component }) => ({
      pattern: predicate.name,
      occurrence: at(seq, String(evidence)),
      component,
    })),
  );
  const outage = outageIn(trial, trajectory);
  return {
    trial,
    sightings,
    calls: new Set(trajectory.actions.map(({ seq }) => seq)).size,
    outage: outage ? { component: outage.component, occurrence: at(outage.seq, outage.text) } : null,
    end: at(undefined, trial.error ?? `the trial ${trial.status}`),
  };
}
