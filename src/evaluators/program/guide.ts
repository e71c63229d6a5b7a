import { NO_MODEL, type Setup } from "../evaluator.ts";
import { scorerOf } from "../scorers/index.ts";
import type { Grants } from "./access.ts";
import type { ProgramSetup } from "./settings.ts";

/** The paragraphs on the model and the sandbox. */
export function surroundingsOf({ evaluator, model, sandbox }: Setup<Grants & { kind: string }>): string[] {
  const { allowModels, mounts, env } = evaluator;
  const others =
    allowModels.length > 0 ? `, unless it names one of ${allowModels.join(", ")}` : ", whichever model it names";
  return [
    model.id === NO_MODEL
      ? "It has no model to call."
      : `It may call ${model.id} with that provider's usual client, which finds its address and key in the environment. ` +
        `Every request goes to that model${others}. Its tokens count against the candidate.`,
    `It can read its own files${mounts.map((path) => ` and ${path}`).join("")}, and ${sandbox.network ? "has the" : "has no"} ` +
      `network. It cannot install packages.${env.length > 0 ? ` It has the variables ${env.join(", ")}.` : ""}`,
  ];
}

/** What a proposer should know of a program and of the sandbox that it runs in. */
export function guideOf(setup: ProgramSetup): string {
  const { program, expected, scorer, timeoutSeconds } = setup.evaluator;
  const row = expected.length > 0 ? `one row, without ${expected.join(" and ")}` : "one row, which may be empty";
  return [
    "command" in program
      ? `The harness is a program. For each task, \`${program.command}\` runs in its folder. It gets ${row}, as JSON on ` +
        "stdin. What it writes to stdout is its output, and it must exit with status 0."
      : `The harness is a program. For each task, the function \`${program.name}\` of \`${program.file}\` is called with ` +
        `${row}. It returns its output as text or plain data. Keep that file's and that function's name.`,
    scorerOf(scorer).describe(scorer),
    `A crash, or more than ${timeoutSeconds} s, fails that row.`,
    ...surroundingsOf(setup),
  ].join("\n\n");
}
