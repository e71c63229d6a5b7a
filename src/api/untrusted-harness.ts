// A harness can run commands, so one that a model wrote needs isolation even on the scripted model.
import { existsSync } from "node:fs";
import { InputError } from "../base/errors.ts";
import type { Reader } from "../runtime/client-api.ts";
import { proposerOf } from "../search/proposers/index.ts";
import { findCandidate, storedSettings } from "../search/read.ts";

/** A file or a folder is the user's own. A search's candidate is not, unless fixtures made it and ran it unisolated. */
export async function isUntrustedHarness(reader: Reader, reference: string | undefined): Promise<boolean> {
  if (reference === undefined || existsSync(reference)) return false;
  try {
    const { search } = await findCandidate(reader, reference);
    const { proposer, evaluation } = await storedSettings(reader.blobsOf(search.branch.runId), search.settings);
    return !proposerOf(proposer).fixture || evaluation.sandbox.mode !== "subprocess";
  } catch (error) {
    // It names nothing, which storing the harness reports.
    if (error instanceof InputError) return false;
    throw error;
  }
}
