// CI provides everything that a test can need but the data in ../shared, so a skip means that something was not set up.
import { readFileSync } from "node:fs";

/** It spends money, so only its own switch turns it on. */
const MAY_SKIP = /live-anthropic\.test\.ts$/;

const { testResults } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const skipped = testResults
  .filter((file) => !MAY_SKIP.test(file.name))
  .flatMap((file) =>
    file.assertionResults
      .filter((test) => test.status !== "passed" && !test.meta.lacksShared)
      .map((test) => `${file.name}: ${test.fullName}`),
  );

if (skipped.length > 0) {
  console.error(`These tests were skipped:\n${skipped.join("\n")}`);
  process.exit(1);
}
