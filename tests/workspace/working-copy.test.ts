import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { realDisk } from "../../src/workspace/disk.ts";
import { restoreTree } from "../../src/workspace/restore.ts";
import { snapshotFolder } from "../../src/workspace/snapshot.ts";
import { buildTree, EMPTY_TREE, listTree, readTreeFile } from "../../src/workspace/tree.ts";
import { WorkingCopy } from "../../src/workspace/working-copy.ts";
import { tempFolder, writeFiles } from "../support/folders.ts";
import { memoryBlobs } from "../support/memory-blobs.ts";
import { needs } from "../support/needs.ts";

const MIB = 2 ** 20;

const sh = (folder, script) => execFileSync("sh", ["-c", script], { cwd: folder, encoding: "latin1" });

const pathsOf = async (blobs, tree) => (await listTree(blobs, tree)).map(({ path }) => path);

async function opened(files = {}, disk = realDisk) {
  const blobs = memoryBlobs();
  const tree = await buildTree(blobs, files);
  const copy = await WorkingCopy.open(blobs, tree, join(tempFolder(), "copy"), disk);
  onTestFinished(() => copy.remove());
  return { blobs, tree, copy, folder: copy.folder };
}

const numbered = (count, name) => Object.fromEntries(Array.from({ length: count }, (_, n) => [name(n), `file ${n}`]));

test("I8: bytes, modes, links, empty folders and names that are not UTF-8 come back as they were", async (context) => {
  needs(context, process.platform === "linux", "a filesystem that takes any name");
  const { blobs, copy, folder } = await opened();
  writeFiles(folder, {
    "big.bin": randomBytes(2.5 * MIB),
    "exact.bin": randomBytes(MIB),
    "é/\ufffd\n😀": "",
    __proto: "",
  });
  sh(
    folder,
    `mkdir -p empty/inner locked "$(printf 'dir\\377')"; echo x >locked/f; chmod 400 locked/f big.bin; chmod 555 locked
     echo y >"$(printf 'dir\\377/caf\\351')"; ln -s "$(printf 'to\\376')" odd; ln -s /etc/passwd out; ln -s . self
     echo z >run.sh; chmod 751 run.sh; echo p >__proto__`,
  );
  const describe = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; find . -type f -exec cksum {} + | sort";

  const { tree, skipped } = await copy.snapshot();
  const restored = await WorkingCopy.open(blobs, tree, join(tempFolder(), "again"));
  onTestFinished(() => restored.remove());

  expect(skipped).toEqual([]);
  expect(sh(restored.folder, describe)).toBe(sh(folder, describe));
  expect((await snapshotFolder(memoryBlobs(), restored.folder)).tree).toBe(tree);
  expect((await restored.snapshot()).tree).toBe(tree);
});

test("a link to the outside is stored as a link, and nothing behind it is read", async () => {
  const outside = tempFolder({ "secret.txt": "planted secret" });
  const { blobs, copy, folder } = await opened({ "was-folder/secret.txt": "ours" });
  fs.rmSync(join(folder, "was-folder"), { recursive: true });
  fs.symlinkSync(outside, join(folder, "was-folder"));
  fs.symlinkSync(join(outside, "secret.txt"), join(folder, ".meta-harnessignore"));

  const { tree } = await copy.snapshot();

  expect((await listTree(blobs, tree)).map(({ kind }) => kind)).toEqual(["link", "link"]);
  expect([...blobs.stored.values()].join()).not.toContain("planted");
});

test("a crafted tree writes nothing outside its folder", async () => {
  const blobs = memoryBlobs();
  const outside = tempFolder();
  const put = (value) => blobs.put(Buffer.from(JSON.stringify(value)));
  const content = await blobs.put(Buffer.from("x"));
  const inner = await put({ entries: [["planted", 0o644, content, 1]] });
  const crafted = [
    [["../planted", 0o644, content, 1]],
    [["..", 0o755, inner]],
    [
      ["a", outside],
      ["a", 0o755, inner],
    ],
    [["short", 0o644, content, 0]],
  ];

  for (const entries of crafted) {
    await expect(restoreTree(blobs, await put({ entries }), join(outside, "into"))).rejects.toThrow(/damaged/);
  }
  expect(fs.readdirSync(outside, { recursive: true })).toEqual(["into"]);
});

test("a FIFO and an unreadable file or folder are reported by every snapshot, and the rest is kept", async () => {
  // Root reads anything, so the refusal that others get is put in by hand.
  const refusing =
    (operation) =>
    (path, ...rest) => {
      if ((fs.lstatSync(path).mode & 0o400) === 0) throw Object.assign(new Error("denied"), { code: "EACCES" });
      return operation(path, ...rest);
    };
  const disk =
    process.getuid() === 0 ? { ...realDisk, read: refusing(realDisk.read), list: refusing(realDisk.list) } : realDisk;
  const { blobs, copy, folder } = await opened({ "a/kept": "1", "a/closed": "2", "shut/inner": "3" }, disk);
  sh(folder, "mkfifo a/pipe; chmod 0 a/closed shut");

  const first = await copy.snapshot();

  expect(first.skipped).toEqual([
    { path: "a/closed", reason: "it cannot be read" },
    { path: "a/pipe", reason: "it is a FIFO, a socket or a device" },
    { path: "shut", reason: "it cannot be read" },
  ]);
  expect(await pathsOf(blobs, first.tree)).toEqual(["a", "a/kept"]);
  expect(await copy.snapshot()).toEqual(first);

  sh(folder, "rm a/pipe; chmod 700 a/closed shut");
  const mended = await copy.snapshot();
  expect(mended.skipped).toEqual([]);
  expect(await pathsOf(blobs, mended.tree)).toEqual(["a", "a/closed", "a/kept", "shut", "shut/inner"]);
});

test("a rewrite of the same size within one tick of the disk's clock is seen", async () => {
  const stopped = (stat) => stat && { ...stat, ctimeMs: 1_000 };
  const { blobs, copy, folder } = await opened(
    { f: "aaa" },
    { ...realDisk, stat: (path) => stopped(realDisk.stat(path)) },
  );

  for (const text of ["bbb", "ccc", "ddd"]) {
    fs.writeFileSync(join(folder, "f"), text);
    expect(String(await readTreeFile(blobs, (await copy.snapshot()).tree, "f"))).toBe(text);
  }
});

test("a rewrite that puts the old modification time back is seen", async () => {
  const { blobs, copy, folder } = await opened({ f: "" });

  for (let round = 100; round < 300; round++) {
    fs.writeFileSync(join(folder, "f"), String(round));
    fs.utimesSync(join(folder, "f"), 1, 1);
    expect(String(await readTreeFile(blobs, (await copy.snapshot()).tree, "f"))).toBe(String(round));
  }
});

test.each([
  ["one folder", (n) => `file-${n}.txt`],
  ["nested folders", (n) => `src/${n % 7}/${n % 11}/file-${n}.txt`],
])("a change to one of 2,000 files in %s reads that file and stores under 8 KB", async (_, name) => {
  const read = vi.fn(realDisk.read);
  const { blobs, copy, folder, tree } = await opened(numbered(2_000, name), { ...realDisk, read });
  // The files of the restore's last tick are read again until the clock has moved on.
  await vi.waitFor(async () => {
    read.mockClear();
    expect((await copy.snapshot()).tree).toBe(tree);
    expect(read).not.toHaveBeenCalled();
  });
  blobs.counts.putBytes = 0;

  fs.writeFileSync(join(folder, name(77)), "new");
  const after = await copy.snapshot();

  expect(read.mock.calls.map(([path]) => path)).toEqual([join(folder, name(77))]);
  expect(blobs.counts.putBytes).toBeLessThan(8_000);
  expect(after.tree).toBe(await buildTree(memoryBlobs(), { ...numbered(2_000, name), [name(77)]: "new" }));
});

test("a large file is read in pieces, and its growth stores only its end", async () => {
  const { blobs, copy, folder } = await opened({ "log.bin": randomBytes(12 * MIB) });
  expect(blobs.counts.largestRead).toBe(4 * MIB);
  blobs.counts.putBytes = 0;

  fs.appendFileSync(join(folder, "log.bin"), "more");
  const { tree } = await copy.snapshot();

  expect(blobs.counts.putBytes).toBeLessThan(2_000);
  expect((await readTreeFile(blobs, tree, "log.bin")).equals(fs.readFileSync(join(folder, "log.bin")))).toBe(true);
});

test("after any edits, a repeated snapshot equals a first one", async () => {
  const path = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/"));
  const edits = {
    write: (at, _, n) => fs.writeFileSync(at, String(n)),
    folder: (at) => fs.mkdirSync(at, { recursive: true }),
    remove: (at) => fs.rmSync(at, { recursive: true }),
    move: (at, to) => fs.renameSync(at, to),
    link: (at, _, n) => fs.symlinkSync(`/no/such/${n}`, at),
    hardLink: (at, to) => fs.linkSync(at, to),
    mode: (at, _, n) => fs.chmodSync(at, 0o700 + n),
  };
  const edit = fc.tuple(fc.constantFrom(...Object.keys(edits)), path, path, fc.nat(9));

  const property = fc.asyncProperty(fc.array(fc.array(edit, { maxLength: 4 }), { minLength: 6 }), async (steps) => {
    const { copy, folder } = await opened({ "a/a": "0", "a/b/c": "0", "b/a": "0", c: "0" });
    for (const step of steps) {
      for (const [kind, at, to, n] of step) {
        try {
          edits[kind](join(folder, at), join(folder, to), n);
        } catch {}
      }
      expect(await copy.snapshot()).toEqual(await snapshotFolder(memoryBlobs(), folder));
    }
  });
  await fc.assert(property, { seed: 5, numRuns: 60 });
});

test("a snapshot that the store failed loses nothing from the next", async () => {
  const { blobs, copy, folder } = await opened({ "a/f": "old" });
  fs.writeFileSync(join(folder, "a/f"), "new");
  vi.spyOn(blobs, "put").mockRejectedValueOnce(Object.assign(new Error("no socket"), { code: "ENOENT" }));

  await expect(copy.snapshot()).rejects.toThrow("no socket");

  expect(String(await readTreeFile(blobs, (await copy.snapshot()).tree, "a/f"))).toBe("new");
});

test("ignore rules are read as editors save them, and apply as soon as they change", async () => {
  const files = { "cache/x": "", "src/cache": "", "src/a.log": "", "src/keep.log": "", ".gitignore": "src" };
  const { blobs, copy, folder, tree } = await opened(files);

  fs.writeFileSync(join(folder, ".meta-harnessignore"), "\ufeffcache/\r\n\r\n# logs\r\n*.log\r\n!keep.log\r\n");
  expect(await pathsOf(blobs, (await copy.snapshot()).tree)).toEqual([
    ".gitignore",
    ".meta-harnessignore",
    "src",
    "src/cache",
    "src/keep.log",
  ]);

  fs.rmSync(join(folder, ".meta-harnessignore"));
  expect((await copy.snapshot()).tree).toBe(tree);
});

test("a user's folder is stored without its keys and database, and is not touched", async () => {
  const blobs = memoryBlobs();
  const folder = tempFolder({ ".env": "K=1", "api/.env": "K=2", ".meta-harness/state.db": "", "a.txt": "" });
  const { ctimeMs } = fs.statSync(folder);

  expect(await pathsOf(blobs, (await snapshotFolder(blobs, folder)).tree)).toEqual(["a.txt", "api"]);
  expect(fs.statSync(folder).ctimeMs).toBe(ctimeMs);

  writeFiles(folder, { ".meta-harnessignore": "!api/.env" });
  expect(await pathsOf(blobs, (await snapshotFolder(blobs, folder)).tree)).toContain("api/.env");
  await expect(snapshotFolder(blobs, join(folder, "none"))).rejects.toThrow(/none does not exist/);
  await expect(snapshotFolder(blobs, join(folder, "a.txt"))).rejects.toThrow(/is not a folder/);
  await expect(restoreTree(blobs, EMPTY_TREE, folder)).rejects.toThrow(/is not empty/);
});

const KEY_FILE = "-----BEGIN PRIVATE KEY-----\nplanted\n-----END PRIVATE KEY-----\n";

async function storedFiles(folder) {
  const [blobs, note] = [memoryBlobs(), vi.fn()];
  const entries = await listTree(blobs, (await snapshotFolder(blobs, folder, { note })).tree);
  return { kept: entries.filter(({ kind }) => kind === "file").map(({ path }) => path), said: note.mock.calls.join() };
}

test("git-ignored credentials are left out and named, while dependencies and committed test keys stay", async () => {
  const secret = {
    ".env.production": "DEBUG=0",
    ".git/config": "url = https://me:planted@example.invalid/x.git",
    ".npmrc": "//example.invalid/:_authToken=planted",
    "build/deploy.pem": KEY_FILE,
    "config/local.yml": "db: postgres://me:planted-1@db/x",
  };
  const open = {
    ".env.example": "API_KEY=fill-this-in",
    ".git/HEAD": "",
    ".gitignore": "\ufeff.env*\r\n!.env.example\r\n.npmrc\r\nbuild/\r\nnode_modules\r\n*.log",
    "build/app.js": "// postgres://user:password@host",
    "config/.gitignore": "local.yml",
    "debug.log": "",
    "node_modules/tls/test.key": KEY_FILE,
    "tests/server.key": KEY_FILE,
  };
  const folder = tempFolder({ ...secret, ...open });

  const { kept, said } = await storedFiles(folder);

  expect(kept).toEqual(Object.keys(open));
  expect(said).toContain(Object.keys(secret).join(", "));
  writeFiles(folder, { ".meta-harnessignore": "!.npmrc", "api/.env.test": "", "api/main.py": "" });
  expect((await storedFiles(folder)).kept).toContain(".npmrc");
  expect((await storedFiles(join(folder, "api"))).kept).toEqual(["main.py"]);
});

test("rules with CR line ends and credentials in UTF-16 still keep files out, and garbled rules are refused", async () => {
  const withRules = { ".meta-harnessignore": "data/\r*.log\r", ".gitignore": ".npmrc\r*.key\r" };
  const unwanted = { "data/a": "", "b.log": "", ".npmrc": "", "c.key": "" };
  const wide = { ".env.production": Buffer.from("\ufeffSTRIPE_SECRET=planted-123", "utf16le") };

  expect((await storedFiles(tempFolder({ ...withRules, ...unwanted }))).kept).toEqual(Object.keys(withRules).sort());
  expect((await storedFiles(tempFolder(wide))).kept).toEqual([]);
  await expect(storedFiles(tempFolder({ ".meta-harnessignore": Buffer.from("café/", "latin1") }))).rejects.toThrow(
    /\.meta-harnessignore .*Windows-1252/,
  );
});

test("without git, a credential is known by its name and content", async () => {
  const files = {
    ".env.production": "STRIPE_SECRET=planted-123",
    ".npmrc": "save-exact=true",
    "ca.pem": "",
    id_rsa: KEY_FILE,
  };

  expect((await storedFiles(tempFolder(files))).kept).toEqual([".npmrc", "ca.pem"]);
});

test("restoring, snapshotting and removing many files let other work run, and a second restore reads none again", async () => {
  const blobs = memoryBlobs();
  const tree = await buildTree(
    blobs,
    numbered(1_200, (n) => `${n % 10}/cached-${n}`),
  );
  async function letsOthersRun(work) {
    let ran = false;
    setImmediate(() => {
      ran = true;
    });
    const result = await work();
    expect(ran).toBe(true);
    return result;
  }
  const disk = { ...realDisk, mustPause: () => true };

  const copy = await letsOthersRun(() => WorkingCopy.open(blobs, tree, join(tempFolder(), "copy"), disk));
  await letsOthersRun(() => copy.snapshot());
  blobs.counts.readBlobs = 0;
  const again = await WorkingCopy.open(blobs, tree, join(tempFolder(), "again"));

  expect(blobs.counts.readBlobs).toBeLessThan(200);
  expect((await snapshotFolder(memoryBlobs(), again.folder)).tree).toBe(tree);
  await letsOthersRun(() => again.remove());
  expect(fs.existsSync(again.folder)).toBe(false);
});

test("a folder past the size limit is refused before any file is read", async () => {
  const blobs = memoryBlobs();
  const folder = tempFolder({ "a.txt": "small", "sparse.bin": "" });
  fs.truncateSync(join(folder, "sparse.bin"), 17 * 2 ** 30);

  await expect(snapshotFolder(blobs, folder)).rejects.toThrow(/more than 16 GiB, reached at sparse\.bin/);
  expect(blobs.stored.size).toBe(0);
});

test("folders nested past the longest path are reported, and can still be removed", async (context) => {
  needs(context, process.platform === "linux", "Linux's limit on paths");
  const { blobs, copy, folder } = await opened();
  const dig = "for (let n = 0; n < 300; n++) { fs.mkdirSync('d'.repeat(20)); process.chdir('d'.repeat(20)) }";
  execFileSync(process.execPath, ["-e", dig], { cwd: folder });

  const { tree, skipped } = await copy.snapshot();
  await copy.remove();

  expect(skipped).toMatchObject([{ reason: "its path is too long" }]);
  expect(await listTree(blobs, tree)).toHaveLength(166);
  expect(fs.existsSync(folder)).toBe(false);
});
