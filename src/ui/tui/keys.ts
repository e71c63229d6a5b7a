import type { Key } from "ink";
import { messageOf } from "../../base/errors.ts";
import { answer, cancel, fork, kill, resume, search, startWorker } from "./actions.ts";
import type { Form } from "./form.ts";
import { type Session, TABS, type Tab } from "./session.ts";

const NAMED_KEYS: [keyof Key, string][] = [
  ["upArrow", "up"],
  ["downArrow", "down"],
  ["leftArrow", "left"],
  ["rightArrow", "right"],
  ["pageUp", "pageup"],
  ["pageDown", "pagedown"],
  ["home", "home"],
  ["end", "end"],
  ["return", "enter"],
  ["escape", "escape"],
  ["backspace", "backspace"],
  // Ink calls the code that most terminals send for Backspace "delete".
  ["delete", "backspace"],
];
const CONTROL_KEYS: Record<string, string> = { "\r": "enter", "\n": "enter", "\t": "tab", "\u007f": "backspace" };

/** Keys that arrive together, as when one is held down, reach Ink's handler as one text. */
export function keyNames(input: string, key: Key): string[] {
  const named = NAMED_KEYS.find(([flag]) => key[flag]);
  if (named) return [named[1]];
  if (key.tab) return [key.shift ? "shift-tab" : "tab"];
  if (key.ctrl) return [`ctrl-${input}`];
  // Escape, then a key within the same read.
  const before = key.meta ? ["escape"] : [];
  const controlName = (character: string): string => `ctrl-${String.fromCharCode(character.charCodeAt(0) + 96)}`;
  return [...before, ...[...input].map((one) => CONTROL_KEYS[one] ?? (one < " " ? controlName(one) : one))];
}

async function move(session: Session, by: number): Promise<void> {
  if (session.helpTop !== undefined) session.helpTop += by;
  else if (session.paneOnly) session.list.scrollDetail(by);
  else await session.list.move(by);
}

function turnTab(session: Session, by: number): Promise<void> {
  return session.goTo(TABS[(TABS.indexOf(session.shownTab) + by + TABS.length) % TABS.length] as Tab);
}

async function open(session: Session): Promise<void> {
  const { view, selected } = session.list;
  if (selected === undefined) return;
  if (view.open && !session.zoomed) await view.open(selected);
  else session.zoomed = !session.zoomed;
}

async function back(session: Session): Promise<void> {
  if (session.zoomed) session.zoomed = false;
  else if (session.list.search !== "") session.list.search = "";
  else return session.goBack();
  await session.refresh();
}

async function fold(session: Session): Promise<void> {
  const { view, selected } = session.list;
  if (selected !== undefined) view.fold?.(selected);
  await session.refresh();
}

const FAR = Number.MAX_SAFE_INTEGER / 2;

interface Binding {
  /** As the help spells the keys. */
  label: string;
  help: string;
  keys: Record<string, (session: Session) => unknown>;
}

const either = (keys: string, press: (session: Session) => unknown): Binding["keys"] =>
  Object.fromEntries(keys.split("|").map((key) => [key, press]));

const MOVES: Binding[] = [
  {
    label: "↑ ↓  k j",
    help: "move",
    keys: { ...either("up|k", (session) => move(session, -1)), ...either("down|j", (session) => move(session, 1)) },
  },
  {
    label: "PgUp PgDn  g G",
    help: "move by a page; to the first or the last",
    keys: {
      pageup: (session) => move(session, -session.pageRows),
      pagedown: (session) => move(session, session.pageRows),
      ...either("home|g", (session) => move(session, -FAR)),
      ...either("end|G", (session) => move(session, FAR)),
    },
  },
];

export const BINDINGS: Binding[] = [
  ...MOVES,
  {
    label: "1-7  ← →  h l",
    help: "change screen",
    keys: {
      ...Object.fromEntries(TABS.map((tab, index) => [index + 1, (session: Session) => session.goTo(tab)])),
      ...either("left|h", (session) => turnTab(session, -1)),
      ...either("right|l", (session) => turnTab(session, 1)),
    },
  },
  { label: "Enter  Esc", help: "open what is selected; go back", keys: { enter: open, escape: back } },
  { label: "Space", help: "fold or unfold; what runs or waits always shows", keys: { " ": fold } },
  { label: "/", help: "search the list, folded rows included", keys: { "/": search } },
  {
    label: "Tab",
    help: "next pane",
    keys: { tab: ({ list }) => list.turnPane(1), "shift-tab": ({ list }) => list.turnPane(-1) },
  },
  {
    label: "K J  ^U ^D",
    help: "scroll the pane by a line; by ten",
    keys: {
      K: ({ list }) => list.scrollDetail(-1),
      J: ({ list }) => list.scrollDetail(1),
      "ctrl-u": ({ list }) => list.scrollDetail(-10),
      "ctrl-d": ({ list }) => list.scrollDetail(10),
    },
  },
  {
    label: "z",
    help: "give the pane the whole screen",
    keys: { z: (session) => Object.assign(session, { zoomed: !session.zoomed }) },
  },
  {
    label: "t",
    help: "each task of the candidate, beside its parent",
    keys: { t: ({ list: { view, selected } }) => selected !== undefined && view.openTasks?.(selected) },
  },
  { label: "f", help: "fork from the checkpoint, or the branch's head, with mods", keys: { f: fork } },
  { label: "c", help: "cancel the branch", keys: { c: cancel } },
  { label: "r", help: "resume a failed or paused branch", keys: { r: resume } },
  { label: "a", help: "answer a waiting branch", keys: { a: answer } },
  { label: "w", help: "start a worker for this run, until you quit", keys: { w: startWorker } },
  { label: "x", help: "SIGKILL the worker (with META_HARNESS_CHAOS=1)", keys: { x: kill } },
  { label: "?", help: "this help", keys: { "?": (session) => Object.assign(session, { helpTop: 0 }) } },
  { label: "q  ^C", help: "quit", keys: { q: (session) => session.onQuit() } },
];

async function editForm(session: Session, form: Form, key: string): Promise<void> {
  form.problem = undefined;
  if (key === "escape") await form.spec.onCancel?.();
  else if (key === "enter") await form.spec.submit(form.texts);
  else {
    form.edit(key);
    return form.spec.onChange?.(form.texts[0] ?? "");
  }
  session.form = undefined;
  await session.refresh();
}

/** Never throws: what goes wrong is shown. */
export async function press(session: Session, key: string): Promise<void> {
  const { form } = session;
  const inHelp = session.helpTop !== undefined;
  const binding = (inHelp ? MOVES : BINDINGS).find(({ keys }) => key in keys);
  try {
    if (form) await editForm(session, form, key);
    else if (binding) await binding.keys[key]?.(session);
    else session.helpTop = undefined;
  } catch (error) {
    if (form) form.problem = messageOf(error);
    else session.say("bad", messageOf(error));
  }
}
