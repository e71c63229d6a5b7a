// SQLite runs one write at a time, so the simulator cannot see these races. Here two real connections take turns,
// statement by statement, and whatever comes of it must be what running one operation after the other gives.
import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { hashOf } from "../../src/base/hash.ts";
import { systemClock } from "../../src/store/clock.ts";
import { openDatabase } from "../../src/store/open.ts";
import { toBlobRow, writeBlobs } from "../../src/store/operations/blobs.ts";
import { claim, reconcile } from "../../src/store/operations/claim.ts";
import { commit } from "../../src/store/operations/commit.ts";
import { answer, cancel, fork, queueTurn, resume } from "../../src/store/operations/control.ts";
import { removeRun, sweepBlobs } from "../../src/store/operations/prune.ts";
import { branchRow } from "../../src/store/operations/rows.ts";
import { startRun } from "../../src/store/operations/start.ts";
import { heartbeat } from "../../src/store/operations/workers.ts";
import { Store } from "../../src/store/store.ts";
import { freshDatabase } from "../support/databases.ts";
import { lockstep } from "./lockstep.ts";

const HOUR_MS = 3_600_000;
const DEFINITION = { workflow: "w", needs: "w@1", spec: "{}", input: "null", forkable: 1 };
/** Stored, but held by no run: the sweep and a write that reuses it contend for it. */
const LOOSE = toBlobRow(hashOf("loose"), Buffer.from("loose"));

const leaseOf = (branchId, fence = 1) => ({ runId: "run", branchId, fence });
const checkpoint = (id) => ({ id, label: id, next: [], workspace: null, depth: 0, credit: 0, state: "{}" });
const waiting = (groups) => ({
  status: "waiting",
  reason: "answer",
  requests: ["q", "r"].map((id) => ({ id, reason: "answer", value: "null" })),
  wakeAt: null,
  groups,
  spend: null,
});

function* claiming(side, id, leaseMs = HOUR_MS) {
  const claimant = { workerId: side, process: side, leaseMs, token: side, alone: true };
  return (yield* claim(claimant, [{ id, run_id: "run", crashes: 0 }])).map(({ branch }) => branch.fence);
}

const finishing = (id) => (side) => commit(leaseOf(id), { id: side, outcome: { status: "completed", result: "1" } });
const answering = (side, requestId = "q") =>
  answer({ runId: "run", branchId: "parent", requestId, token: side, value: `"${side}"`, blobs: [] });

/** Each takes a name for its side, so that it can also race itself. */
const OPERATIONS = {
  commit: (side) =>
    commit(leaseOf("parent", 2), { id: side, leaseMs: HOUR_MS, blobs: [LOOSE], entries: [checkpoint(side)] }),
  wait: (side) => commit(leaseOf("parent", 2), { id: side, outcome: waiting([["child", "sibling"]]) }),
  claim: (side) => claiming(side, "parent"),
  heartbeat: (side) => heartbeat({ workerId: side, process: side, leaseMs: HOUR_MS }, [leaseOf("parent", 2)]),
  reconcile: () => reconcile({ id: "parent", run_id: "run", fence: 2 }, false),
  cancel: () => cancel("run", "parent", false),
  answer: (side) => answering(side),
  finishChild: finishing("child"),
  finishSibling: finishing("sibling"),
  fork(side) {
    const origin = { parent_id: "parent", parent_checkpoint_id: "first", base: { id: "first", step: 0 } };
    const branch = { ...DEFINITION, ...origin, id: side, name: side, kind: "fork" };
    return fork("run", [{ branch, changes: checkpoint(side) }], [LOOSE]);
  },
  resume: (side, branch) => resume({ branch, successorId: side, cap: {}, blobs: [] }),
  turn: (side, branch) => queueTurn(branch, side, DEFINITION, []),
  pruneRun: () => removeRun("run"),
  pruneBlobs: () => sweepBlobs([LOOSE.hash]),
};

/** These pass over a locked row instead of waiting for it, so they may also do nothing. */
const SKIPS = { claim: [], heartbeat: null };

async function makeParentWithChildren(store) {
  await store.write(writeBlobs, "gone", [LOOSE]);
  await store.write(removeRun, "gone");
  await store.write(startRun, { id: "run", name: "run", rootId: "parent", root: DEFINITION, blobs: [] });
  await store.write(claiming, "opening", "parent");
  const ids = ["child", "sibling"];
  const children = ids.map((id) => ({
    action: "spawn",
    id,
    key: id,
    name: id,
    fingerprint: "",
    definition: DEFINITION,
  }));
  await store.write(commit, leaseOf("parent"), {
    id: "first",
    entries: [checkpoint("first")],
    children,
    outcome: waiting([ids]),
  });
  for (const id of ids) await store.write(claiming, id, id);
}

async function runParentOnExpiredLease(store) {
  await store.write(OPERATIONS.finishSibling, "earlier");
  await store.write(answering, "earlier", "r");
  await store.write(claiming, "second", "parent", -HOUR_MS);
}

const SCENES = [
  {
    scene: "a parent running on an expired lease",
    prepare: runParentOnExpiredLease,
    names: "commit wait claim heartbeat reconcile cancel answer finishChild fork pruneRun pruneBlobs",
  },
  {
    scene: "a parent waiting for an answer or two children",
    prepare: async () => {},
    names: "answer finishChild finishSibling cancel",
  },
  {
    scene: "a run that has failed",
    async prepare(store) {
      await runParentOnExpiredLease(store);
      await store.write(OPERATIONS.finishChild, "earlier");
      await store.write(commit, leaseOf("parent", 2), { id: "last", outcome: { status: "failed", error: "No." } });
    },
    names: "fork resume turn pruneRun",
  },
];

// biome-ignore lint/correctness/useYield: it stands for an operation that found its row locked
function* nothing(outcome) {
  return outcome;
}

test.for(SCENES)("every pair of operations is as good as serial on $scene", async ({ prepare, names }, context) => {
  const url = await freshDatabase(context, "postgres");
  const store = new Store(await openDatabase(url), systemClock, { forMs: 0 });
  await makeParentWithChildren(store);
  await prepare(store);
  const parent = await store.read(branchRow, "parent");
  await store.database.close();
  const trial = await lockstep(url);
  let blocked = 0;

  for (const first of names.split(" ")) {
    for (const second of names.split(" ")) {
      const pair = () => [OPERATIONS[first]("left", parent), OPERATIONS[second]("right", parent)];
      const serial = [await trial(pair(), async () => {}), await trial(pair(), (_, right) => right.take(Infinity))];
      expect(serial[0].outcomes[0]?.refused, `${first} applies to this scene`).toBeUndefined();
      if (first in SKIPS) serial.push(await trial([nothing(SKIPS[first]), pair()[1]], async () => {}));
      if (second in SKIPS) serial.push(await trial([pair()[0], nothing(SKIPS[second])], async () => {}));

      for (let ahead = 1, leftHasMore = true; leftHasMore; ahead++) {
        for (let behind = 1, rightHasMore = true; leftHasMore && rightHasMore; behind++) {
          const found = await trial(pair(), async (left, right) => {
            leftHasMore = await left.take(ahead);
            rightHasMore = await right.take(behind);
            if (right.inFlight) blocked++;
          });
          if (serial.some((allowed) => isDeepStrictEqual(allowed, found))) continue;
          expect(found, `${ahead} statements of ${first}, then ${behind} of ${second}`).toEqual(serial[0]);
        }
      }
    }
  }
  expect(blocked).toBeGreaterThan(0);
});
