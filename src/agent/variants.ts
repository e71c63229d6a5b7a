import { assetPath } from "../store/assets.ts";
import type { Harness } from "./harness/define.ts";

/** The folder of the harness that a search starts from when it is given none. */
export const startingHarnessPath = (): string => assetPath("fixtures", "harness");

/** A prepared change to one hook. Its effect on the scripted model is a fixture, not a measurement. */
export interface Variant {
  name: string;
  kind: "improvement" | "harmless" | "fault" | "fix" | "probe";
  hook: keyof Harness;
  hypothesis: string;
  /** For a fix: the pattern of `detect` that it answers. */
  answers?: string;
  /** The property as it stands in `harness.ts`. */
  source: string;
}

export const VARIANTS: readonly Variant[] = [];

export declare function variant(name: string): Variant;

/** The text of a `harness.ts` with the variant's hook in place of its own. */
export declare function applyVariant(harnessSource: string, variant: Variant): string;
