import { isDeepStrictEqual } from "node:util";
import { replay } from "../../agent/replay.ts";
import type { AgentInput, AgentValues, Prefix } from "../../agent/state.ts";
import type { TrialInput } from "../../benchmark/settings.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import { copyTree } from "../../workspace/tree.ts";

const conditionsOf = ({ task, model, sandbox, agent, evaluator }: TrialInput): unknown =>
  JSON.parse(JSON.stringify([task.tree, model, sandbox, agent, evaluator]));

/**
 * The start of a parent's trial that the candidate would repeat request for request. There is none unless both run
 * on the same files, model and sandbox: an equal request could otherwise have had another result.
 */
export async function sharedPrefix(
  parentTrial: string,
  candidate: TrialInput & AgentInput,
): Promise<Prefix | undefined> {
  const { reader, blobs, runId } = hostBranch();
  const branch = await reader.status(parentTrial);
  const parent = branch.result as (TrialInput & AgentValues) | null;
  if (!parent?.effects || !isDeepStrictEqual(conditionsOf(parent), conditionsOf(candidate))) return undefined;

  const { effects, workspace } = await replay(blobs, candidate, parent.effects);
  if (branch.runId !== runId) {
    for (const tree of new Set(effects.flatMap((effect) => effect.workspace ?? []))) {
      await copyTree(reader.blobsOf(branch.runId), blobs, tree);
    }
  }
  return { effects, workspace };
}
