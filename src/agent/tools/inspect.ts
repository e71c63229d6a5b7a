import type { Orientation, VerifyResult } from "../harness/define.ts";
import { clip, type Exec } from "./shell.ts";

const MAX_TREE_FILES = 200;
const CONFIG_BYTES = 1500;
const SEPARATOR = "\n=====meta-harness=====";

const LANGUAGES: Record<string, string> = {
  py: "python",
  js: "javascript",
  mjs: "javascript",
  cjs: "javascript",
  ts: "typescript",
  tsx: "typescript",
  go: "go",
  rs: "rust",
  java: "java",
  rb: "ruby",
  c: "c",
  cpp: "c++",
};

// Shallow files first, so that one deep folder cannot crowd the rest out of the listing.
const SURVEY = `find . -maxdepth 6 \\( -name .git -o -name node_modules -o -name __pycache__ -o -name .venv \\) -prune -o ! -type d -print |
  LC_ALL=C sed 'h; s/[^/]//g; s/$/ /; G; s/\\n..//' | LC_ALL=C sort | head -n ${MAX_TREE_FILES} | cut -d ' ' -f 2-
for f in package.json pyproject.toml Cargo.toml go.mod Makefile AGENTS.md; do
  if [ -f $f ] && [ ! -L $f ]; then printf '${SEPARATOR}%s\\n' $f; head -c ${CONFIG_BYTES} $f; fi
done`;

export async function orient(exec: Exec): Promise<Orientation> {
  const { stdout } = await exec(SURVEY, { timeoutMs: 60_000, maxOutputBytes: 256 * 1024 });
  const [listing = "", ...sections] = stdout.split(SEPARATOR);
  const tree = listing.split("\n").filter(Boolean).sort();
  const languages = tree.flatMap((path) => LANGUAGES[/\.([a-z]{1,3})$/.exec(path)?.[1] ?? ""] ?? []);
  const share = (language: string): number => languages.filter((other) => other === language).length;
  return {
    tree,
    language: languages.toSorted((a, b) => share(b) - share(a))[0] ?? "unknown",
    configs: Object.fromEntries(sections.map((section) => section.split(/\n(.*)/s, 2))),
    tests: tree.filter((path) => /(^|[/._-])(tests?|specs?)([/._-]|$)/i.test(path)),
  };
}

export async function verify(exec: Exec, command: string, timeoutMs: number): Promise<VerifyResult> {
  const { stdout, stderr, exitCode, timedOut } = await exec(command, { timeoutMs, maxOutputBytes: 8000 });
  const parts = [stdout, stderr, timedOut ? `The tests were stopped after ${timeoutMs / 1000} s.` : ""];
  const output = parts.filter(Boolean).map((part) => clip(part.trimEnd(), 500, 1500));
  return {
    command,
    passed: exitCode === 0 && !timedOut,
    exitCode: timedOut ? null : exitCode,
    output: output.join("\n"),
  };
}
