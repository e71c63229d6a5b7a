import { SENDS } from "../../runtime/graph/internals.ts";
import { readChunks } from "../../store/operations/chunks.ts";
import { claim, findWork, reconcile } from "../../store/operations/claim.ts";
import { type Change, commit, type Lease } from "../../store/operations/commit.ts";
import { cancel, moveToCode } from "../../store/operations/control.ts";
import { listEvents } from "../../store/operations/events.ts";
import type { BranchRow } from "../../store/operations/rows.ts";
import { loadBranch, type Resumption } from "../../store/operations/state.ts";
import { queueServedTurn } from "../../store/operations/turns.ts";
import { lostLeases } from "../../store/operations/workers.ts";
import type { Row } from "../../store/sql.ts";
import type { Call } from "../../store/store.ts";
import { childOf, isJsonObject, type Json } from "../../store/values/json.ts";
import { unseal } from "../../store/values/seal.ts";
import type { Disk } from "../../workspace/disk.ts";
import { WorkingCopy } from "../../workspace/working-copy.ts";
import { WORST_TOKENS } from "../checkers/spend.ts";
import type { Violation } from "../journal.ts";
import { hasForm, hasGraphs, type Plan } from "../plan.ts";
import { type Applied, forgingBranch, replacingSql, rewriting, rewritten, type Sabotage } from "./sabotage.ts";

export interface Bug {
  /** The checker that must catch it. Others may too. */
  invariant: Violation["invariant"];
  /** For a bug that only some plans can show. Its hunt passes over the others. */
  needs?(plan: Plan): boolean;
  plant(applied: Applied): Sabotage;
}

const leaseOf = ({ args }: Call<unknown>): Lease => args[0] as Lease;

const isPlainCheckpoint = ({ name, args }: Call<unknown>): boolean => {
  const { entries = [], outcome } = (args[1] ?? {}) as Change;
  return name === commit.name && !outcome && entries.some((entry) => "state" in entry);
};

const unfenced = <Result>(call: Call<Result>, applied: Applied): Call<Result> =>
  rewritten(
    call,
    forgingBranch(applied, () => ({ status: "running", fence: leaseOf(call).fence })),
  );

/** The lease is checked in one transaction, and the checkpoint appended in the next. */
const checkThenAppend = (applied: Applied): Sabotage => ({
  database: (real) => ({
    ...real,
    async attempt(call) {
      if (!isPlainCheckpoint(call)) return real.attempt(call);
      const start = (): ReturnType<typeof lostLeases> => lostLeases([leaseOf(call)]);
      const lost = await real.attempt({ name: "checkLease", args: [], mode: "read", start });
      return real.attempt(lost.length > 0 ? call : unfenced(call, applied));
    },
  }),
});

const unfencedCheckpoint = (applied: Applied): Sabotage => ({
  database: (real) => ({
    ...real,
    attempt: (call) => real.attempt(isPlainCheckpoint(call) ? unfenced(call, applied) : call),
  }),
});

const droppedField = (applied: Applied): Sabotage =>
  rewriting(loadBranch, () => ({
    rows: (rows) =>
      rows.map((row) => {
        if (typeof row.state !== "string") return row;
        const stored = unseal(row.state, "A state");
        const state = stored.replace(/"salt":"[^"]*",/, "");
        if (state !== stored) applied();
        return { ...row, state };
      }),
  }));

function claimCancelled(applied: Applied): Sabotage {
  const finds = replacingSql(findWork, "queue_rank IS NOT NULL", "(queue_rank IS NOT NULL OR status = 'cancelled')");
  const takes = rewriting(claim, () =>
    forgingBranch(applied, (row) => (row.status === "cancelled" ? { status: "created", queue_rank: 0 } : undefined)),
  );
  return { database: (real) => takes.database?.(finds(() => {}).database?.(real) ?? real) ?? real };
}

/** Claims of one tree share a folder, and a restore writes over what is there. */
const dirtyRestore = (applied: Applied): Sabotage => ({
  ports(real, { disk }) {
    const createFile: Disk["createFile"] = (path, mode, bytes) => {
      if (disk.stat(path)) applied();
      disk.remove(path);
      disk.createFile(path, mode, bytes);
    };
    const careless = { ...disk, createFile, remove: () => {} };
    return { ...real, openWorkspace: (blobs, tree) => WorkingCopy.open(blobs, tree, `/${tree}`, careless) };
  },
});

/** A snapshot takes a file of the same size for unchanged. */
const sizeOnlySnapshot = (applied: Applied): Sabotage => ({
  ports(real, { disk }) {
    const stat: Disk["stat"] = (path) => {
      const found = disk.stat(path);
      if (!found || !(found.mode & 0o100000)) return found;
      applied();
      return { ...found, ctimeMs: -1 };
    };
    const openWorkspace: typeof real.openWorkspace = (blobs, tree) =>
      WorkingCopy.open(blobs, tree, `/${real.random.id()}`, { ...disk, stat });
    return { ...real, openWorkspace };
  },
});

const noPolling = (applied: Applied): Sabotage => ({
  ports(real, { pollMs }) {
    const after: typeof real.clock.after = (ms, fire) => {
      if (ms !== pollMs) return real.clock.after(ms, fire);
      applied();
      return () => {};
    };
    return { ...real, clock: { nowMs: () => real.clock.nowMs(), after } };
  },
});

/** Changes what a worker is given as it takes a branch up. `change` tells whether it did. */
const loading =
  (change: (loaded: Resumption, branch: BranchRow) => boolean) =>
  (applied: Applied): Sabotage => ({
    database: (real) => ({
      ...real,
      async attempt(call) {
        const result = await real.attempt(call);
        if (call.name === loadBranch.name && change(result as Resumption, call.args[0] as BranchRow)) applied();
        return result;
      },
    }),
  });

const losesSend = loading(({ state }) => {
  const sends = ["graph", "", "values", SENDS].reduce<Json | undefined>(childOf, state?.tree);
  return Array.isArray(sends) && sends.length > 1 && sends.pop() !== undefined;
});

const passesBreakpoint = loading(({ answers }, { fence }) => {
  if (fence === 1) return false;
  const has = answers.has.bind(answers);
  answers.has = (id) => has(id) || /^continue-[^-]{4}/.test(id);
  return true;
});

const dropsUpdate = loading(({ state }) => {
  const amendment = childOf(state?.tree, "amendment");
  return isJsonObject(amendment) && "update" in amendment && delete amendment.update;
});

/** The ledger's look-up of a reservation gives `forged` of what it found. */
const forgingReservation = (action: string, forged: (rows: Row[]) => Row[]) => (applied: Applied) =>
  rewriting(commit, ({ args }) => ({
    statement: (statement) => ({ ...statement, text: statement.text.replace("INTO reservations", "OR REPLACE $&") }),
    rows(rows, { text }) {
      if ((args[1] as Change).spend?.action !== action || !text.includes("AS age_ms FROM reservations")) return rows;
      if (forged(rows).length !== rows.length) applied();
      return forged(rows);
    },
  }));

const losesReplies = (plan: Plan): boolean => plan.rates.lost_reply !== undefined;
const isServed = (plan: Plan): boolean => plan.runs.some(({ served }) => served);

const PARENT_OF_FORK = "(SELECT CASE kind WHEN 'fork' THEN parent_id ELSE id END FROM branches WHERE id = ?)";

export const BUGS: Record<string, Bug> = {
  "check-then-append": { invariant: "I1", plant: checkThenAppend },
  "stale-resume": {
    invariant: "I1",
    plant: replacingSql(
      loadBranch,
      "newest.id = ?",
      "newest.id = (SELECT coalesce(parent_id, id) FROM checkpoints WHERE id = ?)",
    ),
  },
  "retry-commits-again": {
    invariant: "I1",
    plant: (applied) =>
      rewriting(commit, ({ args }) => ({
        ...forgingBranch(applied, (row) =>
          row.last_commit === (args[1] as Change).id ? { last_commit: "" } : undefined,
        ),
        statement: (statement) => ({
          ...statement,
          text: statement.text.replace("INSERT INTO checkpoints", "INSERT OR IGNORE INTO checkpoints"),
        }),
      })),
  },
  "task-results-lost": {
    invariant: "I1",
    needs: (plan) => hasForm(plan, "functional"),
    plant: replacingSql(loadBranch, "JOIN pending_edits p ON", "$& FALSE AND"),
  },
  "no-requeue": {
    invariant: "I2",
    plant: replacingSql(reconcile, /^UPDATE branches SET status = 'created'.*/, "$& AND FALSE"),
  },
  "dropped-field": { invariant: "I3", plant: droppedField },
  "send-lost": { invariant: "I3", needs: (plan) => hasForm(plan, "send"), plant: losesSend },
  "takeover-passes-breakpoint": { invariant: "I3", needs: (plan) => hasForm(plan, "guarded"), plant: passesBreakpoint },
  "update-dropped": { invariant: "I3", needs: hasGraphs, plant: dropsUpdate },
  "move-keeps-old-code": {
    invariant: "I3",
    needs: (plan) => plan.runs.some(({ moves }) => moves),
    plant: replacingSql(moveToCode, /^UPDATE branches SET workflow.*/, "$& AND FALSE"),
  },
  "rollback-keeps-state": {
    invariant: "I4",
    needs: isServed,
    plant: replacingSql(queueServedTurn, "SET discarded = 1", "SET discarded = 0"),
  },
  "fork-writes-parent": {
    invariant: "I4",
    plant: replacingSql(
      commit,
      /^INSERT (INTO checkpoints .* VALUES \(\?, \?,) \?/,
      `INSERT OR REPLACE $1 ${PARENT_OF_FORK}`,
    ),
  },
  "unfenced-checkpoint": { invariant: "I5", plant: unfencedCheckpoint },
  "claim-live-lease": {
    invariant: "I5",
    plant: (applied) =>
      rewriting(claim, () =>
        forgingBranch(applied, (row) => (row.status === "running" ? { lease_expires_at: 0 } : undefined)),
      ),
  },
  "claim-cancelled": { invariant: "I6", plant: claimCancelled },
  "cancel-spares-children": { invariant: "I6", plant: replacingSql(cancel, "c.shared = 0", "FALSE") },
  "interrupt-spares-running": {
    invariant: "I6",
    needs: isServed,
    plant: replacingSql(
      queueServedTurn,
      "ended_at IS NULL ORDER BY position DESC",
      "status = 'created' ORDER BY position DESC",
    ),
  },
  "stream-ends-with-branch": {
    invariant: "I7",
    needs: (plan) => plan.runs.some(({ streamed }) => streamed),
    plant: (applied) =>
      rewriting(readChunks, () => ({
        rows: (rows) =>
          rows.map((row) => {
            if (row.status !== "completed" || row.batches === null) return row;
            applied();
            return { ...row, batches: null };
          }),
      })),
  },
  "newest-event-only": {
    invariant: "I7",
    plant: replacingSql(listEvents, "ORDER BY seq ASC LIMIT ?", "ORDER BY seq DESC LIMIT min(?, 1)"),
  },
  "dirty-restore": { invariant: "I8", plant: dirtyRestore },
  "size-only-snapshot": { invariant: "I8", plant: sizeOnlySnapshot },
  "no-polling": { invariant: "I9", plant: noPolling },
  "lost-wakeup": { invariant: "I9", plant: replacingSql(commit, " AND ended_at IS NULL RETURNING", " RETURNING") },
  "retry-reserves-again": { invariant: "spend", needs: losesReplies, plant: forgingReservation("reserve", () => []) },
  "retry-refunds-again": {
    invariant: "spend",
    needs: losesReplies,
    plant: forgingReservation("settle", () => [{ cost_usd: 0, tokens: WORST_TOKENS, age_ms: 0 }]),
  },
};
