import { type Action, mayChangeThings } from "../actions/action.ts";

type Repeats = [Action, ...Action[]];

/** Groups the model's actions that have one key and nothing between them that could have changed their answer. */
export function unchangedRepeats(actions: readonly Action[], keyOf: (action: Action) => string | undefined): Repeats[] {
  const groups: Repeats[] = [];
  const open = new Map<string, Repeats>();
  for (const action of actions) {
    const key = action.byHarness ? undefined : keyOf(action);
    const group = key === undefined ? undefined : open.get(key);
    if (group) group.push(action);
    else if (key !== undefined) groups.push(open.set(key, [action]).get(key) as Repeats);
    if (mayChangeThings(action)) open.clear();
  }
  return groups;
}
