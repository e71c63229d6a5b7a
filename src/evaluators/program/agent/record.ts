// What is kept of an agent's run: each model call's reply, with the files of that moment. A request is kept only as a
// hash, since an agent sends its whole conversation every time. What it added is in the trace.
import { hashOf } from "../../../base/hash.ts";
import { listOf, objectOf } from "../../../model/apis/api.ts";
import type { Answer, Call, Exchange } from "../../../model/gateway/exchange.ts";
import type { Task } from "../../../tasks/task.ts";
import type { Setup } from "../../evaluator.ts";
import type { Grants } from "../access.ts";

export interface AgentSettings extends Grants {
  kind: "program";
  program: { command: string };
  /** Its tasks have a workspace, and are not rows. */
  inWorkspace: true;
  /** `--trial-timeout`, if it was given. */
  timeoutSeconds?: number;
}

export interface RecordedCall extends Answer, Pick<Exchange, "overlapped" | "left"> {
  /** Orders a trial's calls by arrival, from 0. */
  place: number;
  /** From `hashOfRequest`. */
  request: string;
  /** From `formOf`. */
  form: string;
  /** The place of the reply that the request went on from, if that could be told. */
  after?: number;
  /** It went live while a replay was still under way, so its place says nothing of when it was made. */
  aside?: true;
  /** The tree of the workspace when the request came. A container has none. */
  workspace?: string;
  /** Another trial paid for it. */
  shared?: true;
}

/** All that a worker needs to run an agent. */
export interface AgentJob extends Setup<AgentSettings> {
  harness: string;
  instruction: string;
  /** The tests that the agent may see. */
  testCommand?: string | null;
  timeLimitMs: number;
  /** The tree that the agent starts on. Without one it works in the container of `task`. */
  workspace?: string;
  task?: Task;
  /** Calls of another trial that this one carries on from, whatever its harness would have asked. */
  history?: RecordedCall[];
  /** Calls of a parent's trial, which answer this one for as long as its requests are the same. */
  parent?: RecordedCall[];
  fromSetAside?: boolean;
}

/** These change nothing in a reply, and some clients fill them anew on every run. The model is the gateway's choice. */
const INCIDENTAL = new Set(["model", "user", "metadata", "safety_identifier", "prompt_cache_key"]);

export function hashOfRequest({ api, model, request }: Call): string {
  const fields = Object.entries(request).filter(([field]) => !INCIDENTAL.has(field));
  return hashOf(JSON.stringify([api, model, fields.sort(([a], [b]) => (a < b ? -1 : 1))]));
}

/** Equal for two requests if the client of one could read the reply to the other. */
export function formOf({ api, model, request }: Call): string {
  const traits = {
    stream: request.stream === true,
    usage: objectOf(request.stream_options).include_usage === true,
    tools: listOf(request.tools).length > 0,
    schema: Boolean(request.response_format ?? objectOf(request.text).format),
    [`n=${request.n}`]: Number(request.n) > 1,
  };
  return [api, model, ...Object.keys(traits).filter((trait) => traits[trait])].join(" ");
}
