import { InputError } from "../base/errors.ts";
import { isRecord, parseExactJson } from "../base/json.ts";
import type { StateTree } from "../store/values/state-tree.ts";
import { GraphState, nodePathOf } from "./graph/graph-state.ts";
import { hasFields } from "./state-diff.ts";
import { StepState } from "./steps/step-state.ts";

type Values = Record<string, unknown>;

const LITERAL = /^\s*(true|false|null)\s*$/i;

export function jsonOrText(text: string): unknown {
  try {
    // As text, `False` would be truthy, and approve what the user refused.
    return parseExactJson(LITERAL.test(text) ? text.toLowerCase() : text);
  } catch {
    return text;
  }
}

/** Each text is `KEY=VALUE`, or a JSON object of them. */
export function parseMods(texts: readonly string[]): Values {
  const entries = texts.flatMap((text) => {
    const whole = jsonOrText(text);
    if (isRecord(whole)) return Object.entries(whole);
    const split = text.indexOf("=");
    if (split > 0 && !text.trimStart().startsWith("{"))
      return [[text.slice(0, split).trim(), jsonOrText(text.slice(split + 1))]];
    throw new InputError(
      "bad_mod",
      `--mod takes KEY=VALUE or a JSON object, not ${JSON.stringify(text.slice(0, 80))}.`,
    );
  });
  return Object.fromEntries(entries);
}

export const isGraph = (tree: StateTree): boolean => tree.get(["kind"]) === "graph";

/** The state as users see and mod it. */
export const viewOf = (tree: StateTree): Values => (isGraph(tree) ? new GraphState(tree).view() : StepState.view(tree));

/** Each top-level key, with where the tree holds it. The innermost subgraph that has a key wins. */
function placesOf(tree: StateTree): Map<string, string[]> {
  if (!isGraph(tree)) return new Map(["input", "steps"].map((key) => [key, [key]]));
  const state = new GraphState(tree);
  const outermostFirst = state.activeNamespaces().reverse();
  return new Map(
    outermostFirst.flatMap((namespace) =>
      [...state.channelsOf(namespace)].map(([key, channel]): [string, string[]] => [
        key,
        ["graph", namespace, "values", channel],
      ]),
    ),
  );
}

/** A key may itself have dots, so the longest one that exists is taken. */
function splitKey(parts: readonly string[], has: (key: string) => boolean): [key: string, rest: string[]] {
  let length = parts.length;
  while (length > 1 && !has(parts.slice(0, length).join("."))) length--;
  return [parts.slice(0, length).join("."), parts.slice(length)];
}

function withValue(holder: unknown, parts: readonly string[], value: unknown, path: string): unknown {
  if (parts.length === 0) return value;
  const target = (holder ?? {}) as Values;
  const [key, rest] = splitKey(parts, (candidate) => Object.hasOwn(target, candidate));
  const refuse = (reason: string): never => {
    throw new InputError("bad_mod", `Cannot set ${JSON.stringify(path)}: ${reason}.`);
  };
  if (typeof target !== "object") refuse(`"${key}" would be inside a ${typeof target}`);
  if (Array.isArray(target) && !(/^(0|[1-9]\d*)$/.test(key) && Number(key) <= target.length)) {
    refuse(`"${key}" is no index of a list of ${target.length}`);
  }
  if (!hasFields(target)) refuse("replace the whole value instead");
  const inner = withValue(Object.hasOwn(target, key) ? target[key] : undefined, rest, value, path);
  return Object.defineProperty(target, key, { value: inner, enumerable: true, writable: true, configurable: true });
}

function unknownKey(key: string, places: Map<string, string[]>): InputError {
  return new InputError(
    "unknown_key",
    `The state has no key ${JSON.stringify(key)}. Its keys are: ${[...places.keys()].join(", ")}.`,
  );
}

export function applyMods(tree: StateTree, mods: Values): void {
  const places = placesOf(tree);
  for (const [path, value] of Object.entries(mods)) {
    const [key, rest] = splitKey(path.split("."), (candidate) => places.has(candidate));
    const place = places.get(key);
    if (!place) throw unknownKey(key, places);
    const changed = withValue(rest.length > 0 ? tree.get(place) : undefined, rest, value, path);
    if (place[0] === "steps" && !isRecord(changed))
      throw new InputError("bad_mod", "steps must stay an object of results by name.");
    tree.set(place, changed, key);
    if (!isGraph(tree)) StepState.releaseHistory(tree);
  }
}

/** Gives the innermost namespace that has all of the update's keys. */
export function namespaceForUpdate(tree: StateTree, update: unknown): string {
  if (!isGraph(tree))
    throw new InputError("bad_update", "A step workflow has no reducers for --update to go through. Use --mod.");
  if (!isRecord(update)) throw new InputError("bad_update", "--update takes a JSON object of state keys.");
  const places = placesOf(tree);
  const keys = Object.keys(update);
  for (const key of keys) if (!places.has(key)) throw unknownKey(key, places);
  const state = new GraphState(tree);
  const namespace = state
    .activeNamespaces()
    .find((name) => keys.every((key) => state.channelsOf(name).get(key) === key));
  if (namespace === undefined)
    throw new InputError("bad_update", "No one graph has all the keys of --update. Use --mod.");
  if (!tree.has(["keys", nodePathOf(namespace).join("/")])) {
    throw new InputError(
      "bad_update",
      "The checkpoint is in a graph that a node calls by hand, whose reducers --update cannot reach. Use --mod.",
    );
  }
  return namespace;
}
