import type { ChildCounts } from "../../store/operations/browse.ts";
import type { BranchSummary, Status } from "../../store/records.ts";
import { count } from "../figures.ts";

const MAX_GUIDE_WIDTH = 16;

/** A branch, the iteration that holds a search's children, or the row that stands for children not yet read. */
export interface TreeNode {
  id: string;
  label: string;
  branch: BranchSummary | undefined;
  parent: TreeNode | undefined;
  children: TreeNode[];
  /** The statuses of the branches below it. */
  below: Partial<Record<Status, number>>;
  /** It, or something below it, shows through a fold. */
  pinned: boolean;
  /** For the row of unread children, their parent. */
  unreadOf?: string;
}

export interface TreeRow extends TreeNode {
  guide: string;
  open: boolean;
}

/** What a fold never hides: work under way, and forks, which a person made. */
export const isPinned = ({ status, kind }: BranchSummary): boolean =>
  status === "running" || status === "waiting" || kind === "fork";

/** `branches` are oldest first, so a parent comes before its children. */
export function buildTree(
  branches: Iterable<BranchSummary>,
  alsoPinned: ReadonlySet<string>,
  counts: ChildCounts = new Map(),
): Map<string, TreeNode> {
  const nodes = new Map<string, TreeNode>();
  const add = (id: string, label: string, parent: TreeNode | undefined, branch?: BranchSummary): TreeNode => {
    const node = {
      id,
      label,
      branch,
      parent,
      children: [],
      below: {},
      pinned: branch ? isPinned(branch) || alsoPinned.has(id) : false,
    };
    nodes.set(id, node);
    parent?.children.push(node);
    return node;
  };
  const unread = structuredClone(counts);
  for (const branch of branches) {
    const left = unread.get(branch.parentBranchId ?? "");
    if (left) left[branch.status] = (left[branch.status] ?? 0) - 1;
    const parent = nodes.get(branch.parentBranchId ?? "");
    const [, iteration, name] = (branch.kind !== "fork" && /^(\d+):(.+)/s.exec(branch.name)) || [];
    if (parent && name) {
      const id = `${parent.id} ${iteration}`;
      add(branch.branchId, name, nodes.get(id) ?? add(id, `iteration ${iteration}`, parent), branch);
    } else {
      add(branch.branchId, branch.name, parent, branch);
    }
  }
  for (const [id, left] of unread) {
    // The counts may be a moment older than the branches, so only their sum is sure.
    const total = Object.values(left).reduce((sum, more) => sum + more, 0);
    if (total <= 0 || !nodes.has(id)) continue;
    const below = Object.fromEntries(Object.entries(left).filter(([, more]) => more > 0));
    Object.assign(add(`${id} unread`, `… ${count(total)} more`, nodes.get(id)), { below, unreadOf: id });
  }
  for (const { parent, branch, below, pinned } of [...nodes.values()].reverse()) {
    if (!parent) continue;
    parent.pinned ||= pinned;
    const tallies = Object.entries(below) as [Status, number][];
    if (branch) tallies.push([branch.status, 1]);
    for (const [status, more] of tallies) parent.below[status] = (parent.below[status] ?? 0) + more;
  }
  return nodes;
}

export const opensByDefault = ({ branch }: TreeNode): boolean => branch !== undefined && branch.kind !== "child";

/**
 * The visible rows, top to bottom: the nodes themselves, since copying thousands at every poll delays the keys.
 * It keeps a stack of its own because forks of forks nest without limit.
 */
export function treeRows(nodes: Map<string, TreeNode>, isOpen: (node: TreeNode) => boolean): TreeRow[] {
  const rows: TreeRow[] = [];
  const roots = [...nodes.values()].filter((node) => !node.parent);
  const stack = roots.reverse().map((node) => ({ node, guide: "", indent: "" }));
  for (let next = stack.pop(); next; next = stack.pop()) {
    const { node, guide, indent } = next;
    const open = isOpen(node);
    rows.push(Object.assign(node, { guide, open }));
    const lastFirst = node.children.filter((child) => open || child.pinned).reverse();
    lastFirst.forEach((child, position) => {
      const [joint, rail] = position === 0 ? ["└ ", "  "] : ["├ ", "│ "];
      stack.push({ node: child, guide: indent + joint, indent: (indent + rail).slice(-MAX_GUIDE_WIDTH) });
    });
  }
  return rows;
}
