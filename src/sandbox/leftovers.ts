import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { isFromEarlierBoot, pidOf, processState } from "./host-process.ts";
import { awaitTree, killTree } from "./process-tree.ts";
import { RECORDS, removeFolder, scratchRoot } from "./scratch.ts";

interface Cleanup {
  /** How many dead processes had left something. */
  removed: number;
  /** What could not be removed. It is tried again next time. */
  problems: string[];
}

function recordsIn(folder: string): [name: string, detail: string][] {
  try {
    return readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]);
  } catch (error) {
    // Another worker is removing the same leftovers.
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return [];
    throw error;
  }
}

async function removeOwner(folder: string, owner: string): Promise<void> {
  const engines = new Set<string>();
  const marked = { mark: `${owner}:`, startedAt: 0 };
  const groups: Promise<void>[] = [];
  for (const [name, detail] of recordsIn(join(folder, RECORDS))) {
    if (name.startsWith("container-")) engines.add(detail);
    const leader = name.replace(/^group-/, "");
    if (leader === name) continue;
    // It had its SIGTERM when its owner died. A leader that only wraps the program ends at that, before the program has.
    const led = processState(leader) === "alive" ? { leader: pidOf(leader), startedAt: 0 } : undefined;
    groups.push(awaitTree({ ...marked, ...led }, Number(detail)).then(() => led && killTree(led)));
  }
  await Promise.all(groups);
  await killTree(marked);
  for (const engine of engines) await (await import("./docker-engine.ts")).removeContainersOf(owner, engine);
  await removeFolder(folder);
}

/** Removes the processes, containers and folders that this user's dead processes left on this host. Never throws. */
export async function removeLeftovers(): Promise<Cleanup> {
  const cleanup: Cleanup = { removed: 0, problems: [] };
  const note = (error: unknown): void => {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") cleanup.problems.push(messageOf(error));
  };
  try {
    const root = scratchRoot();
    const dead = readdirSync(root).filter((owner) => processState(owner) === "dead" || isFromEarlierBoot(owner));
    for (const owner of dead) await removeOwner(join(root, owner), owner).then(() => cleanup.removed++, note);
  } catch (error) {
    note(error);
  }
  return cleanup;
}
