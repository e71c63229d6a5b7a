// Narrows a test command to some of the test files, for the runners whose command lines are known.
import { posix } from "node:path";

/** Stands for the files in a command that is not known. */
const PLACEHOLDER = "{tests}";

const NODE_TEST = /([._-](test|spec)|(^|\/)test(-[^/]*)?)\.[cm]?[jt]sx?$/;
const PYTHON_TEST = /(^|\/)(tests?|test_[^/]*|[^/]*_test)\.py$/;
const ANY_TEST = /([._-](test|spec)|Tests?|(^|\/)test[^/]*)\.\w+$/;

/** Where the runners look for tests that have no such name. Helpers live there too. */
const NODE_TEST_FOLDER = /(^|\/)(test|__tests__)\/[^/]+\.[cm]?[jt]sx?$/;

const LAUNCHER = String.raw`^(?:\w+=\S* +|(?:npx|bunx|(?:pnpm|yarn|npm) exec|pnpm|yarn|(?:uv|poetry) run) +)*(?:\S*/)?`;
const starting = (runner: string): RegExp => new RegExp(`${LAUNCHER}(?:${runner})(?= |$)`);

interface Runner {
  start: RegExp;
  /** The arguments that select these of a commit's files. */
  select(paths: readonly string[]): string[];
  /** Flags whose value is the next word. Any other plain word selects tests, and is dropped. */
  valued: RegExp;
}

function nodeTests(paths: readonly string[]): string[] {
  const named = paths.filter((path) => NODE_TEST.test(path));
  return named.length > 0 ? named : paths.filter((path) => NODE_TEST_FOLDER.test(path));
}

const pythonTests = (paths: readonly string[]): string[] => paths.filter((path) => PYTHON_TEST.test(path));

const RUNNERS: Runner[] = [
  {
    start: starting("vitest(?: run)?|jest|mocha|(?:node|tsx)(?= (?:.* )?--test(?: |$))"),
    select: nodeTests,
    valued:
      /^(-[crRtw]|--(config|require|import|loader|reporter|test-reporter|project|root|dir|pool|env(ironment)?|timeout|maxWorkers|ui))$/,
  },
  {
    start: starting("pytest|python[\\d.]* -m pytest"),
    select: pythonTests,
    valued: /^(-[ckmnopW]|--(cov|rootdir|tb|timeout|maxfail|ignore|deselect|import-mode))$/,
  },
  // With a start folder, modules are named from there, which a file's path does not say.
  { start: starting("python[\\d.]* -m unittest(?! .*discover +\\S)"), select: pythonTests, valued: /^-k$/ },
  {
    start: starting("go test"),
    select: (paths) => paths.filter((path) => path.endsWith("_test.go")).map((path) => `./${posix.dirname(path)}`),
    valued: /^-(run|tags|timeout|count|p|parallel)$/,
  },
  {
    start: starting("cargo test(?! .*-- )"),
    select: (paths) =>
      paths.flatMap((path) => /(?:^|\/)tests\/([^/]+)\.rs$/.exec(path)?.[1] ?? []).map((name) => `--test=${name}`),
    valued: /^(-[pFj]|--(package|features|manifest-path|profile))$/,
  },
];

const quoted = (word: string): string => (/^[\w./=@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** The runner's own command, without the words that select tests. */
function withoutSelection(command: string, { start, valued }: Runner): string {
  const head = start.exec(command)?.[0] ?? "";
  const words = command.slice(head.length).match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? [];
  return [head, ...words.filter((word, at) => word.startsWith("-") || valued.test(words[at - 1] ?? ""))].join(" ");
}

/**
 * The command for the tests among `paths` alone, or undefined if there are none or the runner is not known. `scripts`
 * are those of package.json.
 */
export function narrowed(
  command: string,
  paths: readonly string[],
  scripts: Record<string, unknown> = {},
): string | undefined {
  if (command.includes(PLACEHOLDER)) {
    const tests = paths.filter((path) => ANY_TEST.test(path));
    return tests.length > 0 ? command.replaceAll(PLACEHOLDER, () => tests.map(quoted).join(" ")) : undefined;
  }
  // A build may come first. After a `cd` the paths would be wrong.
  const [, before = "", last = ""] = /^(.*&& *)?(.*)$/s.exec(command.trim()) ?? [];
  if (/(^|&& *)cd /.test(before) || /[;|<>`$\n]/.test(last)) return undefined;

  const [, manager, name = ""] = /^(npm|pnpm|yarn) (?:run )?([\w:-]+)$/.exec(last) ?? [];
  const script = scripts[name];
  const inner = typeof script === "string" ? script : last;
  const runner = RUNNERS.find(({ start }) => start.test(inner.replace(/^.*&& */, "")));
  const selection = [...new Set(runner?.select(paths))].map(quoted).join(" ");
  if (!runner || selection === "") return undefined;
  if (inner === last) return `${before}${withoutSelection(last, runner)} ${selection}`;

  const own = inner.replace(/^.*&& */, "");
  if (withoutSelection(own, runner) === own) return `${before}${last}${manager === "npm" ? " --" : ""} ${selection}`;
  // The script selects tests of its own, so its runner is called in its place.
  const direct = narrowed(inner, paths);
  return direct && `${before}export PATH="$PWD/node_modules/.bin:$PATH" && ${direct}`;
}

/** The command for all tests. */
export const unnarrowed = (command: string): string => command.replaceAll(PLACEHOLDER, "").trim();
