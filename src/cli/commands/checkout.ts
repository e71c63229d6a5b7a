import { resolve } from "node:path";
import { Command } from "commander";
import { InputError } from "../../base/errors.ts";
import { action } from "../action.ts";

export const checkoutCommand = new Command("checkout")
  .description("Write a checkpoint's files into a new or empty folder")
  .argument("<checkpoint>", "an id, or BRANCH@STEP")
  .argument("<dir>")
  .action(
    action(async (cli, reference: string, folder: string) => {
      const client = await cli.client();
      const { checkpointId, runId, workspace } = await client.checkpoint(reference);
      if (workspace === null)
        throw new InputError("no_workspace", `Checkpoint ${checkpointId} has no files: its branch has no workspace.`);
      await (await import("../../workspace/restore.ts")).restoreTree(client.blobsOf(runId), workspace, folder);
      cli.output.result(
        { checkpoint_id: checkpointId, path: resolve(folder) },
        `Wrote the files of ${checkpointId} to ${folder}.`,
      );
      cli.output.next("fork", checkpointId);
    }),
  );
