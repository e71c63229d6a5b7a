import { join } from "node:path";
import type { AgentOutcome } from "../../agent/state.ts";
import { InputError } from "../../base/errors.ts";
import { folderNameOf, writeOutput } from "../../base/output.ts";
import type { AgentSolved } from "../../evaluators/program/agent/solve.ts";
import { isFixtureModel } from "../../model/spec.ts";
import type { Branch } from "../../store/records.ts";
import { describeReplay } from "../../traces/result.ts";
import { describeEvent, isTrajectoryEvent } from "../../traces/trajectory.ts";
import { oneLine, shellQuote } from "../../ui/output.ts";
import type { Presenter } from "./presenter.ts";

function account({ stop, error, turns, verified, tokens, usage }: AgentOutcome): string {
  const ending = error ? `Stopped: ${error}` : stop === "turn_limit" ? "Ran out of turns." : "Finished.";
  const tests = verified === null ? "No tests were run." : verified ? "The tests pass." : "The tests fail.";
  const cost = usage.costUsd === null ? "cost unknown" : `$${usage.costUsd.toFixed(4)}`;
  return `${ending} ${tests} ${turns} turns, ${tokens} tokens, ${cost}.`;
}

/** `git apply` skips what comes before the first diff. */
const PATCH_HEADING = "Written by meta-harness solve.\n";

function savePatch(runName: string, { kind, branchId }: Branch, patch: string): string {
  const save = (file: string): string => {
    const path = join("runs", folderNameOf(runName), file);
    writeOutput(path, PATCH_HEADING + patch, { replaces: new RegExp(`^${PATCH_HEADING}`), private: true });
    return path;
  };
  try {
    if (kind === "root") return save("solve.patch");
  } catch (error) {
    if (!(error instanceof InputError && error.code === "output_exists")) throw error;
  }
  return save(`solve-${branchId}.patch`);
}

export const solvePresenter: Presenter = {
  events: ["tool_call", "verify"],
  progress(event) {
    if (!isTrajectoryEvent(event) || (event.type !== "tool_call" && event.type !== "verify")) return undefined;
    const { title, body } = describeEvent(event);
    return oneLine(event.type === "verify" ? title : `${title} ${body}`);
  },

  async summary(cli, branch) {
    const { outcome, patch, model, replay } = (branch.result ?? {}) as Partial<AgentSolved>;
    if (!outcome || !model) return { text: `${branch.name} is ${branch.status}.` };
    const { name } = await (await cli.client()).run(branch.runId);
    const lines = [`${account(outcome)}${isFixtureModel(model) ? " (fixture: the scripted model)" : ""}`];
    if (replay) lines.push(`The agent ran again from its start: ${describeReplay(replay)}.`);
    if (patch) {
      // What is printed has its control characters defused, so only the file is sure to apply.
      const path = savePatch(name, branch, patch);
      lines.unshift(patch);
      lines.push(`Apply it in the workspace with: git apply ${shellQuote(join(process.cwd(), path))}`);
    } else {
      lines.push("No file was changed.");
    }
    return { text: lines.join("\n"), next: ["events", name] };
  },
};
