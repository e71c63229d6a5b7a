// The nodes that only a Harbor task needs. It changes files all over its container, which no snapshot holds, so its
// branch restarts whole.
import { hostBranch } from "../../runtime/branch-context.ts";
import type { Container } from "../../sandbox/open.ts";
import { type Sandbox, SandboxError } from "../../sandbox/sandbox.ts";
import type { BlobReader } from "../../store/blobs.ts";
import { type HarborTask, readHarborTask } from "../../tasks/harbor.ts";
import { ensureImage } from "../../tasks/harbor-image.ts";
import { crashed, graded, type Judgement } from "../../traces/result.ts";
import type { TrialInput } from "../evaluator.ts";
import { GRADER_OUTPUT_BYTES } from "../grading/run-tests.ts";
import { rewardOf } from "./harbor-reward.ts";

const REWARD_BYTES = 64 * 1024;
const DAY_MS = 86_400_000;

/** A task with the container that it runs in. */
export interface OpenTask {
  task: HarborTask;
  container: Container;
}

async function open({ task }: TrialInput): Promise<OpenTask> {
  const branch = hostBranch();
  return { task: await readHarborTask(branch.blobs, task), container: (await branch.sandbox()) as Container };
}

/** Closing the container, as the end of a claim does, ends the command. */
async function asRoot(container: Container, command: string): Promise<string> {
  const { exitCode, stdout, stderr } = await container.exec(command, { user: "root" });
  if (exitCode !== 0) throw new SandboxError(`The task's container could not run "${command}": ${stderr.trim()}`);
  return stdout.trim();
}

/** Gives a new container the folders and files that Harbor would. */
export async function furnish(blobs: BlobReader, { task, container }: OpenTask): Promise<void> {
  const workdir = await asRoot(container, "mkdir -p -m 777 /logs/agent /logs/verifier /logs/artifacts && pwd");
  if (task.files) await container.putTree(blobs, task.files, workdir);
}

export async function prepareContainer(input: TrialInput): Promise<object> {
  const { blobs, signal } = hostBranch();
  await ensureImage(blobs, await readHarborTask(blobs, input.task), signal);
  await furnish(blobs, await open(input));
  return {};
}

export async function solveInContainer(input: TrialInput): Promise<object> {
  const { blobs, signal } = hostBranch();
  const { task, container } = await open(input);
  if (!task.solution) throw new Error(`Task ${input.task.id} has no solution.`);
  await container.putTree(blobs, task.solution, "/solution");
  await asRoot(container, "chmod +x /solution/solve.sh");
  // As in Harbor, the verifier alone judges it: its exit status counts for nothing.
  await container.exec("/solution/solve.sh", { ...task.oracle, timeoutMs: task.oracle.timeoutMs ?? DAY_MS, signal });
  return {};
}

/** In the branch's own container, unless another is given. */
export async function gradeContainer(input: TrialInput, opened?: OpenTask): Promise<Judgement> {
  const { blobs, signal } = hostBranch();
  const { task, container } = opened ?? (await open(input));
  const read = (name: string): Promise<string | undefined> =>
    container.readFile(`/logs/verifier/${name}`, REWARD_BYTES);
  // Emptying the folder is not enough: what wrote it may still be running, and would write it again.
  if (input.agent === "harness" && ((await read("reward.json")) ?? (await read("reward.txt"))) !== undefined) {
    return { ...graded({ score: 0 }), error: "The agent wrote the reward file itself." };
  }
  await asRoot(container, "rm -rf /tests /logs/verifier && mkdir -p -m 777 /logs/verifier");
  await container.putTree(blobs, task.tests, "/tests");
  await asRoot(container, "chmod +x /tests/test.sh");
  const options = { ...task.verifier, signal, maxOutputBytes: GRADER_OUTPUT_BYTES };
  const ran = await container.exec("/tests/test.sh 2>&1", options);
  const grading = { exit_code: ran.timedOut ? null : ran.exitCode, output: ran.stdout, put_back: [] };
  if (ran.timedOut) return { ...crashed("The verifier ran past its time limit."), grading };
  const judgement = rewardOf(await read("reward.json"), await read("reward.txt"));
  return { ...judgement, ...(judgement.status === "failed" && { feedback: ran.stdout.trim() }), grading };
}

export async function agentContainer(input: TrialInput): Promise<Pick<Sandbox, "exec">> {
  const { task, container } = await open(input);
  const { user, env } = task.agent;
  return {
    exec: (command, options) => container.exec(command, { ...options, user, env: { ...env, ...options?.env } }),
  };
}
