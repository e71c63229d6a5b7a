import type { Status } from "../../../store/records.ts";
import { note, statusSpan } from "../format.ts";
import { BRANCHES_A_PAGE, type RunWatch } from "../run-watch.ts";
import type { Session } from "../session.ts";
import { type Line, span } from "../text.ts";
import { buildTree, opensByDefault, type TreeNode, type TreeRow, treeRows } from "../tree.ts";
import type { View } from "../view.ts";
import { branchDetails, branchEvents } from "./branch-panes.ts";
import { wholeTrajectory } from "./transcript.ts";

const OWNER_WIDTH = 11;

const tally = ({ below }: TreeNode): Line =>
  Object.entries(below).flatMap(([status, count]) => [" ", statusSpan(status as Status, String(count))]);

function nameCell(row: TreeRow): Line {
  const folds = row.children.length > 0;
  const kind = row.branch?.kind === "fork" || row.branch?.kind === "successor" ? ` (${row.branch.kind})` : "";
  return [
    span("faint", row.guide + (!folds ? "" : row.open ? "▾ " : "▸ ")),
    row.label,
    span("faint", kind),
    ...((folds && !row.open) || row.unreadOf ? tally(row) : []),
  ];
}

/** Default ids start with the host's name, so it is the end that tells workers apart. */
function ownerCell({ branch }: TreeRow): Line {
  const owner = (branch?.status === "running" && branch.leaseOwner) || "";
  return [owner.length > OWNER_WIDTH ? `…${owner.slice(1 - OWNER_WIDTH)}` : owner];
}

function leaseCell({ branch }: TreeRow): Line {
  if (branch?.status !== "running" || branch.leaseExpiresAt === null) return [];
  const left = branch.leaseExpiresAt - Date.now();
  return [left > 0 ? `${(left / 1000).toFixed(1)}s` : span("bad", "expired")];
}

function fenceCell(watch: RunWatch, { branch }: TreeRow): Line {
  if (!branch) return [];
  const tick = watch.recentTick(branch.branchId);
  if (tick) return [span("alert", ` gen ${tick.from}→${tick.to} `)];
  return [span(branch.status === "running" ? "accent" : "faint", ` gen ${branch.leaseGeneration}`)];
}

export function branchesView(session: Session, watch: RunWatch): View<TreeRow> {
  const { client } = session;
  const opened = new Map<string, boolean>();
  let tree: { of: unknown; nodes: Map<string, TreeNode> } | undefined;

  function fold({ id, open, unreadOf }: TreeRow): void {
    if (unreadOf) watch.listMore(unreadOf);
    else opened.set(id, !open);
    if (open) watch.stopListing(id);
  }

  function rowsNow(searching: boolean): TreeRow[] {
    if (tree?.of !== watch.branches)
      tree = { of: watch.branches, nodes: buildTree(watch.branches.values(), watch.takenOver, watch.counts) };
    return treeRows(tree.nodes, (node) => searching || (opened.get(node.id) ?? opensByDefault(node)));
  }

  const iteration = async (row: TreeRow) => ({
    lines: [[row.label, ...tally(row)], ...note(row.unreadOf ? "Space lists more." : "Space folds and unfolds it.")],
  });
  return {
    title: () => (watch.isCut ? `Branches, the first ${BRANCHES_A_PAGE} with` : "Branches"),
    empty: "This run has no branches.",
    hints: { enter: "timeline", space: "fold", f: "fork", c: "cancel", r: "resume", a: "answer", tab: "pane" },
    columns: [
      { title: "BRANCH", cell: nameCell },
      { title: "STATUS", width: 11, cell: ({ branch }) => (branch ? [statusSpan(branch.status)] : []) },
      { title: "STEP", width: 5, from: 90, cell: ({ branch }) => [String(branch?.step ?? "")] },
      { title: "OWNER", width: OWNER_WIDTH, from: 70, cell: ownerCell },
      { title: "LEASE", width: 7, from: 56, cell: leaseCell },
      { title: " FENCE", width: 11, cell: (row) => fenceCell(watch, row) },
    ],
    panes: [
      { title: "Details", load: (row) => (row.branch ? branchDetails(client, row.id) : iteration(row)) },
      { title: "Transcript", load: (row) => (row.branch ? wholeTrajectory(client, row.id) : iteration(row)) },
      { title: "Events", load: (row) => (row.branch ? branchEvents(client, row.branch) : iteration(row)) },
    ],
    async load(words) {
      watch.search(words);
      await watch.readAsked();
      if (words.length > 0) return rowsNow(true).filter(({ unreadOf }) => !unreadOf);
      // A row of unread children shows once its parent is unfolded, which is when the first page is wanted.
      for (const { unreadOf } of rowsNow(false)) if (unreadOf && !watch.isListing(unreadOf)) watch.listMore(unreadOf);
      await watch.readAsked();
      return rowsNow(false);
    },
    id: (row) => row.id,
    version: ({ branch, below }) =>
      JSON.stringify([branch?.status, branch?.headCheckpointId, branch?.leaseGeneration, below]),
    text: ({ label, branch }) =>
      branch ? `${branch.name} ${branch.branchId} ${branch.status} ${branch.kind} ${branch.leaseOwner ?? ""}` : label,
    target: ({ branch }) => ({
      branch: branch?.branchId,
      worker: (branch?.status === "running" && branch.leaseOwner) || undefined,
    }),
    fold,
    reveal(id) {
      const node = tree?.nodes.get(id);
      if (node?.pinned) return;
      for (let above = node?.parent; above; above = above.parent) opened.set(above.id, true);
    },
    async open(row) {
      if (row.branch) return session.openTimeline(row.id);
      fold(row);
      await session.refresh();
    },
  };
}
