/** Stored code is a tree of these three. */
export const BUNDLE_FILE = "workflow.mjs";
export const MANIFEST_FILE = "manifest.json";
export const FILES_FOLDER = "files";

/** Where a bundle finds what its worker hands it: a map from the bundle's URL, on `globalThis`. */
export const HOSTS = Symbol.for("meta-harness.hosts");

/** Paths are those of the machine that stored the code, which the code still believes in. */
export interface Manifest {
  entry: string;
  root: string;
  cwd: string;
  hostModules: string[];
  /** Relative to `root`. */
  included: string[];
}
