import { existsSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { project } from "../support/cli.ts";
import { harborPython } from "../support/harbor.ts";
import { needsShared, sharedPath } from "../support/needs.ts";

async function validate(python, files) {
  for (const file of files) await execa(python, ["-m", "harbor.utils.trajectory_validator", file]);
}

test("Harbor's golden trajectories import, a continuation as one trial, and export as valid ATIF", async (context) => {
  needsShared(context, "data/atif");
  const python = harborPython(context);
  const { json } = project();

  expect(await json("import", sharedPath("data/atif"), "--run-name", "r")).toMatchObject({ trials: 3, skipped: [] });
  const { files } = await json("export", "r", "--format", "atif", "-o", "out");

  expect(files).toHaveLength(3);
  await validate(python, files);
});

test("our agent's trials export as valid ATIF, and import again with their verdicts and tokens", async (context) => {
  const python = harborPython(context);
  const { json } = project();
  const { passed, failed, tokens } = await json("benchmark", "--limit", "2", "--run-name", "ours");

  const { files } = await json("export", "ours", "--format", "atif", "-o", "out");

  expect(files).toHaveLength(2);
  await validate(python, files);
  expect(await json("import", "out", "--run-name", "back")).toMatchObject({ trials: 2, passed, failed, skipped: [] });
  expect((await json("status", "back")).result).toMatchObject({ tokens, fixture: true });
});

test("a file that cannot be read is skipped with its reason, and with nothing to import no run is made", async () => {
  const good = JSON.stringify({ agent: { name: "a" }, steps: [{ source: "agent", message: "hi" }] });
  const { folder, cli, json } = project({ files: { "logs/good.json": good, "logs/cut.json": good.slice(0, 20) } });

  const refused = await cli("import", "logs/cut.json");
  expect([refused.exitCode, refused.stderr]).toEqual([2, expect.stringContaining("not valid JSON")]);
  expect(existsSync(join(folder, ".meta-harness"))).toBe(false);

  expect(await json("import", "logs")).toMatchObject({
    trials: 1,
    skipped: [{ path: "logs/cut.json", reason: expect.stringContaining("not valid JSON") }],
  });
});
