import { readFile } from "node:fs/promises";
import { assetPath } from "../base/assets.ts";
import { withoutSecrets } from "../base/secrets.ts";
import type { EvaluationSettings } from "../benchmark/settings.ts";
import { runMock } from "../demo/mock-proposer.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import { buildTree, EMPTY_TREE, type FileSpec, readTreeFile } from "../workspace/tree.ts";
import { ancestorsOf, type Candidate, type ScoredCandidate } from "./candidate.ts";
import { ranked } from "./frontier.ts";
import { type History, historyFiles } from "./history.ts";
import { takeCandidates } from "./manifest.ts";
import { recall } from "./memory.ts";
import { MEMORY_FILE, promptFor, REFERENCE_FILE } from "./prompt.ts";
import { type Attempt, PROPOSALS_FOLDER, REPORT_FILE } from "./proposers/attempt.ts";
import { runModel } from "./proposers/model.ts";
import { runOutside } from "./proposers/outside.ts";
import type { ProposerSettings } from "./proposers/settings.ts";
import type { Holdout } from "./settings.ts";
import type { Session } from "./state.ts";

const MAX_REPORT_CHARACTERS = 20_000;

/** Every tree that it names is in the run's blobs. At least one of the candidates has a score. */
export interface ProposalRequest extends History {
  proposer: ProposerSettings;
  evaluation: EvaluationSettings;
  /** Used only to keep them from the proposer. */
  holdout: Pick<Holdout, "tasks" | "paths"> | null;
  /** The starting harness. The proposer is pointed at the best of it and its descendants. */
  harness: string;
  iteration: number;
  hint: string;
  /** More files for the proposer's folder, by path. */
  evidence?: Record<string, string>;
}

export interface Proposal {
  /** Not validated yet. One whose files could not be taken has a `problem`. */
  candidates: Candidate[];
  session: Session;
}

async function proposerFolder(request: ProposalRequest, parent: ScoredCandidate): Promise<string> {
  const { blobs, reader, runId } = hostBranch();
  const heldOutIds = request.holdout?.tasks.map(({ id }) => id) ?? [];
  const files = new Map<string, FileSpec>([...historyFiles(request), ...Object.entries(request.evidence ?? {})]);
  files.set(MEMORY_FILE, await recall(reader, { runId, fixture: parent.score.fixture, heldOutIds }));
  files.set(PROPOSALS_FOLDER, { tree: EMPTY_TREE });
  if (request.evaluation.evaluator.kind === "builtin") {
    files.set(REFERENCE_FILE, await readFile(assetPath("fixtures", REFERENCE_FILE)));
  }
  return buildTree(blobs, files);
}

async function attempt(
  key: string,
  request: ProposalRequest,
  parent: ScoredCandidate,
  prompt: string,
): Promise<Attempt> {
  const { proposer, iteration, sessions } = request;
  if (proposer.kind === "mock") return runMock(hostBranch().blobs, { ...request, parent });
  const common = {
    folder: await proposerFolder(request, parent),
    prompt,
    heldOutPaths: request.holdout?.paths ?? null,
  };
  if (proposer.kind === "model") return runModel(key, { ...common, ...proposer, sandbox: request.evaluation.sandbox });
  // Never zero, which would fit under a cap that is already reached.
  const likelySpend = {
    costUsd: Math.max(1e-6, ...sessions.map((session) => session.cost_usd ?? 0)),
    tokens: Math.max(1, ...sessions.map((session) => session.tokens ?? 0)),
  };
  return runOutside({ ...common, proposer, iteration, likelySpend });
}

/**
 * Runs the proposer once, inside a step or node; `key` names its child branch, if it needs one. Let the step end
 * before anything else can suspend it, or an outside proposer would be paid for twice.
 */
export async function propose(key: string, request: ProposalRequest): Promise<Proposal> {
  const host = hostBranch();
  const { iteration, proposer } = request;
  const descends = (candidate: Candidate): boolean =>
    [candidate, ...ancestorsOf(candidate, request.candidates)].some(({ harness }) => harness === request.harness);
  const [parent] = ranked(request.candidates.filter(descends));
  if (!parent) throw new Error("A proposer needs a scored candidate to start from.");
  const foreign = request.evaluation.evaluator.kind !== "builtin";
  const evidence = Object.keys(request.evidence ?? {});
  const prompt = promptFor({ ...request, skill: proposer.skill, parent, foreign, evidence });

  host.progress(`iteration ${iteration}: the ${proposer.kind} proposer is at work`);
  const { left, refusal, transcript, ...measured } = await attempt(key, request, parent, prompt);
  if (refusal) {
    const [reason, said] = refusal;
    await host.pause(reason, `The proposer was turned away: ${withoutSecrets(said).slice(0, 300)}`);
  }

  const intake = { blobs: host.blobs, iteration, candidates: request.candidates, parent, foreign };
  const { candidates, problem } = "tree" in left ? await takeCandidates(left, intake) : { candidates: [], ...left };
  const written = "tree" in left ? await readTreeFile(left.blobs, left.tree, REPORT_FILE) : undefined;
  const report = written?.toString() ?? `${problem ?? candidates.map(({ hypothesis }) => hypothesis).join("\n\n")}\n`;
  const record = await buildTree(host.blobs, {
    "prompt.md": prompt,
    "transcript.log": withoutSecrets(transcript),
    [REPORT_FILE]: withoutSecrets(report).slice(0, MAX_REPORT_CHARACTERS),
  });
  return { candidates, session: { iteration, problem: problem && withoutSecrets(problem), record, ...measured } };
}
