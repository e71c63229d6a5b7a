import type { Reader } from "../runtime/client-api.ts";
import type { Finding } from "./finding.ts";

/** The patterns in the runs' trajectories, those most tied to failure first. */
export declare function detect(reader: Reader, runs: readonly string[]): Promise<Finding[]>;
