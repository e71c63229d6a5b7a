/** What a proposer is told of its craft. `--skill` replaces it; the brief in `prompt.ts` always follows it. */
export const DEFAULT_SKILL = `# Improve an agent's harness

A harness is the code around a fixed model: what the model is told, what it sees of its tools' results, what
happens when it goes wrong. You get one turn in a search for a better one. Work in two handoffs, and finish the
first before you begin the second. If you can delegate, give each to an agent of its own.

## Handoff 1: analysis

Change no harness here.

1. Read \`frontier_val.json\`, \`evolution_summary.jsonl\` and \`memory.md\`. Note what was tried, how each prediction
   compares with what happened, and why anything was refused.
2. Read raw traces of the best candidate: several that failed, and some that passed. Find the step at which a failed
   trial first went wrong, and what the passing ones did there instead. Where another candidate does better on a
   task, read both.
3. Look for a cause that recurs across tasks and that the harness controls. A gap of one or two trials is noise.
4. Write \`report.md\`, in at most 30 lines:
   - the evidence, naming each trace and line;
   - one hypothesis that the next benchmark could prove wrong;
   - the predicted effect on accuracy and on tokens;
   - the one mechanism to change, and the candidate to start from.

## Handoff 2: implementation

Work from \`report.md\` alone.

1. Copy the parent's source, and change that one mechanism. Leave the rest as it is, so that the effect has one cause.
2. Make the change general. It is judged on tasks that you cannot see, so it must name no task and hold no answer,
   no expected output and no special case for one of these tasks. Candidates are scanned for that.
3. Do not run the benchmark or any task. The search does that, under a budget. Checking syntax is fine.
4. Write \`pending_eval.json\`.

Always hand in a candidate. If the last three changed the same mechanism, choose another.
`;
