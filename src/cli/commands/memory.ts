import { Command } from "commander";
import { InputError } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import type { Memory, StoredMemory } from "../../search/memory.ts";
import { listMemories, MEMORY_NAMESPACE, searchMemories } from "../../search/memory.ts";
import { oneLine } from "../../ui/output.ts";
import { action, type Cli, wholeNumber } from "../action.ts";

const MAX_NOTE_CHARACTERS = 10_000;

function show({ output }: Cli, memories: StoredMemory[], whenNone: string): void {
  const shown = memories.map(({ task_ids: _, ...memory }) => memory);
  output.result(shown, shown.map(({ id, text }) => `${id}  ${oneLine(text, 600)}`).join("\n") || whenNone);
}

const list = new Command("list")
  .description("Show what is remembered, newest first")
  .option("--limit <n>", "show at most this many", wholeNumber(1))
  .action(
    action(async (cli, { limit }: { limit?: number }) => {
      const memories = await listMemories(await cli.client());
      show(cli, memories.slice(0, limit), "Nothing is remembered yet. Each search adds what it tried.");
    }),
  );

const search = new Command("search")
  .description("Find memories by their words, best match first")
  .argument("<words...>")
  .option("--limit <n>", "show at most this many", wholeNumber(1))
  .action(
    action(async (cli, words: string[], { limit }: { limit?: number }) => {
      const found = searchMemories(await listMemories(await cli.client()), words.join(" "));
      show(cli, found.slice(0, limit), "No memory holds any of those words.");
    }),
  );

const add = new Command("add")
  .description("Leave a note for every later proposer")
  .argument("<text...>")
  .action(
    action(async (cli, words: string[]) => {
      const text = words.join(" ").trim();
      if (text === "" || text.length > MAX_NOTE_CHARACTERS) {
        throw new InputError("bad_note", `A note needs from 1 to ${MAX_NOTE_CHARACTERS} characters.`);
      }
      const id = hashOf(text).slice(0, 12);
      const note: Memory = { text, run_id: null, fixture: false, task_ids: [] };
      await (await cli.client()).putItem(MEMORY_NAMESPACE, id, note);
      cli.output.result({ id, text }, `Remembered as ${id}.`);
    }),
  );

const remove = new Command("remove")
  .description("Forget one memory")
  .argument("<id>", "an id from `memory list`, or a unique prefix of one")
  .action(
    action(async (cli, prefix: string) => {
      const client = await cli.client();
      const [memory, ...others] = (await listMemories(client)).filter(
        ({ id }) => prefix !== "" && id.startsWith(prefix),
      );
      if (!memory || others.length > 0) {
        const count = memory ? "Several memories have" : "No memory has";
        throw new InputError(
          "unknown_memory",
          `${count} the id "${prefix}". See: ${cli.output.command("memory", "list")}`,
        );
      }
      await client.putItem(MEMORY_NAMESPACE, memory.id, undefined);
      cli.output.result({ id: memory.id, text: memory.text }, `Forgot ${memory.id}.`);
    }),
  );

export const memoryCommand = new Command("memory")
  .description("Show and edit what earlier searches learned")
  .addCommand(list, { isDefault: true })
  .addCommand(search)
  .addCommand(add)
  .addCommand(remove);
