import type { EvaluationSettings } from "../benchmark/settings.ts";
import type { GatePlan } from "../gate/plan.ts";
import type { BlobReader, Blobs } from "../store/blobs.ts";
import type { Task } from "../tasks/task.ts";
import type { ProposerSettings } from "./proposers/settings.ts";
import type { SearchState } from "./state.ts";

export const FULL_EVAL_TRIALS = 5;

export interface Holdout {
  tasks: Task[];
  plan: GatePlan;
  /** Set if they were split off the search tasks. */
  split: { share: number; seed: number } | null;
  /** Where they were read from, to hide from proposers. Empty if that is not known. */
  paths: string[];
}

/** What is fixed when a search starts, for all its forks. */
export interface SearchSettings {
  evaluation: EvaluationSettings;
  tasks: Task[];
  holdout: Holdout | null;
  proposer: ProposerSettings;
  skipSmoke: boolean;
  mockBench: { delayMs: number } | null;
  /** The folder that holds each run's files, from a worker's own folder. Null writes none. */
  runsFolder: string | null;
}

export const storeSettings = (blobs: Blobs, settings: SearchSettings): Promise<string> =>
  blobs.put(Buffer.from(JSON.stringify(settings)));

/** The stored settings, with the `model` and `trials` of this line of the search. */
export async function settingsOf(blobs: BlobReader, state: SearchState): Promise<SearchSettings> {
  const settings: SearchSettings = JSON.parse(String((await blobs.get([state.settings]))[0]));
  const first = settings.evaluation.model;
  const sameProvider = first.id.split("/")[0] === state.model.split("/")[0];
  const model =
    first.id === state.model ? first : { id: state.model, baseUrl: sameProvider ? first.baseUrl : undefined };
  return { ...settings, evaluation: { ...settings.evaluation, model, trials: state.trials } };
}
