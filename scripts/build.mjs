import { execFileSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";
import { build } from "esbuild";
import { quickStart } from "./quick-start.mjs";

for (const folder of process.argv.includes("--types") ? ["dist"] : ["dist/chunks"]) {
  rmSync(folder, { recursive: true, force: true });
}

// Split, so that a command loads LangGraph, Ink or a model provider only when it needs one.
await build({
  entryPoints: {
    cli: "src/cli/main.ts",
    index: "src/index.ts",
    heartbeat: "src/api/heartbeat/thread.ts",
    sim: "src/sim/thread.ts",
  },
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  packages: "external",
  ...quickStart,
  logLevel: "warning",
});
chmodSync("dist/cli.js", 0o755);

// What the HTML pages embed.
await build({
  entryPoints: { replay: "src/ui/pages/replay/browser.ts", style: "src/ui/pages/style.css" },
  outdir: "dist/pages",
  bundle: true,
  minify: true,
  logLevel: "warning",
});

if (process.argv.includes("--types")) {
  const emit = ["--noEmit", "false", "--declaration", "--emitDeclarationOnly", "--rootDir", "src"];
  execFileSync("npx", ["tsc", ...emit, "--outDir", "dist/types"], { stdio: "inherit" });
}
