import type { Blobs } from "../../store/blobs.ts";
import type { PauseReason } from "../../store/records.ts";
import type { Session } from "../state.ts";

export const MANIFEST_FILE = "pending_eval.json";
export const REPORT_FILE = "report.md";
export const PROPOSALS_FOLDER = "proposals";

/** The proposer's folder as it left it. Nothing in it is trusted. */
export interface LeftFolder {
  blobs: Blobs;
  tree: string;
  /** The absolute path under which the proposer saw it, if it saw one. */
  path: string | null;
}

/** What came of running a proposer once, before its manifest is read. */
export interface Attempt extends Pick<Session, "duration_ms" | "turns" | "tokens" | "cost_usd" | "isolated"> {
  left: LeftFolder | { problem: string };
  /** It was turned away by its provider, with these words: another prompt would fare no better. */
  refusal?: [reason: PauseReason, said: string];
  transcript: string;
}
