import type { Chance } from "../chance.ts";
import type { FaultKind } from "../coverage.ts";
import type { Plan } from "../plan.ts";
import type { Actor } from "./scheduler.ts";

/** Where faults can strike. A client is spared those that only a worker's death would make interesting. */
const SITES = {
  call: ["crash", "crash_before_reply", "stall", "stall_before_reply", "clock_skew"],
  write: ["failed_commit", "lost_reply"],
  step: ["crash_mid_step"],
  heartbeat: ["missed_heartbeat"],
  hint: ["lost_notification", "doubled_notification", "reordered_notification"],
  disk: ["full_disk"],
} as const satisfies Record<string, readonly FaultKind[]>;

type Site = keyof typeof SITES;

export interface Fault {
  kind: FaultKind;
  actor: string;
  /** How many chances of this kind the actor had before. */
  nth: number;
  /** From 0 to 1: how long, how far or how deep. */
  size: number;
}

/** Draws faults at the plan's rates, or plays back a list of them, which is how a failure is shrunk. */
export class Faults {
  readonly struck: Fault[] = [];
  private readonly chances = new Map<string, Record<Site, number>>();

  constructor(
    private readonly plan: Plan,
    private readonly chance: Chance,
    private readonly time: { now: number },
    private readonly script: readonly Fault[] | undefined,
  ) {}

  at(site: Site, { name: actor }: Actor): Fault | undefined {
    if (this.time.now >= this.plan.calmAtMs) return undefined;
    let counts = this.chances.get(actor);
    if (!counts) {
      counts = { call: 0, write: 0, step: 0, heartbeat: 0, hint: 0, disk: 0 };
      this.chances.set(actor, counts);
    }
    const nth = counts[site]++;
    const kinds: readonly FaultKind[] = SITES[site];
    const fault = this.script
      ? this.script.find((listed) => listed.nth === nth && listed.actor === actor && kinds.includes(listed.kind))
      : this.draw(kinds, actor, nth);
    if (fault) this.struck.push(fault);
    return fault;
  }

  private draw(kinds: readonly FaultKind[], actor: string, nth: number): Fault | undefined {
    let left = this.chance.fraction();
    for (const kind of kinds) {
      left -= this.plan.rates[kind] ?? 0;
      if (left < 0) return { kind, actor, nth, size: this.chance.between(0, 99) / 100 };
    }
    return undefined;
  }
}
