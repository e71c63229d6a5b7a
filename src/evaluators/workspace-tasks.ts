// Tasks whose tests grade a workspace or a container, whichever agent works in it.
import { messageOf } from "../base/errors.ts";
import { hashOf } from "../base/hash.ts";
import { inFreshSandbox } from "../sandbox/fresh.ts";
import { checkSandbox } from "../sandbox/open.ts";
import type { SandboxSpec } from "../sandbox/sandbox.ts";
import type { BlobReader } from "../store/blobs.ts";
import { findTasks } from "../tasks/find.ts";
import { readHarborTask } from "../tasks/harbor.ts";
import { ensureImage } from "../tasks/harbor-image.ts";
import { runSetup } from "../tasks/setup.ts";
import { badTask } from "../tasks/source.ts";
import { readTask, sandboxFor, subtree, type Task, treeOf } from "../tasks/task.ts";
import { textsOf } from "../workspace/texts.ts";
import { EMPTY_TREE } from "../workspace/tree.ts";
import type { Preparation, TaskDescription, TaskRequest } from "./evaluator.ts";

/** Stores the tasks at `path`, proves that their sandboxes start, builds their images and runs their setups. */
export async function loadWorkspaceTasks(
  { path, limit }: TaskRequest & { path: string },
  base: SandboxSpec,
  { blobs, note }: Preparation,
): Promise<Task[]> {
  const proven = new Set<string>();

  async function prove(spec: SandboxSpec, origin: string, program?: string): Promise<void> {
    const key = JSON.stringify([spec, program]);
    if (proven.has(key)) return;
    proven.add(key);
    await checkSandbox(spec);
    if (!program) return;
    const { exitCode } = await inFreshSandbox(blobs, EMPTY_TREE, spec, (box) => box.exec(`command -v ${program}`));
    if (exitCode !== 0)
      throw badTask(origin, `its tests need ${program}, which the ${spec.mode} sandbox does not have.`);
  }

  const tasks: Task[] = [];
  for (const { store, origin } of findTasks(path).slice(0, limit)) {
    const stored = await store(blobs);
    if (stored.harbor) {
      const task = await readHarborTask(blobs, stored);
      if (task.build) note?.(`Preparing the image of ${stored.id}.`);
      await ensureImage(blobs, task).catch((error) => {
        throw badTask(origin, messageOf(error));
      });
      await prove(task.sandbox, origin);
      tasks.push(stored);
      continue;
    }
    const { setup, ...task } = await readTask(blobs, stored);
    const sandbox = sandboxFor(task, base);
    // Every sandbox but Docker has our own Node.
    const program = /^[\w.+-]+(?= |$)/.exec(task.gradeCommand)?.[0];
    await prove(sandbox, origin, program === "node" && sandbox.mode !== "docker" ? undefined : program);
    tasks.push(setup ? await runSetup(blobs, stored, { ...task, setup }, { sandbox, note }) : stored);
  }
  return tasks;
}

/** A task is the same task under another id if it asks the same of the same files. */
export async function describeWorkspaceTask(blobs: BlobReader, task: Task): Promise<TaskDescription> {
  const part = (name: string): Promise<string | null> => subtree(blobs, treeOf(task), name);
  const answers = new Map<string, string>();
  for (const folder of ["solution", "hidden", "tests"]) {
    for (const [path, text] of await textsOf(blobs, await part(folder))) {
      answers.set(path, `${answers.get(path) ?? ""}\n${text}`);
    }
  }
  const { instruction } = await (task.harbor ? readHarborTask : readTask)(blobs, task);
  const files = await part(task.harbor ? "environment" : "workspace");
  const replaced = await textsOf(blobs, files, new Set(answers.keys()));
  return {
    identity: hashOf(`${files} ${instruction.replace(/\s+/g, " ").trim()}`),
    given: [instruction, ...replaced.values()],
    answers: [...answers.values()],
  };
}
