import { join } from "node:path";
import { onTestFinished } from "vitest";
import { openClient } from "../../src/api/client.ts";
import { loadTasks, resolveSettings, runLimits } from "../../src/benchmark/prepare.ts";
import { startingHarnessPath } from "../../src/demo/variants.ts";
import { snapshotFolder } from "../../src/workspace/snapshot.ts";
import { buildTree } from "../../src/workspace/tree.ts";
import { tempFolder } from "./folders.ts";

/** The files of a task that passes once answer.txt says 42. */
export function answerTask(id, fields = {}, files = {}) {
  const task = { id, instruction: `Write the answer (${id}).`, test_command: "sh check.sh", ...fields };
  const all = {
    "task.json": JSON.stringify(task),
    "workspace/answer.txt": "0\n",
    "workspace/check.sh": "grep -qx 42 answer.txt\n",
    "solution/answer.txt": "42\n",
    ...files,
  };
  return Object.fromEntries(Object.entries(all).flatMap(([path, text]) => (text ? [[`${id}/${path}`, text]] : [])));
}

/** For `modelServer`: an agent that runs these commands, one a turn, and then says that it is done. */
export const runsCommands =
  (...commands) =>
  ({ tools, messages }) => {
    if (!tools?.length) return { text: "A plan." };
    const command = commands[messages.filter(({ role }) => role === "assistant").length];
    const call = command ? { name: "run_bash", arguments: { command } } : { name: "task_complete", arguments: {} };
    return { toolCalls: [call] };
  };

/** Benchmarks in this process. `options` are the command's flags, with `harness` as the text of a `harness.ts`. */
export async function evaluation(db = join(tempFolder(), "state.db")) {
  const client = await openClient({ db });
  onTestFinished(() => client.close());

  async function queue({ harness: source, agent, parent, ...flags } = {}) {
    const options = flags.baseUrl ? { model: "openai/stand-in", sandbox: "subprocess", ...flags } : flags;
    const draft = client.draft();
    const { blobs } = draft;
    const settings = await resolveSettings(options, { blobs });
    const tasks = await loadTasks({ path: options.tasks, limit: options.limit }, settings, { blobs });
    const harness = source
      ? await buildTree(blobs, { "harness.ts": source })
      : (await snapshotFolder(blobs, startingHarnessPath(), { plainModes: true })).tree;
    const input = { settings, tasks, harness: agent ? null : harness, agent, parent };
    return client.start({ draft, workflow: "benchmark", input, ...runLimits(options) });
  }

  const drive = (branch) => client.drive(branch.branchId, { concurrency: 4 });
  return { client, db, queue, drive, benchmark: async (options) => drive(await queue(options)) };
}
