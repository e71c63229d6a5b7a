import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";

const STREAMS = ["plan", "schedule", "faults", "ids", "libraries"] as const;

/** One of a seed's random streams. They are apart, so that taking out a fault does not redraw the plan or the ids. */
export class Chance {
  private readonly generator: ReturnType<typeof xoroshiro128plus>;

  constructor(seed: number, stream: (typeof STREAMS)[number]) {
    this.generator = xoroshiro128plus(seed);
    for (let jumps = STREAMS.indexOf(stream); jumps >= 0; jumps--) this.generator.jump();
  }

  readonly fraction = (): number => (this.generator.next() >>> 0) / 2 ** 32;

  readonly id = (): string => this.word() + this.word();

  /** Both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  happens(probability: number): boolean {
    return this.fraction() < probability;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)] as Item;
  }

  private word(): string {
    return (this.generator.next() >>> 0).toString(16).padStart(8, "0");
  }
}
