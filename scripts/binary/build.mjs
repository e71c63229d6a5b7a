// Makes build/meta-harness: this Node, with the launcher and a pruned installation inside.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { brotliCompressSync, constants } from "node:zlib";
import { inject } from "postject";
import { globSync } from "tinyglobby";

const OUTPUT = "build/meta-harness";
const FUSE = "NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2";

/** What no running program reads. Licences stay. */
const UNUSED =
  /\.(map|[cm]?ts|tsx|c|cc|cpp|h|hpp)$|\/(readme|changelog|history)[^/]*\.md$|\.mdx$|\/(test|tests|__tests__|\.github)\//i;
const UNUSED_PACKAGES = /\/(@types\/[^/]+|cpu-features|nan)$/;
const ONLY_FILES = {
  "node_modules/better-sqlite3": ["package.json", "LICENSE", "lib/**", "build/Release/better_sqlite3.node"],
  // Its bin/ holds a second copy of the program in @esbuild/.
  "node_modules/esbuild": ["package.json", "LICENSE.md", "lib/main.js"],
};

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

function dependencyFiles() {
  return Object.entries(readJson("package-lock.json").packages)
    .filter(([folder, { dev }]) => folder !== "" && !dev && !UNUSED_PACKAGES.test(folder) && existsSync(folder))
    .flatMap(([folder]) =>
      globSync(ONLY_FILES[folder] ?? "**", { cwd: folder, ignore: ["node_modules/**"] })
        .filter((path) => !UNUSED.test(`/${path}`))
        .map((path) => `${folder}/${path}`),
    );
}

function installationFiles() {
  const own = globSync(["package.json", "LICENSE", "dist/**", "fixtures/**"], { dot: true, ignore: ["dist/types/**"] });
  return [...own, ...dependencyFiles()]
    .sort()
    .map((path) => ({ path, bytes: readFileSync(path), mode: statSync(path).mode & 0o100 ? 0o755 : 0o644 }))
    .concat({ path: "start.cjs", bytes: Buffer.from('import("./dist/cli.js");\n'), mode: 0o644 });
}

function assetsOf(files) {
  const index = JSON.stringify(files.map(({ path, bytes, mode }) => [path, bytes.length, mode]));
  const contents = brotliCompressSync(Buffer.concat(files.map(({ bytes }) => bytes)), {
    params: { [constants.BROTLI_PARAM_QUALITY]: 4, [constants.BROTLI_PARAM_LGWIN]: 24 },
  });
  const hash = createHash("sha256").update(`${process.version}${index}`).update(contents).digest("hex").slice(0, 16);
  // Encoded, because the fuse itself must occur in the executable only once.
  const release = JSON.stringify({ version: readJson("package.json").version, hash, encodedFuse: btoa(FUSE) });
  return { index, contents, release };
}

function prepareBlob(folder, assets) {
  for (const [name, content] of Object.entries(assets)) writeFileSync(join(folder, name), content);
  copyFileSync(join(import.meta.dirname, "launcher.cjs"), join(folder, "launcher.cjs"));
  const config = {
    main: "launcher.cjs",
    output: "blob",
    disableExperimentalSEAWarning: true,
    assets: Object.fromEntries(Object.keys(assets).map((name) => [name, name])),
  };
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  execFileSync(process.execPath, ["--experimental-sea-config", "config.json"], { cwd: folder, stdio: "pipe" });
  return readFileSync(join(folder, "blob"));
}

async function writeExecutable(path, blob) {
  const codesign = (...args) => process.platform === "darwin" && execFileSync("codesign", [...args, path]);
  copyFileSync(process.execPath, path);
  chmodSync(path, 0o755);
  codesign("--remove-signature");
  await inject(path, "NODE_SEA_BLOB", blob, { sentinelFuse: FUSE, machoSegmentName: "NODE_SEA" });
  codesign("--sign", "-");
}

if (process.config.variables.node_shared) {
  throw new Error(`${process.execPath} keeps Node in a shared library. Build with a self-contained Node.`);
}
mkdirSync("build", { recursive: true });
const folder = mkdtempSync("build/draft-");
try {
  const files = installationFiles();
  await writeExecutable(join(folder, "executable"), prepareBlob(folder, assetsOf(files)));
  renameSync(join(folder, "executable"), OUTPUT);
  console.log(`${OUTPUT}: ${Math.round(statSync(OUTPUT).size / 1e6)} MB, holding ${files.length} files`);
} finally {
  rmSync(folder, { recursive: true });
}
