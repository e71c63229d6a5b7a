import { existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { hashOf } from "../../base/hash.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import { restoreTree } from "../../workspace/restore.ts";
import { manifestProblem, reportedUsage } from "../manifest.ts";
import { collectFolder } from "./outside.ts";
import type { Brief, Proposer } from "./proposer.ts";

export const NOT_TAKEN = "\n# Your answer was not taken\n\n";

/** It appears whole or not at all, and one that is there may hold somebody's work, so it is left as it is. */
async function layOut(folder: string, brief: Brief): Promise<void> {
  if (existsSync(folder)) return;
  const staged = `${folder}.partial`;
  await rm(staged, { recursive: true, force: true });
  await mkdir(dirname(folder), { recursive: true, mode: 0o700 });
  await restoreTree(hostBranch().blobs, brief.folder, staged);
  await writeFile(join(staged, "prompt.md"), brief.prompt);
  await rename(staged, folder);
}

/** The search waits while a person, or their own coding agent, writes the proposals. */
export const askProposer: Proposer<{ runsFolder: string }> = {
  usage: "ask",
  // Absolute, since the answer may be given from any folder.
  resolve: async ({ runsFolder }) => ({ runsFolder: resolve(runsFolder ?? "runs") }),

  async propose(brief, { runsFolder }) {
    const host = hostBranch();
    // The key is the same after a restart, and another in a fork.
    const folder = join(runsFolder, "ask", `${brief.iteration}-${hashOf(host.idempotencyKey).slice(0, 8)}`);
    let prompt = brief.prompt;
    // An answer that came before the manifest could be read costs no iteration: the question is put again.
    for (let round = 1; ; round++) {
      await layOut(folder, brief);
      const answer = await host.ask(`${brief.key}${round > 1 ? `#${round}` : ""}`, { folder, prompt });
      if (answer === false)
        return { left: { problem: "The request was answered with false." }, tokens: 0, cost_usd: 0 };
      const left = await collectFolder(folder);
      const problem = "tree" in left ? await manifestProblem(left) : left.problem;
      if (problem === null) return { left, ...(await reportedUsage(left)) };
      prompt = `${brief.prompt}${NOT_TAKEN}${problem} Mend that and answer true, or answer false to skip this iteration.\n`;
    }
  },
};
