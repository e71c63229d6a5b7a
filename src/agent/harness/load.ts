import type { BlobReader } from "../../store/blobs.ts";

/** A harness's files as text, by relative path. */
export type HarnessFiles = Record<string, string>;

export declare function readHarnessFiles(blobs: BlobReader, tree: string): Promise<HarnessFiles>;

/** Gives the reason why a tree is not a harness that our agent can run, or null if it is one. */
export declare function checkHarness(blobs: BlobReader, tree: string): Promise<string | null>;
