import { Command, InvalidArgumentError, Option } from "commander";
import { action } from "../action.ts";

const handlers = () => import("../harness-entries.ts");

function jsonObject(text: string): object {
  try {
    const value = JSON.parse(text);
    if (value?.constructor === Object) return value;
  } catch {}
  throw new InvalidArgumentError("Give a JSON object.");
}

const subcommand = (name: string, description: string): Command =>
  new Command(name)
    .description(description)
    .option("--harness <harness>", "a harness's folder, or RUN/NAME to look at", "harness");

const show = subcommand("show", "Show a harness's hooks and entries").action(
  action(async (cli, options: { harness: string }) => (await handlers()).show(cli, options)),
);

const history = subcommand("history", "List the edits to a harness's entries, with their evidence").action(
  action(async (cli, options: { harness: string }) => (await handlers()).history(cli, options)),
);

const edit = subcommand("edit", "Create, change or delete a prompt, memory, skill or subagent")
  .addOption(new Option("--kind <kind>", "the entry's kind").choices(["prompt", "memory", "skill", "subagent"]))
  .option("--id <id>", "the entry's id (default: made from the title)")
  .option("--title <text>", "a short name")
  .option("--content <text>", "the rule, the fact, what the skill does, or the subagent's brief")
  .option("--reference <json>", 'what a skill runs, such as {"type":"shell","command":"npm run lint"}', jsonObject)
  .option("--arguments <json>", "a skill's inputs, as {NAME: {type, required, description}}", jsonObject)
  .option("--delete", "remove the entry")
  .addOption(
    new Option(
      "--from <file>",
      "apply a JSON file of edits, or take over the entries of a harness_state.json",
    ).conflicts(["kind", "id", "title", "content", "delete"]),
  )
  .option("--evidence <text>", "what showed the need for this edit")
  .option("--expect <text>", "what it should bring")
  .action(action(async (cli, options: { harness: string }) => (await handlers()).edit(cli, options)));

const rollback = subcommand("rollback", "Undo an edit, by a new one")
  .argument("<refinement>", 'an id from "harness history", or "last"')
  .option("--evidence <text>", "why")
  .option("--force", "also overwrite later changes to the same entries")
  .action(
    action(async (cli, id: string, options: { harness: string }) => (await handlers()).rollback(cli, id, options)),
  );

export const harnessCommand = new Command("harness")
  .description("Show and edit a harness's prompts, memories, skills and subagents")
  .addCommand(show)
  .addCommand(edit)
  .addCommand(history)
  .addCommand(rollback);
