import type { Candidate, ScoredCandidate } from "../search/candidate.ts";
import { type Attempt, MANIFEST_FILE, PROPOSALS_FOLDER, REPORT_FILE } from "../search/proposers/attempt.ts";
import type { Blobs } from "../store/blobs.ts";
import { buildTree, readTreeFile } from "../workspace/tree.ts";
import { applyVariant, VARIANTS, type Variant } from "./variants.ts";

const ENTRY = "harness.ts";

interface MockRequest {
  iteration: number;
  hint: string;
  parent: ScoredCandidate;
  candidates: readonly Candidate[];
}

function moreTurns(iteration: number): Variant {
  const turns = 60 + iteration;
  return {
    name: `turns-${turns}`,
    kind: "harmless",
    hook: "maxActTurns",
    hypothesis: `Trials still run out of turns, and ${turns} would let them finish.`,
    source: `maxActTurns: ${turns},`,
  };
}

/** What the hint asks for by name, then by pattern, then by hook; then the catalogue's improvements in order. */
function inOrderOfChoice(hint: string): Variant[] {
  const words = new Set(hint.match(/[\w-]+/g));
  const useful = VARIANTS.filter(({ kind }) => kind === "fix" || kind === "improvement");
  return [
    ...VARIANTS.filter(({ name }) => words.has(name)),
    ...useful.filter(({ answers }) => answers && words.has(answers)),
    ...useful.filter(({ hook }) => words.has(hook)),
    ...useful.filter(({ kind }) => kind === "improvement"),
  ];
}

/** A fixture: it reads no trace, and applies a prepared change to the parent. */
export async function runMock(blobs: Blobs, { iteration, hint, parent, candidates }: MockRequest): Promise<Attempt> {
  const source = String(await readTreeFile(blobs, parent.harness, ENTRY));
  const isNew = (variant: Variant): boolean =>
    !candidates.some(({ name }) => name === variant.name) && applyVariant(source, variant) !== source;
  const variant = inOrderOfChoice(hint).find(isNew) ?? moreTurns(iteration);
  const { name, hypothesis, hook } = variant;
  const harness = await buildTree(blobs, { [ENTRY]: applyVariant(source, variant) }, parent.harness);
  const tree = await buildTree(blobs, {
    [`${PROPOSALS_FOLDER}/${name}`]: { tree: harness },
    [MANIFEST_FILE]: JSON.stringify({
      candidates: [{ name, parent: parent.name, hypothesis, changes: `Sets ${hook}.` }],
    }),
    [REPORT_FILE]: `Fixture: the mock proposer took "${name}" from a prepared list, and read no trace.\n\n${hypothesis}\n`,
  });
  const unmeasured = { duration_ms: null, turns: null, tokens: 0, cost_usd: 0 };
  return { left: { blobs, tree, path: null }, transcript: "", isolated: true, ...unmeasured };
}
