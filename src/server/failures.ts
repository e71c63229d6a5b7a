import { Refusal } from "../api/served/caller.ts";
import { InputError, MetaHarnessError, messageOf } from "../base/errors.ts";
import { Unavailable } from "../store/store.ts";
import { jsonReply } from "./router.ts";

const STATUS_OF_CODE = new Map(
  Object.entries({
    403: ["mod_not_allowed", "cap_not_allowed", "graph_assistant"],
    404: [
      ...["unknown_run", "unknown_branch", "unknown_checkpoint", "unknown_worker"],
      ...["unknown_thread", "unknown_assistant", "unknown_graph", "unknown_item"],
    ],
    409: [
      ...["run_name_in_use", "already_ended", "already_answered", "unknown_request", "cancelled", "still_live"],
      ...["not_forkable", "worker_not_here", "already_exists", "served_thread"],
    ],
    413: ["too_large"],
    422: ["thread_busy", "bad_namespace"],
    501: ["not_served"],
  }).flatMap(([status, codes]) => codes.map((code): [string, number] => [code, Number(status)])),
);

export const failure = (status: number, code: string, message: string): Response =>
  jsonReply({ error: { code, message } }, status);

/** Only bad input is explained to the caller: other messages may name the server's files and hosts. */
export function failureOf(error: unknown, log: (text: string) => void): Response {
  if (error instanceof Refusal) {
    const refusal = failure(error.status, error.code, error.message);
    for (const [name, value] of new Headers(error.headers)) refusal.headers.append(name, value);
    return refusal;
  }
  // The only values that a request stores are its own.
  const isUnstorable = error instanceof MetaHarnessError && error.code === "unstorable";
  if (error instanceof InputError || isUnstorable)
    return failure(STATUS_OF_CODE.get(error.code) ?? 400, error.code, error.message);
  log(`A request failed: ${messageOf(error)}`);
  return error instanceof Unavailable
    ? failure(503, error.code, "The database does not answer. Try again later.")
    : failure(500, "internal", "The request failed. The server's stderr has the cause.");
}
