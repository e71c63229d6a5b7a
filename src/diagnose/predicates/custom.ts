import { existsSync } from "node:fs";
import { InputError, messageOf } from "../../base/errors.ts";
import { BUILT_IN_PREDICATES } from "./built-in.ts";
import type { Predicate } from "./predicate.ts";

/** A user's file with all that it imports, as one module that a run can store. It is trusted, as workflows are. */
export interface PredicateModule {
  file: string;
  code: string;
}

// For the CommonJS packages in a bundle.
const REQUIRE = `import { createRequire as __createRequire } from "node:module";
const require = __createRequire(process.execPath);`;

const bad = (file: string, problem: string): InputError => new InputError("bad_predicates", `${file}: ${problem}`);

export async function bundlePredicates(file: string): Promise<PredicateModule> {
  if (!existsSync(file)) throw bad(file, "there is no such file of predicates.");
  const { build } = await import("esbuild");
  const { outputFiles } = await build({
    entryPoints: [file],
    bundle: true,
    write: false,
    format: "esm",
    platform: "node",
    banner: { js: REQUIRE },
    logLevel: "silent",
  }).catch((cause) => {
    throw bad(file, messageOf(cause).split("\n").slice(0, 2).join(" "));
  });
  return { file, code: outputFiles[0]?.text ?? "" };
}

async function exportedBy({ file, code }: PredicateModule): Promise<Predicate[]> {
  const module = await import(`data:text/javascript;base64,${Buffer.from(code).toString("base64")}`).catch((cause) => {
    throw bad(file, `it failed to load. ${messageOf(cause)}`);
  });
  const exported: Partial<Predicate>[] = [module.default].flat();
  if (exported.some((one) => typeof one?.name !== "string" || typeof one.find !== "function")) {
    throw bad(file, "its default export must be a predicate, { name, find(trajectory) }, or a list of them.");
  }
  return exported as Predicate[];
}

/** Ours and the user's. One of the user's replaces one of ours that has its name. */
export async function loadPredicates(modules: readonly PredicateModule[]): Promise<Predicate[]> {
  const custom = (await Promise.all(modules.map(exportedBy))).flat();
  const twice = custom.find((one, index) => custom.findIndex(({ name }) => name === one.name) < index);
  if (twice) throw new InputError("bad_predicates", `Two predicates are called "${twice.name}". Rename one.`);
  return [...new Map([...BUILT_IN_PREDICATES, ...custom].map((one) => [one.name, one])).values()];
}
