import { MetaHarnessError } from "../../base/errors.ts";
import type { BlobReader } from "../../store/blobs.ts";
import {
  auditRows,
  chainEnds,
  type Finding,
  heldHashes,
  repeatedLabels,
  workspacesOf,
} from "../../store/operations/audit.ts";
import { wasPruned } from "../../store/operations/rows.ts";
import { loadState } from "../../store/operations/state.ts";
import { Unavailable } from "../../store/store.ts";
import { childOf } from "../../store/values/json.ts";
import { chunksOf, readFolder } from "../../workspace/format.ts";
import type { StoreReader } from "./reader.ts";

export interface Violation extends Finding {
  runId: string;
}

const BLOBS_PER_READ = 16;
/** Labels that the runtime gives, which a user's step could share. */
const OWN_LABELS = ["start", "wait", "end"];

/** Trees share most of their folders, so each is looked at once. */
async function checkTree(blobs: BlobReader, tree: string, held: ReadonlySet<string>, seen: Set<string>): Promise<void> {
  if (seen.has(tree)) return;
  seen.add(tree);
  for (const entry of await readFolder(blobs, tree)) {
    if (entry.kind === "folder") await checkTree(blobs, entry.hash, held, seen);
    if (entry.kind !== "file") continue;
    const missing = (await chunksOf(blobs, entry)).filter((hash) => !held.has(hash));
    // A live branch may have stored it since the list was made; if not, this throws.
    if (missing.length > 0) await blobs.get(missing);
  }
}

async function checkRun(reader: StoreReader, runId: string): Promise<Finding[]> {
  const { store } = reader;
  const blobs = reader.blobsOf(runId);
  const findings = await store.read(auditRows, runId);
  async function expect(invariant: string, branchId: string | null, read: () => Promise<unknown>): Promise<void> {
    try {
      await read();
    } catch (error) {
      if (error instanceof Unavailable || !(error instanceof MetaHarnessError || error instanceof SyntaxError))
        throw error;
      findings.push({ invariant, branchId, message: error.message.replace(/ Audit with.*/, "") });
    }
  }

  for (const { id, branch_id: branchId } of await store.read(chainEnds, runId)) {
    await expect("I3", branchId, async () => {
      const steps = childOf((await store.read(loadState, runId, id)).tree, "steps");
      for (const label of steps ? await store.read(repeatedLabels, branchId) : []) {
        if (childOf(steps, label) === undefined || OWN_LABELS.includes(label)) continue;
        findings.push({ invariant: "I1", branchId, message: `the step ${JSON.stringify(label)} was committed twice` });
      }
    });
  }
  const held = await store.read(heldHashes, runId);
  for (let start = 0; start < held.length; start += BLOBS_PER_READ) {
    await expect("I3", null, () => blobs.get(held.slice(start, start + BLOBS_PER_READ)));
  }
  const [known, seen] = [new Set(held), new Set<string>()];
  for (const { workspace, branch_id } of await store.read(workspacesOf, runId)) {
    await expect("I8", branch_id, () => checkTree(blobs, workspace, known, seen));
  }
  return findings.length > 0 && (await store.read(wasPruned, runId)) ? [] : findings;
}

/** Audits stored runs against the invariants. It only reads, so workers and `prune` may be running. */
export async function check(reader: StoreReader, run?: string): Promise<{ runs: number; violations: Violation[] }> {
  const runs = run === undefined ? await reader.runs() : [await reader.run(run)];
  const violations: Violation[] = [];
  for (const { runId } of runs)
    for (const finding of await checkRun(reader, runId)) violations.push({ runId, ...finding });
  return { runs: runs.length, violations };
}
