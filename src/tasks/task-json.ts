import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { z } from "zod";
import { readJson } from "../base/json.ts";
import type { Blobs } from "../store/blobs.ts";
import { EMPTY_TREE } from "../workspace/tree.ts";
import { storeCommit } from "./repository.ts";
import {
  badTask,
  checked,
  filledText,
  seconds,
  storeFolder,
  storeTask,
  TASK_DEFAULTS,
  type TaskSource,
  taskId,
} from "./source.ts";

const plainPath = (path: string): string => posix.normalize(path.replaceAll("\\", "/")).replace(/\/$/, "");

const innerPath = filledText
  .transform(plainPath)
  .refine((path) => !/^(\.{0,2})(\/|$)/.test(path), "must be a path inside the workspace");

// Other keys are notes, such as a tier or a baseline, and change nothing.
const taskFile = z.object({
  id: taskId,
  instruction: filledText,
  test_command: filledText,
  agent_test_command: filledText.nullish(),
  expected_files_changed: z.array(filledText).nullish(),
  removed_files: z.array(innerPath).nullish(),
  protect: z.array(filledText).nullish(),
  repo: filledText.nullish(),
  commit: filledText.nullish(),
  setup: filledText.nullish(),
  image: filledText.nullish(),
  limits: z
    .strictObject({
      memory_mb: z.int().positive().optional(),
      cpus: z.number().positive().optional(),
      processes: z.int().positive().optional(),
      test_timeout_sec: seconds.optional(),
      agent_timeout_sec: seconds.optional(),
      setup_timeout_sec: seconds.optional(),
    })
    .nullish(),
});

const folded = (key: string): string => key.toLowerCase().replace(/[^a-z]/g, "");

/** A setting under another spelling, or a limit outside `limits`, would pass for a note and have no effect. */
function refuseStraySettings(written: object, origin: string): void {
  const limits = Object.keys(taskFile.shape.limits.unwrap().unwrap().shape);
  for (const key of Object.keys(written)) {
    const setting = Object.keys(taskFile.shape).find((known) => folded(known) === folded(key));
    const limit = limits.find((known) => folded(known) === folded(key));
    if (limit) throw badTask(origin, `"${key}" would have no effect. Write "limits": {"${limit}": …}.`);
    if (setting && !(setting in written)) throw badTask(origin, `"${key}" would have no effect. Write "${setting}".`);
  }
}

export function taskJsonSource(folder: string): TaskSource {
  const origin = join(folder, "task.json");
  const written = readJson(origin);
  const file = checked(taskFile, written, origin);
  refuseStraySettings(written as object, origin);
  const { repo, commit } = file;
  const has = (name: string): boolean => existsSync(join(folder, name));
  if (!repo !== !commit) throw badTask(origin, "repo and commit go together. Give both or neither.");
  if (repo && has("workspace")) throw badTask(origin, "it names a repo and also has a workspace folder. Keep one.");
  if (!repo && !has("workspace")) throw badTask(origin, "it needs a workspace folder beside it, or a repo and commit.");

  const { memory_mb, cpus, processes, test_timeout_sec, agent_timeout_sec, setup_timeout_sec } = file.limits ?? {};
  const removedFiles = file.removed_files?.length ? file.removed_files : undefined;
  const part = (blobs: Blobs, name: string): Promise<string> => storeFolder(blobs, join(folder, name));
  return {
    id: file.id,
    origin,
    store: async (blobs) =>
      storeTask(blobs, {
        id: file.id,
        instruction: file.instruction,
        testCommand: file.agent_test_command === undefined ? file.test_command : file.agent_test_command,
        gradeCommand: file.test_command,
        expectedFilesChanged: (file.expected_files_changed ?? []).map(plainPath),
        protect: file.protect ?? [],
        removedFiles,
        setup: file.setup ?? null,
        image: file.image ?? null,
        limits: { memoryMb: memory_mb, cpus, processes },
        testTimeoutMs: test_timeout_sec ? test_timeout_sec * 1000 : TASK_DEFAULTS.testTimeoutMs,
        agentTimeoutMs: agent_timeout_sec ? agent_timeout_sec * 1000 : TASK_DEFAULTS.agentTimeoutMs,
        setupTimeoutMs: setup_timeout_sec ? setup_timeout_sec * 1000 : TASK_DEFAULTS.setupTimeoutMs,
        workspace: await (repo && commit ? storeCommit(blobs, { repo, commit, folder }) : part(blobs, "workspace")),
        hidden: has("hidden") ? await part(blobs, "hidden") : EMPTY_TREE,
        solution: has("solution") ? await part(blobs, "solution") : removedFiles ? EMPTY_TREE : null,
      }),
  };
}
