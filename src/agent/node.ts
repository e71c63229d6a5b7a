import { isDeepStrictEqual } from "node:util";
import { callModel } from "../model/call.ts";
import type { ModelRequest } from "../model/completion.ts";
import type { EarlierReply } from "../model/history.ts";
import type { HostContext } from "../runtime/branch-context.ts";
import type { ExecResult } from "../sandbox/sandbox.ts";
import { eventsOf } from "./events.ts";
import { HarnessError } from "./harness/interpreter.ts";
import { loadHarness } from "./harness/load.ts";
import { type Answer, Journal, type Request } from "./journal.ts";
import { advance, failedAt } from "./stages.ts";
import { type AgentOutcome, type AgentValues, type Effect, type Stage, tokensOf, usageOf } from "./state.ts";
import { type Position, START, Step } from "./step.ts";
import { orient, verify } from "./tools/inspect.ts";
import type { Exec } from "./tools/shell.ts";
import { runTool, TOOLS } from "./tools/tools.ts";

export type Host = Pick<HostContext, "blobs" | "emit" | "reserve" | "pause" | "progress" | "signal"> & {
  exec: Exec;
  snapshot(): Promise<string | undefined>;
};

/**
 * Ends a node before a model call that is not its first effect. A call may have to wait for the spend cap or a key,
 * after which its node runs again: nothing may have been done, or paid for, before it.
 */
class CheckpointFirst extends Error {}

/** By a history's last effect, where it led. Without this, each node would go through the whole history again. */
const reached = new WeakMap<Effect, { from: AgentValues; position: Position }>();

function knownPosition(state: AgentValues): Position | undefined {
  const last = state.effects.at(-1);
  const known = last && reached.get(last);
  const same = known?.from.harness === state.harness && known.from.assignment === state.assignment;
  return same ? known.position : undefined;
}

function askModel(host: Host, { model, fromSetAside, effects }: AgentValues, request: ModelRequest): Promise<Answer> {
  const earlier = effects.filter((effect) => effect.attached) as EarlierReply[];
  const hasOwnTools = request.tools?.some((tool) => !isDeepStrictEqual(tool, TOOLS.get(tool.name)?.spec));
  return callModel(host, { model, fromSetAside, earlier, hasOwnTools }, request);
}

async function inSandbox(host: Host, request: Exclude<Request, { kind: "model" }>): Promise<Answer> {
  const startedAt = performance.now();
  let exceeded: ExecResult["exceeded"];
  const exec: Exec = async (command, options) => {
    const result = await host.exec(command, options);
    exceeded ??= result.exceeded;
    return result;
  };
  const result =
    request.kind === "orient"
      ? await orient(exec)
      : request.kind === "verify"
        ? await verify(exec, request.command, request.timeoutMs)
        : await runTool(exec, request.name, request.arguments);
  const ms = performance.now() - startedAt;
  // The first snapshot holds what the task's set-up made, so a history is never without its workspace.
  const workspace =
    request.kind !== "tool" || TOOLS.get(request.name)?.changesFiles ? await host.snapshot() : undefined;
  return { result, ms, ...(workspace && { workspace }), ...(exceeded && { exceeded }) };
}

function outcomeOf(position: Position, effects: readonly Effect[], outOfTurns: boolean): AgentOutcome {
  const usage = usageOf(effects);
  const shared = effects.filter((effect) => effect.shared);
  return {
    stop: outOfTurns ? "turn_limit" : "submitted",
    error: null,
    ...position.failure,
    turns: position.turns,
    verified: position.lastVerify?.passed ?? null,
    usage,
    tokens: tokensOf(usage),
    shared: { effects: shared.length, tokens: tokensOf(usageOf(shared)) },
  };
}

/** Brings the history up to date under the state's harness, and takes one more step if this node's stage is due. */
async function move(host: Host, state: AgentValues, journal: Journal, node: Stage): Promise<Position> {
  let position = knownPosition(state) ?? START;
  try {
    const harness = await loadHarness(host.blobs, state.harness);
    const step = (): Promise<Position> => advance(new Step(state, harness, journal, position));
    while (!position.failure && journal.stageOf(position.step)) position = await step();
    return position.stage === node && node !== "submit" && journal.added.length === 0 ? await step() : position;
  } catch (error) {
    if (error instanceof HarnessError) return failedAt(position, error);
    throw error;
  }
}

/** The body of every node of the agent's graph. Gives the update to the state. */
export async function runNode(host: Host, state: AgentValues, node: Stage): Promise<Partial<AgentValues>> {
  const journal: Journal = new Journal(state.effects, async (request) => {
    if (request.kind === "model" && journal.added.length > 0) throw new CheckpointFirst();
    const { ms = 0, ...answer } =
      request.kind === "model" ? await askModel(host, state, request.request) : await inSandbox(host, request);
    return state.assignment.timeLimitMs === undefined ? answer : { ...answer, ms: Math.round(ms) };
  });
  const position = await move(host, state, journal, node).catch((error) => {
    if (!(error instanceof CheckpointFirst)) throw error;
  });

  // A history that came with the input has no events in this branch yet.
  const firstUntold = state.stage === undefined ? 0 : state.effects.length;
  for (const [offset, effect] of journal.effects.slice(firstUntold).entries()) {
    const request = journal.requests.get(effect.request);
    for (const { type, data } of eventsOf(effect, firstUntold + offset, state.model.id, request)) host.emit(type, data);
  }

  // A fork of an ended trial holds the old harness's outcome, which would route it straight to the end.
  const reopened = state.outcome && { outcome: undefined };
  const update = { effects: journal.added, stage: position?.stage ?? node, ...reopened };
  if (!position) return update;
  const last = journal.effects.at(-1);
  if (last) reached.set(last, { from: state, position });
  if (node !== "submit" || position.stage !== "submit") return update;
  return { ...update, outcome: outcomeOf(position, journal.effects, position.turns > 0 && !position.declaredDone) };
}
