// Runs an agent as a branch: a step for each model call, one for the command's exit, and one for what is made of its
// work. The process is started by the first step of a claim that has no result yet, and replays the calls before it.
import type { ServeOptions } from "../../../model/gateway/trial.ts";
import { hostBranch } from "../../../runtime/branch-context.ts";
import type { WorkflowContext } from "../../../runtime/workflow.ts";
import type { ReplayReport } from "../../../traces/result.ts";
import type { TrajectoryEvent } from "../../../traces/trajectory.ts";
import { Handover } from "./handover.ts";
import type { AgentJob, RecordedCall } from "./record.ts";
import { Recorder } from "./recorder.ts";
import { type Exit, openWorkplace, runCommand, type Workplace } from "./workplace.ts";

const RECALL = "recall";

export interface Ending extends Exit {
  /** The tree that the agent left. A container has none. */
  workspace?: string;
  replay?: ReplayReport;
}

/** A fork may carry on under another harness, for which an exit or a result of the old one does not count. */
type AgentTurn = { call: RecordedCall } | { exit: Ending; harness: string };
type Turn<Result> = AgentTurn | { result: Result; harness: string };

type Handed = { turn: AgentTurn; events: TrajectoryEvent[] };

export interface Stages<Result> {
  /** Inside a step. `place` is absent if the agent ran in an earlier claim, which never happens in a container. */
  conclude(ending: Ending, calls: readonly RecordedCall[], place?: Workplace): Promise<Result>;
  /** Of the last checkpoint. */
  label: string;
}

function start(job: AgentJob, own: readonly RecordedCall[], place: Workplace): Handover<Handed> {
  const branch = hostBranch();
  const handover = new Handover<Handed>(branch);
  const recorder = new Recorder(job, own, place.files, (call, events) => handover.commit({ turn: { call }, events }));

  async function run(): Promise<Handed> {
    const options: ServeOptions = {
      fromSetAside: job.fromSetAside,
      answer: (call) => recorder.answer(call),
      beforeReply: (call) => handover.beforeAnyWait(() => recorder.takeFiles(call)),
      record: (exchange) => recorder.record(exchange),
    };
    const { result, refused } = await place.box.serve(handover.host, options, (trial) => runCommand(place, job, trial));
    const [workspace, replay] = [await place.files?.snapshot(), recorder.report];
    const error = result.error && refused ? `${refused.message} ${result.error}` : result.error;
    const exit = { ...result, error, ...(workspace && { workspace }), ...(replay && { replay }) };
    return { turn: { exit, harness: job.harness }, events: recorder.takeEvents() };
  }

  branch.onClaimEnd(place.close);
  handover.endWith(run());
  return handover;
}

/** A container's branch restarts whole, but until its first commit the head is still that of the claim before. */
async function recall({ history = [] }: AgentJob): Promise<{ history: RecordedCall[] }> {
  return { history: (await committedBy(hostBranch().id))?.calls ?? history };
}

export async function runAgent<Result>(
  given: AgentJob,
  context: WorkflowContext,
  stages: Stages<Result>,
): Promise<Result> {
  const job = given.workspace ? given : { ...given, ...(await context.step(RECALL, () => recall(given))) };
  const { harness, history = [] } = job;
  const own: RecordedCall[] = [];
  let ending: Ending | undefined;
  let place: Workplace | undefined;
  let running: Handover<Handed> | undefined;

  async function nextTurn(): Promise<Turn<Result>> {
    const branch = hostBranch();
    if (ending) {
      const result = await stages.conclude(ending, [...history, ...own], place);
      branch.markCheckpoint(stages.label);
      return { result, harness };
    }
    place ??= await openWorkplace(branch.blobs, job, branch.signal);
    running ??= start(job, own, place);
    const { turn, events } = await running.take();
    for (const { type, data } of events) branch.emit(type, data);
    if ("call" in turn) branch.markCheckpoint(`call ${history.length + own.length + 1}`, turn.call.workspace);
    else branch.markCheckpoint("exit", turn.exit.workspace);
    return turn;
  }

  for (let number = 1; ; number++) {
    const turn = await context.step(`turn ${number}`, nextTurn);
    if ("result" in turn && turn.harness === harness) return turn.result;
    if ("call" in turn) own.push(turn.call);
    ending = "exit" in turn && turn.harness === harness ? turn.exit : undefined;
  }
}

/** What a branch that `runAgent` runs has committed so far. Nothing for any other branch. */
export async function committedBy(branchId: string) {
  const { reader } = hostBranch();
  const { headCheckpointId, runId, error } = await reader.status(branchId);
  const { input, steps }: Record<string, unknown> =
    headCheckpointId === null ? {} : (await reader.show(headCheckpointId)).state;
  const job = input as AgentJob | undefined;
  if (!job?.evaluator?.inWorkspace) return undefined;
  const turns = steps as Record<string, { call?: RecordedCall; history?: RecordedCall[] }>;
  const history = turns[RECALL]?.history ?? job.history ?? [];
  return { job, calls: [...history, ...Object.values(turns).flatMap(({ call }) => call ?? [])], runId, error };
}
