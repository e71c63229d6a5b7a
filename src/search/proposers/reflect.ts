// One model call in place of an agent, for prompts and small programs. Small models must be able to follow it, so the
// prompt is short and the reply is only the new file in a code block.
import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import { InputError } from "../../base/errors.ts";
import { callModel } from "../../model/call.ts";
import type { ModelSpec } from "../../model/spec.ts";
import { tokensOf } from "../../model/usage.ts";
import { hostBranch, isSuspension } from "../../runtime/branch-context.ts";
import type { BlobReader } from "../../store/blobs.ts";
import { listTree, readEntry, readTreeFile } from "../../workspace/tree.ts";
import { editableMatcher } from "../editable.ts";
import { DEFAULT_SKILL } from "../prompt.ts";
import type { TrialLine } from "../score.ts";
import {
  type Attempt,
  type Brief,
  checkProposerModel,
  handIn,
  type Proposer,
  resolveProposerModel,
} from "./proposer.ts";

const MAX_EDITABLE_BYTES = 64 * 1024;
// Low for code and for most languages, which leaves the files room to grow.
const BYTES_PER_TOKEN = 2.5;
const FAILURES_SHOWN = 5;
const ATTEMPTS_SHOWN = 5;
const FIELD_CHARACTERS = 600;

const INSTRUCTION =
  "You improve a program by editing its files. Find what its failures have in common, and make one general change " +
  "that would also help on other inputs. Do not copy these inputs or their answers into the files.";

type Files = Map<string, { content: string; mode: number }>;

const sizeOf = (files: Files): number =>
  [...files.values()].reduce((sum, { content }) => sum + Buffer.byteLength(content), 0);

async function editableText(blobs: BlobReader, harness: string, editable: string[] | null): Promise<Files> {
  const isEditable = editableMatcher(editable);
  const files: Files = new Map();
  for (const entry of await listTree(blobs, harness)) {
    if (entry.kind !== "file" || !isEditable(entry.path)) continue;
    const bytes = await readEntry(blobs, entry);
    if (isUtf8(bytes) && !bytes.includes(0)) files.set(entry.path, { content: String(bytes), mode: entry.mode });
  }
  return files;
}

/** Each iteration takes the next few, so that a search does not put the same question again. */
async function failuresOf({ folder, parent, iteration }: Brief): Promise<TrialLine[]> {
  const text = await readTreeFile(hostBranch().blobs, folder, `candidates/${parent.name}/trials.jsonl`);
  const trials = String(text ?? "")
    .split("\n")
    .flatMap((line): TrialLine[] => (line ? [JSON.parse(line)] : []));
  const scored = trials.filter(({ score }) => score !== null);
  const failed = scored.filter(({ status }) => status === "failed");
  const worst = failed.length > 0 ? failed : scored.slice(0, Math.ceil(scored.length / 2));
  const first = ((iteration - 1) * FAILURES_SHOWN) % Math.max(1, worst.length);
  return [...worst.slice(first), ...worst.slice(0, first)].slice(0, FAILURES_SHOWN);
}

function describeFailure({ task, input = task, output, expected, feedback, error, score }: TrialLine): string {
  const fields = { Input: input, Output: output, Expected: expected, Feedback: feedback, Error: error, Score: score };
  return Object.entries(fields)
    .filter(([, value]) => value !== undefined && value !== null)
    .map(
      ([name, value]) =>
        `${name}: ${(typeof value === "string" ? value : JSON.stringify(value)).slice(0, FIELD_CHARACTERS)}`,
    )
    .join("\n");
}

function fenced(content: string): string {
  const fence = "`".repeat(Math.max(2, ...(content.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `${fence}\n${content.trimEnd()}\n${fence}`;
}

function promptFor(files: Files, failures: TrialLine[], { earlier, hint }: Brief): string {
  const tried = earlier.slice(1).slice(-ATTEMPTS_SHOWN);
  const what =
    files.size === 1
      ? `the whole new ${[...files.keys()]}`
      : "the name of each file that you change and its whole new text";
  return [
    ...[...files].map(([path, { content }]) => `File ${path}:\n${fenced(content)}`),
    ...failures.map((failure, at) => `Failure ${at + 1}:\n${describeFailure(failure)}`),
    tried.length > 0 &&
      `Already tried:\n${tried.map(({ hypothesis, problem }) => `- ${hypothesis.slice(0, 200)}${problem ? ` (${problem.slice(0, 200)})` : ""}`).join("\n")}`,
    hint.trim(),
    `Say in one sentence what you will change. Then write ${what} in a code block.`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

const spaced = (text: string): string =>
  ` ${text.normalize().replace(/[\s`*"'():,=]+|\.(?=\s|$)/g, " ")} `.replaceAll(" ./", " ").replace(/ +/g, " ");

/** The first path that a line names, in full or by a file's name that no other has. Either may hold spaces. */
function pathIn(line: string, paths: readonly string[]): string | undefined {
  const words = spaced(line);
  const isUnique = (name: string): boolean => paths.filter((path) => posix.basename(path) === name).length === 1;
  const first = (nameOf: (path: string) => string, among: readonly string[]): string | undefined =>
    among
      .map((path) => ({ path, at: words.indexOf(spaced(nameOf(path))) }))
      .filter(({ at }) => at >= 0)
      .sort((a, b) => a.at - b.at || b.path.length - a.path.length)[0]?.path;
  return (
    first((path) => path, paths) ??
    first(
      posix.basename,
      paths.filter((path) => isUnique(posix.basename(path))),
    )
  );
}

/** The files in a reply, by path, and its other words. A block is a file if a path is on its fence or the line before. */
export function readReply(reply: string, paths: readonly string[]): { edits: Map<string, string>; words: string } {
  const text = reply.replaceAll("\r\n", "\n").replace(/^.*<\/think>/s, "");
  const blocks = /(?:^(.*)\n+)?^ {0,3}(`{3,})(.*)\n([\s\S]*?)^ {0,3}\2[ \t]*$/gm;
  const found = [...text.matchAll(blocks)].map(([, before = "", , info = "", content = ""]) => {
    return { path: pathIn(info, paths) ?? pathIn(before, paths), content };
  });
  const edits = new Map(found.flatMap(({ path, content }): [string, string][] => (path ? [[path, content]] : [])));
  const [only = "", ...others] = paths;
  // Models often quote a line or show a use beside the file itself.
  const [longest] = found.sort((a, b) => b.content.length - a.content.length);
  if (others.length === 0 && longest) edits.set(only, longest.content);
  return { edits, words: text.replace(blocks, "$1").replace(/\s+/g, " ").trim() };
}

export const reflectProposer: Proposer<{ model: ModelSpec }> = {
  usage: "reflect",

  async resolve(request, { evaluation, blobs, harness, editable }) {
    const files = await editableText(blobs, harness, editable);
    const bytes = sizeOf(files);
    if (files.size === 0 || bytes > MAX_EDITABLE_BYTES) {
      throw new InputError(
        "bad_proposer",
        `--proposer reflect rewrites up to 64 KiB of text in one call, and the editable files hold ${Math.ceil(bytes / 1024)} KiB. ` +
          "Name the ones to change with --editable, or use --proposer model.",
      );
    }
    return { model: await resolveProposerModel(request, evaluation.model) };
  },

  checkReady: ({ model }) => checkProposerModel(model),

  async propose(brief, { model, skill, timeoutMs }): Promise<Attempt> {
    const host = hostBranch();
    const files = await editableText(host.blobs, brief.parent.harness, brief.editable);
    const system = skill === DEFAULT_SKILL ? INSTRUCTION : skill;
    const content = promptFor(files, await failuresOf(brief), brief);
    const told = { prompt: `${system}\n\n${content}\n`, isolated: true, turns: 1 };
    const limit = AbortSignal.timeout(timeoutMs);
    const { reserve, pause, progress } = host;
    const caller = { reserve, pause, progress, signal: AbortSignal.any([host.signal, limit]) };
    const options = { model: { ...model, replyTokens: Math.ceil(sizeOf(files) / BYTES_PER_TOKEN) } };
    const answer = await callModel(caller, options, { system, messages: [{ role: "user", content }] }).catch(
      (error) => {
        if (!limit.aborted || isSuspension(error)) throw error;
      },
    );
    if (!answer) return { ...told, left: { problem: `The proposer was stopped after ${timeoutMs / 1_000} s.` } };

    const { result, usage, ms } = answer;
    const spent = {
      ...told,
      duration_ms: Math.round(ms),
      tokens: usage ? tokensOf(usage) : 0,
      cost_usd: usage ? usage.costUsd : 0,
    };
    if ("failure" in result) return { ...spent, left: { problem: `The model refused the request: ${result.message}` } };
    const { edits, words } = readReply(result.text, [...files.keys()]);
    if (edits.size === 0) {
      const cause =
        result.finishReason === "length"
          ? "was cut off before the end of its code block"
          : "held no file in a code block";
      return { ...spent, transcript: result.text, left: { problem: `The model's reply ${cause}.` } };
    }
    const left = await handIn(host.blobs, brief.parent, {
      name: `reflect-${brief.iteration}`,
      hypothesis: words.slice(0, 400) || "The model gave no reason.",
      changes: `Rewrites ${[...edits.keys()].join(", ")}.`,
      files: Object.fromEntries(
        [...edits].map(([path, content]) => [path, { content, mode: files.get(path)?.mode ?? 0o644 }]),
      ),
      report: `${words}\n`,
    });
    return { ...spent, transcript: result.text, left };
  },
};
