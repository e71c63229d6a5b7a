import { cleanPath, type Intent } from "./intent.ts";
import { intentsOfLine } from "./shell-intents.ts";
import { shellLines } from "./shell-syntax.ts";

/** A tool call, or one of the commands that it typed into a terminal. */
export interface Move {
  /** Equal for two moves that ask for the same thing. */
  text: string;
  intents: Intent[];
  /** Its output is somewhere on a screen that other commands share. */
  typed?: true;
  /** It is a command or code, so its result may state an exit status. */
  shell?: true;
}

type Arguments = Record<string, unknown>;

/** Arguments that differ between two calls that ask for the same thing. */
const INCIDENTAL = /^(timeout|duration|description|explanation|reason|thought|summary|security_risk)/i;

const isRecord = (value: unknown): value is Arguments => typeof value === "object" && value !== null;

function textOf(values: Arguments, key: RegExp): string | undefined {
  return Object.entries(values).find((entry): entry is [string, string] => {
    return key.test(entry[0]) && typeof entry[1] === "string";
  })?.[1];
}

function typed(keystrokes: string): Move[] {
  // An empty line or a control key stands for a running program that the agent waits on or stops.
  if (keystrokes.trim() === "") return [{ text: "(wait)", intents: [{ kind: "wait" }] }];
  if (/^(C-\w|Enter|Escape)\s*$/.test(keystrokes)) return [{ text: keystrokes.trim(), intents: [{ kind: "change" }] }];
  return shellLines(keystrokes).map((line) => ({ text: line.text, intents: intentsOfLine(line), typed: true }));
}

function script(text: string, background = false): Move {
  const intents = shellLines(text).flatMap(intentsOfLine);
  return { text: text.trim(), intents: background ? [...intents, { kind: "run", background }] : intents, shell: true };
}

/** Python, with IPython's escapes to the shell. */
function cell(code: string): Move {
  const text = code.trim();
  if (/^%%(ba)?sh\b/.test(text)) return script(text.slice(text.indexOf("\n") + 1));
  if (text.split("\n").every((line) => line.startsWith("!"))) return script(text.replace(/^!/gm, ""));
  const written = /open\(\s*["']([^"'\n]+)["'],\s*["'][wa]|["']([^"'\n]+)["']\)\.write_text\(/.exec(text);
  const path = written?.[1] ?? written?.[2];
  const after = text.slice(written?.index).replace(/^.*/, "");
  const checks =
    /^ *!|\bsubprocess\b|\bos\.system\(|\bassert\b/m.test(text) || /\b(import|exec|pytest)\b|%run/.test(after);
  const edits: Intent[] = path === undefined ? [] : [{ kind: "edit", paths: [cleanPath(path)] }];
  return { text, intents: path === undefined || checks ? [...edits, { kind: "run" }] : edits, shell: true };
}

function patchedFiles(patch: string): string[] {
  return [...patch.matchAll(/^(?:\+\+\+ (?:b\/)?|\*\*\* (?:Update|Add) File: )(\S+)/gm)].map(([, path = ""]) => path);
}

/** By the words of the tool's name, else by the shape of its arguments. */
function namedIntents(name: string, values: Arguments, path: string | undefined): Intent[] {
  const words = name.replace(/([a-z])([A-Z])/g, "$1 $2").replace(/[\W_]+/g, " ");
  const says = (choices: string): boolean => new RegExp(`\\b(${choices})\\b`, "i").test(words);
  const paths = path === undefined ? [] : [cleanPath(path)];
  const change = textOf(values, /^(contents?|(file|new)_?(text|str|string|content)|patch|diff|input)$/i);
  const edit: Intent = { kind: "edit", paths: path === undefined ? patchedFiles(change ?? "") : paths };

  if (says("todos?|think|plan|tracker|memory")) return [];
  if (says("finish|complete|completion|submit|done|final")) return [{ kind: "finish" }];
  if (says("wait|sleep|poll|output|status|logs")) return [{ kind: "wait" }];
  if (says("web|url|browser|fetch")) return [{ kind: "run" }];
  if (says("write|edit|multiedit|patch|replace|create|insert|append|undo")) return [edit];
  if (says("grep|search|find|glob|tree")) return [{ kind: "read", paths, broad: true }];
  if (says("read|view|open|cat|ls|list")) return [{ kind: "read", paths, broad: values.recursive === true }];
  if (says("tests?|pytest"))
    return [{ kind: "test", focused: Object.keys(values).some((key) => !INCIDENTAL.test(key)) }];
  if (path !== undefined && change !== undefined) return [edit];
  if (textOf(values, /^(pattern|regex|glob)$/i) !== undefined) return [{ kind: "read", paths, broad: true }];
  return [{ kind: "run" }];
}

/** What a call asks for, whatever its tool is called. */
export function movesOf(name: string, given: unknown): Move[] {
  const values = isRecord(given) ? given : { input: given };
  if (Array.isArray(values.commands)) {
    return values.commands.flatMap((one) => (typeof one === "string" ? typed(one) : movesOf(name, one)));
  }
  const keystrokes = textOf(values, /^(keystrokes|keys|chars)$/i);
  if (keystrokes !== undefined) return typed(keystrokes);

  const path = textOf(values, /^(path|file|file_?(path|name)|(target|absolute|notebook)_(file|path)|dir(ectory)?)$/i);
  const argv = Array.isArray(values.command) ? values.command.map(String) : undefined;
  const command =
    (argv && (/^-\w*c$/.test(argv[1] ?? "") ? argv[2] : argv.join(" "))) ??
    textOf(
      values,
      /bash|shell|terminal/i.test(name) ? /^(command|cmd|script|input|code)$/i : /^(command|cmd|script)$/i,
    );
  // An editor tool has a `command` too: a verb such as `view`, beside a path.
  const verb = path !== undefined && /^(view|create|write|str_replace|insert|undo_edit)$/.test(command ?? "");
  const background = Object.entries(values).some(([key, value]) => /background/i.test(key) && value === true);
  if (command !== undefined && !verb) return command.trim() === "" ? typed("") : [script(command, background)];
  const code = textOf(values, /^code$/i);
  if (code !== undefined && path === undefined) return [cell(code)];

  const telling = Object.entries(values).filter(([key]) => !INCIDENTAL.test(key));
  const text = `${name} ${JSON.stringify(Object.fromEntries(telling.sort(([a], [b]) => (a < b ? -1 : 1))))}`;
  return [{ text, intents: namedIntents(verb ? (command as string) : name, values, path) }];
}
