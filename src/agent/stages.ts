/** The agent as a deterministic program: all that it learns of the outside comes through the journal. */
import { z } from "zod";
import type { Refusal } from "../model/completion.ts";
import { runCall } from "./calls.ts";
import { entryTools, withEntries } from "./continual/use.ts";
import type {
  Message,
  ModelReply,
  ModelRequest,
  Orientation,
  Phase,
  ToolResult,
  VerifyResult,
} from "./harness/define.ts";
import { HarnessError } from "./harness/interpreter.ts";
import { messagesShape, replyShape } from "./harness/shapes.ts";
import * as standard from "./standard.ts";
import type { Stage } from "./state.ts";
import { type Position, RefusedError, type Step } from "./step.ts";
import { TOOLS } from "./tools/tools.ts";

const MAX_PLANS = 10;
const DEFAULT_TEST_TIMEOUT_MS = 60_000;
const EMPTY_REPLY = "Your reply was empty or could not be read. Call a tool, or task_complete if the task is done.";
const CUT_REPLY = "Your reply was cut off at the output limit. Say less, and call a tool.";
const NO_CALL = "You called no tool. Call one to go on, or task_complete if the task is done.";

const turnsAreLeft = ({ at, harness }: Step): boolean =>
  at.turns < (harness.settings.maxActTurns ?? standard.MAX_ACT_TURNS);

const canVerify = ({ at, harness, input }: Step): boolean =>
  Boolean(input.assignment.testCommand) &&
  at.verifyRuns < (harness.settings.maxVerifyRetries ?? standard.MAX_VERIFY_RUNS);

const systemOf = ({ harness }: Step): string =>
  withEntries(harness.settings.systemPrompt ?? standard.SYSTEM_PROMPT, harness.entries);

const format = (step: Step, name: string, result: ToolResult): Promise<string> =>
  step.hook("formatToolResult", [name, result], standard.formatResult(result), z.string());

function tell({ at }: Step, ...messages: Message[]): void {
  at.messages = [...at.messages, ...messages];
}

function ask(step: Step, request: ModelRequest): Promise<ModelReply | Refusal> {
  const { journal, at } = step;
  if (!step.harness.settings.callModel)
    return journal.own(at.step, at.stage, step.modelRequest(request), step.turnNotes);
  return journal.derived(at.step, at.stage, async () => {
    try {
      return (await step.hook<ModelReply | undefined>("callModel", [request], undefined, replyShape)) as ModelReply;
    } catch (error) {
      if (error instanceof RefusedError) return error.refusal;
      throw error;
    }
  });
}

function accepted(answer: ModelReply | Refusal): ModelReply {
  if (!("failure" in answer)) return answer;
  const what =
    answer.failure === "overflow" ? "context overflow: the request is too long" : "the model refused the request";
  throw new HarnessError(`${what}. ${answer.message}`);
}

async function orient(step: Step): Promise<void> {
  const { at, journal, input } = step;
  at.orientation = await journal.own<Orientation>(at.step, "orient", { kind: "orient" });
  const usual = standard.initialContext(at.orientation, input.assignment);
  at.context = await step.hook("buildInitialContext", [at.orientation], usual, z.string());
}

async function plan(step: Step): Promise<void> {
  const { at, harness } = step;
  const { instruction, testCommand } = step.input.assignment;
  if (++at.plans > MAX_PLANS) throw new HarnessError(`nextPhase asked for more than ${MAX_PLANS} plans.`);
  const slots = new Map([
    ["{instruction}", instruction],
    ["{context}", at.context],
    ["{tree}", at.orientation?.tree.join("\n")],
    ["{lang}", at.orientation?.language],
    ["{test_runner}", testCommand ?? "none"],
    ["{tests}", at.orientation?.tests.join("\n")],
  ]);
  const prompt = (harness.settings.planPrompt ?? standard.PLAN_PROMPT).replace(
    /\{\w+\}/g,
    (slot) => slots.get(slot) ?? slot,
  );
  const lastRun = at.lastVerify ? `\n\nThe last run of the tests gave:\n${at.lastVerify.output}` : "";
  const messages: Message[] = [{ role: "user", content: prompt + lastRun }];
  at.newPlan = accepted(await ask(step, { system: systemOf(step), messages })).text;
}

/** Tells the model what happened while it was not acting. */
async function brief(step: Step): Promise<void> {
  const { at } = step;
  if (at.messages.length === 0) {
    const parts = { context: at.context, plan: at.newPlan ?? "" };
    const usual = standard.actPrompt(step.input.assignment.instruction, parts);
    tell(step, { role: "user", content: await step.hook("composeActPrompt", [parts], usual, z.string()) });
    at.newPlan = undefined;
  }
  if (at.verifyIsNew && at.lastVerify) {
    const { command, passed, exitCode, output } = at.lastVerify;
    const shown = await format(step, "verify", { status: "ok", command, passed, exit_code: exitCode, output });
    const lead = passed ? "The tests pass. Review your work" : "The tests fail. Fix the cause";
    tell(step, { role: "user", content: `${lead}, then call task_complete.\n${shown}` });
    at.verifyIsNew = false;
  }
  if (at.newPlan !== undefined) tell(step, { role: "user", content: `Your new plan:\n${at.newPlan}` });
  at.newPlan = undefined;
}

async function turn(step: Step, { refused }: { refused: boolean }): Promise<ModelReply | Refusal> {
  const { at, harness } = step;
  if (refused || at.messages.length > standard.MAX_MESSAGES) {
    step.turnNotes = { compacted: true };
    const usual = standard.shorten(at.messages, refused);
    at.messages = standard.wellFormed(await step.hook("summarizeForOverflow", [at.messages], usual, messagesShape));
  }
  const tools = [...[...TOOLS.values()].map((tool) => tool.spec), ...entryTools(harness.entries)];
  return ask(step, { system: systemOf(step), messages: at.messages, tools });
}

async function act(step: Step): Promise<void> {
  const { at } = step;
  await brief(step);
  const first = await turn(step, { refused: false });
  const overflowed = "failure" in first && first.failure === "overflow";
  const { text, toolCalls, finishReason } = accepted(overflowed ? await turn(step, { refused: true }) : first);
  at.turns++;
  at.declaredDone = false;
  const cut = finishReason === "length";
  if (toolCalls.length > 0) {
    // Some servers give every call the same id, and results are paired with calls by id.
    const isRepeat = (id: string, index: number): boolean => toolCalls.findIndex((call) => call.id === id) < index;
    const calls = toolCalls.map((call, index) =>
      isRepeat(call.id, index) ? { ...call, id: `${call.id}_${index}` } : call,
    );
    tell(step, { role: "assistant", content: text, toolCalls: calls });
    at.batch = { calls, cut };
    at.repliesWithoutCall = 0;
    return;
  }
  const empty = text.trim() === "";
  if (!empty) tell(step, { role: "assistant", content: text });
  if (++at.repliesWithoutCall >= 2 || finishReason === "content-filter") {
    at.declaredDone = true;
    at.repliesWithoutCall = 0;
  } else {
    tell(step, { role: "user", content: cut ? CUT_REPLY : empty ? EMPTY_REPLY : NO_CALL });
  }
}

async function tools(step: Step): Promise<void> {
  const { calls = [], cut = false } = step.at.batch ?? {};
  for (const call of calls) {
    const result = await runCall(step, call, { cut });
    if (call.name === "task_complete" && result.status === "ok") step.at.declaredDone = true;
    tell(step, { role: "tool", callId: call.id, name: call.name, content: await format(step, call.name, result) });
  }
  step.at.batch = undefined;
}

async function verify({ at, journal, input }: Step): Promise<void> {
  const { testCommand, testTimeoutMs = DEFAULT_TEST_TIMEOUT_MS } = input.assignment;
  const request = { kind: "verify" as const, command: testCommand ?? "", timeoutMs: testTimeoutMs };
  at.lastVerify = await journal.own<VerifyResult>(at.step, "verify", request);
  at.verifyIsNew = true;
  at.verifyRuns++;
}

async function usualPhaseAfter(step: Step, finished: Phase): Promise<Phase> {
  const { lastVerify } = step.at;
  if (finished === "orient") return "plan";
  if (finished === "plan") return "act";
  if (finished === "act") return canVerify(step) ? "verify" : "submit";
  if (!canVerify(step) || !turnsAreLeft(step)) return "submit";
  return (await step.hook("shouldLoopBackToAct", [lastVerify], !lastVerify?.passed, z.boolean())) ? "act" : "submit";
}

async function stageAfter(step: Step, done: Stage): Promise<Stage> {
  const { at } = step;
  if (at.batch) return "tools";
  const finished = done === "tools" ? "act" : done;
  if (finished === "act" && !at.declaredDone && turnsAreLeft(step)) return "act";
  const usual = await usualPhaseAfter(step, finished);
  const phase = await step.hook<Phase>("nextPhase", [finished], usual, z.enum(["plan", "act", "verify", "submit"]));
  // The limits hold whatever the hook asks for, so that every trial ends.
  return (phase === "act" && !turnsAreLeft(step)) || (phase === "verify" && !canVerify(step)) ? "submit" : phase;
}

const STAGES = { orient, plan, act, tools, verify, submit: async () => {} };

/** Runs the stage that is due, and works out the next. A step that has begun keeps its stage under any harness. */
export async function advance(step: Step): Promise<Position> {
  const { at, journal } = step;
  const { timeLimitMs } = step.input.assignment;
  try {
    await STAGES[at.stage](step);
    at.step++;
    const begun = journal.stageOf(at.step);
    if (begun) return { ...at, stage: begun };
    if (timeLimitMs !== undefined && journal.effects.reduce((sum, { ms = 0 }) => sum + ms, 0) > timeLimitMs) {
      const error = `The agent passed its time limit of ${timeLimitMs / 1000} s.`;
      return { ...at, stage: "submit", failure: { stop: "time_limit", error } };
    }
    const exceeded = journal.effects.find((effect) => effect.exceeded)?.exceeded;
    if (exceeded) throw new HarnessError(`A command passed the sandbox's limit on ${exceeded}.`);
    return { ...at, stage: await stageAfter(step, at.stage) };
  } catch (error) {
    if (!(error instanceof HarnessError)) throw error;
    return failedAt(at, error);
  }
}

export const failedAt = (at: Position, error: HarnessError): Position => ({
  ...at,
  stage: "submit",
  failure: { stop: "harness_error", error: error.message },
});
