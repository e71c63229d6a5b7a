import { Command, Option } from "commander";
import type { Check, DoctorOptions } from "../../api/doctor.ts";
import { SANDBOX_CHOICES } from "../../sandbox/sandbox.ts";
import { toWire } from "../../store/wire.ts";
import { oneLine } from "../../ui/output.ts";
import { action } from "../action.ts";

function lineOf({ area, name, ok, inUse, detail }: Check): string {
  const state = ok ? "ok" : inUse ? "FAILED" : "no";
  return `${state.padEnd(7)}${area.padEnd(10)}${`${name}${inUse ? " (in use)" : ""}`.padEnd(21)}${oneLine(detail, 400)}`;
}

export const doctorCommand = new Command("doctor")
  .description("Say which stores, sandboxes, proposers and keys work here, and what to do about the rest")
  .addOption(
    new Option("--sandbox <mode>", "the mode that must work").choices(SANDBOX_CHOICES).env("META_HARNESS_SANDBOX"),
  )
  .option("--image <name>", "the Docker image to try")
  .action(
    action(async ({ output, db }, options: DoctorOptions) => {
      const { diagnose } = await import("../../api/doctor.ts");
      const checks = await diagnose({ ...options, db });
      const ok = checks.every((check) => check.ok || !check.inUse);
      output.result({ ok, checks: checks.map(toWire) }, checks.map(lineOf).join("\n"));
      if (!ok) process.exitCode = 1;
    }),
  );
