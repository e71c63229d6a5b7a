import type { Reader } from "../runtime/client-api.ts";
import type { Blobs } from "../store/blobs.ts";

/**
 * Stores a HARNESS, a path or `RUN/NAME`, in `into` and gives its tree. A lone file becomes the `harness.ts` of our
 * agent, unless the harness is `foreign`: for an outside evaluator, it keeps its name.
 */
export declare function resolveHarness(
  reader: Reader,
  reference: string,
  into: Blobs,
  options?: { foreign?: boolean },
): Promise<string>;
