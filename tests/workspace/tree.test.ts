import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { diffTrees, patchBetween } from "../../src/workspace/diff.ts";
import { restoreTree } from "../../src/workspace/restore.ts";
import { snapshotFolder } from "../../src/workspace/snapshot.ts";
import {
  buildTree,
  copyTree,
  EMPTY_TREE,
  overlayTrees,
  readTreeFile,
  readTreeFiles,
  treeEntry,
} from "../../src/workspace/tree.ts";
import { tempFolder } from "../support/folders.ts";
import { memoryBlobs } from "../support/memory-blobs.ts";
import { hasProgram, needs } from "../support/needs.ts";

const many = (count) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`many/${n}`, String(n)]));

test("equal files have one hash, however the tree was arrived at", async () => {
  const blobs = memoryBlobs();
  const grown = await buildTree(blobs, many(900));
  const removals = Object.fromEntries(Array.from({ length: 880 }, (_, n) => [`many/${n + 20}`, null]));

  const shrunk = await buildTree(blobs, { ...removals, "no/such": null }, grown);

  expect(shrunk).toBe(await buildTree(blobs, many(20)));
  expect(shrunk).toBe((await snapshotFolder(blobs, tempFolder(many(20)), { plainModes: true })).tree);
  expect(await buildTree(blobs, { many: null }, shrunk)).toBe(EMPTY_TREE);
});

test.each(["../x", "a/../../x", "/etc/x", "", "a\0b"])("the path %j is refused", async (path) => {
  await expect(buildTree(memoryBlobs(), { [path]: "x" })).rejects.toThrow(/not a path inside/);
});

test("an overlay merges folders and replaces links instead of following them", async () => {
  const blobs = memoryBlobs();
  const base = await buildTree(blobs, { "src/a": "1", "src/b": "2", tests: { link: "src" }, "test.js/x": "3" });
  const layer = await buildTree(blobs, { "src/b": "new", "tests/a": "test", "test.js": "file" });

  const tree = await overlayTrees(blobs, base, layer);

  expect(tree).toBe(await buildTree(blobs, { "src/a": "1", "src/b": "new", "tests/a": "test", "test.js": "file" }));
  expect(await readTreeFile(blobs, base, "tests/a")).toBeUndefined();
  expect((await treeEntry(blobs, tree, "./tests/")).hash).toBe(await buildTree(blobs, { a: "test" }));
});

test("a copied tree is whole in the other run", async () => {
  const [from, to] = [memoryBlobs(), memoryBlobs()];
  const big = randomBytes(2_500_000);
  const tree = await buildTree(from, { ...many(700), big, nothing: "", empty: { tree: EMPTY_TREE } });

  await copyTree(from, to, tree);

  const files = await readTreeFiles(to, tree);
  expect(files.size).toBe(702);
  expect(files.get("big").equals(big)).toBe(true);
  expect(String(files.get("many/699"))).toBe("699");
});

test("a diff names each change and reads no folder that is the same", async () => {
  const blobs = memoryBlobs();
  const before = await buildTree(blobs, { ...many(500), "a/gone": "1", edit: "1", run: "1", swap: "1" });
  const changes = { a: null, edit: "2", run: { content: "1", mode: 0o755 }, "swap/in": "1", new: { tree: EMPTY_TREE } };
  const after = await buildTree(blobs, changes, before);
  blobs.counts.readBlobs = 0;

  const found = await diffTrees(blobs, before, after);

  expect(found.map(({ change, path }) => `${change} ${path}`)).toEqual([
    "removed a/gone",
    "modified edit",
    "added new",
    "modified run",
    "removed swap",
    "added swap/in",
  ]);
  expect(blobs.counts.readBlobs).toBe(4);
});

test("a binary file is named in a patch, not shown", async () => {
  const blobs = memoryBlobs();

  const patch = await patchBetween(blobs, EMPTY_TREE, await buildTree(blobs, { "a.png": Buffer.of(0x89, 0, 1) }));

  expect(patch).toBe("diff --git a/a.png b/a.png\nnew file mode 100644\nBinary files /dev/null and b/a.png differ\n");
});

test("git applies the patch between two trees, and arrives at the second", async (context) => {
  needs(context, hasProgram("git"), "git");
  const text = fc.array(fc.constantFrom("a\n", "b\r\n", "\n", "é", "\ufeff", "-- x\n")).map((parts) => parts.join(""));
  const file = fc.oneof(
    text,
    fc.record({ content: text, mode: fc.constant(0o755) }),
    fc.constantFrom({ link: "x" }, { link: "y" }),
  );
  const files = fc.dictionary(fc.constantFrom("a", "d/b", "two words", 'q"ü\t'), file);
  const lines = (word) => ({ long: Array.from({ length: 1_500 }, (_, n) => `${word} ${n}`).join("\n") });

  const property = fc.asyncProperty(files, files, async (old, now) => {
    const blobs = memoryBlobs();
    const [before, after] = [await buildTree(blobs, old), await buildTree(blobs, now)];
    const folder = tempFolder();
    await restoreTree(blobs, before, folder);

    const input = await patchBetween(blobs, before, after);
    if (input !== "") execFileSync("git", ["apply", "--whitespace=nowarn"], { cwd: folder, input });

    expect((await snapshotFolder(blobs, folder, { plainModes: true })).tree).toBe(after);
  });
  await fc.assert(property, { seed: 7, numRuns: 80, examples: [[lines("old"), lines("new")]] });
});
