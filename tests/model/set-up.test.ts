// A mistake in the set-up must reach the user in the server's words, and never as a score.
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { readClaudeStream } from "../../src/search/proposers/claude.ts";
import { handsIn, workbench } from "../search/support.ts";
import { project } from "../support/cli.ts";
import { tempFolder } from "../support/folders.ts";
import { modelServer } from "../support/model-server.ts";

afterEach(() => vi.unstubAllEnvs());

test("a benchmark against a server without tools waits with no score, as it does for a refusal that lasts", async () => {
  let message = '"auto" tool choice requires --enable-auto-tool-choice';
  const { baseUrl } = await modelServer(() => ({ status: 400, message }));
  const { cli } = project({ env: { META_HARNESS_SANDBOX: "subprocess" } });

  const first = await cli("benchmark", "--model", "openai/m", "--base-url", baseUrl, "--limit", "1", "--run-name", "b");
  expect([first.exitCode, first.stdout]).toEqual([3, expect.stringContaining(message)]);
  message = "Something that nobody has seen before.";
  const [second, third] = [await cli("resume", "b"), await cli("resume", "b")];

  expect([second.exitCode, third.exitCode]).toEqual([3, 3]);
  expect(third.stdout).toContain(message);
  for (const { stdout } of [first, second, third]) expect(stdout).not.toMatch(/Accuracy|Score \d/);
});

const stream = (error, words) =>
  [
    { type: "assistant", error },
    { type: "result", subtype: "success", is_error: error !== null, result: words },
  ]
    .map((event) => JSON.stringify(event))
    .join("\n");

test.for(["oauth_org_not_allowed", "account_on_hold", "verification_required", "cloud_credential_error"])(
  "Claude Code's %s makes the run wait",
  (error) => expect(readClaudeStream(stream(error, "No."))).toMatchObject({ pause: "credentials", error: "No." }),
);

test.for([
  ["with a login", null, "Done.", ["none"], /your Claude Code login/],
  ["without one", "authentication_failed", "Not logged in", ["none", "for-trials"], /ANTHROPIC_API_KEY/],
  ["whose login has expired", "authentication_failed", "OAuth token has expired", ["none"], /^waits$/],
])("the trials' key pays for Claude Code only if nothing else can: %s", async ([, error, words, keys, payer]) => {
  const script = `#!/bin/sh
cat > /dev/null
echo "\${ANTHROPIC_API_KEY:-none}" >> "$0.keys"
if [ -z "$ANTHROPIC_API_KEY" ] && ${error !== null}; then cat "$0.refused"; exit 1; fi
${handsIn("good", "maxActTurns: 30")}
cat "$0.done"
`;
  const files = { claude: script, "claude.refused": stream(error, words), "claude.done": stream(null, "Done.") };
  const path = join(tempFolder(files), "claude");
  chmodSync(path, 0o755);
  vi.stubEnv("META_HARNESS_CLAUDE", path);
  vi.stubEnv("ANTHROPIC_API_KEY", "for-trials");
  const { search } = await workbench();

  const { branch, sessions } = await search({ mockBench: true, budget: 1, proposer: "claude" });

  expect(readFileSync(`${path}.keys`, "utf8").trim().split("\n")).toEqual(keys);
  expect(branch.waiting ? "waits" : sessions[0].paid_by).toMatch(payer);
});
