import { cpSync, existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { execa } from "execa";
import { globSync } from "tinyglobby";
import { describe, expect, test } from "vitest";
import { COMMANDS } from "../src/cli/commands.ts";
import { readRows } from "../src/tasks/rows.ts";
import { needsPython } from "./program/support.ts";
import { CLI, project } from "./support/cli.ts";
import { tempFolder } from "./support/folders.ts";
import { modelServer } from "./support/model-server.ts";
import { sandboxSpec } from "./support/sandboxes.ts";

const ROOT = resolve(import.meta.dirname, "..");
const PAGES = globSync(["README.md", "docs/*.md", "fixtures/*.md"], { cwd: ROOT }).sort();
const FENCED = /^```(\w*)\n(.*?)^```/gms;

const textOf = (page) => readFileSync(resolve(ROOT, page), "utf8");
const proseOf = (page) => textOf(page).replace(FENCED, "");

const sectionOf = (page, title) => textOf(page).split(`\n## ${title}\n`)[1].split("\n## ")[0];

const shellLinesOf = (page, section = "") =>
  [...(section ? sectionOf(page, section) : textOf(page)).matchAll(FENCED)]
    .filter(([, language]) => language === "sh")
    .flatMap(([, , code]) => code.replaceAll("\\\n", " ").split("\n"));

/** The words of a command line that are neither a command nor one of its flags. */
function unknownWords(line) {
  const words = line.match(/\S+/g) ?? [];
  let commands = Object.values(COMMANDS).flat();
  const flags = ["--db", "--json", "--help", "--version"];
  return words.filter((word, at) => {
    if (/^--?[a-z]/.test(word)) return !flags.includes(word.split("=")[0]);
    if (commands.length === 0 || words[at - 1] === "--db") return false;
    const command = commands.find((known) => known.name() === word);
    commands = command?.commands ?? [];
    flags.push(...(command?.options ?? []).flatMap(({ long, short }) => [long, short]));
    return !command && !/^[A-Z…]+$/.test(word);
  });
}

function commandLinesOf(page) {
  const inline = [...proseOf(page).matchAll(/`([^`]+)`/g)].map(([, code]) => code.replaceAll("\n", " "));
  return [...shellLinesOf(page), ...inline]
    .map((line) => line.replace(/"[^"]*"|'[^']*'/g, "TEXT").replace(/(^|\s)#.*/, ""))
    .flatMap((line) => [...line.matchAll(/(?:^|\s)meta-harness ([^|;&)>]*)/g)].map(([, rest]) => rest));
}

const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test("the check of command lines finds a wrong command, a wrong subcommand and another command's flag", () => {
  expect(commandLinesOf("docs/getting-started.md")).toContain("loop --run-name first");
  const lines = ["lop", "tasks chek x", "--db x status run --budget 3", "tasks add --fix x -o y --json"];
  expect(lines.map(unknownWords)).toEqual([["lop"], ["chek"], ["--budget"], []]);
});

describe.each(PAGES)("%s", (page) => {
  test("names only commands and flags that exist", () => {
    const wrong = commandLinesOf(page).flatMap((line) => unknownWords(line).map((word) => `${word} in: ${line}`));
    expect(wrong).toEqual([]);
  });

  test("links only to files and headings that exist", () => {
    const targets = [...proseOf(page).matchAll(/\]\((?!\w+:)([^)\s]+)\)/g)].map(([, target]) => target);
    const broken = targets.filter((target) => {
      const [path, anchor] = target.split("#");
      const file = resolve(ROOT, path ? join(dirname(page), path) : page);
      return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
    });
    expect(broken).toEqual([]);
  });
});

/** Lines that need a key, the reader's own project, a terminal or an installation. `.ci/checks` runs the last kind. */
const CANNOT_RUN = /API_KEY|anthropic\/|openai\/|my-project|meta-harness (tui|demo)\b|^(npm|git) /;

// A starter project is cut to two tasks of each set and one iteration. Two can pass the gate only at a lax alpha.
// With a price, the scripted model stands in for the reader's own under --max-cost.
const PRELUDE = `set -e
npx() { "$@"; }
meta-harness() {
  "$NODE" "$CLI" "$@" || case "$1 $?" in "run 3" | "fork 3") ;; *) echo "FAILED: $*" >&2; exit 1 ;; esac
  [ "$1" = init ] || return 0
  if [ "$2" = --example ]; then
    settings=$(grep -v '^budget' "$4/meta-harness.toml")
    printf '%s\\nbudget = 1\\nlimit = 20\\n' "$settings" > "$4/meta-harness.toml"
    return
  fi
  for task in "\${2:-.}"/tasks/*/*; do
    case \${task##*/} in chunk | clamp | binary-search | common-prefix) ;; *) rm -r "$task" ;; esac
  done
  settings=$(grep -v '^budget' "\${2:-.}/meta-harness.toml")
  printf 'price = "1,1"\\n%s\\nbudget = 1\\nalpha = 0.3\\n' "$settings" > "\${2:-.}/meta-harness.toml"
}`;

/** Runs a page's `sh` blocks, or those of one section, from top to bottom in one shell. */
async function follow(page, { section = "", variables = {} } = {}) {
  const cwd = tempFolder();
  cpSync(join(ROOT, "examples"), join(cwd, "examples"), { recursive: true });
  const script = [PRELUDE, ...shellLinesOf(page, section).filter((line) => !CANNOT_RUN.test(line))].join("\n");
  const env = { NODE: process.execPath, CLI, NODE_EXTRA_CA_CERTS: undefined, ...variables };
  const ran = await execa("bash", ["-c", script], { cwd, env, stdin: "ignore", reject: false });
  expect(ran.exitCode, ran.stderr).toBe(0);
  return { ...ran, cwd };
}

describe("a reader who follows", () => {
  test("the README gets an answered run and a fork of it", async () => {
    const { stdout } = await follow("README.md");
    expect(stdout).toMatch(/waiting.*completed.*25.*\(fork\)/s);
  });

  test("the workflows page gets a run that waits, an answer and a fork", async () => {
    const { stdout } = await follow("docs/workflows.md");
    expect(stdout).toMatch(/waiting.*completed.*All about tides.*A better draft/s);
  });

  test("the first steps gets a verdict on the starter program, and its winner", async (context) => {
    needsPython(context);
    sandboxSpec(context, "bubblewrap");
    const rows = readRows(join(ROOT, "fixtures/examples/classify/tickets.csv")).map(({ row }) => row.input);
    const source = textOf("fixtures/examples/classify/app/classify.py").replace("one word", "a label");
    const { baseUrl } = await modelServer(({ messages: [{ content }] }) => {
      if (content.includes("def classify")) return { text: `Ask for a label.\n\`\`\`\n${source}\`\`\`` };
      return { text: content.includes("a label") ? rows.find(({ text }) => content.endsWith(text)).category : "Hm." };
    });

    const { stdout, cwd } = await follow("docs/getting-started.md", {
      section: "Improve your own program",
      variables: { ANTHROPIC_BASE_URL: baseUrl, ANTHROPIC_API_KEY: "test-key-0123456789" },
    });

    expect(stdout).toMatch(/promote: reflect-1 is better/);
    expect(textOf(join(cwd, "tickets/winner/classify.py"))).toBe(source);
    expect(textOf(join(cwd, "tickets/app/classify.py"))).toContain("one word");
  });

  test("the first steps goes from an empty folder to a promoted harness", async () => {
    const { stdout, stderr, cwd } = await follow("docs/getting-started.md", { section: "Improve the built-in agent" });

    expect(stdout).toMatch(/1 +read-tests +baseline +100.0% +\+50 .*frontier, best, promoted/);
    expect(stdout).toMatch(/Fixture: the model is scripted.*promote: read-tests is better/s);
    expect(stderr).toMatch(/Next: meta-harness loop.*scored 100.0%.*Next: meta-harness export first\/read-tests/s);
    expect(textOf(join(cwd, "my-search/winner/harness.ts"))).toContain("Read the tests first");
    const { json } = project({ db: join(cwd, "my-search/.meta-harness/state.db") });
    expect((await json("memory", "search", "tests"))[0]).toMatchObject({
      text: expect.stringContaining("+50 points"),
      fixture: true,
    });
  });
});
