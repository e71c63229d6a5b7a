import { Command } from "commander";
import { toWire } from "../../store/wire.ts";
import { action } from "../action.ts";

export const cancelCommand = new Command("cancel")
  .description("Stop a branch and its children for good; its forks go on")
  .argument("<branch>", "a branch id, or a run for its main line")
  .action(
    action(async ({ client, output }, reference: string) => {
      const branch = await (await client()).cancel(reference);
      output.result(toWire(branch), `Cancelled ${branch.name} (${branch.branchId}) at gen ${branch.leaseGeneration}.`);
      output.next("checkpoints", branch.branchId);
    }),
  );
