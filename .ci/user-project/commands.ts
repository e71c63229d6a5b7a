// A user's step workflow, whose commands need a complete `node`.
import { currentBranch, defineWorkflow } from "meta-harness";

const COMMANDS = `
set -e
echo 'import test from "node:test"; test("passes", () => {});' > one.test.mjs
node one.test.mjs
node --test | grep 'pass 1'
test "$(node --no-warnings -p '6 * 7')" = 42
node -e 'child_process.execFileSync(process.execPath, ["--check", "one.test.mjs"])'
`;

export default defineWorkflow((_input: unknown, ctx) =>
  ctx.step("commands", async () => {
    const { exitCode, stderr } = await currentBranch().exec(COMMANDS);
    return { passed: exitCode === 0, stderr };
  }),
);
