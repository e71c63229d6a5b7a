import type { Command } from "commander";
import { EVALUATION_FIELDS } from "../api/evaluation-spec.ts";
import { RUN_FIELDS } from "../api/spec.ts";
import { withFlags } from "./flags.ts";

export const withEvaluationFlags = (command: Command): Command =>
  withFlags(command, { ...EVALUATION_FIELDS, detach: RUN_FIELDS.detach });
