// One proposal: the proposer's folder and prompt are made from the state, and what it hands in becomes candidates.
import { withoutSecrets } from "../base/secrets.ts";
import { isPassRate } from "../benchmark/score.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import { builtinName, defineWorkflow } from "../runtime/workflow.ts";
import { buildTree, EMPTY_TREE, type FileSpec, readTreeFile } from "../workspace/tree.ts";
import type { Candidate, ScoredCandidate } from "./candidate.ts";
import { historyFiles } from "./history.ts";
import { takeCandidates } from "./manifest.ts";
import { recall } from "./memory.ts";
import { leadersOf, specialistsOf } from "./parents.ts";
import { MEMORY_FILE, promptFor } from "./prompt.ts";
import { proposerOf } from "./proposers/index.ts";
import { type Brief, PROPOSALS_FOLDER, REPORT_FILE } from "./proposers/proposer.ts";
import { evidenceFor, hintFor } from "./refine/diagnose.ts";
import type { ProposerSettings, SearchSettings, SearchState, Session } from "./state.ts";

const MAX_REPORT_CHARACTERS = 20_000;

interface ProposalRequest {
  proposer: ProposerSettings;
  brief: Brief;
}

export interface Proposal {
  /** Not validated yet. One whose files could not be taken has a `problem`. */
  candidates: Candidate[];
  session: Session;
}

/** An iteration that is tried again gets a key of its own, or it would find its failed child. */
export function proposalKey(iteration: number, { sessions }: SearchState): string {
  const earlier = sessions.filter((session) => session.iteration === iteration).length;
  return `${iteration}:propose${earlier > 0 ? `:${earlier + 1}` : ""}`;
}

export async function requestFor(
  iteration: number,
  state: SearchState,
  settings: SearchSettings,
): Promise<ProposalRequest> {
  const { blobs, reader, runId } = hostBranch();
  const { evaluation, holdout, proposer, editable } = settings;
  const { diagnosis, sessions } = state;
  const parent = leadersOf(state)[0] as ScoredCandidate;
  const guide = await evaluatorOf(evaluation).guide(evaluation);
  const evidence = diagnosis ? await evidenceFor(reader, diagnosis, settings) : {};
  const hint = [diagnosis && hintFor(diagnosis), String(state.hint ?? "").trim()].filter(Boolean).join("\n\n");
  const heldOutIds = holdout?.tasks.map(({ id }) => id) ?? [];
  const files = new Map<string, FileSpec>([
    ...historyFiles(state),
    ...Object.entries({ ...guide.files, ...evidence }),
    [MEMORY_FILE, await recall(reader, { runId, fixture: parent.score.fixture, heldOutIds })],
    [PROPOSALS_FOLDER, { tree: EMPTY_TREE }],
  ]);
  const siblings = state.underway.filter(({ stage }) => stage === "propose").length;
  const facts = { iteration, hint, editable, siblings };
  const brief: Brief = {
    ...facts,
    key: proposalKey(iteration, state),
    folder: await buildTree(blobs, files),
    prompt: promptFor(state, {
      ...facts,
      skill: proposer.skill,
      parent,
      specialists: specialistsOf(state),
      guide: guide.text,
      evidence: Object.keys(evidence),
    }),
    parent: { name: parent.name, harness: parent.harness, passFail: isPassRate(parent.score) },
    earlier: [...state.candidates, ...state.pending].map(({ name, harness, hypothesis, problem }) => ({
      name,
      harness,
      hypothesis,
      problem,
    })),
    heldOutPaths: holdout?.paths ?? null,
    // Never zero, which would fit under a cap that is already reached.
    likelySpend: {
      costUsd: Math.max(1e-6, ...sessions.map((session) => session.cost_usd ?? 0)),
      tokens: Math.max(1, ...sessions.map((session) => session.tokens ?? 0)),
    },
  };
  return { proposer, brief };
}

/** Inside a step or node. Let it end before anything else can suspend it, or the proposer would be paid twice. */
export async function propose({ proposer, brief }: ProposalRequest): Promise<Proposal> {
  const host = hostBranch();
  const { iteration } = brief;
  host.progress(`iteration ${iteration}: the ${proposer.kind} proposer is at work`);
  const attempt = await proposerOf(proposer).propose(brief, proposer);
  const { left, refusal, prompt = brief.prompt, transcript = "", ...measured } = attempt;
  if (refusal)
    await host.pause(refusal[0], `The proposer was turned away: ${withoutSecrets(refusal[1]).slice(0, 300)}`);

  const { candidates, problem } =
    "tree" in left ? await takeCandidates(left, host.blobs, brief) : { candidates: [], ...left };
  const written = "tree" in left ? await readTreeFile(left.blobs, left.tree, REPORT_FILE) : undefined;
  const report = written?.toString() ?? `${problem ?? candidates.map(({ hypothesis }) => hypothesis).join("\n\n")}\n`;
  const record = await buildTree(host.blobs, {
    "prompt.md": prompt,
    "transcript.log": withoutSecrets(transcript),
    [REPORT_FILE]: withoutSecrets(report).slice(0, MAX_REPORT_CHARACTERS),
  });
  const unknown = { duration_ms: null, turns: null, tokens: null, cost_usd: null, isolated: false };
  return {
    candidates,
    session: { iteration, problem: problem && withoutSecrets(problem), record, ...unknown, ...measured },
  };
}

/** A proposal on a branch of its own, so that several can be written while trials run. */
export const PROPOSAL = builtinName<ProposalRequest, Proposal>("proposal");

export const proposal = defineWorkflow((request: ProposalRequest, context) =>
  context.step("propose", () => propose(request)),
);
