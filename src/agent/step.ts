import type { z } from "zod";
import type { Refusal } from "../model/completion.ts";
import type {
  Harness,
  Message,
  ModelReply,
  ModelRequest,
  Orientation,
  ToolCall,
  ToolResult,
  VerifyResult,
} from "./harness/define.ts";
import { HarnessError, runHook } from "./harness/interpreter.ts";
import type { LoadedHarness } from "./harness/load.ts";
import { conform, requestShape } from "./harness/shapes.ts";
import type { Journal, Request } from "./journal.ts";
import { wellFormed } from "./standard.ts";
import type { AgentInput, AgentOutcome, Stage } from "./state.ts";

const MAX_CALLS_PER_HOOK = 50;

/** Where a trial stands between two steps. It is never stored: the harness and the effects determine it. */
export interface Position {
  step: number;
  stage: Stage;
  orientation?: Orientation;
  context: string;
  /** A plan that the act phase has not been given yet. */
  newPlan?: string;
  messages: Message[];
  /** The calls of the last reply, and whether that reply was cut off. */
  batch?: { calls: ToolCall[]; cut: boolean };
  turns: number;
  repliesWithoutCall: number;
  plans: number;
  verifyRuns: number;
  lastVerify?: VerifyResult;
  /** The model has not been shown `lastVerify` yet. */
  verifyIsNew: boolean;
  /** The act phase was ended by the model, not by the limit on turns. */
  declaredDone: boolean;
  failure?: Pick<AgentOutcome, "stop" | "error">;
}

export const START: Position = {
  step: 0,
  stage: "orient",
  context: "",
  messages: [],
  turns: 0,
  repliesWithoutCall: 0,
  plans: 0,
  verifyRuns: 0,
  verifyIsNew: false,
  declaredDone: false,
};

type HookName = Exclude<keyof Harness, "systemPrompt" | "planPrompt" | "maxActTurns" | "maxVerifyRetries">;

/** A hook let the model's refusal of its call pass. */
export class RefusedError extends HarnessError {
  constructor(
    hook: string,
    readonly refusal: Refusal,
  ) {
    super(`${hook}: the model refused the request. ${refusal.message}`);
  }
}

/** The means of one step, and the position that it moves on. */
export class Step {
  readonly at: Position;
  /** Marks the next model call for the turn, whether the agent makes it or the hook `callModel`. */
  turnNotes?: { compacted: true };

  constructor(
    readonly input: AgentInput,
    readonly harness: LoadedHarness,
    readonly journal: Journal,
    from: Position,
  ) {
    this.at = { ...from };
  }

  modelRequest(request: unknown, by = "the agent"): Request {
    const checked: ModelRequest = conform(requestShape, request, `${by} made a bad model request`);
    const formed = requestShape.parse({ ...checked, messages: wellFormed(checked.messages) });
    const { id, reasoningEffort, maxOutputTokens } = this.input.model;
    // Replies are shared between trials by the request's hash, so it covers these settings too.
    const model = reasoningEffort || maxOutputTokens ? JSON.stringify([id, reasoningEffort, maxOutputTokens]) : id;
    return { kind: "model", model, request: formed };
  }

  /** What the harness's hook gives, or `standard` if it has none. */
  async hook<Value>(name: HookName, args: unknown[], standard: Value, shape: z.ZodType<Value>): Promise<Value> {
    if (!this.harness.settings[name]) return standard;
    const { instruction, testCommand } = this.input.assignment;
    const context = { instruction, testCommand, turns: this.at.turns, verifyRuns: this.at.verifyRuns, standard };
    const messages = JSON.stringify(this.at.messages);
    const answers: { value?: unknown; error?: string }[] = [];
    let refusal: Refusal | undefined;
    while (answers.length <= MAX_CALLS_PER_HOOK) {
      const { value, error, call } = await runHook(this.harness.bundle, {
        hook: name,
        args,
        context,
        messages,
        answers,
      });
      if (!call) {
        if (error === undefined) return conform(shape, value, `${name} returned a bad value`);
        throw refusal ? new RefusedError(name, refusal) : new HarnessError(`${name} failed: ${error.slice(0, 1000)}`);
      }
      if (call.kind === "exec") {
        answers.push(await this.exec(name, call.request, answers.length));
        continue;
      }
      const answer = await this.journal.aside<ModelReply | Refusal>(
        this.at.step,
        name,
        this.modelRequest(call.request, name),
        name === "callModel" ? this.turnNotes : undefined,
      );
      refusal = "failure" in answer ? answer : undefined;
      answers.push(refusal ? { error: `${refusal.failure}: ${refusal.message}` } : { value: answer });
    }
    throw new HarnessError(`${name} made more than ${MAX_CALLS_PER_HOOK} calls to the model and the sandbox.`);
  }

  private async exec(hook: string, input: unknown, number: number): Promise<{ value?: unknown; error?: string }> {
    const call = { id: `${hook}_${this.at.step}_${number}`, name: "run_bash", arguments: input };
    const request = { kind: "tool" as const, name: call.name, arguments: input };
    const result = await this.journal.aside<ToolResult>(this.at.step, hook, request, { call });
    if (result.status === "error" && result.error_type !== "timeout") return { error: result.error_message };
    return { value: { stdout: result.stdout, stderr: result.stderr, exitCode: result.exit_code ?? null } };
  }
}
