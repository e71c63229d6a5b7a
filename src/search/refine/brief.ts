import type { Reader } from "../../runtime/client-api.ts";
import { TRAJECTORY_TYPES } from "../../traces/trajectory.ts";
import { asFileName } from "../candidate.ts";
import { jsonFile } from "../history.ts";
import { asTrace } from "../score.ts";
import { describeFinding, targetOf } from "./account.ts";
import type { Diagnosis, RefineSettings } from "./state.ts";

const FINDINGS_FILE = "evidence/findings.json";
const MAX_IMPORTED_TRACES = 20;

/** What the proposer is told of the diagnosis. */
export function hintFor(diagnosis: Diagnosis): string {
  const target = targetOf(diagnosis);
  const beyond = diagnosis.findings.filter(({ attribution }) => attribution.blame === "environment");
  const lines = [
    target
      ? `Fix this one failure. ${target.description} ${describeFinding(target)}`
      : "No known pattern goes with the failures. Read the failed traces, find one cause, and fix that.",
    ...(target?.attribution.evidence.slice(1) ?? []).map((line) => `- ${line}`),
    ...beyond.map((finding) => `Leave this alone: ${describeFinding(finding)}`),
    diagnosis.screen_skipped === null &&
      "Your change is first tried from the step where each failure began, so it has to act at or after that step.",
    `Every sighting is in \`${FINDINGS_FILE}\`.`,
  ];
  return lines.filter((line) => line !== false).join("\n");
}

/** By path. The proposer's folder already has the traces of the harness's own trials. */
export async function evidenceFor(
  reader: Reader,
  diagnosis: Diagnosis,
  { imported }: RefineSettings,
): Promise<Record<string, string>> {
  const files = { [FINDINGS_FILE]: jsonFile(diagnosis.findings) } as Record<string, string>;
  const showing = new Set(targetOf(diagnosis)?.occurrences.map(({ branch_id }) => branch_id));
  const telling = (imported ?? []).filter(({ branch_id, status }) => showing.has(branch_id) || status === "failed");
  telling.sort((a, b) => Number(showing.has(b.branch_id)) - Number(showing.has(a.branch_id)));
  for (const { task, branch_id, status } of telling.slice(0, MAX_IMPORTED_TRACES)) {
    const path = `evidence/imported/${asFileName(`${task.slice(0, 30)}-${branch_id}`)}.${status}.jsonl`;
    files[path] = asTrace(await reader.history(branch_id, TRAJECTORY_TYPES));
  }
  return files;
}
