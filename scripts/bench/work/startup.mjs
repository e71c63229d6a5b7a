import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { connect } from "meta-harness";

const CLI = fileURLToPath(new URL("../../../dist/cli.js", import.meta.url));

export async function startup(db) {
  const { branchId } = await connect({ db }).invoke(new URL("steps.mjs", import.meta.url), 10);
  const commands = {
    nodeMs: ["-e", ""],
    versionMs: [CLI, "--version"],
    statusMs: [CLI, "--db", db, "status", branchId],
  };
  const times = Object.fromEntries(Object.keys(commands).map((name) => [name, []]));
  for (let round = 0; round < 9; round++) {
    for (const [name, args] of Object.entries(commands)) {
      const startedAt = performance.now();
      if (spawnSync(process.execPath, args).status !== 0) throw new Error(`${name} failed`);
      times[name].push(performance.now() - startedAt);
    }
  }
  return Object.fromEntries(Object.entries(times).map(([name, values]) => [name, values.sort((a, b) => a - b)[4]]));
}
