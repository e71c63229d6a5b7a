import { Command, Option } from "commander";
import { action, wholeNumber } from "../action.ts";
import type { SimOptions } from "../sim.ts";

const MOST_JOBS = 256;

const seedNumber = wholeNumber(0);

export const simCommand = new Command("sim")
  .description("Run the real worker, client and SQL under simulated faults, and check the invariants")
  .option("--seeds <count>", "how many seeds to run (default: 1000)", wholeNumber(1))
  .option("--start <seed>", "the first seed (default: 1)", seedNumber)
  .addOption(new Option("--seed <seed>", "run this seed alone").argParser(seedNumber).conflicts(["seeds", "start"]))
  .option("--jobs <count>", "threads to use (default: one for each core)", wholeNumber(1, MOST_JOBS))
  .option("--export <file>", "with --seed, write its trace, which replay turns into a page")
  .option("--shrunk", "with --export, write the trace of the shrunk failure instead")
  .option("--bug <name>", "plant one of the bugs that --bugs lists")
  .addOption(
    new Option("--bugs", "check that each planted bug is caught, and print its first seed").conflicts([
      "bug",
      "seed",
      "export",
    ]),
  )
  .action(action(async ({ output }, options: SimOptions) => (await import("../sim.ts")).sim(output, options)));
