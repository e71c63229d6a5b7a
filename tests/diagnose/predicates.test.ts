import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { movesOf } from "../../src/diagnose/actions/tool-intents.ts";
import { bash, call, done, hitsIn, keys, read, reply, times, verify, write } from "../support/traces.ts";

const BIG_SUITE = "FAILED tests/test_a.py::test_x\n1 failed, 120 passed in 31.2s";
const failingMake = () => bash("make", 2, "cc: fatal error: zlib.h is missing");
const shell = (command, output) => call("bash", { command }, { output });
const round = (at, check) => [write(`file${at}.py`), check];

/** `fires` holds the trace and the seq of the one hit. `silent` traces must set off no predicate at all. */
const CASES = {
  blind_retry: {
    fires: {
      "our own shell tool": [times(3, failingMake), 2],
      "a patch that never applies, with reads between": [
        times(3, (at) => [
          call("apply_patch", { path: "a.js", patch: "-a\n+b" }, { is_error: true }),
          read(`${at}.js`),
        ]),
        2,
      ],
      "another agent's tool, with a changing time-out and no exit status": [
        times(3, (at) => call("execute_bash", { command: "python go.py", timeout: at }, { output: "KeyError: 'a'" })),
        2,
      ],
      "an argv": [times(3, () => call("shell", { command: ["bash", "-lc", "make"] }, { output: "Exit code: 2" })), 2],
      "a status in JSON around the output": [times(3, () => shell("./go", '{"returncode": 1, "output": "no"}')), 2],
      "a status nested in JSON": [times(3, () => shell("./go", '{"output": "", "metadata": {"exit_code": 2}}')), 2],
      "a status in a Python dict": [times(3, () => shell("./go", "{'returncode': 1, 'output': 'no'}")), 2],
      "a status after the output": [times(3, () => shell("./go", "[stdout]\nno\n[exit_code] 3")), 2],
      "a read that fails, by its status alone": [times(3, () => shell("grep a b", "<returncode>2</returncode>")), 2],
      "keystroke batches": [times(3, (at) => keys(["mak all", "bash: mak: command not found"], [`ls d${at}`, "a"])), 2],
      "keystrokes in the reply's text": [
        times(3, () => [
          reply({ text: JSON.stringify({ plan: "", commands: [{ keystrokes: "./go\n" }] }) }),
          {
            type: "tool_result",
            data: { call_id: "o", name: "observation", output: "$ ./go\nbash: ./go: Permission denied" },
          },
        ]),
        1,
      ],
    },
    silent: {
      "rerunning tests after an edit": times(4, (at) => round(at, bash("pytest tests/test_a.py", 1))),
      "rerunning after an edit by the shell": times(3, (at) => [bash(`sed -i 's/${at}/b/' a.c`), failingMake()]),
      "rerunning after an edit in the same batch": times(3, (at) =>
        keys([`cat > a.py <<'EOF'\nprint(${at}\nEOF`], ["python a.py", "SyntaxError: never closed"]),
      ),
      "rerunning after an install": [failingMake(), bash("apt-get install -y gcc"), failingMake(), failingMake()],
      "one retry": times(2, failingMake),
      "polling a server": times(4, () => [bash("curl localhost", 7), bash("sleep 2")]),
      "polling in one command": times(4, () => bash("sleep 2 && curl localhost", 7)),
      "polling with no pause": times(4, () => bash("curl -s localhost:8080/health", 7)),
      "polling for a process": times(4, () => bash("ps aux | grep train", 1)),
      "polling for a background job's file": [bash("./train > out &"), times(4, () => bash("ls model.bin", 2))],
      "a program's edit and its test in one call": times(3, (at) => [
        bash("pytest tests/test_a.py", 1),
        bash(`python fix${at}.py && pytest tests/test_a.py`, 1),
      ]),
      "a status of 0 around talk of errors": times(3, () =>
        shell("./go", '{"returncode": 0, "output": "exit code 1"}'),
      ),
      "a command that works": times(4, () => bash("./tick")),
      "a command beside one that fails": times(3, (at) =>
        keys(["pwd", "/app"], [`x${at}`, `bash: x${at}: command not found`]),
      ),
      "the verify phase": times(3, () => [done(), verify(false)]),
    },
  },
  redundant_scan: {
    fires: {
      "a search": [times(2, () => call("grep_search", { pattern: "load" }, { output: "a.js:1" })), 5],
      "a file, through an editor tool": [
        times(3, () => call("str_replace_editor", { command: "view", path: "/a" })),
        5,
      ],
      "a walk, in keystrokes": [times(2, () => keys(["find . -name '*.py' | head", "./a.py"])), 5],
      "a tool known only by its arguments": [times(2, () => call("lookup", { regex: "a" })), 5],
    },
    silent: {
      "reading again after an edit": times(3, (at) => [read("a.txt"), write(`${at}.txt`)]),
      "scanning again after a build": times(3, () => [bash("ls -R", 0, "a"), bash("./build")]),
      "watching a log grow": times(4, (at) => bash("tail log", 0, `line ${at}`)),
      "watching a log that stands still": times(4, () => bash("tail -5 build.log", 0, "compiling")),
      "watching a background job's output": [
        call("Bash", { command: "make", run_in_background: true }),
        times(4, () => read("out.txt")),
      ],
      "reading a file in parts": times(4, (at) => call("read_file", { path: "a", start_line: at })),
      "a second look": times(2, () => read("a.js")),
      "reading a file that speaks of errors": times(2, () => read("log", "Traceback (most recent call last)")),
    },
  },
  unfocused_test_suite: {
    fires: {
      "a large suite": [times(3, (at) => round(at, bash("cd /app && python -m pytest -q tests/", 1, BIG_SUITE))), 11],
      "a pipe that hides the status": [times(3, (at) => round(at, bash("npm test 2>&1 | tail -5", 0, BIG_SUITE))), 11],
      keystrokes: [times(3, (at) => keys([`echo x > ${at}.go`], ["go test ./...", "--- FAIL: TestX"])), 7],
    },
    silent: {
      "narrowing in between": times(3, (at) => [round(at, bash("pytest", 1, BIG_SUITE)), bash("pytest -k x", 1)]),
      "one file's tests": times(3, (at) => round(at, bash("npx vitest run src/a.test.ts", 1, BIG_SUITE))),
      "a suite of three tests": times(3, (at) => round(at, bash("pytest", 1, "1 failed, 2 passed"))),
      "a suite that passes": times(4, (at) => round(at, bash("pytest", 0, "121 passed"))),
      "fail, fail, pass": times(3, (at) => round(at, bash("pytest", Number(at < 2), at < 2 ? BIG_SUITE : ""))),
    },
  },
  edit_thrash: {
    fires: {
      "back and forth": [times(4, (at) => write("a.js", `v${at % 2}`)), 8],
      "back and forth, by replacement": [
        times(4, (at) => call("Edit", { file_path: "/a", old_string: "xy"[at % 2], new_string: "yx"[at % 2] })),
        8,
      ],
      "five guesses in keystrokes": [
        times(5, (at) => keys([`sed -i 's/n = .*/n = ${at}/' a.py`], ["python a.py", "ValueError: bad n"])),
        2,
      ],
    },
    silent: {
      "building a file in steps": times(8, (at) => write("a.js", `v${at}`)),
      "steps that each pass": times(8, (at) => [write("a.js", `v${at}`), bash("npm test")]),
      "red, green, red, green": times(12, (at) => [write("a.js", `v${at}`), bash("npm test", 1 - (at % 2))]),
      "one experiment taken back": times(3, (at) => write("a.js", `v${at % 2}`)),
      "notes in a plan file between failing runs": times(6, (at) => [write("PLAN.md", at % 2), bash(`./try${at}`, 1)]),
      "a scratch script written and run in one call": times(6, (at) =>
        bash(`echo 'f(${at})' > /tmp/t.py && python /tmp/t.py`, 1),
      ),
      "a log written by each run": times(6, (at) => bash(`./run ${at % 2} > out.log`)),
    },
  },
  unverified_finish: {
    fires: {
      "an edit after the last test": [[bash("npm test"), write("a.js"), done()], 8],
      "code that was only read back": [[write("a.js"), read("a.js"), done()], 8],
      "a last reply without a call": [[write("a.js"), reply({ finish_reason: "stop" })], 4],
      keystrokes: [[keys(["echo 'print(1)' > a.py"]), call("mark_task_complete", {})], 5],
      "a Python cell": [[call("ipython", { code: "open('a.py', 'w').write(s)" }), reply()], 4],
    },
    silent: {
      "tests after the edit": [write("a.js"), bash("npm test"), done()],
      "the harness's verify phase": [write("a.js"), done(), verify(true)],
      "an edit and a run in one command": [bash("echo 'print(1)' > a.py && python a.py"), done()],
      "data that was read back": [write("/app/out.txt"), bash("cat out.txt"), done()],
      "a note after the tests": [write("a.js"), bash("npm test"), write("README.md"), done()],
      "a plan file after the tests": [write("a.js"), bash("npm test"), bash("echo done >> /app/plan.txt"), done()],
      "an edit, its test and a copy in one call": [
        bash("sed -i s/a/b/ a.py && python a.py && cp a.py /app/b.py"),
        done(),
      ],
      "a cell that writes and then imports": [
        call("ipython", { code: "open('a.py', 'w').write(s)\nimport a" }),
        done(),
      ],
      "no edit": [read("a.js"), done()],
      "a trace that was cut off": [write("a.js")],
    },
  },
  context_overflow: {
    fires: {
      "a refused request": [[read("a"), reply({ finish_reason: "overflow" }), read("b")], 4],
      "a cut history": [[read("a"), reply({ compacted: true })], 4],
    },
    silent: {
      "a reply that was too long": [reply({ finish_reason: "length" })],
      "output that speaks of overflow": [bash("cat notes", 0, "context_length_exceeded: prompt is too long")],
      "a long history that fits": times(200, (at) => read(`${at}.js`)),
    },
  },
};

describe.each(Object.entries(CASES))("%s", (pattern, { fires, silent }) => {
  test.each(Object.entries(fires))("fires on %s", (_, [steps, seq]) => {
    expect(hitsIn(steps)).toEqual({ [pattern]: [expect.objectContaining({ seq })] });
  });

  test.each(Object.entries(silent))("is silent on %s", (_, steps) => {
    expect(hitsIn(steps)).toEqual({});
  });
});

test("reading again what was cut from the history is not redundant", () => {
  const scan = () => bash("grep -rn load .", 0, "a.js:1");
  expect(Object.keys(hitsIn([scan(), reply({ compacted: true }), scan()]))).toEqual(["context_overflow"]);
});

test("an agent that ran out of turns did not choose to finish", () => {
  expect(hitsIn([write("a.js"), reply()], { stop: "turn_limit" })).toEqual({});
});

test("a trial that ends on an overflow names the component", () => {
  const { context_overflow: hits } = hitsIn([read("a")], { stop: "ContextLengthExceededError" });
  expect(hits).toMatchObject([{ seq: 3, component: "summarizeForOverflow" }]);
});

test.each([
  ["make failed", "formatToolResult"],
  ['{"status":"error"}', "formatToolResult"],
  ['{"exit_code":2,"stderr":"cc: fatal error: zlib.h is missing\\n"}', undefined],
])("a retry after the model was shown %j blames %s", (content, component) => {
  const steps = times(3, failingMake);
  steps[1][0] = reply({ input: [{ role: "tool", content }] });
  expect(hitsIn(steps).blind_retry[0].component).toBe(component);
});

test.each([
  ["echo 'a > b; rm x' # > c", []],
  ["cat <<EOF >a.py\npytest\nEOF", ["edit"]],
  ["ls 2>/dev/null >/dev/null", ["read"]],
  ["FOO=1 timeout 60 uv run pytest -x | tee log", ["test"]],
  ["bash -c 'sed -i s/a/b/ x.c; make check'", ["edit", "test"]],
  ["printf x | sudo tee /etc/y", ["edit"]],
  ["git diff; git stash", ["read", "change"]],
])("the command %j does %j", (command, kinds) => {
  expect(movesOf("bash", { command })[0].intents.map(({ kind }) => kind)).toEqual(kinds);
});

test("no call of an untrusted trace can break the predicates", () => {
  const syntax = fc.array(fc.constantFrom(..."'\"\\<>|&;(#\n ".split(""), "bash -c ", "uv run ", "<<E", "E", "-"));
  const text = fc.oneof(
    fc.string(),
    syntax.map((parts) => parts.join("")),
  );
  const key = fc.constantFrom("command", "commands", "keystrokes", "code", "path", "content");
  const given = fc.oneof(fc.jsonValue(), fc.dictionary(key, fc.oneof(text, fc.jsonValue())));
  const property = fc.property(fc.string(), given, text, (name, values, output) => {
    expect(hitsIn(call(name, values, { output })).blind_retry).toBeUndefined();
  });
  fc.assert(property, { seed: 3, numRuns: 1000 });
});
