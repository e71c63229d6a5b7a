// Keeps the held-out tasks from a proposer: their files, and every place that holds a copy or a score.
import { databaseIsClosed, secretPaths } from "../../evaluators/secret-paths.ts";
import { hostBranch } from "../../runtime/branch-context.ts";
import { inFreshSandbox } from "../../sandbox/fresh.ts";
import { canHidePaths } from "../../sandbox/program.ts";
import type { SandboxSpec } from "../../sandbox/sandbox.ts";
import { EMPTY_TREE } from "../../workspace/tree.ts";

/** For an outside program. `heldOutPaths` is null if nothing is held out, and empty if their place is not known. */
export function hidingFor(
  heldOutPaths: readonly string[] | null,
  confinedFrom?: readonly string[],
): { hide?: string[]; isolated: boolean } {
  if (!confinedFrom && (heldOutPaths === null || !canHidePaths())) return { isolated: false };
  const held = heldOutPaths ?? [];
  return { hide: secretPaths([...held, ...(confinedFrom ?? [])]), isolated: held.length > 0 && databaseIsClosed() };
}

/** For our own agent, whose commands need no network: bubblewrap wherever it works, else the chosen sandbox. */
export async function proposerSandbox(
  chosen: SandboxSpec,
  heldOutPaths: readonly string[] | null,
): Promise<{ sandbox: SandboxSpec; isolated: boolean }> {
  const sandbox: SandboxSpec = canHidePaths() ? { mode: "bubblewrap" } : { mode: chosen.mode, image: chosen.image };
  if (heldOutPaths === null || sandbox.mode === "subprocess") return { sandbox, isolated: false };
  // The sandbox shows the system's folders, and tasks can be installed there.
  const visible = await inFreshSandbox(hostBranch().blobs, EMPTY_TREE, sandbox, (box) =>
    box.exec('while read -r path; do ls -A "$path" 2>/dev/null; done', {
      stdin: `${secretPaths(heldOutPaths).join("\n")}\n`,
    }),
  );
  return { sandbox, isolated: visible.stdout === "" };
}
