import type { Command } from "commander";
import { answerCommand } from "./commands/answer.ts";
import { benchmarkCommand } from "./commands/benchmark.ts";
import { cancelCommand } from "./commands/cancel.ts";
import { checkCommand } from "./commands/check.ts";
import { checkoutCommand } from "./commands/checkout.ts";
import { compareCommand } from "./commands/compare.ts";
import { demoCommand } from "./commands/demo.ts";
import { detectCommand } from "./commands/detect.ts";
import { diffCommand } from "./commands/diff.ts";
import { doctorCommand } from "./commands/doctor.ts";
import { eventsCommand } from "./commands/events.ts";
import { exportCommand } from "./commands/export.ts";
import { forkCommand } from "./commands/fork.ts";
import { frontierCommand } from "./commands/frontier.ts";
import { harnessCommand } from "./commands/harness.ts";
import { imageCommand } from "./commands/image.ts";
import { importCommand } from "./commands/import.ts";
import { initCommand } from "./commands/init.ts";
import { branchesCommand, checkpointsCommand, runsCommand, showCommand, statusCommand } from "./commands/look.ts";
import { loopCommand } from "./commands/loop.ts";
import { memoryCommand } from "./commands/memory.ts";
import { pruneCommand } from "./commands/prune.ts";
import { refineCommand } from "./commands/refine.ts";
import { replayCommand } from "./commands/replay.ts";
import { reportCommand } from "./commands/report.ts";
import { resumeCommand } from "./commands/resume.ts";
import { runCommand } from "./commands/run.ts";
import { mcpCommand, serveCommand } from "./commands/serve.ts";
import { simCommand } from "./commands/sim.ts";
import { solveCommand } from "./commands/solve.ts";
import { tasksCommand } from "./commands/tasks.ts";
import { traceCommand } from "./commands/trace.ts";
import { tuiCommand } from "./commands/tui.ts";
import { workerCommand } from "./commands/worker.ts";

/** In the order of the help. A command's file imports its rooms inside its handler, to keep the start quick. */
export const COMMANDS: Record<string, Command[]> = {
  "Get started:": [demoCommand, initCommand],
  "Run workflows:": [runCommand, resumeCommand, forkCommand, answerCommand, cancelCommand, workerCommand],
  "Look at runs:": [
    tuiCommand,
    runsCommand,
    branchesCommand,
    statusCommand,
    checkpointsCommand,
    showCommand,
    diffCommand,
    checkoutCommand,
    eventsCommand,
  ],
  "Improve a harness:": [
    loopCommand,
    frontierCommand,
    benchmarkCommand,
    traceCommand,
    tasksCommand,
    compareCommand,
    detectCommand,
    refineCommand,
    memoryCommand,
    solveCommand,
    harnessCommand,
  ],
  "Move and show results:": [importCommand, exportCommand, reportCommand, replayCommand],
  "Operate:": [serveCommand, mcpCommand, checkCommand, pruneCommand, doctorCommand, imageCommand, simCommand],
};
