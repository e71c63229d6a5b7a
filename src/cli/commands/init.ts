import { appendFileSync, cpSync, existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command } from "commander";
import { CONFIG_FILE } from "../../api/config.ts";
import { assetPath } from "../../base/assets.ts";
import { InputError } from "../../base/errors.ts";
import { readText } from "../../base/text.ts";
import { shellQuote } from "../../ui/output.ts";
import { action } from "../action.ts";

const CONFIG = `# Settings are named as flags, and a flag wins. Those at the top serve every command.
# Keys go in .env, never here.

# "scripted" is a stand-in that knows only the starter tasks. For real work:
#   model = "anthropic/claude-haiku-4-5"   with ANTHROPIC_API_KEY
#   model = "openai/MODEL"                 with OPENAI_API_KEY, or base-url = "http://127.0.0.1:8080/v1"
model = "scripted"

[solve]
harness = "harness"

[benchmark]
harness = "harness"
tasks = "tasks/search"

[loop]
harness = "harness"
tasks = "tasks/search"
# The proposer never sees these. A share such as 0.5 splits them off \`tasks\` instead.
holdout = "tasks/holdout"
budget = 3
# max-cost = 20
# proposer-model = "anthropic/claude-opus-4-5"
`;

const COPIES = {
  harness: ["fixtures", "harness"],
  "tasks/search": ["fixtures", "tasks", "search"],
  "tasks/holdout": ["fixtures", "tasks", "holdout"],
};
const IGNORED = [".meta-harness/", "runs/", ".env"];

function ignore(file: string): void {
  const present = existsSync(file) ? readText(file) : "";
  const missing = IGNORED.filter((line) => !present.split(/\r?\n/).includes(line));
  if (missing.length > 0) appendFileSync(file, `${/[^\n]$/.test(present) ? "\n" : ""}${missing.join("\n")}\n`);
}

export const initCommand = new Command("init")
  .description("Make a starter project that runs on the scripted model, with no key")
  .argument("[dir]", "the project's folder", ".")
  .action(
    action(async ({ output }, folder: string) => {
      if (existsSync(folder) && !statSync(folder).isDirectory()) {
        throw new InputError("not_a_folder", `${folder} is a file. Name a folder.`);
      }
      const made = [CONFIG_FILE, ...Object.keys(COPIES)];
      const taken = made.filter((path) => existsSync(join(folder, path)));
      if (taken.length > 0) {
        throw new InputError(
          "project_exists",
          `${resolve(folder)} already has ${taken.join(", ")}. Name another folder.`,
        );
      }
      mkdirSync(folder, { recursive: true });
      for (const [path, asset] of Object.entries(COPIES)) {
        cpSync(assetPath(...asset), join(folder, path), { recursive: true });
      }
      writeFileSync(join(folder, CONFIG_FILE), CONFIG);
      ignore(join(folder, ".gitignore"));

      output.result({ folder: resolve(folder), created: made }, `Made ${made.join(", ")} in ${resolve(folder)}`);
      const enter = resolve(folder) === process.cwd() ? "" : `cd ${shellQuote(folder)} && `;
      output.note(`Next: ${enter}${output.command("loop")}`);
    }),
  );
