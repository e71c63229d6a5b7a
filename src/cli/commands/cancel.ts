import { Command } from "commander";
import { toWire } from "../../store/wire.ts";
import { action } from "../action.ts";

export const cancelCommand = new Command("cancel")
  .description("Stop a branch and its children for good; its forks go on")
  .argument("<branch>", "a branch id, or a run for its main line")
  .action(
    action(async ({ client, output }, reference: string) => {
      const branch = await (await client()).cancel(reference);
      const named = `${branch.name} (${branch.branchId})`;
      const text =
        branch.status === "cancelled"
          ? `Cancelled ${named} at gen ${branch.leaseGeneration}.`
          : `${named} had ${branch.status} already. Cancelled its children that had not ended.`;
      output.result(toWire(branch), text);
      output.next("checkpoints", branch.branchId);
    }),
  );
