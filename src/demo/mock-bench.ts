// What `--mock-bench` does to a search's spec. `mock-search.ts` makes its scores up. The command line loads this file
// for its help, so it imports little.
import { InputError } from "../base/errors.ts";

/** The name of the mock proposer, and of the mock benchmark as a search's `evaluator`. */
export const MOCK = "mock";

export const FIXTURE_FIELDS = {
  mockBench: {
    type: "switch",
    help: "a fixture: made-up scores and the mock proposer, for trying the runtime",
    rare: true,
  },
  mockDelay: {
    type: "amount",
    most: 86_400,
    value: "<seconds>",
    help: "how long each made-up benchmark takes",
    rare: true,
  },
} as const;

interface Spec {
  mockBench?: boolean;
  mockDelay?: number;
  holdout?: string;
  baseline?: string;
}

export interface MockBench {
  kind: string;
  delayMs: number;
}

const REAL_SEARCH_ONLY = "holdout baseline proposer evaluator program expected scorer editable maxCost maxTrials";

/** A project's settings for real searches must not get in the way of a made-up one, nor make it spend. */
export const overruledByFixture = ({ mockBench }: Spec): string[] => (mockBench ? REAL_SEARCH_ONLY.split(" ") : []);

/** A search's `fixture`, or null for one that runs trials. Throws `InputError`. */
export function fixtureOf(spec: Spec): MockBench | null {
  const { mockBench, mockDelay = 0 } = spec;
  if (!mockBench && mockDelay)
    throw new InputError("bad_flags", "--mock-delay slows --mock-bench, which was not given.");
  if (!mockBench) return null;
  const real = (["holdout", "baseline"] as const).find((name) => spec[name] !== undefined);
  if (real) throw new InputError("bad_flags", `--mock-bench runs no trial, so it cannot go with --${real}.`);
  return { kind: MOCK, delayMs: Math.round(mockDelay * 1_000) };
}
