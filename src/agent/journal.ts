import { hashOf } from "../base/hash.ts";
import type { ModelRequest } from "./harness/define.ts";
import type { Effect, Stage } from "./state.ts";

/** Something asked of the outside. Equal requests have equal hashes. */
export type Request =
  | { kind: "orient" }
  | { kind: "model"; model: string; request: ModelRequest }
  | { kind: "tool"; name: string; arguments: unknown }
  | { kind: "verify"; command: string; timeoutMs: number };

export type Answer = Pick<Effect, "result" | "usage" | "attached" | "workspace" | "exceeded" | "ms" | "shared">;

/** Answers the requests that the history does not: the real model and sandbox, or another trial's record. */
export type World = (request: Request, hash: string) => Promise<Answer>;

type Notes = Pick<Effect, "call" | "compacted">;

/**
 * One pass over a trial's effects, which gives each step what was recorded for it and asks the world for the rest.
 *
 * A step's own moves are found by position, so they stay history under a harness that would have asked otherwise.
 * A hook's calls are found by hash, and are made now if the hook that asks for them was not there at the time.
 */
export class Journal {
  readonly effects: Effect[];
  /** The model requests that this pass built, by hash. */
  readonly requests = new Map<string, ModelRequest>();
  private readonly unused = new Map<number, Effect[]>();
  private readonly recordedCount: number;

  constructor(
    recorded: readonly Effect[],
    private readonly world: World,
  ) {
    this.effects = [...recorded];
    this.recordedCount = recorded.length;
    for (const effect of recorded) {
      if (!this.unused.get(effect.step)?.push(effect)) this.unused.set(effect.step, [effect]);
    }
  }

  get added(): Effect[] {
    return this.effects.slice(this.recordedCount);
  }

  /** The stage that a step is known to be, if it has begun. */
  stageOf(step: number): Stage | undefined {
    return this.unused.get(step)?.find((effect) => effect.stage)?.stage;
  }

  /** A move of the step itself. */
  own<Result>(step: number, stage: Stage, request: Request, notes?: Notes): Promise<Result> {
    const hash = this.hash(request);
    const effect = { step, stage, kind: request.kind, request: hash, ...notes };
    return this.resultOf(
      effect,
      (recorded) => recorded.stage !== undefined,
      () => this.world(request, hash),
    );
  }

  /** A move of the step whose result is worked out here, perhaps from calls made `aside`. */
  derived<Result>(step: number, stage: Stage, work: () => Promise<Result>, notes?: Notes): Promise<Result> {
    const effect = { step, stage, kind: "derived" as const, request: "", ...notes };
    return this.resultOf(
      effect,
      (recorded) => recorded.stage !== undefined,
      async () => ({ result: await work() }),
    );
  }

  /** A call of a hook or subagent. */
  aside<Result>(step: number, by: string, request: Request, notes?: Notes): Promise<Result> {
    const hash = this.hash(request);
    const effect = { step, by, kind: request.kind, request: hash, ...notes };
    const matches = (recorded: Effect): boolean => recorded.by === by && recorded.request === hash;
    return this.resultOf(effect, matches, () => this.world(request, hash));
  }

  private hash(request: Request): string {
    const hash = hashOf(JSON.stringify(request));
    if (request.kind === "model") this.requests.set(hash, request.request);
    return hash;
  }

  private async resultOf<Result>(
    effect: Omit<Effect, "result">,
    matches: (recorded: Effect) => boolean,
    ask: () => Promise<Answer>,
  ): Promise<Result> {
    const candidates = this.unused.get(effect.step) ?? [];
    const index = candidates.findIndex(matches);
    if (index >= 0) return candidates.splice(index, 1)[0]?.result as Result;
    const answer = await ask();
    this.effects.push({ ...effect, ...answer });
    return answer.result as Result;
  }
}
