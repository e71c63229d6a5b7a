// The one place that knows what a secret looks like. Errors, logs, traces and captured output pass through it before
// they are stored or shown. State and files never do: a resumed run must find them as they were.
import { existsSync } from "node:fs";

const SECRET_NAME = /(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(^|_)(PASS|AUTH|PAT|DSN))S?(\d|_|$)/i;
const URL_PASSWORD = /(:\/\/[^\s:/@"'\\]*:)([^\s/"'\\]+)(?=@)/g;
/** Keys that are known by their form alone, wherever the program got them from. */
const KEY_FORM =
  /\b(?:sk-(?:ant|proj|svcacct|or)-[\w-]{20,}|sk-[A-Za-z0-9]{32,}|[sr]k_live_\w{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|hf_[A-Za-z]{30,}|xox[abprs]-[\w-]{20,}|AIza[\w-]{35})|-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[\w+/=\s:,]|\\[rn]|-(?!-))+(?:-----END [A-Z ]*PRIVATE KEY-----)?/g;

type Secret = [name: string, value: string];

const added = new Map<string, string>();

/** For a secret that is not in the environment, such as a URL given to `--db`, or a token that we made. */
export function addSecret(name: string, value: string): void {
  added.set(value, name);
}

/** A short word such as "true" or "postgres" would be found in any text. */
const isDistinctive = (value: string): boolean =>
  value.length >= 12 || (value.length >= 8 && /[a-z]/i.test(value) && /[^a-z]/i.test(value));

function secretsOf(name: string, value: string): string[] {
  const passwords = value.includes("://") ? [...value.matchAll(URL_PASSWORD)].map((match) => match[2] as string) : [];
  const isSecret = SECRET_NAME.test(name) && !(value.startsWith("/") && existsSync(value));
  return [...(isSecret ? [value.trim()] : []), ...passwords].filter(isDistinctive);
}

/** Read anew each time, since a workflow may load its own `.env`. Longest first, as one may hold another. */
function knownSecrets(): Secret[] {
  const sources = [...Object.entries(process.env), ...[...added].map(([value, name]) => [name, value])];
  return sources
    .flatMap(([name = "", value = ""]) =>
      secretsOf(name, value).flatMap((secret) => {
        const spellings = new Set([secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)]);
        return [...spellings].map((spelling): Secret => [name, spelling]);
      }),
    )
    .sort((a, b) => b[1].length - a[1].length);
}

function cleanText(text: string, secrets: readonly Secret[]): string {
  let cleaned = text;
  for (const [name, secret] of secrets) cleaned = cleaned.replaceAll(secret, () => `[${name}]`);
  return cleaned
    .replace(URL_PASSWORD, (whole, start, password) => (/^\[[\w-]+\]$/.test(password) ? whole : `${start}[password]`))
    .replace(KEY_FORM, "[key]");
}

/** Deeper than the store takes. */
const MAX_DEPTH = 600;

function cleanValue(root: unknown, secrets: readonly Secret[]): unknown {
  const seen = new Map<object, unknown>();
  function clean(value: unknown, depth: number): unknown {
    if (typeof value === "string") return cleanText(value, secrets);
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value) || depth > MAX_DEPTH) return value;
    if (seen.has(value)) return seen.get(value);
    seen.set(value, value);
    const cleaned = cleanParts(value, (part) => clean(part, depth + 1));
    seen.set(value, cleaned);
    return cleaned;
  }
  return clean(root, 0);
}

/** The object itself if it holds no secret, else a copy of the same class. */
function cleanParts(value: object, clean: (part: unknown) => unknown): unknown {
  if (value instanceof URL) return clean(value.href) === value.href ? value : clean(value.href);
  if (Array.isArray(value) || value instanceof Set || value instanceof Map) {
    const items: unknown[] = [...value];
    const cleaned = items.map(clean);
    if (cleaned.every((item, index) => Object.is(item, items[index]))) return value;
    if (value instanceof Map) return new Map(cleaned as [unknown, unknown][]);
    return value instanceof Set ? new Set(cleaned) : cleaned;
  }
  // An error's message, stack and cause are not enumerable, and may be getters.
  const hidden =
    value instanceof Error ? ["name", "message", "stack", "cause", "errors"].filter((key) => key in value) : [];
  const shown = Object.keys(value);
  const fields = [...new Set([...shown, ...hidden])].map((key) => {
    const before = Reflect.get(value, key);
    return { key, before, after: clean(before) };
  });
  if (fields.every(({ before, after }) => Object.is(before, after))) return value;
  const copy = Object.setPrototypeOf(value instanceof Error ? new Error() : {}, Object.getPrototypeOf(value));
  for (const [index, { key, after }] of fields.entries()) {
    Object.defineProperty(copy, key, {
      value: after,
      enumerable: index < shown.length,
      writable: true,
      configurable: true,
    });
  }
  return copy;
}

/**
 * A text, an error or other data, with `[NAME]` in place of each secret variable's value, and without the passwords
 * of URLs and keys of well-known forms. What is given is never changed: a part that holds a secret is copied.
 * Call it before cutting a text short, or half a key would stay.
 */
export function withoutSecrets<Value>(value: Value): Value {
  return cleanValue(value, knownSecrets()) as Value;
}

/** The name of a secret variable whose value is in the text: for refusing a file or setting, which is never rewritten. */
export function secretIn(text: string): string | undefined {
  return knownSecrets().find(([, secret]) => text.includes(secret))?.[0];
}
