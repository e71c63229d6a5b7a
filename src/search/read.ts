import { InputError } from "../base/errors.ts";
import { parseExactJson } from "../base/json.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { BlobReader } from "../store/blobs.ts";
import type { BranchSummary } from "../store/records.ts";
import { BEST, type Candidate } from "./candidate.ts";
import { upgradeSettings, upgradeState } from "./migrate.ts";
import { hasSearchState, type SearchSettings, type SearchState } from "./state.ts";

/** One line of a search, the main one or a fork, as last committed. */
export interface Search extends SearchState {
  branch: BranchSummary;
  /** Some score came from a fixture, so none is to be quoted as a measurement. */
  fixture: boolean;
}

/** Gives nothing for a branch that is not a search. */
export async function readSearch(reader: Reader, reference: string): Promise<Search | undefined> {
  const branch = await reader.status(reference);
  if (!hasSearchState(branch.workflow)) return undefined;
  const checkpoint = branch.headCheckpointId ?? branch.parentCheckpointId;
  const committed = checkpoint ? (await reader.show(checkpoint)).state : {};
  // A graph's first checkpoint comes before its input is applied.
  const state = upgradeState(
    ("candidates" in committed ? committed : await reader.input(branch.branchId)) as SearchState,
  );
  return { ...state, branch, fixture: state.candidates.some(({ score }) => score?.fixture) };
}

let lastRead: { hash: string; settings: SearchSettings } | undefined;

/** They hold every task and each node reads them, so the last ones read are kept. */
export async function storedSettings(blobs: BlobReader, hash: string): Promise<SearchSettings> {
  if (lastRead?.hash === hash) return lastRead.settings;
  const settings = upgradeSettings(parseExactJson(String((await blobs.get([hash]))[0])) as SearchSettings);
  lastRead = { hash, settings };
  return settings;
}

/** The stored settings, with the `model` and `trials` of this line of the search. */
export async function settingsOf(blobs: BlobReader, state: SearchState): Promise<SearchSettings> {
  const settings = await storedSettings(blobs, state.settings);
  const first = settings.evaluation.model;
  const sameProvider = first.id.split("/")[0] === state.model.split("/")[0];
  const model =
    first.id === state.model ? first : { id: state.model, baseUrl: sameProvider ? first.baseUrl : undefined };
  return { ...settings, evaluation: { ...settings.evaluation, model, trials: state.trials } };
}

/** The main line of a run, then each of its forks. */
export async function readSearches(reader: Reader, run: string): Promise<Search[]> {
  const { branchId } = await reader.run(run);
  const forks = (await reader.branchSummaries(run)).filter(
    (branch) => hasSearchState(branch.workflow) && !branch.successorBranchId && branch.branchId !== branchId,
  );
  const lines = await Promise.all(
    [branchId, ...forks.map((fork) => fork.branchId)].map((id) => readSearch(reader, id)),
  );
  return lines.filter((line) => line !== undefined);
}

export interface FoundCandidate {
  search: Search;
  candidate: Candidate;
}

function named(search: Search, name: string): FoundCandidate[] {
  const wanted = name === BEST ? search.frontier.best : name;
  return search.candidates.filter((candidate) => candidate.name === wanted).map((candidate) => ({ search, candidate }));
}

/** Finds `RUN/NAME` on the run's main line, else in its forks. `BRANCH/NAME` picks a fork; `RUN/best` works too. */
export async function findCandidate(reader: Reader, reference: string): Promise<FoundCandidate> {
  const [line = "", name = "", ...rest] = reference.split("/");
  if (!line || !name || rest.length > 0) {
    throw new InputError("unknown_candidate", `"${reference}" is not a candidate. Name one as RUN/NAME.`);
  }
  const search = await readSearch(reader, line);
  if (!search) throw new InputError("unknown_candidate", `${line} is not a search, so it has no candidates.`);
  const [own] = named(search, name);
  if (own) return own;

  const inForks = (await readSearches(reader, search.branch.runId)).flatMap((fork) => named(fork, name));
  if (new Set(inForks.map(({ candidate }) => candidate.harness)).size > 1) {
    const choices = inForks.map((found) => `${found.search.branch.branchId}/${name}`).join(", ");
    throw new InputError("ambiguous_candidate", `Several forks of ${line} have a "${name}". Name one of: ${choices}`);
  }
  if (inForks[0]) return inForks[0];
  const known = search.candidates.map((candidate) => candidate.name).join(", ") || "none yet";
  throw new InputError("unknown_candidate", `${line} has no candidate "${name}". Its candidates: ${known}.`);
}
