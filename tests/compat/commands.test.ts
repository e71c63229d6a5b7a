// v1.commands.json lists each command of version 0.1 with its flags.
import { expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands.ts";
import OLD from "./v1.commands.json";

test("every command and flag of version 0.1 is still there", () => {
  const missing = Object.entries(OLD).flatMap(([name, flags]) => {
    let command = { commands: Object.values(COMMANDS).flat(), options: [] };
    for (const word of name.split(" ")) command = command?.commands.find((one) => one.name() === word);
    if (!command) return name;
    const known = command.options.flatMap(({ long, short }) => [long, short]);
    return flags.split(" ").flatMap((flag) => (flag === "" || known.includes(flag) ? [] : `${name} ${flag}`));
  });

  expect(missing).toEqual([]);
});
