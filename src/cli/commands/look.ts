import { Command } from "commander";
import { toJson, toWire } from "../../store/wire.ts";
import { table } from "../../ui/output.ts";
import { action } from "../action.ts";
import { branchText, branchTree, nextFor } from "../branch-text.ts";

const BRANCH = "a branch id, or a run for its main line";

export const runsCommand = new Command("runs").description("List runs, newest first").action(
  action(async ({ client, output }) => {
    const runs = await (await client()).runs();
    const rows = runs.map((run) => [
      run.name,
      run.runId,
      run.workflow,
      run.status,
      new Date(run.createdAt).toISOString().slice(0, 19),
    ]);
    output.result(
      runs.map(toWire),
      runs[0] ? table(["NAME", "ID", "WORKFLOW", "STATUS", "STARTED (UTC)"], rows) : "No runs yet.",
    );
    output.next(...(runs[0] ? ["branches", runs[0].name] : ["loop", "--mock-bench"]));
  }),
);

export const branchesCommand = new Command("branches")
  .description("Show a run's tree of branches")
  .argument("<run>", "a run's name or id")
  .option("--all", "fold no children into counts")
  .action(
    action(async (cli, run: string, { all }: { all?: boolean }) => {
      const client = await cli.client();
      const branches = await (cli.output.json ? client.branches(run) : client.branchSummaries(run));
      cli.output.result(branches.map(toWire), () => branchTree(branches, all));
      cli.output.next("checkpoints", run);
    }),
  );

export const statusCommand = new Command("status")
  .description("Show a branch: its status, what it waits for, its result")
  .argument("<branch>", BRANCH)
  .action(
    action(async ({ client, output }, reference: string) => {
      const branch = await (await client()).status(reference);
      const blockers = branch.status === "waiting" ? await (await client()).blockers(branch.branchId) : [];
      const others = blockers.filter((blocker) => blocker.branchId !== branch.branchId).slice(0, 5);
      output.result(toWire(branch), () => [branch, ...others].map(branchText).join("\n"));
      output.next(...nextFor(branch, blockers));
    }),
  );

export const checkpointsCommand = new Command("checkpoints")
  .description("List a branch's checkpoints, oldest first, inherited ones included")
  .argument("<branch>", BRANCH)
  .action(
    action(async ({ client, output }, branch: string) => {
      const checkpoints = await (await client()).checkpoints(branch);
      const rows = (): (string | number)[][] =>
        checkpoints.map((row) => [
          row.step,
          row.checkpointId,
          row.branchId,
          row.leaseGeneration,
          row.label,
          row.next.join(", "),
        ]);
      const header = ["STEP", "ID", "BRANCH", "GEN", "AFTER", "NEXT"];
      output.result(checkpoints.map(toWire), () => (checkpoints[0] ? table(header, rows()) : "No checkpoints yet."));
      const last = checkpoints.at(-1);
      output.next(...(last ? ["show", last.checkpointId] : ["status", branch]));
    }),
  );

export const showCommand = new Command("show")
  .description("Show the state at a checkpoint")
  .argument("<checkpoint>", "an id, or BRANCH@STEP")
  .action(
    action(async ({ client, output }, reference: string) => {
      const shown = await (await client()).show(reference);
      const next = shown.next.length > 0 ? `, next ${shown.next.join(", ")}` : "";
      const heading = `Checkpoint ${shown.checkpointId}, step ${shown.step} of ${shown.branchId}: after ${shown.label}${next}`;
      output.result(toWire(shown), () => `${heading}\n${toJson(shown.state, 2)}`);
      output.next("fork", shown.checkpointId);
    }),
  );
