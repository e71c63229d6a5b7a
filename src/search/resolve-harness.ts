// Stores the harness that a user names: a file, a folder, or `RUN/NAME`.
import { existsSync, realpathSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, dirname, isAbsolute, posix, relative } from "node:path";
import { InputError, messageOf } from "../base/errors.ts";
import { harnessProblem } from "../benchmark/prepare.ts";
import type { EvaluationSettings } from "../benchmark/settings.ts";
import type { HarnessLayout, Preparation, SetupRequest } from "../evaluators/evaluator.ts";
import { evaluatorOf } from "../evaluators/index.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { BlobReader, Blobs } from "../store/blobs.ts";
import { snapshotFolder } from "../workspace/snapshot.ts";
import { buildTree, copyTree, listTree } from "../workspace/tree.ts";
import { ownOutputsIn } from "./own-outputs.ts";
import { findCandidate } from "./read.ts";

const AGENT_ENTRY = "harness.ts";
const NAMES_SHOWN = 10;
const SCRIPT = /\.[cm]?[jt]s$/;

/** What tools leave in a folder of source. It would change the hash, and is no part of the harness. */
export const NOT_SOURCE = [".git", "__pycache__/", ".venv/", ".DS_Store"];

async function storedCandidate(reader: Reader, reference: string, into: Blobs): Promise<string> {
  const [run = "", ...rest] = reference.split("/");
  const known =
    rest.length === 1 && (await reader.status(run).then(Boolean, (error) => !(error instanceof InputError)));
  if (!known) {
    throw new InputError(
      "unknown_harness",
      `The harness ${reference} is no file or folder, and no RUN/NAME of a search.`,
    );
  }
  const { search, candidate } = await findCandidate(reader, reference);
  if (candidate.harness === null) {
    throw new InputError("unknown_harness", `${reference} has no files. ${candidate.problem}`);
  }
  return copyTree(reader.blobsOf(search.branch.runId), into, candidate.harness);
}

/**
 * The file of a harness that a lone file replaces: the one of its name, else the harness's entry or only file. Throws
 * `InputError` where that is unclear, or where the two are of different types.
 */
export async function placeFor(blobs: BlobReader, harness: string, given: string): Promise<string> {
  const files = (await listTree(blobs, harness)).flatMap(({ kind, path }) => (kind === "folder" ? [] : path));
  const named = files.filter((path) => basename(path) === basename(given));
  const [exact] = named.filter((path) => `/${given}`.endsWith(`/${path}`)).sort((a, b) => b.length - a.length);
  const main = files.length === 1 ? files[0] : files.find((path) => path === AGENT_ENTRY);
  const types = [given, main ?? ""].map((path) => posix.extname(path.replace(SCRIPT, ".js")));
  const fits = named.length === 0 && (types[0] === types[1] || types.includes(""));
  const place = exact ?? (named.length === 1 ? named[0] : fits ? main : undefined);
  if (place) return place;
  const cause =
    named.length > 1
      ? `could replace any of ${named.slice(0, 10).join(", ")}`
      : `replaces none of the harness's files (${files.slice(0, 10).join(", ")})`;
  throw new InputError(
    "bad_harness",
    `The lone file ${basename(given)} ${cause}. Give a folder with the whole harness.`,
  );
}

async function storeFolder(
  into: Blobs,
  folder: string,
  leftOut: readonly string[],
  note: Preparation["note"],
): Promise<string> {
  const root = realpathSync(folder);
  const places = leftOut
    .filter(existsSync)
    .flatMap((path) => [realpathSync(path), posix.join(realpathSync(dirname(path)), basename(path))]);
  const inside = [...new Set(places.map((place) => relative(root, place)))].filter(
    (path) => path.split("/")[0] !== ".." && !isAbsolute(path),
  );
  if (inside.includes(""))
    throw new InputError(
      "bad_harness",
      `The harness ${folder} is also the folder of its tasks. Give each a folder of its own.`,
    );
  // A project that is its own harness would otherwise hold its earlier runs' files.
  const ignore = [...NOT_SOURCE, "/runs/", ...inside.map((path) => `/${path.replace(/[\\*?[\] ]/g, "\\$&")}`)];
  const { tree } = await snapshotFolder(into, folder, { ignore, plainModes: true, note });
  const outputs = await ownOutputsIn(into, tree, root);
  const named = [...inside.filter((path) => !path.startsWith(".meta-harness")), ...outputs];
  const more = named.length > NAMES_SHOWN ? ` and ${named.length - NAMES_SHOWN} more` : "";
  if (named.length > 0) note?.(`Left out of the harness: ${named.slice(0, NAMES_SHOWN).join(", ")}${more}.`);
  // Removed as well, since the folder's own ignore file could take them back in.
  return buildTree(into, new Map([...inside, ...outputs].map((path) => [path, null])), tree);
}

interface Placing extends Pick<HarnessLayout, "leftOut">, Pick<Preparation, "note"> {
  /** It is not for our own agent, so a lone file keeps its name. */
  foreign?: boolean;
  /** The harness, in `into`, one of whose files a lone file replaces. */
  over?: string;
}

/** Stores a HARNESS in `into` and gives its tree. */
export async function resolveHarness(
  reader: Reader,
  reference: string,
  into: Blobs,
  { foreign, leftOut = [], over, note }: Placing = {},
): Promise<string> {
  if (!existsSync(reference)) return storedCandidate(reader, reference, into);
  const found = statSync(reference);
  if (found.isDirectory()) return storeFolder(into, reference, leftOut, note);
  const content = await readFile(reference).catch((cause: unknown) => {
    throw new InputError("bad_harness", `The harness ${reference} cannot be read: ${messageOf(cause)}`, { cause });
  });
  const name = over ? await placeFor(into, over, reference) : foreign ? basename(reference) : AGENT_ENTRY;
  return buildTree(
    into,
    { [name]: { content, mode: name !== AGENT_ENTRY && found.mode & 0o100 ? 0o755 : 0o644 } },
    over,
  );
}

/** Stores the harness that a benchmark or a search starts with, without its tasks, and proves that it loads. */
export async function storeHarness(
  reader: Reader,
  request: Pick<SetupRequest, "harness" | "tasks" | "holdout">,
  settings: EvaluationSettings,
  { blobs, note }: Preparation,
): Promise<{ harness: string; source: string }> {
  const layout = evaluatorOf(settings).layout(settings);
  const source = request.harness ?? layout.defaultPath;
  if (source === undefined) {
    throw new InputError("no_harness", "This evaluator scores your own agent. Name its file or folder with --harness.");
  }
  const leftOut = [...(layout.leftOut ?? []), request.tasks ?? [], request.holdout ?? [], "meta-harness.toml"].flat();
  const harness = await resolveHarness(reader, source, blobs, { foreign: !layout.entry, leftOut, note });
  const problem = await harnessProblem(blobs, settings, harness);
  if (problem) throw new InputError("bad_harness", `The harness ${source} cannot run: ${problem}`);
  return { harness, source };
}
