import { cleanPath, type Intent } from "./intent.ts";
import { type ShellLine, type SimpleCommand, shellLines } from "./shell-syntax.ts";

const oneOf = (names: string): Set<string> => new Set(names.split(" "));

const READERS = oneOf("cat head tail less more nl wc ls stat file diff cmp grep egrep sed awk sort uniq cut jq xxd od");
const WALKERS = oneOf("find rg ag ack fd tree du");
const IDLE = oneOf("echo printf pwd clear true : which type whoami date fi done esac { } for [ [[ test");
const UPKEEP = oneOf("cd export mkdir rmdir touch chmod chown rm ln apt apt-get pip pip3 conda kill pkill");
const MONITORS = oneOf("ps pgrep pidof jobs top ss netstat lsof nvidia-smi squeue pg_isready watch");
const STATUS_QUERY =
  /^((docker|podman|kubectl) (ps|logs|get|inspect)|systemctl (status|is-active)|tmux capture-pane|kill -0|(curl|wget|nc) .*(localhost|127\.0\.0\.1|0\.0\.0\.0))/s;
const LOG = /\.log$|(^|\/)(nohup\.out|logs?\/[^/]+)$/;
const WRAPPER = /^(\w+=.*|sudo|time|env|nice|nohup|timeout|npx|if|then|else|do|while|until|!|\d+[smh]?|-.*)$/s;
const LAUNCHER = /^(python[\d.]* -m|(uv|poetry|pipenv) run|(bundle|pnpm) exec)$/;
const TEST_RUNNER =
  /^(pytest|py\.test|unittest( discover)?|nose2|tox|jest|vitest( run)?|mocha|rspec|phpunit|ctest|bats|node --test|(npm|pnpm|yarn|bun)( run)? test(:\S+)?|(go|cargo|deno|dotnet|mvn|gradlew?|mix|swift|rake|make) test|make check)(?= |$)/;
const MAX_NAME_LENGTH = 255;
const TEST_FILE = /(^|[/_.-])(tests?|spec)([_.-][^/]*)?\.\w+$/i;
const NARROWING_FLAG =
  /^(-k|-t|-m|-g|-R|-run|--lf|--last-failed|--grep|--filter|--tests?|--test-?name-?pattern|-Dtest)(=|$)/i;
const WHOLE_SUITE = /^(-.*|\d+|auto|short|long|line|no|\.?\/?(\.\.\.|\.|tests?|specs?|src)?\/?|\/\w+(\/tests?)?\/?)$/s;

/** From the program's own name on, without its folder. */
function withoutWrappers(words: readonly string[]): string[] {
  const nameAt = (at: number): string => words[at]?.split("/").at(-1) ?? "";
  let start = 0;
  for (;;) {
    if (WRAPPER.test(words[start] ?? "")) start += 1;
    else if (LAUNCHER.test(`${nameAt(start)} ${words[start + 1]}`)) start += 2;
    else return [nameAt(start), ...words.slice(start + 1)];
  }
}

function testIntent(words: readonly string[]): Intent | undefined {
  const runner = TEST_RUNNER.exec(words.slice(0, 3).join(" "))?.[0];
  if (runner) {
    const rest = words.slice(runner.split(" ").length);
    return { kind: "test", focused: rest.some((word) => NARROWING_FLAG.test(word) || !WHOLE_SUITE.test(word)) };
  }
  const script = /^(python[\d.]*|node|tsx|ruby|bash|sh)$/.test(words[0] ?? "") ? words[1] : words[0];
  if (script === undefined || !TEST_FILE.test(script.slice(-MAX_NAME_LENGTH))) return undefined;
  return { kind: "test", focused: !/^(.*\/)?run[_-]?(all[_-])?tests?\.\w+$/.test(script) || words.at(-1) !== script };
}

function gitIntent(verb: string, paths: string[]): Intent {
  if (/^(status|diff|log|show|blame|grep|ls-files)$/.test(verb)) {
    return { kind: "read", paths, broad: verb === "grep" || verb === "ls-files" };
  }
  return /^(apply|restore)$/.test(verb) ? { kind: "edit", paths: [] } : { kind: "change" };
}

function programIntents({ words: written, piped }: SimpleCommand): Intent[] {
  const words = withoutWrappers(written);
  const [program = "", ...rest] = words;
  const operands = rest.filter((word) => !word.startsWith("-")).map(cleanPath);
  const hasFlag = (pattern: RegExp): boolean => rest.some((word) => pattern.test(word));

  if (/^(ba|z)?sh$/.test(program) && hasFlag(/^-\w*c$/)) return shellLines(rest.at(-1) ?? "").flatMap(intentsOfLine);
  if (/^(sed|perl)$/.test(program) && hasFlag(/^(-[a-zE]*i|--in-place)/)) {
    return [{ kind: "edit", paths: operands.slice(-1) }];
  }
  if (/^(cp|mv|vim?|nano)$/.test(program)) return [{ kind: "edit", paths: operands.slice(-1) }];
  if (program === "tee") return [{ kind: "edit", paths: operands }];
  if (program === "patch" || program === "apply_patch") return [{ kind: "edit", paths: [] }];
  if (program === "git") return [gitIntent(operands[0] ?? "", operands.slice(1))];
  if (program === "sleep" || program === "wait") return [{ kind: "wait" }];
  // Asking a server is also a check of it.
  if (MONITORS.has(program) || STATUS_QUERY.test(words.join(" "))) return [{ kind: "wait" }, { kind: "run" }];
  if (IDLE.has(program) && rest.some((word) => word.includes("$("))) return [{ kind: "run" }];
  if (program === "" || IDLE.has(program)) return [];
  if (UPKEEP.has(program) || /^(npm|pnpm|yarn) (i|install|ci|add)$/.test(words.slice(0, 2).join(" "))) {
    return [{ kind: "change" }];
  }
  if (program === "find" && hasFlag(/^-(delete|exec)/)) return [{ kind: "run" }];
  if (WALKERS.has(program) || READERS.has(program)) {
    const recursive = hasFlag(program === "ls" ? /^-\w*R/ : /^(-\w*[rR]|--recursive)/) && /^(ls|e?grep)$/.test(program);
    const polls: Intent[] = operands.some((path) => LOG.test(path)) ? [{ kind: "wait" }] : [];
    return piped ? [] : [{ kind: "read", paths: operands, broad: recursive || WALKERS.has(program) }, ...polls];
  }
  return [testIntent(words) ?? { kind: "run" }];
}

export function intentsOfLine({ commands }: ShellLine): Intent[] {
  // In `cd app && pytest` the first part only says where.
  const acting = commands.length > 1 ? commands.filter(({ words }) => words[0] !== "cd") : commands;
  const intents: Intent[] = [];
  let checked = false;
  for (const command of acting) {
    const own = programIntents(command);
    checked = (checked && command.piped) || own.some(({ kind }) => kind === "run" || kind === "test");
    // What a program prints into a file is a log or a product, not an edit.
    if (checked) intents.push(...(command.piped ? own.filter(({ kind }) => kind !== "edit") : own));
    else if (command.writes.length > 0) intents.push({ kind: "edit", paths: command.writes.map(cleanPath) });
    else intents.push(...own);
    if (command.background) intents.push({ kind: "run", background: true });
  }
  return intents;
}
