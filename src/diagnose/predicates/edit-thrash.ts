import { type Action, does, editedFiles, quote } from "../actions/action.ts";
import type { Hit, Predicate } from "./predicate.ts";

/** Going back once is an experiment. */
const RETURNS = 2;
const FAILED_ROUNDS = 5;

interface FileHistory {
  edits: Set<string>;
  last?: Action;
  /** Edits that were made before, and made again after another. */
  returns: Action[];
  /** The last edit before each check that failed, since a test last passed. */
  rounds: Action[];
}

function thrashIn(path: string, { returns, rounds }: FileHistory): Hit | undefined {
  const file = quote(path);
  if (returns[0] && returns.length >= RETURNS) {
    return { seq: returns[0].seq, evidence: `${file} went back to an earlier edit ${returns.length} times` };
  }
  if (rounds[0] && rounds.length >= FAILED_ROUNDS) {
    return {
      seq: rounds[0].seq,
      evidence: `${file} was edited ${rounds.length} times, and the check failed after each`,
    };
  }
  return undefined;
}

export const editThrash: Predicate = {
  name: "edit_thrash",
  description: "One file is changed back and forth, or over and over without a check passing.",
  component: "planPrompt",
  find({ actions }) {
    const files = new Map<string, FileHistory>();
    const unchecked = new Set<FileHistory>();
    const failing = new Set<FileHistory>();
    for (const action of actions) {
      // A script that one call writes outside the project and runs is an experiment, whatever its name was used for before.
      const isWork = (path: string): boolean =>
        path !== "" && !(path.startsWith("/tmp/") && does(action, "test", "run"));
      for (const path of editedFiles(action).filter(isWork)) {
        const file = files.get(path) ?? { edits: new Set(), returns: [], rounds: [] };
        if (file.edits.has(action.text) && file.last?.text !== action.text) file.returns.push(action);
        file.edits.add(action.text);
        file.last = action;
        files.set(path, file);
        unchecked.add(file);
      }
      if (!does(action, "test", "run")) continue;
      for (const file of action.failed ? unchecked : []) {
        file.rounds.push(file.last as Action);
        failing.add(file);
      }
      unchecked.clear();
      if (action.failed || !does(action, "test")) continue;
      for (const file of failing) file.rounds = [];
      failing.clear();
    }
    return [...files].flatMap(([path, history]) => thrashIn(path, history) ?? []);
  },
};
