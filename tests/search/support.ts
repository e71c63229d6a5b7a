import { cpSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { onTestFinished } from "vitest";
import { openClient } from "../../src/api/client.ts";
import { loopRequest } from "../../src/api/loop.ts";
import { fixtureTasksPath } from "../../src/evaluators/builtin/index.ts";
import { canHidePaths } from "../../src/sandbox/program.ts";
import { readSearch } from "../../src/search/read.ts";
import { tempFolder } from "../support/folders.ts";

/** What a proposer writes is refused where nothing can isolate it, unless that is chosen. */
export const ANY_SANDBOX = canHidePaths() ? {} : { sandbox: "subprocess" };

/** A database and a `runs` folder of the test's own, with searches driven in this process. */
export async function workbench(files = {}) {
  const folder = tempFolder(files);
  const db = join(folder, "data", "state.db");
  const client = await openClient({ db });
  onTestFinished(() => client.close());

  async function finish({ branchId }) {
    const branch = await client.drive(branchId);
    return { ...(await readSearch(client, branch.branchId)), branch };
  }
  const request = (options) =>
    loopRequest(client, { ...ANY_SANDBOX, ...options }, { runsFolder: join(folder, "runs") });
  const search = async (options) => finish(await client.start(await request({ runName: "search", ...options })));
  const resume = async (changes) => finish(await client.resume("search", changes));
  const read = (...path) => readFileSync(join(folder, ...path), "utf8");
  return { folder, db, client, request, search, finish, resume, read };
}

export const jsonLines = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

export const filesIn = (folder) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .map((path) => [relative(folder, path), readFileSync(path, "utf8")]),
  );

export function copyFixtureTasks(set, ids, to) {
  for (const id of ids) cpSync(join(fixtureTasksPath(set), id), join(to, id), { recursive: true });
  return to;
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export const harnessWith = (hooks) =>
  `import { defineHarness } from "meta-harness";\nexport default defineHarness({ ${hooks} });\n`;

/** Shell that writes a file in the proposer's folder. */
export const writes = (path, text) => `mkdir -p "$(dirname ${path})"; printf %s ${quoted(text)} > ${path}\n`;

export const manifest = (...entries) =>
  writes(
    "pending_eval.json",
    JSON.stringify({ candidates: entries.map((entry) => ({ hypothesis: "It helps.", ...entry })) }),
  );

/** Shell that hands in one candidate. */
export const handsIn = (name, hooks) => writes(`proposals/${name}/harness.ts`, harnessWith(hooks)) + manifest({ name });

/** A `--proposer` that runs one piece of shell in each iteration. */
export const proposerOf = (...iterations) =>
  `command:case $META_HARNESS_ITERATION in\n${iterations.map((shell, at) => `${at + 1})\n${shell}\n;;\n`).join("")}esac`;

/** An environment whose only program is `sh`. */
export function withoutBubblewrap() {
  const bin = tempFolder();
  symlinkSync("/bin/sh", join(bin, "sh"));
  return { PATH: bin };
}
