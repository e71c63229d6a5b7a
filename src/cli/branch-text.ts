import type { Branch, BranchSummary } from "../store/records.ts";
import { toJson } from "../store/wire.ts";
import { oneLine } from "../ui/output.ts";

/** More children than this under one branch are shown as counts. */
const MOST_CHILDREN_SHOWN = 12;
const MOST_RESULT_LINES = 60;

function lineOf(branch: BranchSummary): string {
  const where = branch.step === null ? "" : ` at step ${branch.step}`;
  const owner = branch.leaseOwner === null ? "" : ` on ${oneLine(branch.leaseOwner, 40)}`;
  const kind = branch.kind === "fork" || branch.kind === "successor" ? ` (${branch.kind})` : "";
  return `${oneLine(branch.name, 60)}${kind}  ${branch.branchId}  ${branch.status}${where}${owner}, gen ${branch.leaseGeneration}`;
}

function countsOf(branches: readonly BranchSummary[]): string {
  const counts = new Map<string, number>();
  for (const { status } of branches) counts.set(status, (counts.get(status) ?? 0) + 1);
  return `${branches.length} children: ${[...counts].map(([status, count]) => `${count} ${status}`).join(", ")}`;
}

/** A run's branches as a tree. Unless `all`, grandchildren and long lists of children are folded into counts. */
export function branchTree(branches: readonly BranchSummary[], all = false): string {
  const below = new Map<string | null, BranchSummary[]>();
  for (const branch of branches) {
    const siblings = below.get(branch.parentBranchId) ?? [];
    below.set(branch.parentBranchId, siblings);
    siblings.push(branch);
  }
  const lines: string[] = [];
  const draw = (branch: BranchSummary, lead: string, indent: string): void => {
    lines.push(lead + lineOf(branch));
    const under = below.get(branch.branchId) ?? [];
    const isPlainChild = (other: BranchSummary): boolean => other.kind !== "fork" && !below.has(other.branchId);
    const plain = under.filter(isPlainChild);
    const folds = !all && (plain.length > MOST_CHILDREN_SHOWN || (branch.kind === "child" && plain.length > 1));
    const shown = folds ? under.filter((other) => !isPlainChild(other)) : under;
    if (folds) lines.push(`${indent}${shown.length > 0 ? "├" : "└"}─ ${countsOf(plain)}`);
    shown.forEach((other, index) => {
      const last = index === shown.length - 1;
      draw(other, `${indent}${last ? "└" : "├"}─ `, `${indent}${last ? " " : "│"}  `);
    });
  };
  for (const root of below.get(null) ?? []) draw(root, "", "");
  return lines.join("\n");
}

function valueText(value: unknown): string {
  const lines = (typeof value === "string" ? value : toJson(value, 2)).split("\n");
  if (lines.length <= MOST_RESULT_LINES) return lines.join("\n");
  const half = MOST_RESULT_LINES / 2;
  return [
    ...lines.slice(0, half),
    `… ${lines.length - 2 * half} more lines; --json gives them all …`,
    ...lines.slice(-half),
  ].join("\n");
}

export function waitingText({ waiting }: Branch): string[] {
  if (!waiting) return [];
  const requests = waiting.requests.map(({ id, value }) =>
    waiting.reason === "answer"
      ? `  ${oneLine(id)}: ${oneLine(toJson(value), 400)}`
      : `  ${oneLine(String(value), 4_000)}`,
  );
  return [`Waiting for: ${waiting.reason.replace("_", " ")}`, ...new Set(requests)];
}

export function branchText(branch: Branch): string {
  const lines = [lineOf(branch), ...waitingText(branch)];
  if (branch.error !== null) lines.push(`Error: ${branch.error}`);
  if (branch.status === "completed") lines.push(valueText(branch.result));
  return lines.join("\n");
}

/** The words of the most useful command for a branch, given what holds it up. */
export function nextFor(branch: Branch, blockers: readonly Branch[] = []): string[] {
  const blocker = blockers[0] ?? branch;
  const { reason, requests = [] } = blocker.waiting ?? {};
  if (reason === "answer" && requests[0]) {
    return ["answer", blocker.branchId, "true", ...(requests.length > 1 ? ["--id", requests[0].id] : [])];
  }
  if (branch.status === "completed" || branch.status === "cancelled") return ["checkpoints", branch.branchId];
  return ["resume", branch.branchId];
}
