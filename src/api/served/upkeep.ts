import { messageOf } from "../../base/errors.ts";
import { liveTurns } from "../../store/operations/threads.ts";
import type { ServedApp } from "./served-app.ts";
import type { Threads } from "./threads.ts";

const UPKEEP_EVERY_MS = 30_000;

/**
 * Until the server stops: removes expired threads, and finds a worker for turns that were under way when the last server
 * stopped, or whose workers have gone.
 */
export async function keepUp(
  app: ServedApp,
  threads: Threads,
  stopping: AbortSignal,
  log: (text: string) => void,
): Promise<void> {
  if (stopping.aborted) return;
  try {
    for (const turn of await app.store.read(liveTurns)) app.onQueued(turn);
    await threads.removeExpired();
  } catch (error) {
    if (!stopping.aborted) log(`Could not look after the threads: ${messageOf(error)}`);
  }
  setTimeout(() => keepUp(app, threads, stopping, log), UPKEEP_EVERY_MS).unref();
}
