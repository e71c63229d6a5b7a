import { hashOf } from "../base/hash.ts";
import { hostBranch } from "../runtime/branch-context.ts";
import type { Reader } from "../runtime/client-api.ts";
import type { Task } from "../tasks/task.ts";
import { deltaText, type ScoredCandidate } from "./candidate.ts";

export const MEMORY_NAMESPACE = ["meta-harness", "memory"] as const;

/** What a search tried and what came of it on its search tasks, or a person's note. Never a held-out result. */
export interface Memory {
  text: string;
  /** Null for a note. */
  run_id: string | null;
  /** The score came from a fixture. */
  fixture: boolean;
  /** The tasks whose traces its proposer read. A search that holds one of them out is not shown it. */
  task_ids: string[];
}

export interface StoredMemory extends Memory {
  id: string;
  created_at: number;
}

/** Inside a node. */
export async function remember(candidate: ScoredCandidate, delta: number, tasks: readonly Task[]): Promise<void> {
  const host = hostBranch();
  const { name, hypothesis, changes, harness, score } = candidate;
  const run = await host.reader.run(host.runId);
  const marks = [score.partial && " (a partial score)", score.fixture && " (fixture)"].filter(Boolean).join("");
  const result = `${deltaText(delta, score)} on ${score.tasks.length} search tasks with ${score.model}${marks}`;
  const memory: Memory = {
    text: `${run.name}/${name}: ${hypothesis} ${changes} Observed: ${result}.`,
    run_id: host.runId,
    fixture: score.fixture,
    task_ids: tasks.map(({ id }) => id),
  };
  await host.putItem(MEMORY_NAMESPACE, hashOf(`${host.runId} ${harness} ${score.model}`).slice(0, 12), memory);
}

/** Newest first. */
export async function listMemories(reader: Reader): Promise<StoredMemory[]> {
  const items = await reader.items(MEMORY_NAMESPACE);
  return items
    .map((item) => ({ id: item.key, ...(item.value as Memory), created_at: item.createdAt }))
    .sort((a, b) => b.created_at - a.created_at);
}

/** Those that hold any of the query's words. A rare word counts for more than a common one. */
export function searchMemories(memories: readonly StoredMemory[], query: string): StoredMemory[] {
  const texts = memories.map(({ text }) => text.toLowerCase());
  const weighted = [...new Set(query.toLowerCase().match(/[\p{L}\p{N}_]+/gu))].map((word) => ({
    word,
    weight: Math.log(1 + texts.length / texts.filter((text) => text.includes(word)).length),
  }));
  const relevance = texts.map((text) =>
    weighted.reduce((sum, { word, weight }) => (text.includes(word) ? sum + weight : sum), 0),
  );
  return memories
    .map((memory, index) => ({ memory, relevance: relevance[index] ?? 0 }))
    .filter((match) => match.relevance > 0)
    .sort((a, b) => b.relevance - a.relevance)
    .map(({ memory }) => memory);
}

const MOST_RECALLED = 200;

interface Recall {
  runId: string;
  fixture: boolean;
  heldOutIds: readonly string[];
}

/** The text of `memory.md` in a proposer's folder: every note, then the newest results of other runs. */
export async function recall(reader: Reader, { runId, fixture, heldOutIds }: Recall): Promise<string> {
  const heldOut = new Set(heldOutIds);
  const usable = (await listMemories(reader)).filter(
    (memory) =>
      memory.run_id !== runId && (fixture || !memory.fixture) && !memory.task_ids.some((id) => heldOut.has(id)),
  );
  const notes = usable.filter((memory) => memory.run_id === null);
  const results = usable.filter((memory) => memory.run_id !== null).slice(0, MOST_RECALLED);
  const lines = [...notes, ...results].map(({ text }) => `- ${text.replace(/\s+/g, " ")}`);
  return `# What earlier searches learned\n\n${lines.join("\n") || "Nothing yet."}\n`;
}
