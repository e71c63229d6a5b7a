import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { InputError } from "../../base/errors.ts";

const SHARED = ["@langchain/core", "@langchain/langgraph"] as const;

/** The project's code runs on our copy of LangChain, so the one that it was written for must be of the same major version. */
export function checkLangChainVersions(entry: string, imported: ReadonlySet<string>): void {
  for (const name of SHARED.filter((shared) => [...imported].some((path) => path.startsWith(shared)))) {
    const places = createRequire(entry).resolve.paths(name) ?? [];
    const found = places.map((place) => join(place, name, "package.json")).find((path) => existsSync(path));
    const theirs: string | undefined = found && JSON.parse(readFileSync(found, "utf8")).version;
    const ours = manifest.dependencies[name];
    if (theirs && theirs.split(".")[0] !== ours.split(".")[0]) {
      throw new InputError(
        "version_mismatch",
        `The project has ${name} ${theirs}, but workflows run on meta-harness's ${ours}. ` +
          `Move to that version with: npm install ${SHARED.map((shared) => `${shared}@${manifest.dependencies[shared]}`).join(" ")}` +
          ", and update the project's other LangChain packages to match.",
      );
    }
  }
}
