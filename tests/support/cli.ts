import { resolve } from "node:path";
import { execa } from "execa";
import { onTestFinished, vi } from "vitest";
import { tempFolder } from "./folders.ts";

export const CLI = resolve(import.meta.dirname, "../../dist/cli.js");

/** Waits for something that another process does. `check` throws or gives a falsy value until then. */
export const eventually = (check, timeout = 90_000) =>
  vi.waitFor(
    async () => {
      const value = await check();
      if (!value) throw new Error(`still not true: ${check}`);
      return value;
    },
    { timeout, interval: 50 },
  );

/** A user's folder, with the built CLI run in it as real processes. */
export function project({ files = {}, db = undefined, env = {} } = {}) {
  const folder = tempFolder(files);
  const environment = { NODE_EXTRA_CA_CERTS: undefined, META_HARNESS_DB: db, ...env };

  /** Await it for `{exitCode, stdout, stderr}`, or keep it to send signals. It is killed when the test ends. */
  function cli(...args) {
    const child = execa(process.execPath, [CLI, ...args], { cwd: folder, env: environment, reject: false });
    onTestFinished(async () => {
      child.kill("SIGKILL");
      await child;
    });
    return child;
  }

  async function json(...args) {
    const { stdout, stderr, exitCode } = await cli(...args, "--json");
    if (stdout === "") throw new Error(`meta-harness ${args.join(" ")} exited ${exitCode}: ${stderr}`);
    return JSON.parse(stdout);
  }

  return { folder, cli, json };
}
