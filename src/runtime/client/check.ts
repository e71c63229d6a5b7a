import { auditItems, auditValues, findingOf } from "../../store/audit-values.ts";
import type { BlobReader } from "../../store/blobs.ts";
import { auditRows, completedEarly, type Finding, repeatedLabels, workspacesOf } from "../../store/operations/audit.ts";
import { wasPruned } from "../../store/operations/rows.ts";
import { loadState } from "../../store/operations/state.ts";
import { childOf } from "../../store/values/json.ts";
import { Packer } from "../../store/values/pack.ts";
import { StateTree } from "../../store/values/state-tree.ts";
import { chunksOf, readFolder } from "../../workspace/format.ts";
import { isServedTurn } from "../definition.ts";
import { GraphState, ROOT } from "../graph/graph-state.ts";
import type { StoreReader } from "./reader.ts";

export interface Violation extends Finding {
  /** Null for an item, which belongs to no run. */
  runId: string | null;
}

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
  const findings = await store.read(auditRows, runId);
  const values = await auditValues(store, runId);
  findings.push(...values.findings);
  async function expect(invariant: string, branchId: string, read: () => Promise<unknown>): Promise<void> {
    try {
      await read();
    } catch (error) {
      findings.push(findingOf(invariant, branchId, error));
    }
  }

  // A graph's nodes may run any number of times. A line keeps its kind, so a chat's state is loaded only once.
  const graphLines = new Set<string>();
  for (const { id: branchId, line_id, head_id, label } of await store.read(repeatedLabels, runId)) {
    if (graphLines.has(line_id)) continue;
    await expect("I3", branchId, async () => {
      const name: string = JSON.parse(label);
      if (OWN_LABELS.includes(name)) return;
      const { tree } = await store.read(loadState, runId, head_id);
      if (childOf(tree, "kind") === "graph") graphLines.add(line_id);
      if (childOf(childOf(tree, "steps"), name) === undefined) return;
      findings.push({ invariant: "I1", branchId, message: `the step ${label} was committed twice` });
    });
  }
  for (const branch of await store.read(completedEarly, runId)) {
    await expect("I3", branch.id, async () => {
      // A served turn that stops at an interrupt completes, and the next turn answers it.
      if (isServedTurn(branch, await reader.inputOf(branch))) return;
      const tree = new StateTree(new Packer(String), await store.read(loadState, runId, branch.head_id));
      const due = new GraphState(tree).nextOf(ROOT);
      if (due.length === 0) return;
      findings.push({ invariant: "I3", branchId: branch.id, message: `it completed with ${due.join(", ")} still due` });
    });
  }
  const seen = new Set<string>();
  for (const { workspace, branch_id } of await store.read(workspacesOf, runId)) {
    await expect("I8", branch_id, () => checkTree(reader.blobsOf(runId), workspace, values.held, seen));
  }
  return findings.length > 0 && (await store.read(wasPruned, runId)) ? [] : findings;
}

/** Audits stored runs against the invariants. It only reads, so workers and `prune` may be running. */
export async function check(reader: StoreReader, run?: string): Promise<{ runs: number; violations: Violation[] }> {
  const runs = run === undefined ? await reader.runs() : [await reader.run(run)];
  const violations: Violation[] = [];
  for (const { runId } of runs)
    for (const finding of await checkRun(reader, runId)) violations.push({ runId, ...finding });
  if (run === undefined)
    for (const finding of await auditItems(reader.store)) violations.push({ runId: null, ...finding });
  return { runs: runs.length, violations };
}
