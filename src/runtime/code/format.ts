/** Stored code is a tree of these four. */
export const BUNDLE_FILE = "workflow.mjs";
export const MANIFEST_FILE = "manifest.json";
export const FILES_FOLDER = "files";
export const PACKAGE_FILES_FOLDER = "package-files";

/** Where a bundle finds what its worker hands it: a map from the bundle's URL, on `globalThis`. */
export const HOSTS = Symbol.for("meta-harness.hosts");

/** What a bundle made from `langgraph.json` exports beside its graphs. */
export const AUTH_EXPORT = "#auth";
export const EMBED_EXPORT = "#embed";

export interface IndexSettings {
  dims: number;
  fields?: string[];
}

/** Paths are those of the machine that stored the code, which the code still believes in. */
export interface Manifest {
  entry: string;
  root: string;
  cwd: string;
  hostModules: string[];
  /** The project's files, relative to `root`. */
  included: string[];
  /** The data files of its packages, by absolute path. */
  packageFiles?: string[];
  /** Set if the entry is a `langgraph.json`. */
  app?: { index?: IndexSettings };
}

/** What a bundle's code reaches as `__metaHarnessHost`. */
export interface Host {
  modules: Record<string, object>;
  require: NodeJS.Require;
  /** `require` as a module at that path would have it. */
  requireFrom(path: string | URL): NodeJS.Require;
  /** For a computed import that is not in the bundle: loads it from the project's folder. */
  importFrom(path: string, name: string, options?: ImportCallOptions): Promise<unknown>;
  /** Called by each module with the error classes that it declares. */
  addErrorClass(module: string, type: unknown): void;
  /** Adds work to finish before the process ends. */
  onFlush(flush: () => unknown): void;
}
