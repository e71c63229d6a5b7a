// The executable's entry. It unpacks an ordinary installation once, and runs that: the product has no second way to load.
const fs = require("node:fs");
const { createRequire } = require("node:module");
const { homedir } = require("node:os");
const { dirname, isAbsolute, join } = require("node:path");
const { getAsset, getRawAsset } = require("node:sea");

const UNFINISHED = ".unpacking-";
const ABANDONED_AFTER_MS = 3_600_000;

const { version, hash, encodedFuse } = JSON.parse(getAsset("release", "utf8"));

function writeFiles(folder) {
  const contents = require("node:zlib").brotliDecompressSync(getRawAsset("contents"), { chunkSize: 1 << 20 });
  let offset = 0;
  for (const [path, size, mode] of JSON.parse(getAsset("index", "utf8"))) {
    fs.mkdirSync(dirname(join(folder, path)), { recursive: true });
    fs.writeFileSync(join(folder, path), contents.subarray(offset, offset + size), { mode });
    offset += size;
  }
}

/** With its fuse reset, this executable is plain Node again, with all its flags: sandboxes and child processes run that. */
function writeNode(path) {
  const program = fs.readFileSync(process.execPath);
  const fuse = atob(encodedFuse);
  program.write(`${fuse}:0`, program.indexOf(`${fuse}:1`));
  // Sandboxes can read this file, and the contents hold the bundled tasks' solutions.
  const contents = Buffer.from(getRawAsset("contents"));
  const start = program.indexOf(contents.subarray(0, 64));
  program.fill(0, start, start + contents.length);
  fs.writeFileSync(path, program, { mode: 0o755 });
  if (process.platform === "darwin") require("node:child_process").execFileSync("codesign", ["-f", "-s", "-", path]);
}

function removeAbandoned(cache) {
  for (const name of fs.readdirSync(cache).filter((entry) => entry.startsWith(UNFINISHED))) {
    const changed = fs.statSync(join(cache, name), { throwIfNoEntry: false })?.mtimeMs;
    if (changed < Date.now() - ABANDONED_AFTER_MS) fs.rmSync(join(cache, name), { recursive: true, force: true });
  }
}

/** The folder appears whole or not at all. Of processes that start together, the first to finish wins. */
function unpack(folder) {
  const cache = dirname(folder);
  fs.mkdirSync(cache, { recursive: true, mode: 0o700 });
  removeAbandoned(cache);
  const draft = fs.mkdtempSync(join(cache, UNFINISHED));
  try {
    writeFiles(draft);
    writeNode(join(draft, "node"));
    fs.renameSync(draft, folder);
  } catch (error) {
    fs.rmSync(draft, { recursive: true, force: true });
    if (!fs.existsSync(folder)) throw error;
  }
}

function installation() {
  const { XDG_CACHE_HOME = "" } = process.env;
  try {
    const cache = isAbsolute(XDG_CACHE_HOME) ? XDG_CACHE_HOME : join(homedir(), ".cache");
    const folder = join(cache, "meta-harness", `${version}-${hash}`);
    if (!fs.existsSync(folder)) unpack(folder);
    return fs.realpathSync(folder);
  } catch (error) {
    console.error(`error: Cannot unpack meta-harness: ${error.message}. Set XDG_CACHE_HOME to a writable folder.`);
    process.exit(1);
  }
}

if (process.argv.length === 3 && process.argv[2] === "--version") {
  console.log(version);
} else {
  const folder = installation();
  process.execPath = join(folder, "node");
  process.argv.splice(0, 2, process.execPath, join(folder, "dist", "cli.js"));
  // This file's own `import` reaches only Node's modules.
  createRequire(join(folder, "package.json"))("./start.cjs");
}
