import type { AppClient } from "../api/client.ts";
import type { Log } from "../runtime/ports.ts";
import type { Branch } from "../store/records.ts";
import { toWire } from "../store/wire.ts";
import type { Cli } from "./action.ts";
import { branchText, nextFor, waitingText } from "./branch-text.ts";
import { beginWorking } from "./interruption.ts";
import { showLive } from "./live.ts";
import type { Presenter } from "./presenters/presenter.ts";
import { PRESENTERS } from "./presenters.ts";

export interface ForegroundOptions {
  detach?: boolean;
  concurrency?: number;
  onChunk?(mode: string, value: unknown): void;
}

async function work(
  cli: Cli,
  branches: Branch[],
  presenter: Presenter | undefined,
  { concurrency, onChunk }: ForegroundOptions,
): Promise<Branch[] | undefined> {
  const { output } = cli;
  const client = await cli.client();
  output.guardStdout();
  const signal = beginWorking((text) => output.note(text));
  const log: Log = (level, message, fields = {}) => {
    if (level === "info" || (fields.stack && !process.env.META_HARNESS_DEBUG)) return;
    output.note(`${message}: ${fields.reason ?? fields.error ?? fields.stack ?? fields.problems}`);
  };
  const live = await showLive(cli, branches[0] as Branch, presenter);
  const onEarlyExit = (status: number): void => {
    if (status !== 0) return;
    output.note("error: The workflow ended the process before its branch had ended. Remove its process.exit().");
    process.exitCode = 1;
  };
  process.on("exit", onEarlyExit);
  try {
    const onProgress = (_branchId: string, text: string): void => live.say(text);
    const settled = await Promise.all(
      branches.map(({ branchId }) => client.drive(branchId, { concurrency, signal, log, onProgress, onChunk })),
    );
    return signal.aborted ? undefined : settled;
  } finally {
    process.off("exit", onEarlyExit);
    await live.stop();
  }
}

/** A cap twice as high, so that the command can be pasted as it is. */
async function resumeWords(client: AppClient, branch: Branch): Promise<string[]> {
  const { maxCostUsd, maxTokens } = await client.run(branch.runId);
  const cost = maxCostUsd === null ? [] : ["--max-cost", String(maxCostUsd * 2 || 1)];
  return ["resume", branch.branchId, ...cost, ...(maxTokens === null ? [] : ["--max-tokens", String(maxTokens * 2)])];
}

async function describe(
  cli: Cli,
  branch: Branch,
  presenter: Presenter | undefined,
): Promise<{ text: string; next: string[] }> {
  const client = await cli.client();
  const blockers = branch.status === "completed" ? [] : await client.blockers(branch.branchId);
  const own = await presenter?.summary(cli, branch);
  const others = blockers.filter((blocker) => own || blocker.branchId !== branch.branchId).flatMap(waitingText);
  const text = own?.text ?? branchText(branch);
  if (own && branch.error !== null) others.push(`Error: ${branch.error}`);
  const added = [...new Set(others)].filter((line) => !text.includes(line.trim())).slice(0, 10);
  const capped = blockers.some((blocker) => blocker.waiting?.reason === "spend_cap");
  const next = capped ? await resumeWords(client, branch) : (own?.next ?? nextFor(branch, blockers));
  return { text: [text, ...added].join("\n"), next };
}

function exitStatusOf(branches: readonly Branch[]): number {
  if (branches.some(({ status }) => status === "failed" || status === "cancelled")) return 1;
  return branches.every(({ status }) => status === "completed") ? 0 : 3;
}

/**
 * Works on the branches until they settle, with progress on stderr; sets the exit status; prints the result and
 * the next command. `json` replaces the Branch as the `--json` value of a completed branch.
 */
export async function foreground(
  cli: Cli,
  given: Branch | Branch[],
  options: ForegroundOptions & { json?(branch: Branch): unknown },
): Promise<void> {
  const { output } = cli;
  const branches = [given].flat();
  const first = branches[0] as Branch;
  const shape = (values: unknown[]): unknown => (Array.isArray(given) ? values : values[0]);
  if (options.detach) {
    output.result(shape(branches.map(toWire)), branches.map(branchText).join("\n"));
    return output.next("worker", "--exit-when-idle");
  }

  const presenter = Object.hasOwn(PRESENTERS, first.workflow) ? await PRESENTERS[first.workflow]?.() : undefined;
  const settled = await work(cli, branches, presenter, options);
  if (!settled) {
    const client = await cli.client();
    const now = await Promise.all(branches.map(({ branchId }) => client.status(branchId)));
    output.result(shape(now.map(toWire)), "");
    output.note("Interrupted. The work is saved up to its last step, and handed back.");
    process.exitCode = 130;
    return output.next("resume", first.branchId);
  }

  const described = [];
  for (const branch of settled) described.push(await describe(cli, branch, presenter));
  const values = settled.map((branch) =>
    branch.status === "completed" && options.json ? options.json(branch) : toWire(branch),
  );
  output.result(shape(await Promise.all(values)), described.map(({ text }) => text).join("\n\n"));
  if (output.json) for (const { error } of settled) if (error !== null) output.note(`error: ${error}`);
  process.exitCode = exitStatusOf(settled);
  const unfinished = settled.findIndex(({ status }) => status !== "completed");
  output.next(...(described[Math.max(unfinished, 0)]?.next ?? []));
}
