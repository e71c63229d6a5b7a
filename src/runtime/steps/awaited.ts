// Tells whether a workflow still waits for one of its calls. A question that has lost a `Promise.race` must not stay
// open, and a plain promise does not say who is waiting for it.

/** A promise that knows which promises were made from it. */
export class Awaited<Value> extends Promise<Value> {
  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  private readonly followers: Awaited<unknown>[] = [];
  private isSettled = false;
  private onFollow = (): void => {};

  /** `onFollow` is called whenever something begins to wait for it. */
  static of<Value>(source: Promise<Value>, onFollow: () => void): Awaited<Value> {
    const awaited = new Awaited<Value>((resolve, reject) => {
      const settle = (how: (outcome: never) => void) => (outcome: unknown) => {
        awaited.isSettled = true;
        how(outcome as never);
      };
      source.then(settle(resolve), settle(reject));
    });
    awaited.onFollow = onFollow;
    return awaited;
  }

  /** Makes `Promise.race`, `any`, `all` and `allSettled` report to these promises. Any others go through as before. */
  static watchCombinators(): void {
    for (const name of ["race", "any", "all", "allSettled"] as const) {
      const native = Promise[name] as (this: unknown, values: unknown) => Promise<unknown>;
      function combine(this: unknown, values: unknown): Promise<unknown> {
        const first = Array.isArray(values) ? values.find((value) => value instanceof Awaited) : undefined;
        if (!first) return native.call(this, values);
        const members = values as unknown[];
        const plain = members.map((value) => (value instanceof Awaited ? Promise.prototype.then.call(value) : value));
        const combined = Awaited.of(native.call(this, plain), first.onFollow);
        for (const member of members) if (member instanceof Awaited) member.follow(combined);
        return combined;
      }
      Object.assign(Promise, { [name]: combine });
    }
  }

  /** False once all that was made from it has settled without it. One that nothing has touched yet may still be awaited. */
  get isWanted(): boolean {
    return !this.isSettled && (this.followers.length === 0 || this.followers.some((follower) => follower.isWanted));
  }

  // biome-ignore lint/suspicious/noThenProperty: `await` and every method of a promise come through here.
  override then<Next = Value, Recovered = never>(
    onValue?: ((value: Value) => Next | PromiseLike<Next>) | null,
    onError?: ((reason: unknown) => Recovered | PromiseLike<Recovered>) | null,
  ): Promise<Next | Recovered> {
    const next = super.then(onValue, onError);
    return this.isSettled ? next : this.follow(Awaited.of(next, this.onFollow));
  }

  private follow<Next>(follower: Awaited<Next>): Awaited<Next> {
    if (!this.isSettled) this.followers.push(follower);
    this.onFollow();
    return follower;
  }
}
