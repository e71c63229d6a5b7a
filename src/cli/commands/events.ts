import { once } from "node:events";
import { Command } from "commander";
import type { Event } from "../../store/records.ts";
import { toJson, toWire } from "../../store/wire.ts";
import { asText, oneLine } from "../../ui/output.ts";
import { action, wholeNumber } from "../action.ts";
import { beginWorking } from "../interruption.ts";

const lineOf = ({ seq, branchId, type, data }: Event): string =>
  `${String(seq).padStart(5)}  ${branchId}  ${oneLine(type).padEnd(14)}  ${oneLine(toJson(data), 160)}`;

export const eventsCommand = new Command("events")
  .description("Print a run's event log")
  .argument("<run>", "a run's name or id")
  .option("--after <seq>", "only later events", wholeNumber(0))
  .option("--follow", "keep printing new events, a line each, until interrupted")
  .action(
    action(async (cli, run: string, { after, follow }: { after?: number; follow?: boolean }) => {
      const { output } = cli;
      const client = await cli.client();
      if (!follow) {
        const events = await client.events(run, { after });
        output.result(events.map(toWire), () => events.map(lineOf).join("\n"));
        return output.next("events", run, "--after", String(events.at(-1)?.seq ?? after ?? 0), "--follow");
      }
      for await (const event of client.follow(run, { after, signal: beginWorking((text) => output.note(text)) })) {
        const line = output.json ? asText(toJson(toWire(event))) : lineOf(event);
        if (!process.stdout.write(`${line}\n`)) await once(process.stdout, "drain");
      }
      process.exitCode = 130;
    }),
  );
