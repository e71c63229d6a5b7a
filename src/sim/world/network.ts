import { commit, type Lease } from "../../store/operations/commit.ts";
import type { Tx } from "../../store/sql.ts";
import { type Call, type Database, Unavailable } from "../../store/store.ts";
import type { Fault } from "./faults.ts";
import type { Actor } from "./scheduler.ts";
import type { World } from "./world.ts";

interface Listener {
  actor: Actor;
  onHint(runId: string): void;
}

type Reply<Result> = { result: Result } | { error: unknown };

const LONGEST_TRANSACTION = 12;
const UNAVAILABLE = { error: new Unavailable("The simulated database is unavailable.") };

/** A bundler numbers functions whose names collide. */
const nameOf = ({ name }: Call<unknown>): string => name.replace(/\d+$/, "");

/** Fails after so many statements, or at the commit if there are fewer. */
function* cutShort<Result>(operation: Tx<Result>, statements: number): Tx<Result> {
  for (let step = operation.next(), left = statements; !step.done && left > 0; left--) {
    step = operation.next(yield step.value);
  }
  throw UNAVAILABLE.error;
}

/** What lies between a process and the tables. A write and its reply are two events, and anything can come between. */
export class Network {
  downUntil = 0;
  private readonly listeners = new Set<Listener>();

  constructor(private readonly world: World) {}

  connect(actor: Actor, crash?: () => void): Database {
    const database: Database = {
      attempt: (call) =>
        new Promise((resolve, reject) => {
          if (!actor.alive) return;
          this.send(actor, call, crash, (reply) => ("error" in reply ? reject(reply.error) : resolve(reply.result)));
        }),
      listen: (onHint) => {
        const listener = { actor, onHint };
        this.listeners.add(listener);
        return () => this.listeners.delete(listener);
      },
      close: async () => {},
    };
    return this.world.sabotage.database?.(database) ?? database;
  }

  private send<Result>(
    actor: Actor,
    call: Call<Result>,
    crash: (() => void) | undefined,
    deliver: (reply: Reply<Result>) => void,
  ): void {
    const { faults, journal, plan, scheduler } = this.world;
    const fault = crash && faults.at("call", actor);
    const strike = ({ kind, size }: Fault): void => {
      const ms = Math.round(plan.leaseMs * (kind === "clock_skew" ? 4 * size - 2 : 0.5 + 3 * size));
      journal.fault(kind, actor.lane, kind.startsWith("crash") ? `at ${nameOf(call)}` : `at ${nameOf(call)}, ${ms} ms`);
      if (kind === "clock_skew") actor.skewMs += ms;
      else if (kind.startsWith("stall")) actor.frozenUntil = scheduler.now + ms;
      else crash?.();
    };
    const isLate = fault?.kind.endsWith("before_reply");
    const arrive = (): void => {
      const reply = call.mode === "read" ? this.execute(actor, call) : this.write(actor, call);
      actor.after(this.latency(), () => deliver(reply));
      if (fault && isLate) strike(fault);
    };
    if (fault && !isLate) strike(fault);
    // A read changes nothing, so delaying its reply alone reaches the same orders in half the events.
    if (call.mode === "read" && actor.alive && actor.frozenUntil <= scheduler.now) arrive();
    else actor.after(this.latency(), arrive);
  }

  private write<Result>(actor: Actor, call: Call<Result>): Reply<Result> {
    const fault = this.world.faults.at("write", actor);
    if (!fault) return this.execute(actor, call);
    const start = (): Tx<Result> => cutShort(call.start(), Math.floor(fault.size * LONGEST_TRANSACTION));
    this.execute(actor, fault.kind === "failed_commit" ? { ...call, start } : call);
    this.world.journal.fault(fault.kind, actor.lane, `at ${nameOf(call)}`);
    return UNAVAILABLE;
  }

  private execute<Result>(actor: Actor, call: Call<Result>): Reply<Result> {
    const { tables, scheduler } = this.world;
    if (scheduler.now < this.downUntil) return UNAVAILABLE;
    const lease = call.name === commit.name ? (call.args[0] as Lease) : undefined;
    let done: ReturnType<typeof tables.transact<Result>>;
    try {
      done = tables.transact(call);
    } catch (error) {
      if (lease && error !== UNAVAILABLE.error) this.world.refused(actor, lease, error);
      return { error };
    }
    if (call.mode === "write") this.world.committed(actor, lease, done.writes);
    for (const runId of done.hints) for (const listener of this.listeners) this.hint(listener, runId);
    return { result: done.result };
  }

  private hint(listener: Listener, runId: string): void {
    const { faults, journal, plan } = this.world;
    const { actor } = listener;
    if (!actor.alive) return;
    const deliver = (): unknown => this.listeners.has(listener) && listener.onHint(runId);
    const fault = faults.at("hint", actor);
    if (!fault || fault.kind === "doubled_notification") actor.after(this.latency(), deliver);
    if (!fault) return;
    journal.fault(fault.kind, actor.lane);
    if (fault.kind !== "lost_notification") actor.after(plan.latencyMs + fault.size * plan.leaseMs, deliver);
  }

  private latency(): number {
    return this.world.schedule.between(0, this.world.plan.latencyMs);
  }
}
