/** One thing that an action does, in terms that hold for any agent's tools. */
export type Intent =
  /** `broad` walks a tree of folders. */
  | { kind: "read"; paths: string[]; broad: boolean }
  /** `paths` is empty where the call does not say which files. */
  | { kind: "edit"; paths: string[] }
  | { kind: "test"; focused: boolean }
  /** A program or tool that is not known, so it may have changed or checked anything. `background` outlasts the call. */
  | { kind: "run"; background?: true }
  /** Upkeep, such as installing or moving to a folder: it changes things and checks nothing. */
  | { kind: "change" }
  /** A pause, or a look at something that changes by itself, such as a process or a log. */
  | { kind: "wait" }
  | { kind: "finish" };

const NOTES =
  /(^|[/._-])(plan(ning)?s?|notes?|todos?|progress|scratch(pad)?|memory|journal|worklog)(([._-][^/]*|\/[^/]+)?\.(md|txt|org|rst|json|ya?ml))?$/i;

export const CODE = /\.([cm]?[jt]sx?|py|rb|go|rs|java|kt|c|cc|cpp|h|cs|php|sh|swift)$/i;

/** What an agent writes down for itself is no edit to its work. */
export function withoutNotes(intents: readonly Intent[]): Intent[] {
  return intents.map((intent) => {
    if (intent.kind !== "edit" || intent.paths.length === 0) return intent;
    const paths = intent.paths.filter((path) => !NOTES.test(path.slice(-200)));
    return paths.length > 0 ? { kind: "edit", paths } : { kind: "change" };
  });
}

export const cleanPath = (path: string): string => path.replace(/^(\.\/)+/, "");

/** Traces name one file now from the root and now from the working folder. */
export const sameFile = (one: string, other: string): boolean =>
  one === other || one.endsWith(`/${other}`) || other.endsWith(`/${one}`);
