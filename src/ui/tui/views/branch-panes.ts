import type { Reader } from "../../../runtime/client-api.ts";
import { readSearch } from "../../../search/read.ts";
import type { Branch, BranchSummary } from "../../../store/records.ts";
import { toJson } from "../../../store/wire.ts";
import { oneLine } from "../../output.ts";
import { standingsOf } from "../../standings.ts";
import { ago, heading, note, statusSpan, textLines, valueLines } from "../format.ts";
import { type Line, span } from "../text.ts";
import type { PaneContent } from "../view.ts";
import { frontierLines, verdictLines } from "./verdict.ts";

const RECENT_EVENTS = 200;

function waitingLines({ waiting }: Branch): Line[] {
  if (!waiting || waiting.reason === "children") return [];
  const requests = waiting.requests.flatMap(({ id, value }) => [[span("accent", id)], ...valueLines(value)]);
  return [...heading(`Waiting for: ${waiting.reason.replace("_", " ")}`), ...requests];
}

export async function branchDetails(reader: Reader, branchId: string): Promise<PaneContent> {
  const branch = await reader.status(branchId);
  const search = await readSearch(reader, branchId);
  const line = search && standingsOf(search);
  const result = branch.status === "completed" && !search ? [...heading("Result"), ...valueLines(branch.result)] : [];
  const progress = search ? `, iteration ${search.iteration} of ${search.budget}` : "";
  return {
    lines: [
      [statusSpan(branch.status), `  ${branch.name}${progress}`],
      ...note(`${branch.kind} ${branch.branchId} runs ${branch.workflow}; started ${ago(branch.createdAt)}`),
      ...(branch.error ? [...heading("Error"), ...textLines(branch.error, "bad")] : []),
      ...waitingLines(branch),
      ...(line?.search ? [[], ...(await verdictLines(reader, line, line.search)), [], ...frontierLines(line)] : []),
      ...result,
    ],
  };
}

export async function branchEvents(reader: Reader, { runId, branchId }: BranchSummary): Promise<PaneContent> {
  const events = await reader.events(runId, { branchId, last: RECENT_EVENTS });
  const lines = events.map(({ seq, type, data }) => [
    span("faint", `${seq} `),
    span("accent", type),
    ` ${oneLine(toJson(data), 240)}`,
  ]);
  return { lines, anchor: lines.length };
}
