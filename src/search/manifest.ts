import { posix } from "node:path";
import { z } from "zod";
import { InputError } from "../base/errors.ts";
import { parseJson } from "../base/json.ts";
import { secretIn, withoutSecrets } from "../base/secrets.ts";
import { decodeText } from "../base/text.ts";
import type { Blobs } from "../store/blobs.ts";
import { buildTree, copyTree, listTree, overlayTrees, readEntry, treeEntry } from "../workspace/tree.ts";
import { asFileName, type Candidate, unusedName } from "./candidate.ts";
import { type Attempt, type Brief, type LeftFolder, MANIFEST_FILE, PROPOSALS_FOLDER } from "./proposers/proposer.ts";
import { placeFor } from "./resolve-harness.ts";
import type { Session } from "./state.ts";

export const MAX_CANDIDATES = 10;
const MAX_MANIFEST_BYTES = 1024 * 1024;
const MAX_TEXT_CHARACTERS = 4_000;
const QUOTED_NUMBER = /^([+-]?\$?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d+)?(?:e[+-]?\d+)?) ?(%)?$/i;

/** Ends the reading of the manifest, or of one entry. Its message is shown to the next proposer. */
const unusable = (message: string): InputError => new InputError("bad_proposal", message);

function problemIn(error: unknown): string {
  if (error instanceof InputError) return error.message;
  throw error;
}

/** Models often quote a number, and then give it a sign or a unit. */
function unquoted(value: unknown): unknown {
  const [, digits, percent] = (typeof value === "string" && QUOTED_NUMBER.exec(value.trim())) || [];
  return digits === undefined ? value : Number(digits.replace(/[$,]/g, "")) / (percent ? 100 : 1);
}

const prose = z
  .union([z.string(), z.array(z.string()).transform((lines) => lines.join("; "))], "must be text")
  .transform((text) => withoutSecrets(text).trim().slice(0, MAX_TEXT_CHARACTERS));

const Entry = z.object(
  {
    name: z
      .string("must be text")
      .trim()
      .transform(asFileName)
      .pipe(z.string().min(1, "must hold a letter or a digit")),
    path: z.string("must be text").nullish(),
    file: z.string("must be text").nullish(),
    parent: z.string("must be text").nullish(),
    hypothesis: prose.pipe(z.string().min(1, "must not be empty")),
    changes: prose.nullish(),
    // A prediction that is no number is no reason to lose a candidate.
    predicted_delta: z.preprocess(unquoted, z.number().nullable()).catch(null),
  },
  "must be an object",
);

const reported = z.preprocess(unquoted, z.number().nonnegative().nullable()).catch(null);
const Usage = z.object({ turns: reported, tokens: reported.transform((n) => n && Math.round(n)), cost_usd: reported });

async function parseManifest({ blobs, tree }: LeftFolder): Promise<{ candidates?: unknown } | null> {
  const file = await treeEntry(blobs, tree, MANIFEST_FILE);
  if (file?.kind !== "file") throw unusable(`The proposer wrote no ${MANIFEST_FILE}.`);
  if (file.size > MAX_MANIFEST_BYTES) throw unusable(`${MANIFEST_FILE} is larger than 1 MiB.`);
  return parseJson(decodeText(await readEntry(blobs, file), MANIFEST_FILE), MANIFEST_FILE) as object | null;
}

async function entriesIn(left: LeftFolder): Promise<unknown[]> {
  const entries = (await parseManifest(left))?.candidates;
  if (Array.isArray(entries) && entries.length > 0 && entries.length <= MAX_CANDIDATES) return entries;
  throw unusable(`${MANIFEST_FILE} must be {"candidates": [...]}, with 1 to ${MAX_CANDIDATES} entries.`);
}

/** Why no entry can be read from the manifest, or null. */
export const manifestProblem = (left: LeftFolder): Promise<string | null> =>
  entriesIn(left).then(() => null, problemIn);

export type Usage = Pick<Session, "turns" | "tokens" | "cost_usd">;

/** What a proposer says in its manifest that it spent. */
export async function reportedUsage(left: Attempt["left"]): Promise<Usage> {
  return Usage.parse({ ...("tree" in left ? await parseManifest(left).catch(() => null) : null) });
}

function pathInside({ path: root }: LeftFolder, given: string): string {
  const path = posix.normalize(root && posix.isAbsolute(given) ? posix.relative(root, given) : given);
  if (posix.isAbsolute(path) || path.split("/")[0] === ".." || /^\.\/?$/.test(path)) {
    throw unusable(`Its path ${JSON.stringify(given.slice(0, 200))} is not inside the proposer's folder.`);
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
        throw unusable(`${entry.path} is a link that leads outside its own folder.`);
      }
    } else if (entry.kind === "file" && !(before?.kind === "file" && before.hash === entry.hash)) {
      if (secretIn(String(await readEntry(left.blobs, entry))))
        throw unusable(`${entry.path} holds a key from the environment.`);
    }
  }
}

async function takeFiles(left: LeftFolder, given: string, parent: string, blobs: Blobs): Promise<string> {
  const path = pathInside(left, given);
  const entry = await treeEntry(left.blobs, left.tree, path);
  if (!entry) throw unusable(`There is nothing at ${JSON.stringify(path.slice(0, 200))}.`);
  if (entry.kind === "link") throw unusable(`${path} is a link, and links are not followed.`);

  // One file, alone or as all that a folder holds, replaces a file of the parent's and leaves the others.
  const held = entry.kind === "file" ? [{ ...entry, path }] : await listTree(left.blobs, entry.hash);
  const [only, ...others] = held.filter(({ kind }) => kind !== "folder");
  const lone = only?.kind === "file" && others.length === 0 ? only : undefined;
  const place = lone && (await placeFor(blobs, parent, lone.path));
  const file = lone && { content: await readEntry(left.blobs, lone), mode: lone.mode };
  const tree = file && place ? await buildTree(left.blobs, { [place]: file }) : entry.hash;
  await checkContent(left, tree, blobs, parent);
  await copyTree(left.blobs, blobs, tree);
  return place ? overlayTrees(blobs, parent, tree) : tree;
}

async function takeEntry(
  left: LeftFolder,
  given: unknown,
  taken: Candidate[],
  blobs: Blobs,
  brief: Brief,
): Promise<Candidate> {
  const parsed = Entry.safeParse(given);
  const wanted = Entry.shape.name.safeParse((given as { name?: unknown } | null)?.name);
  const predicted = parsed.data?.predicted_delta ?? null;
  const candidate: Candidate = {
    name: unusedName(wanted.data ?? "unnamed", [...brief.earlier, ...taken]),
    iteration: brief.iteration,
    parent: brief.parent.name,
    harness: null,
    hypothesis: parsed.data?.hypothesis ?? "",
    changes: parsed.data?.changes ?? "",
    predicted_delta: predicted !== null && Math.abs(predicted) > 1 && brief.parent.passFail ? null : predicted,
    problem: null,
    score: null,
  };
  try {
    if (!parsed.success) {
      const faults = parsed.error.issues.map(({ path, message }) => `${path.join(".") || "it"} ${message}`);
      throw unusable(`Its entry in ${MANIFEST_FILE} is not valid: ${faults.join("; ")}.`);
    }
    const { path, file, parent: parentName } = parsed.data;
    const parent = parentName ? brief.earlier.find(({ name }) => name === parentName) : brief.parent;
    if (!parent?.harness) {
      throw unusable(`Its parent ${JSON.stringify(parentName?.slice(0, 100))} is not an earlier candidate.`);
    }
    const source = path ?? file ?? `${PROPOSALS_FOLDER}/${(given as { name: string }).name}`;
    return { ...candidate, parent: parent.name, harness: await takeFiles(left, source, parent.harness, blobs) };
  } catch (error) {
    return { ...candidate, problem: problemIn(error) };
  }
}

/** Stores the candidates that a proposer handed in. A bad entry becomes a candidate with a problem. */
export async function takeCandidates(
  left: LeftFolder,
  blobs: Blobs,
  brief: Brief,
): Promise<{ candidates: Candidate[]; problem: string | null }> {
  const unreadable = await manifestProblem(left);
  if (unreadable !== null) return { candidates: [], problem: unreadable };
  const candidates: Candidate[] = [];
  for (const entry of await entriesIn(left)) candidates.push(await takeEntry(left, entry, candidates, blobs, brief));
  const [first] = candidates;
  return {
    candidates,
    problem: candidates.some(({ harness }) => harness) ? null : `${first?.name}: ${first?.problem}`,
  };
}
