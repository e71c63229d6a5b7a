// Rates harnesses that have met different tasks, as players are rated who have met different opponents. A trial shows
// the harness's skill plus the task's ease plus noise: as it is for a numeric score, and only by its sign for a pass or
// a failure. A candidate's skill starts near its parent's. Expectation propagation fits all of it to all trials so far.
// Skills are in units of one trial's noise.
import { mean, onEqualTerms, type Score } from "./score.ts";

/** A harness with its results so far. A parent comes before its children. */
export interface Entrant extends Pick<Score, "tasks" | "crash_score"> {
  name: string;
  parent: string | null;
}

export interface Estimate {
  mean: number;
  variance: number;
}

export interface Ratings {
  skills: Map<string, Estimate>;
  /** How much one more trial of this task would tell about this harness. */
  information(name: string, task: string): number;
}

const SWEEPS = 6;
/** How far a candidate's skill usually is from its parent's. Most proposals are a little worse. */
const STEP = { mean: -0.1, deviation: 0.35 };
/** How many candidates' worth of trust that has. With so little, one that broke everything does not blame the tasks. */
const STEP_WEIGHT = 4;
/** Most tasks are passed by nearly every harness or by nearly none. */
const EASE_VARIANCE = 4;

/** A normal distribution as precision and precision times mean, so that multiplying two is adding them. */
class Belief {
  constructor(
    public precision = 0,
    public shift = 0,
  ) {}

  get estimate(): Estimate {
    return { mean: this.shift / this.precision, variance: 1 / this.precision };
  }

  without(message: Belief): Estimate {
    const precision = this.precision - message.precision;
    return { mean: (this.shift - message.shift) / precision, variance: 1 / precision };
  }

  replace(message: Belief, mean: number, variance: number): void {
    this.precision += 1 / variance - message.precision;
    this.shift += mean / variance - message.shift;
    message.precision = 1 / variance;
    message.shift = mean / variance;
  }
}

const density = (z: number): number => Math.exp((-z * z) / 2) / Math.sqrt(2 * Math.PI);

/** The density over the upper tail's mass at z ≥ 0, to a thousandth (Börjesson and Sundberg, 1979). */
const hazard = (z: number): number => 0.661 * z + 0.339 * Math.sqrt(z * z + 5.51);

/** The chance that a standard normal value is below z. */
export const chanceBelow = (z: number): number => (z < 0 ? density(z) / hazard(-z) : 1 - density(z) / hazard(z));

interface Observation {
  ease: Belief;
  /** A mean of `trials` scores, or 1 for a pass and -1 for a failure. */
  value: number;
  trials: number;
  toSkill: Belief;
  toEase: Belief;
}

/** What a pass or a failure says of skill plus ease, as if that sum had been measured with this variance. */
function asMeasurement(sign: number, sum: Estimate): Estimate {
  const spread = Math.sqrt(1 + sum.variance);
  const z = (sign * sum.mean) / spread;
  const pull = z < 0 ? hazard(-z) : density(z) / chanceBelow(z);
  const shrink = Math.min(0.999, Math.max(1e-9, pull * (pull + z)));
  return { mean: sum.mean + (sign * spread * pull) / shrink, variance: spread ** 2 / shrink - sum.variance };
}

function observe(skill: Belief, { ease, value, trials, toSkill, toEase }: Observation, passOrFail: boolean): void {
  const [ofSkill, ofEase] = [skill.without(toSkill), ease.without(toEase)];
  const seen = passOrFail
    ? asMeasurement(value, { mean: ofSkill.mean + ofEase.mean, variance: ofSkill.variance + ofEase.variance })
    : { mean: value, variance: 1 / trials };
  skill.replace(toSkill, seen.mean - ofEase.mean, seen.variance + ofEase.variance);
  ease.replace(toEase, seen.mean - ofSkill.mean, seen.variance + ofSkill.variance);
}

const varianceOf = (values: readonly number[]): number => {
  const centre = mean(values);
  return values.reduce((total, value) => total + (value - centre) ** 2, 0) / Math.max(1, values.length - 1);
};

/** From how unevenly each candidate differs from its parent, task by task. The median ignores those that broke. */
function noiseOf(entrants: readonly Entrant[], scores: readonly Map<string, number>[]): number {
  const byName = new Map(entrants.map(({ name }, at) => [name, scores[at] as Map<string, number>]));
  const variances = entrants.flatMap(({ name, parent, tasks }) => {
    const [own, other] = [byName.get(name), byName.get(parent ?? "") ?? scores[0]];
    const differences = [...(own ?? [])].flatMap(([id, score]) =>
      other?.has(id) ? score - (other.get(id) as number) : [],
    );
    const trials = tasks[0] ? tasks[0].passed + tasks[0].failed + tasks[0].unscored : 1;
    const variance = differences.length > 3 ? (varianceOf(differences) * trials) / 2 : 0;
    return variance > 0 ? variance : [];
  });
  const overall = varianceOf(scores.flatMap((byTask) => [...byTask.values()]));
  return Math.sqrt(variances.sort((a, b) => a - b)[Math.floor(variances.length / 2)] ?? (overall / 100 || 1));
}

export function rate(entrants: readonly Entrant[]): Ratings {
  const passOrFail = entrants.every(({ tasks }) =>
    tasks.every(({ score, passed, failed }) => score === null || Math.abs(score - passed / (passed + failed)) < 1e-9),
  );
  const scores = passOrFail ? [] : onEqualTerms(entrants);
  const noise = passOrFail ? 1 : noiseOf(entrants, scores);
  const first = [...(scores[0]?.values() ?? [])].map((score) => score / noise);
  const [easeMean, easeVariance] = first.length > 0 ? [mean(first), 1 + 4 * varianceOf(first)] : [0, EASE_VARIANCE];
  const newEase = (): Belief => new Belief(1 / easeVariance, easeMean / easeVariance);
  const eases = new Map<string, Belief>();
  const skills = new Map<string, Belief>();

  const players = entrants.map(({ name, parent, tasks }, at) => {
    const observations = tasks.flatMap(({ id, passed, failed, unscored }) => {
      const ease = eases.get(id) ?? newEase();
      eases.set(id, ease);
      const one = (value: number, trials = 1): Observation => ({
        ease,
        value,
        trials,
        toSkill: new Belief(),
        toEase: new Belief(),
      });
      const trials = passed + failed + unscored;
      if (!passOrFail) return one((scores[at]?.get(id) as number) / noise, trials);
      return Array.from({ length: trials }, (_, trial) => one(trial < passed ? 1 : -1));
    });
    const ofParent = skills.get(parent ?? "");
    const skill = new Belief(ofParent ? 1e-6 : 1);
    skills.set(name, skill);
    return { skill, ofParent, observations, toChild: new Belief(), toParent: new Belief() };
  });

  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const { skill, ofParent, observations, toChild, toParent } of players) {
      const step = ofParent && sweep > 0 ? skill.estimate.mean - ofParent.estimate.mean - STEP.mean : STEP.deviation;
      const variance = (STEP_WEIGHT * STEP.deviation ** 2 + step ** 2) / (STEP_WEIGHT + 1);
      const parent = ofParent?.without(toParent);
      if (parent) skill.replace(toChild, parent.mean + STEP.mean, parent.variance + variance);
      for (const observation of observations) observe(skill, observation, passOrFail);
      const child = skill.without(toChild);
      ofParent?.replace(toParent, child.mean - STEP.mean, child.variance + variance);
    }
  }

  const unmet = newEase();
  return {
    skills: new Map([...skills].map(([name, skill]) => [name, skill.estimate])),
    information(name, task) {
      const ease = (eases.get(task) ?? unmet).estimate;
      if (!passOrFail) return 1 / (1 + ease.variance);
      const z = ((skills.get(name)?.estimate.mean ?? 0) + ease.mean) / Math.sqrt(1 + ease.variance);
      const chance = chanceBelow(-Math.abs(z));
      return density(z) ** 2 / Math.max(1e-300, chance * (1 - chance)) / (1 + ease.variance);
    },
  };
}
