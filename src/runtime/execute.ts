import { inspect } from "node:util";
import { MetaHarnessError, messageOf } from "../base/errors.ts";
import { withoutSecrets } from "../base/secrets.ts";
import { type Outcome, StaleFenceError } from "../store/operations/commit.ts";
import { Unavailable } from "../store/store.ts";
import { type ClaimedBranch, HandedBack } from "./claimed-branch.ts";
import { findBuiltin } from "./definition.ts";
import { ROOT_VALUES } from "./graph/graph-state.ts";
import { isGraph } from "./mods.ts";
import { type Ending, waitFor } from "./needs.ts";
import { runSteps } from "./steps/step-run.ts";
import { type Builtin, checkKind, isWorkflow } from "./workflow.ts";

const MAX_ERROR_LENGTH = 64 * 1024;

const describe = (error: unknown): string => withoutSecrets(wordsOf(error)).slice(0, MAX_ERROR_LENGTH);

function wordsOf(error: unknown): string {
  if (!(error instanceof Error)) return typeof error === "string" ? error : inspect(error);
  const inner = error instanceof AggregateError ? error.errors.map(messageOf) : [];
  // "fetch failed" says nothing without its cause.
  const cause = error.cause instanceof Error ? error.cause.message : "";
  if (!error.message.includes(cause)) inner.push(`(${cause})`);
  return [error.message, ...inner].join(" ") || String(error);
}

async function loadWorkflow(branch: ClaimedBranch): Promise<object> {
  const { ports } = branch.around;
  const ref = branch.spec.workflow;
  if ("builtin" in ref) return (findBuiltin(ports.builtins, ref) as Builtin).load();
  branch.code = await ports.loadCode(ref, branch.blobs);
  return branch.code.workflow;
}

async function runWorkflow(branch: ClaimedBranch): Promise<Ending> {
  const workflow = await loadWorkflow(branch);
  // Before the state is decoded: a graph's values need LangChain's classes.
  const graphs = isWorkflow(workflow) ? undefined : await import("./graph/graph-run.ts");
  await branch.load();
  branch.signal.throwIfAborted();
  checkKind(branch.state, workflow);
  if (branch.row.crashes > 0) branch.stream?.send("retry", { reclaimed: true });
  if (isWorkflow(workflow)) return runSteps(workflow, branch);
  return (graphs as NonNullable<typeof graphs>).runGraph(workflow, branch);
}

/** A graph's result is mostly its state, which is stored already. */
function packResult(branch: ClaimedBranch, result: unknown, staysWarm: boolean): string {
  const node = branch.state.encodeLike(ROOT_VALUES, result, "result");
  const text = branch.blobs.packer.textOf(node);
  // Before the commit, which wakes the caller. It is used only if the row turns out to hold this text.
  if (staysWarm) branch.around.warm.keepResult(branch.row.line_id, { text, node });
  return text;
}

async function conclude(branch: ClaimedBranch, ending: Ending): Promise<Outcome> {
  // A child has no next turn, and a step workflow's next turn starts with an empty state.
  const staysWarm = isGraph(branch.state) && branch.row.kind !== "child";
  const outcome: Outcome =
    "result" in ending
      ? { status: "completed", result: packResult(branch, ending.result, staysWarm) }
      : { status: "waiting", ...waitFor(ending.needs, branch.blobs.packer) };
  await branch.stageChanges("result" in ending ? "end" : "wait", ending.next ?? []);
  await branch.finish(outcome);
  if (staysWarm) branch.keepWarm();
  return outcome;
}

async function giveUp(branch: ClaimedBranch, thrown: unknown): Promise<Outcome> {
  branch.checkWorkspace();
  const stopped = branch.signal.aborted;
  const cause = stopped ? branch.signal.reason : thrown;
  branch.stop(cause);
  if (cause instanceof StaleFenceError) throw cause;
  const outcome: Outcome =
    cause instanceof HandedBack || cause instanceof Unavailable
      ? { status: "created", cause: cause instanceof HandedBack ? cause.reason : "shutdown" }
      : { status: "failed", error: describe(cause), code: cause instanceof MetaHarnessError ? cause.code : undefined };
  if (stopped) await branch.abandon(outcome);
  else await branch.finish(outcome, branch.savesOnFailure).catch(() => branch.abandon(outcome));
  if (outcome.status === "failed" && cause instanceof Error) {
    branch.around.ports.log("warn", "the workflow threw", { branch_id: branch.row.id, stack: cause.stack });
  }
  return outcome;
}

/**
 * Runs a claimed branch until its lease ends, and gives the outcome that was committed. It does not wait for code that
 * ignores its signal: the fence makes that harmless.
 */
export async function execute(branch: ClaimedBranch): Promise<Outcome> {
  const stopped = new Promise<never>((_, reject) => {
    branch.signal.addEventListener("abort", () => reject(branch.signal.reason));
  });
  try {
    return await conclude(branch, await Promise.race([runWorkflow(branch), stopped]));
  } catch (error) {
    return await giveUp(branch, error);
  } finally {
    branch.stop(new MetaHarnessError("lease_ended", "The branch has ended or begun to wait."));
    await branch.close();
  }
}
