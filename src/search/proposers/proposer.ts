// A proposer writes candidates. It is given a folder that tells the search so far, and hands the folder back with
// proposals and a manifest in it. To add one, write a file that exports a `Proposer` and list it in `index.ts`.
import { InputError } from "../../base/errors.ts";
import type { EvaluationSettings } from "../../benchmark/settings.ts";
import { NO_MODEL } from "../../evaluators/evaluator.ts";
import { checkModel } from "../../model/call.ts";
import { isFixtureModel, type ModelSpec, resolveModel } from "../../model/spec.ts";
import type { SandboxChoice } from "../../sandbox/sandbox.ts";
import type { Blobs } from "../../store/blobs.ts";
import type { PauseReason, Spend } from "../../store/records.ts";
import { buildTree } from "../../workspace/tree.ts";
import type { Candidate } from "../candidate.ts";
import type { ProposerSettings, Session } from "../state.ts";

export const MANIFEST_FILE = "pending_eval.json";
export const REPORT_FILE = "report.md";
export const PROPOSALS_FOLDER = "proposals";

/** The part of a search's spec that proposers read. `api/loop-spec.ts` describes each field. */
export interface ProposerRequest {
  proposer?: string;
  proposerModel?: string;
  proposerBaseUrl?: string;
  proposerPrice?: string;
  proposeTimeout?: number;
  skill?: string;
  sandbox?: SandboxChoice;
  image?: string;
  maxCost?: number;
  detach?: boolean;
  runsFolder?: string | null;
}

/** What a search starts with. */
export interface Start {
  evaluation: EvaluationSettings;
  blobs: Blobs;
  harness: string;
  editable: string[] | null;
}

/** What one proposal is to be made from. Every tree that it names is in the run's blobs. */
export interface Brief {
  /** Unique in the branch, for naming a child or a question. */
  key: string;
  iteration: number;
  /** The tree of the proposer's folder. */
  folder: string;
  prompt: string;
  hint: string;
  /** The candidate that the prompt suggests building on. */
  parent: { name: string; harness: string; passFail: boolean };
  /** Every candidate so far, scored or not, without its score's details. */
  earlier: Pick<Candidate, "name" | "harness" | "hypothesis" | "problem">[];
  /** How many proposals were being written when this one began. */
  siblings: number;
  editable: string[] | null;
  /** Where the held-out tasks lie on disk. Null if there are none, and empty if their place is not known. */
  heldOutPaths: readonly string[] | null;
  /** What the dearest proposal so far spent. */
  likelySpend: Spend;
}

/** The proposer's folder as it left it. Nothing in it is trusted. */
export interface LeftFolder {
  blobs: Blobs;
  tree: string;
  /** The absolute path under which the proposer saw it, if it saw one. */
  path: string | null;
}

/** What came of running a proposer once, before its manifest is read. A figure that it leaves out is unknown. */
export interface Attempt extends Partial<Omit<Session, "iteration" | "problem" | "record">> {
  left: LeftFolder | { problem: string };
  /** Its provider turned it away with these words, so that another prompt would fare no better. */
  refusal?: [reason: PauseReason, said: string];
  /** What it was really told, if that was not the brief's prompt. */
  prompt?: string;
  transcript?: string;
}

export interface Proposer<Own extends object = object> {
  /** How `--proposer` names it. With a colon, what follows the colon is passed to `resolve`. */
  usage: string;
  /** It reads nothing and writes prepared changes, so its candidates need no isolating sandbox. */
  fixture?: boolean;
  /** Checks the request before any work is queued, and gives the plain data to store. Throws `InputError`. */
  resolve(request: ProposerRequest & { argument: string }, start: Start): Promise<Own>;
  /** The last check before the starting harness is paid for, such as that its model answers. Throws `InputError`. */
  checkReady?(settings: Own): Promise<void>;
  /** Inside a step or node. It may wait, as `hostBranch()` allows, and is then called again from its start. */
  propose(brief: Brief, settings: Own & ProposerSettings): Promise<Attempt>;
}

/** A folder that hands in one candidate: the parent with these files changed. */
export async function handIn(
  blobs: Blobs,
  parent: Brief["parent"],
  {
    files,
    report,
    ...entry
  }: Pick<Candidate, "name" | "hypothesis" | "changes"> & {
    files: Record<string, string | { content: string; mode: number }>;
    report: string;
  },
): Promise<LeftFolder> {
  const tree = await buildTree(blobs, {
    [`${PROPOSALS_FOLDER}/${entry.name}`]: { tree: await buildTree(blobs, files, parent.harness) },
    [MANIFEST_FILE]: JSON.stringify({ candidates: [{ ...entry, parent: parent.name }] }),
    [REPORT_FILE]: report,
  });
  return { blobs, tree, path: null };
}

export const isRealModel = (id: string): boolean => id !== NO_MODEL && !isFixtureModel({ id });

function blameProposer(cause: unknown): never {
  if (!(cause instanceof InputError)) throw cause;
  const message = cause.message.replace(/--(price|base-url)/g, "--proposer-$1");
  throw new InputError(cause.code, `The proposer's model: ${message}`, { cause });
}

export const checkProposerModel = (model: ModelSpec, needs?: { tools: boolean }): Promise<void> =>
  checkModel(model, needs).catch(blameProposer);

/** `--proposer-model`, or else the trials' model. */
export async function resolveProposerModel(request: ProposerRequest, ofTrials: ModelSpec): Promise<ModelSpec> {
  const id = request.proposerModel ?? ofTrials.id;
  if (!isRealModel(id)) {
    const cause = id === NO_MODEL ? "This proposer needs a model" : "The scripted model cannot propose";
    throw new InputError("bad_proposer", `${cause}. Give --proposer-model anthropic/ID or openai/ID.`);
  }
  const sameProvider = id.split("/")[0] === ofTrials.id.split("/")[0];
  const inherited = id === ofTrials.id ? ofTrials.price : undefined;
  const model = await resolveModel({
    model: id,
    baseUrl: request.proposerBaseUrl ?? (sameProvider ? ofTrials.baseUrl : undefined),
    price: request.proposerPrice,
    maxCost: inherited ? undefined : request.maxCost,
    detach: request.detach,
  }).catch(blameProposer);
  return { ...model, price: model.price ?? inherited };
}
