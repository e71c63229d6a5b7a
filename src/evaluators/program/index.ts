// The program evaluator runs the user's own program on rows. The program is the harness: a model writes it, so it runs in
// a sandbox, and sees a row without its expected columns. A scorer outside the sandbox grades what it returns.
import { statSync } from "node:fs";
import { InputError } from "../../base/errors.ts";
import { hashOf } from "../../base/hash.ts";
import { draw } from "../../tasks/draw.ts";
import { type Row, readRows } from "../../tasks/rows.ts";
import type { Task } from "../../tasks/task.ts";
import type { Evaluator } from "../evaluator.ts";
import { scorerOf } from "../scorers/index.ts";
import { asText } from "../scorers/scorer.ts";
import { packagesIn } from "./access.ts";
import { checkProgram, loadProblem } from "./check.ts";
import { guideOf } from "./guide.ts";
import { openRowRunner } from "./runner.ts";
import { type ProgramSettings, resolveProgram } from "./settings.ts";

/** A program with no data set is run on this. */
const ONLY_TASK: Task = { id: "main", hash: hashOf("{}"), row: { input: {}, expected: {} } };

export const programEvaluator: Evaluator<ProgramSettings> = {
  kind: "program",
  usage: "program",
  impliedBy: ({ program }) => program !== undefined,
  resolve: resolveProgram,
  async loadTasks({ path, limit }, { evaluator }, { note }) {
    if (path === undefined) return [ONLY_TASK];
    if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
      throw new InputError(
        "bad_tasks",
        `${path} is a folder. A program takes rows: CSV, TSV, JSON Lines or a JSON list.`,
      );
    }
    const { problemWith } = scorerOf(evaluator.scorer);
    const rows = readRows(path, { expected: evaluator.expected, problemWith, note });
    return limit === undefined ? rows : draw(rows, limit, "limit");
  },
  async describeTask(_, task) {
    const { input, expected } = task.row as Row;
    const answers = Object.values(expected);
    return {
      identity: task.hash,
      given: Object.values(input).map(asText),
      answers: answers.map(asText),
      row: { input, expected: answers.length > 1 ? expected : answers[0] },
    };
  },
  hasSolution: async () => false,
  layout: ({ evaluator }) => ({
    defaultPath: evaluator.home,
    leftOut: [...evaluator.hidden, ...packagesIn(evaluator.home)],
  }),
  harnessProblem: loadProblem,
  checkReady: checkProgram,
  guide: async (setup) => ({ text: guideOf(setup) }),
  conditions: ({ sandbox }) => ({ sandbox: sandbox.mode, fixture: false, isolated: sandbox.mode !== "subprocess" }),
  runner: { open: async (input) => openRowRunner(input), batched: true, metered: true },
};
