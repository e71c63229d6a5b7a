import { actionsOf } from "../../src/diagnose/actions/read-actions.ts";
import { BUILT_IN_PREDICATES } from "../../src/diagnose/predicates/built-in.ts";

export const reply = (data = {}) => ({
  type: "model_call",
  data: { model: "m", text: "", finish_reason: "tool-calls", input_tokens: 1, output_tokens: 1, cost_usd: 0, ...data },
});

const callEvent = (call_id, name, given) => ({ type: "tool_call", data: { call_id, name, arguments: given } });
const resultEvent = (call_id, name, data) => ({
  type: "tool_result",
  data: { call_id, name, is_error: false, output: "", ...data },
});

/** One turn of one call. */
export const call = (name, given, result = {}) => [
  reply(),
  callEvent("c", name, given),
  resultEvent("c", name, result),
];

export const bash = (command, exit_code = 0, output = "") => call("run_bash", { command }, { exit_code, output });
export const write = (path, content = "x") => call("write_file", { path, content });
export const read = (path, output = "text") => call("read_file", { path }, { output });
export const verify = (passed) => ({
  type: "verify",
  data: { command: "npm test", passed, exit_code: null, output: "" },
});
export const done = () => call("task_complete", {});

/** A batch typed into a terminal, as `[command, what it printed]`: one screen comes back, and no exit status. */
export const keys = (...commands) => [
  reply(),
  ...commands.map(([command], at) => callEvent(`k${at}`, "bash_command", { keystrokes: `${command}\n`, duration: at })),
  resultEvent(`k${commands.length - 1}`, "bash_command", {
    output: `New Terminal Output:\n\n${commands.map(([command, said = ""]) => `root@box:/app# ${command}\n${said}\n`).join("")}`,
  }),
];

export const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));

/** The hits of each built-in predicate that has any. Events are numbered from 1. */
export function hitsIn(steps, ending = {}) {
  const events = steps
    .flat(9)
    .map((event, at) => ({ ...event, seq: at + 1, branchId: "b", checkpointId: null, at: 0 }));
  const trajectory = { events, actions: actionsOf(events), stop: null, error: null, ...ending };
  const found = BUILT_IN_PREDICATES.map((predicate) => [predicate.name, predicate.find(trajectory)]);
  return Object.fromEntries(found.filter(([, hits]) => hits.length > 0));
}
