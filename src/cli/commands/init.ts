import { appendFileSync, cpSync, existsSync, mkdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command, Option } from "commander";
import { CONFIG_FILE } from "../../api/config.ts";
import { assetPath } from "../../base/assets.ts";
import { InputError } from "../../base/errors.ts";
import { readText } from "../../base/text.ts";
import { shellQuote } from "../../ui/output.ts";
import { action } from "../action.ts";

/** For each starter: the paths that it makes, with their sources under `fixtures`, and what to do before `loop`. */
const EXAMPLES = {
  agent: {
    files: {
      [CONFIG_FILE]: `examples/agent/${CONFIG_FILE}`,
      harness: "harness",
      "tasks/search": "tasks/search",
      "tasks/holdout": "tasks/holdout",
    },
    first: undefined,
  },
  classify: {
    files: {
      [CONFIG_FILE]: `examples/classify/${CONFIG_FILE}`,
      app: "examples/classify/app",
      "tickets.csv": "examples/classify/tickets.csv",
    },
    first: `It needs a model: put ANTHROPIC_API_KEY in .env, or name another model in ${CONFIG_FILE}.`,
  },
};
const IGNORED = [".meta-harness/", "runs/", ".env"];

function ignore(file: string): void {
  const present = existsSync(file) ? readText(file) : "";
  const missing = IGNORED.filter((line) => !present.split(/\r?\n/).includes(line));
  if (missing.length > 0) appendFileSync(file, `${/[^\n]$/.test(present) ? "\n" : ""}${missing.join("\n")}\n`);
}

export const initCommand = new Command("init")
  .description("Make a starter project")
  .argument("[dir]", "the project's folder", ".")
  .addOption(
    new Option("--example <name>", "classify: a Python program and a table; agent: our own agent, with no key")
      .choices(Object.keys(EXAMPLES))
      .default("agent"),
  )
  .action(
    action(async ({ output }, folder: string, { example }: { example: keyof typeof EXAMPLES }) => {
      const { files, first } = EXAMPLES[example];
      if (existsSync(folder) && !statSync(folder).isDirectory()) {
        throw new InputError("not_a_folder", `${folder} is a file. Name a folder.`);
      }
      const made = Object.keys(files);
      const taken = made.filter((path) => existsSync(join(folder, path)));
      if (taken.length > 0) {
        throw new InputError(
          "project_exists",
          `${resolve(folder)} already has ${taken.join(", ")}. Name another folder.`,
        );
      }
      mkdirSync(folder, { recursive: true });
      for (const [path, asset] of Object.entries(files)) {
        cpSync(assetPath("fixtures", asset), join(folder, path), { recursive: true });
      }
      ignore(join(folder, ".gitignore"));

      output.result({ folder: resolve(folder), created: made }, `Made ${made.join(", ")} in ${resolve(folder)}`);
      const enter = resolve(folder) === process.cwd() ? "" : `cd ${shellQuote(folder)} && `;
      if (first) output.note(first);
      output.note(`Next: ${enter}${output.command("loop")}`);
    }),
  );
