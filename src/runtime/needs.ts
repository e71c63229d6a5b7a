import type { SpendRequest } from "../store/operations/spend.ts";
import type { Wait } from "../store/operations/wait.ts";
import type { PauseReason, WaitReason } from "../store/records.ts";
import type { Packer } from "../store/values/pack.ts";

/** Something that a step cannot go on without. */
export type Need =
  | { reason: "answer" | PauseReason; id: string; value: unknown; spend?: SpendRequest }
  | { reason: "children"; lines: string[] }
  | { reason: "timer"; wakeAt: number };

/** How a workflow's run on a worker ends, unless it throws. `next` names what waits, or what a served turn left undone. */
export type Ending = { result: unknown; next?: readonly string[] } | { needs: Need[]; next: readonly string[] };

/** The reason shown is the one that a person can do most about. */
const BY_URGENCY: readonly WaitReason[] = ["credentials", "spend_cap", "outage", "answer", "children", "timer"];

export function waitFor(needs: readonly Need[], packer: Packer): Wait {
  const wait: Wait = { reason: "timer", requests: [], wakeAt: null, groups: [], spend: null };
  const asked = new Set<string>();
  for (const need of needs) {
    if (BY_URGENCY.indexOf(need.reason) < BY_URGENCY.indexOf(wait.reason)) wait.reason = need.reason;
    if (need.reason === "children") wait.groups.push(need.lines);
    else if (need.reason === "timer") wait.wakeAt = Math.min(wait.wakeAt ?? need.wakeAt, need.wakeAt);
    else if (!asked.has(need.id)) {
      asked.add(need.id);
      wait.requests.push({
        id: need.id,
        reason: need.reason,
        value: packer.text(need.value, `the question ${need.id}`),
      });
      wait.spend ??= need.spend ?? null;
    }
  }
  return wait;
}
