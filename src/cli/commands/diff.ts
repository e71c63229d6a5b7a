import { Command } from "commander";
import type { StateChange } from "../../runtime/state-diff.ts";
import { toJson } from "../../store/wire.ts";
import { oneLine } from "../../ui/output.ts";
import { action } from "../action.ts";

function lineOf({ path, change, before, after }: StateChange): string {
  const shown = (value: unknown): string => oneLine(toJson(value), 200);
  if (change === "modified") return `~ ${path}: ${shown(before)} → ${shown(after)}`;
  return change === "added" ? `+ ${path}: ${shown(after)}` : `- ${path}: ${shown(before)}`;
}

export const diffCommand = new Command("diff")
  .description("Show how state and files differ between two checkpoints")
  .argument("<before>", "an id, or BRANCH@STEP")
  .argument("<after>", "an id, or BRANCH@STEP")
  .action(
    action(async (cli, first: string, second: string) => {
      const [{ diffState }, { diffTrees, patchOf }, { EMPTY_TREE }] = await Promise.all([
        import("../../runtime/state-diff.ts"),
        import("../../workspace/diff.ts"),
        import("../../workspace/tree.ts"),
      ]);
      const client = await cli.client();
      const [before, after] = [await client.show(first), await client.show(second)];
      const state = [...diffState(before.state, after.state)];
      const readers = [client.blobsOf(before.runId), client.blobsOf(after.runId)] as const;
      const files = [];
      for (const change of await diffTrees(readers, before.workspace ?? EMPTY_TREE, after.workspace ?? EMPTY_TREE)) {
        files.push({ path: change.path, change: change.change, patch: await patchOf(readers, change) });
      }
      const lines = [
        ...state.map(lineOf),
        ...files.map(({ path, change, patch }) => patch.trimEnd() || `${change} ${path}/`),
      ];
      cli.output.result(
        { before: before.checkpointId, after: after.checkpointId, state, files },
        lines.join("\n") || "No differences.",
      );
      cli.output.next("fork", before.checkpointId);
    }),
  );
