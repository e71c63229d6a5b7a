/** One thing that an action does, in terms that hold for any agent's tools. */
export type Intent =
  /** `broad` walks a tree of folders. */
  | { kind: "read"; paths: string[]; broad: boolean }
  /** `paths` is empty where the call does not say which files. */
  | { kind: "edit"; paths: string[] }
  | { kind: "test"; focused: boolean }
  /** A program or tool that is not known, so it may have changed or checked anything. */
  | { kind: "run" }
  /** Upkeep, such as installing or moving to a folder: it changes things and checks nothing. */
  | { kind: "change" }
  | { kind: "wait" }
  | { kind: "finish" };

export const cleanPath = (path: string): string => path.replace(/^(\.\/)+/, "");

/** Traces name one file now from the root and now from the working folder. */
export const sameFile = (one: string, other: string): boolean =>
  one === other || one.endsWith(`/${other}`) || other.endsWith(`/${one}`);
