import type { Command } from "commander";
import { benchmarkCommand } from "./commands/benchmark.ts";
import { compareCommand } from "./commands/compare.ts";
import { detectCommand } from "./commands/detect.ts";
import { exportCommand } from "./commands/export.ts";
import { frontierCommand } from "./commands/frontier.ts";
import { harnessCommand } from "./commands/harness.ts";
import { imageCommand } from "./commands/image.ts";
import { importCommand } from "./commands/import.ts";
import { initCommand } from "./commands/init.ts";
import { loopCommand } from "./commands/loop.ts";
import { memoryCommand } from "./commands/memory.ts";
import { refineCommand } from "./commands/refine.ts";
import { replayCommand } from "./commands/replay.ts";
import { solveCommand } from "./commands/solve.ts";
import { tasksCommand } from "./commands/tasks.ts";

/** In the order of the help. A command's file imports its rooms inside its handler, to keep the start quick. */
export const COMMANDS: Record<string, Command[]> = {
  "Get started:": [initCommand],
  "Run workflows:": [],
  "Look at runs:": [],
  "Improve a harness:": [
    loopCommand,
    frontierCommand,
    benchmarkCommand,
    tasksCommand,
    compareCommand,
    detectCommand,
    refineCommand,
    memoryCommand,
    solveCommand,
    harnessCommand,
  ],
  "Move and show results:": [importCommand, exportCommand, replayCommand],
  "Operate:": [imageCommand],
};
