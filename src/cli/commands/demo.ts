import { Command } from "commander";
import { requireTerminal } from "../../ui/tui/open.ts";
import { action } from "../action.ts";

export const demoCommand = new Command("demo")
  .description("Watch a search survive the death of its worker; needs no key and leaves nothing behind")
  .action(
    action(async ({ output }) => {
      requireTerminal("demo", output.command("loop", "--mock-bench"));
      output.note("Starting two workers and a mock search in a temporary folder.");
      const { runDemo } = await import("../../ui/tui/demo.ts");
      await runDemo();
      output.note("The demo's workers and database are gone.");
      output.next("init");
    }),
  );
