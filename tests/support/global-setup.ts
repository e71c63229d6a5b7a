import { execFileSync } from "node:child_process";

/** Tests of the CLI run what users run: the built files. */
export default function build() {
  execFileSync(process.execPath, ["scripts/build.mjs"], { stdio: "inherit" });
}
