import { type Action, mayChangeThings } from "../actions/action.ts";

import { CODE } from "../actions/intent.ts";

type Repeats = [Action, ...Action[]];

/** While a program runs in the background, any file but source code may be about to change or appear. */
const mayPoll = ({ intents }: Action): boolean =>
  intents.every((intent) => intent.kind === "read" && !intent.broad && !intent.paths.some((path) => CODE.test(path)));

/** Groups the model's actions that have one key and nothing between them that could have changed their answer. */
export function unchangedRepeats(actions: readonly Action[], keyOf: (action: Action) => string | undefined): Repeats[] {
  const groups: Repeats[] = [];
  const open = new Map<string, Repeats>();
  let inBackground = false;
  for (const action of actions) {
    inBackground ||= action.intents.some((intent) => intent.kind === "run" && intent.background);
    const key = action.byHarness || (inBackground && mayPoll(action)) ? undefined : keyOf(action);
    const group = key === undefined ? undefined : open.get(key);
    if (group) group.push(action);
    else if (key !== undefined) groups.push(open.set(key, [action]).get(key) as Repeats);
    if (mayChangeThings(action)) open.clear();
  }
  return groups;
}
