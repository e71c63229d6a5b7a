import { posix } from "node:path";
import { z } from "zod";
import { messageOf } from "../base/errors.ts";
import { withoutSecrets } from "../base/secrets.ts";
import type { Blobs } from "../store/blobs.ts";
import { buildTree, copyTree, listTree, overlayTrees, readEntry, treeEntry } from "../workspace/tree.ts";
import { asFileName, type Candidate, type ScoredCandidate, unusedName } from "./candidate.ts";
import { type LeftFolder, MANIFEST_FILE, PROPOSALS_FOLDER } from "./proposers/attempt.ts";
import type { Session } from "./state.ts";

export const MAX_CANDIDATES = 10;
const MAX_MANIFEST_BYTES = 1024 * 1024;
const MAX_TEXT_CHARACTERS = 4_000;

/** Ends the reading of the manifest, or of one entry. Its message is shown to the next proposer. */
class Unusable extends Error {}

const prose = z
  .union([z.string(), z.array(z.string()).transform((lines) => lines.join("; "))], "must be text")
  .transform((text) => withoutSecrets(text).trim().slice(0, MAX_TEXT_CHARACTERS));

const Entry = z.object(
  {
    name: z.string("must be text").transform(asFileName).pipe(z.string().min(1, "must hold a letter or a digit")),
    path: z.string("must be text").nullish(),
    file: z.string("must be text").nullish(),
    parent: z.string("must be text").nullish(),
    hypothesis: prose.pipe(z.string().min(1, "must not be empty")),
    changes: prose.nullish(),
    // A prediction in other units is no reason to lose a candidate.
    predicted_delta: z.number().min(-1).max(1).nullable().catch(null),
  },
  "must be an object",
);

const reported = z.number().nonnegative().nullable().catch(null);
const Usage = z.object({ turns: reported, tokens: reported.transform((n) => n && Math.round(n)), cost_usd: reported });

async function parseManifest({ blobs, tree }: LeftFolder): Promise<{ candidates?: unknown } | null> {
  const file = await treeEntry(blobs, tree, MANIFEST_FILE);
  if (file?.kind !== "file") throw new Unusable(`The proposer wrote no ${MANIFEST_FILE}.`);
  if (file.size > MAX_MANIFEST_BYTES) throw new Unusable(`${MANIFEST_FILE} is larger than 1 MiB.`);
  const text = new TextDecoder().decode(await readEntry(blobs, file));
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Unusable(`${MANIFEST_FILE} is not JSON: ${messageOf(error)}`);
  }
}

/** What a `command:` proposer says that it spent. */
export async function reportedUsage(left?: LeftFolder): Promise<Pick<Session, "turns" | "tokens" | "cost_usd">> {
  const manifest = left && (await parseManifest(left).catch(() => null));
  return Usage.parse({ ...manifest });
}

interface Intake {
  blobs: Blobs;
  iteration: number;
  candidates: readonly Candidate[];
  /** For an entry that names none. */
  parent: ScoredCandidate;
  /** The harness is the user's own agent, not hooks for ours. */
  foreign: boolean;
}

function pathInside({ path: root }: LeftFolder, given: string): string {
  const path = posix.normalize(root && posix.isAbsolute(given) ? posix.relative(root, given) : given);
  if (posix.isAbsolute(path) || path.split("/")[0] === ".." || /^\.\/?$/.test(path)) {
    throw new Unusable(`Its path ${JSON.stringify(given.slice(0, 200))} is not inside the proposer's folder.`);
  }
  return path;
}

async function checkContent(left: LeftFolder, tree: string, blobs: Blobs, parent: string): Promise<void> {
  const inherited = new Map((await listTree(blobs, parent)).map((entry) => [entry.path, entry]));
  for (const entry of await listTree(left.blobs, tree)) {
    const before = inherited.get(entry.path);
    if (entry.kind === "link") {
      const leaves = posix.isAbsolute(entry.target) || entry.target.split("/").includes("..");
      if (leaves && !(before?.kind === "link" && before.target === entry.target)) {
        throw new Unusable(`${entry.path} is a link that leads outside its own folder.`);
      }
    } else if (entry.kind === "file" && !(before?.kind === "file" && before.hash === entry.hash)) {
      const text = String(await readEntry(left.blobs, entry));
      if (withoutSecrets(text) !== text) throw new Unusable(`${entry.path} holds a key from the environment.`);
    }
  }
}

async function takeFiles(left: LeftFolder, given: string, parent: string, { blobs, foreign }: Intake): Promise<string> {
  const path = pathInside(left, given);
  const entry = await treeEntry(left.blobs, left.tree, path);
  if (!entry) throw new Unusable(`There is nothing at ${JSON.stringify(path.slice(0, 200))}.`);
  if (entry.kind === "link") throw new Unusable(`${path} is a link, and links are not followed.`);

  let tree = entry.hash;
  if (entry.kind === "file") {
    // A lone file stands in for its parent's entry file, whatever the proposer called it.
    const [only, ...others] = await listTree(blobs, parent);
    const name = foreign ? (only && others.length === 0 ? only.name : entry.name) : "harness.ts";
    tree = await buildTree(left.blobs, { [name]: entry });
  }
  await checkContent(left, tree, blobs, parent);
  await copyTree(left.blobs, blobs, tree);
  return entry.kind === "file" ? overlayTrees(blobs, parent, tree) : tree;
}

async function takeEntry(left: LeftFolder, given: unknown, earlier: Candidate[], intake: Intake): Promise<Candidate> {
  const parsed = Entry.safeParse(given);
  const wanted = Entry.shape.name.safeParse((given as { name?: unknown } | null)?.name);
  const candidate: Candidate = {
    name: unusedName(wanted.data ?? "unnamed", [...intake.candidates, ...earlier]),
    iteration: intake.iteration,
    parent: intake.parent.name,
    harness: null,
    hypothesis: parsed.data?.hypothesis ?? "",
    changes: parsed.data?.changes ?? "",
    predicted_delta: parsed.data?.predicted_delta ?? null,
    problem: null,
    score: null,
  };
  try {
    if (!parsed.success) {
      const faults = parsed.error.issues.map(({ path, message }) => `${path.join(".") || "it"} ${message}`);
      throw new Unusable(`Its entry in ${MANIFEST_FILE} is not valid: ${faults.join("; ")}.`);
    }
    const { path, file, parent: parentName } = parsed.data;
    const parent = parentName ? intake.candidates.find(({ name }) => name === parentName) : intake.parent;
    if (!parent?.harness) {
      throw new Unusable(`Its parent ${JSON.stringify(parentName?.slice(0, 100))} is not an earlier candidate.`);
    }
    const source = path ?? file ?? `${PROPOSALS_FOLDER}/${(given as { name: string }).name}`;
    return { ...candidate, parent: parent.name, harness: await takeFiles(left, source, parent.harness, intake) };
  } catch (error) {
    if (error instanceof Unusable) return { ...candidate, problem: error.message };
    throw error;
  }
}

/** Stores the candidates that a proposer handed in. A bad entry becomes a candidate with a problem. */
export async function takeCandidates(
  left: LeftFolder,
  intake: Intake,
): Promise<{ candidates: Candidate[]; problem: string | null }> {
  const candidates: Candidate[] = [];
  try {
    const entries = (await parseManifest(left))?.candidates;
    if (!Array.isArray(entries) || entries.length === 0 || entries.length > MAX_CANDIDATES) {
      throw new Unusable(`${MANIFEST_FILE} must be {"candidates": [...]}, with 1 to ${MAX_CANDIDATES} entries.`);
    }
    for (const entry of entries) candidates.push(await takeEntry(left, entry, candidates, intake));
  } catch (error) {
    if (error instanceof Unusable) return { candidates, problem: error.message };
    throw error;
  }
  const [first] = candidates;
  return {
    candidates,
    problem: candidates.some(({ harness }) => harness) ? null : `${first?.name}: ${first?.problem}`,
  };
}
