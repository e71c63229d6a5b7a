import { blindRetry } from "./blind-retry.ts";
import { contextOverflow } from "./context-overflow.ts";
import { editThrash } from "./edit-thrash.ts";
import type { Predicate } from "./predicate.ts";
import { redundantScan } from "./redundant-scan.ts";
import { unfocusedTestSuite } from "./unfocused-test-suite.ts";
import { unverifiedFinish } from "./unverified-finish.ts";

export const BUILT_IN_PREDICATES: readonly Predicate[] = [
  blindRetry,
  redundantScan,
  unfocusedTestSuite,
  editThrash,
  unverifiedFinish,
  contextOverflow,
];
