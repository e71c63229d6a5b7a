import { chmodSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createPatch } from "diff";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { orient } from "../../src/agent/tools/inspect.ts";
import { applyPatch } from "../../src/agent/tools/patch.ts";
import { runTool } from "../../src/agent/tools/tools.ts";
import { openSandbox } from "../../src/sandbox/open.ts";
import { tempFolder } from "../support/folders.ts";
import { sandboxSpec } from "../support/sandboxes.ts";

async function toolsIn(files, spec = { mode: "subprocess" }) {
  const folder = tempFolder(files);
  const sandbox = await openSandbox(spec, folder);
  onTestFinished(() => sandbox.close());
  const exec = (command, options) => sandbox.exec(command, options);
  return { folder, exec, tool: (name, input) => runTool(exec, name, input) };
}

const PATCH = "@@ -1 +1 @@\n-secret\n+changed\n";

test("a path that leaves the workspace by .., an absolute path or a link is refused by every tool", async () => {
  const outside = tempFolder({ "secret.txt": "secret\n" });
  const { folder, tool } = await toolsIn({ "sub/inside.txt": "fine\n" });
  symlinkSync(outside, join(folder, "door"));
  symlinkSync(join(outside, "secret.txt"), join(folder, "alias"));
  symlinkSync(join(outside, "new.txt"), join(folder, "dangling"));
  const sibling = `../${outside.split("/").at(-1)}`;
  const paths = [
    `${sibling}/secret.txt`,
    `missing/../${sibling}/new.txt`,
    join(outside, "secret.txt"),
    `${folder}-twin/x`,
  ];
  for (const path of [...paths, "door/secret.txt", "door/a/b.txt", "alias", "dangling"]) {
    const results = await Promise.all(
      ["read_file", "write_file", "apply_patch", "grep_search"].map((name) =>
        tool(name, { path, content: "x", patch: PATCH, pattern: "secret" }),
      ),
    );
    expect(
      results.map((result) => result.error_type),
      path,
    ).toEqual(Array(4).fill("invalid_path"));
  }
  expect(readdirSync(outside)).toEqual(["secret.txt"]);
  expect(readFileSync(join(outside, "secret.txt"), "utf8")).toBe("secret\n");
  expect(await tool("grep_search", { pattern: "secret" })).toMatchObject({ status: "ok", matches: "" });

  symlinkSync("sub", join(folder, "shortcut"));
  for (const path of ["shortcut/inside.txt", "sub/../sub/inside.txt", join(folder, "sub/inside.txt")]) {
    expect(await tool("read_file", { path })).toMatchObject({ content: "     1→fine" });
  }
});

test.for(["subprocess", "bubblewrap", "docker"])(
  "the file tools work through exec alone: %s",
  async (mode, context) => {
    const { tool, exec } = await toolsIn({}, await sandboxSpec(context, mode));
    const path = "-a b/it's $(touch pwned).js";
    expect(await tool("write_file", { path, content: "één\ntwo" })).toEqual({ status: "ok", path, bytes_written: 9 });
    expect(await tool("write_file", { path, content: "" })).toMatchObject({ error_type: "file_exists" });
    expect(await tool("apply_patch", { path, patch: "@@\n één\n-two\n+three" })).toMatchObject({ patch_applied: true });
    expect(await tool("read_file", { path })).toMatchObject({ n_lines: 2, content: "     1→één\n     2→three" });
    expect(await tool("grep_search", { pattern: "thr\\w+", context_lines: 0 })).toMatchObject({
      matches: `${path}:2:three`,
    });
    expect(await orient(exec)).toEqual({ tree: [path], language: "javascript", configs: {}, tests: [] });
  },
);

test("read_file gives ranges, and names what it cannot show", async () => {
  const long = Array.from({ length: 2500 }, (_, index) => `line ${index + 1}\n`).join("");
  const { tool, exec } = await toolsIn({
    long,
    empty: "",
    wide: "x".repeat(1e6),
    binary: "a\0b",
    "dir/file": "",
    blank: "\n\n",
  });
  await exec("mkfifo pipe");
  expect(await tool("read_file", { path: "long", start_line: "2499", end_line: null })).toMatchObject({
    end_line: 2500,
    content: "  2499→line 2499\n  2500→line 2500",
  });
  expect(await tool("read_file", { path: "empty" })).toMatchObject({ status: "ok", n_lines: 0, content: "" });
  expect(await tool("read_file", { path: "blank" })).toMatchObject({ content: "     1→\n     2→" });
  for (const [input, type] of [
    [{ path: "long" }, "file_too_large"],
    [{ path: "wide" }, "file_too_large"],
    [{ path: "binary" }, "binary_file"],
    [{ path: "dir" }, "not_a_file"],
    [{ path: "pipe" }, "not_a_file"],
    [{ path: "nothing" }, "file_not_found"],
    [{ path: "long", start_line: 3000 }, "invalid_range"],
    [{ path: "long", start_line: 5, end_line: 2 }, "invalid_range"],
    [{ path: "a\0b" }, "invalid_arguments"],
    [{}, "invalid_arguments"],
  ]) {
    expect((await tool("read_file", input)).error_type, JSON.stringify(input)).toBe(type);
  }
});

test("run_bash bounds its output and its time, and a failing command is still a result", async () => {
  const { tool } = await toolsIn({});
  expect(await tool("run_bash", { command: "cat; echo no >&2; exit 3" })).toEqual({
    status: "ok",
    stdout: "",
    stderr: "no\n",
    exit_code: 3,
  });
  const flood = await tool("run_bash", { command: "head -c 50000000 /dev/zero | tr '\\0' '\\377'; echo end" });
  expect(flood.stdout.length).toBeLessThan(8500);
  expect(flood.stdout).toMatch(/end\n$/);
  expect(await tool("run_bash", { command: "echo begun; sleep 60", timeout_sec: 1 })).toMatchObject({
    error_type: "timeout",
    stdout: "begun\n",
  });
});

test("grep_search is sorted, filtered, and names a bad pattern", async () => {
  const { tool } = await toolsIn({
    "b.js": "hit\n",
    "a.js": "hit\n",
    "src/c.js": "hit\n",
    "d.py": "hit\n",
    "node_modules/e.js": "hit\n",
  });
  const search = async (input) => (await tool("grep_search", { pattern: "hit", context_lines: 0, ...input })).matches;
  expect(await search({ file_glob: "**/*.js" })).toBe("a.js:1:hit\nb.js:1:hit\nsrc/c.js:1:hit");
  expect(await search({ file_glob: "src/*.js" })).toBe("src/c.js:1:hit");
  expect(await search({ path: "node_modules" })).toBe("node_modules/e.js:1:hit");
  expect(await tool("grep_search", { pattern: "(" })).toMatchObject({ error_type: "invalid_pattern" });
});

describe("apply_patch", () => {
  const patched = (text, patch) => applyPatch(Buffer.from(text), patch, "f.txt").toString();

  test.for([
    ["wrong line numbers and counts", "a\nb\nc\n", "@@ -40,9 +40,1 @@\n b\n-c\n+C\n", "a\nb\nC\n"],
    ["a CRLF file", "a\r\nb\r\n", "@@ -1,2 +1,3 @@\n a\n+new\n b\n", "a\r\nnew\r\nb\r\n"],
    ["a CRLF patch", "a\nb\n", "--- a/f.txt\r\n+++ b/f.txt\r\n@@ -1 +1 @@\r\n-a\r\n+A\r\n", "A\nb\n"],
    ["a byte order mark", "\ufeffa\nb\n", "@@ -1 +1 @@\n-a\n+A\n", "\ufeffA\nb\n"],
    ["a blank context line without its space", "a\n\nb\n", "```diff\n@@\n a\n\n-b\n+B\n```", "a\n\nB\n"],
    ["repeated lines, one of them at the stated place", "x\nx\nx\n", "@@ -2 +2 @@\n-x\n+y\n", "x\ny\nx\n"],
    [
      "a removed line that looks like a header",
      "-- note\nb\n",
      "@@ -1,2 +1,2 @@\n--- note\n+++ note\n b\n",
      "++ note\nb\n",
    ],
  ])("applies despite %s", ([, before, patch, after]) => {
    expect(patched(before, patch)).toBe(after);
  });

  test("any diff made by a real tool gives the new text", () => {
    const text = fc
      .array(fc.constantFrom("a\n", "b\n", "\n", "é \n", "c", " "), { maxLength: 25 })
      .map((parts) => parts.join(""));
    fc.assert(
      fc.property(text, text, fc.nat(3), (before, after, context) => {
        fc.pre(before !== after);
        expect(patched(before, createPatch("f.txt", before, after, "", "", { context }))).toBe(after);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });

  test("a patch that fits nowhere, or twice, changes nothing and shows the real lines", async () => {
    const { folder, tool } = await toolsIn({ "f.txt": "x\nmiddle\nx\n" });
    const apply = (patch) => tool("apply_patch", { path: "f.txt", patch });
    expect(await apply("@@ -1 +1 @@\n-x\n+y\n@@ -2 +2 @@\n-centre\n+core\n")).toMatchObject({
      error_type: "context_mismatch",
      context_echo: { start_line: 1, end_line: 3, content: "x\nmiddle\nx" },
    });
    expect((await apply("@@ -9 +9 @@\n-x\n+y\n")).error_message).toMatch(/2 places/);
    expect(await apply("--- a/g.txt\n+++ b/g.txt\n@@ -1 +1 @@\n-x\n+y\n")).toMatchObject({
      error_type: "path_mismatch",
    });
    expect(await apply("--- f.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n")).toMatchObject({
      error_type: "invalid_patch_path",
    });
    expect(await apply("replace x by y")).toMatchObject({ error_type: "invalid_patch" });
    expect(readFileSync(join(folder, "f.txt"), "utf8")).toBe("x\nmiddle\nx\n");
  });

  test("keeps the file's mode and its bytes that are not UTF-8", async () => {
    const { folder, tool } = await toolsIn({ run: Buffer.from("\xff\xfe\nsecret\n", "latin1") });
    chmodSync(join(folder, "run"), 0o755);
    await tool("apply_patch", { path: "run", patch: PATCH });
    expect(readFileSync(join(folder, "run"), "latin1")).toBe("\xff\xfe\nchanged\n");
    expect(statSync(join(folder, "run")).mode & 0o777).toBe(0o755);
  });
});
