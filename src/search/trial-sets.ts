import { InputError } from "../base/errors.ts";
import { trialsOf } from "../benchmark/read.ts";
import { pickByName } from "../gate/outcome-table.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { Trial } from "../traces/result.ts";
import type { Candidate } from "./candidate.ts";
import { findCandidate, readSearch, readSearches } from "./read.ts";

/** The trials of one harness. Never those of a gate, which are held out. */
export interface TrialSet {
  name: string;
  trials: Trial[];
  /** The benchmark that ran them. Null if they were imported, or if the score is a mock's. */
  benchmark: string | null;
  /** Set for a search's candidate. */
  candidate?: Candidate;
}

async function ofCandidate(reader: Reader, name: string, candidate: Candidate): Promise<TrialSet> {
  const benchmark = candidate.score?.branch_id ?? null;
  return { name, benchmark, candidate, trials: benchmark ? await trialsOf(reader, benchmark) : [] };
}

/** An import may hold several agents. The model and the harness are named only where they tell two apart. */
function byAgent(run: string, trials: readonly Trial[]): TrialSet[] {
  const varies = (field: "model" | "harness"): boolean =>
    new Set(trials.map((trial) => `${trial.agent}\n${trial[field]}`)).size >
    new Set(trials.map(({ agent }) => agent)).size;
  const [models, harnesses] = [varies("model"), varies("harness")];
  const sets = new Map<string, TrialSet>();
  for (const trial of trials) {
    const name = [`${run}/${trial.agent}`, models && trial.model, harnesses && trial.harness].filter(Boolean).join("@");
    const set = sets.get(name) ?? { name, trials: [], benchmark: null };
    sets.set(name, set).get(name)?.trials.push(trial);
  }
  return [...sets.values()];
}

/** Every harness of RUN, or the one that `RUN/NAME` names. A run that scores no harness has none. */
export async function trialSetsOf(reader: Reader, reference: string): Promise<TrialSet[]> {
  const [line = ""] = reference.split("/");
  const branch = await reader.status(line);
  const run = await reader.run(branch.runId);
  if (run.workflow === "import") {
    const sets = byAgent(line, await trialsOf(reader, line));
    return reference === line ? sets : [pickByName(sets, reference, line)];
  }
  if (reference !== line) {
    const { candidate } = await findCandidate(reader, reference);
    return [await ofCandidate(reader, `${line}/${candidate.name}`, candidate)];
  }
  if (branch.workflow === "benchmark") {
    return [{ name: line, trials: await trialsOf(reader, line), benchmark: branch.branchId }];
  }
  const candidates = (await readSearches(reader, run.runId)).flatMap((search) => search.candidates);
  const distinct = new Map(candidates.flatMap((one) => (one.score ? [[one.score.branch_id ?? one.name, one]] : [])));
  return Promise.all([...distinct.values()].map((one) => ofCandidate(reader, `${line}/${one.name}`, one)));
}

/** For a search, the promoted harness, else the most accurate one. */
export async function trialSetOf(reader: Reader, reference: string): Promise<TrialSet> {
  const search = reference.includes("/") ? undefined : await readSearch(reader, reference);
  const chosen = search?.promoted ?? search?.frontier.best;
  const sets = await trialSetsOf(reader, chosen ? `${reference}/${chosen}` : reference);
  if (sets.length > 1) {
    const names = sets.map(({ name }) => name).join(", ");
    throw new InputError("several_harnesses", `${reference} holds several agents. Name one of: ${names}`);
  }
  if (sets[0] && (sets[0].trials.length > 0 || sets[0].candidate?.score)) return sets[0];
  throw new InputError("no_trials", `${reference} has no trials. Name a benchmark, a scored candidate or an import.`);
}
