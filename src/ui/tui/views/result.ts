// The screen that a finished search or benchmark opens on.
import { causesOf } from "../../../benchmark/causes.ts";
import { plural } from "../../../gate/words.ts";
import type { Reader } from "../../../runtime/client-api.ts";
import { isScored } from "../../../search/candidate.ts";
import { count, dollars } from "../../figures.ts";
import { readSpend, shareOfSpend, spendCurve, winnerOf, winnerPatch } from "../../outcome.ts";
import { oneLine } from "../../output.ts";
import { type Standings, trialsOfCandidate } from "../../standings.ts";
import { spendChart } from "../chart.ts";
import { heading, note, patchLines } from "../format.ts";
import type { Session } from "../session.ts";
import { type Line, span } from "../text.ts";
import type { PaneContent, View } from "../view.ts";
import { scoreLines, verdictLines } from "./verdict.ts";

const MOST_CAUSES = 10;
const BAR_CELLS = 16;

async function scores(reader: Reader, line: Standings): Promise<PaneContent> {
  const lines: Line[] = [];
  for (const candidate of line.candidates) {
    const causes = causesOf(await trialsOfCandidate(reader, line, candidate)).slice(0, MOST_CAUSES);
    lines.push([span("strong", candidate.name)], ...scoreLines(line, candidate));
    if (causes.length > 0) lines.push(...heading("Why trials did not pass"));
    lines.push(...causes.map((one) => [`${count(one.count).padStart(7)}  ${oneLine(one.cause, 200)}`]), []);
  }
  return { lines };
}

async function verdict(reader: Reader, line: Standings): Promise<PaneContent> {
  if (!line.search) return scores(reader, line);
  const lines = await verdictLines(reader, line, line.search);
  const found = winnerOf(line);
  if (!found || found.winner === found.start) return { lines };
  const { start, winner, steps, earlierSteps } = found;
  const reasons = steps.map(({ name, hypothesis }, at) => [
    span("faint", `${earlierSteps + at + 1}. ${name}: `),
    oneLine(hypothesis, 400),
  ]);
  const title = [span("strong", "What changed"), span("faint", ` from ${start.name} to ${winner.name}`)];
  const patch = await winnerPatch(reader, line.search, found);
  return { lines: [...lines, [], title, ...reasons, ...patchLines(patch)] };
}

const costText = (cost: number | null): string => (cost === null ? "cost unknown" : dollars(cost));

async function spend(reader: Reader, line: Standings): Promise<PaneContent> {
  const { search } = line;
  if (!search) {
    const spent = line.candidates.filter(isScored);
    return {
      lines: spent.map(({ name, score }) => [`${name}: ${plural(score.tokens, "token")}, ${costText(score.cost_usd)}`]),
    };
  }
  const { parts, notes } = await readSpend(reader, search);
  const rows = parts.map((part): Line => {
    const tokens = part.tokens === 0 && part.cost_usd === null ? "" : plural(part.tokens, "token");
    return [
      `${part.name.padEnd(9)}${plural(part.count, part.unit).padStart(15)}${tokens.padStart(19)}${costText(part.cost_usd).padStart(14)}  `,
      span("accent", "■".repeat(Math.round(shareOfSpend(part, parts) * BAR_CELLS))),
    ];
  });
  const curve = spendCurve(search);
  const cost = [[span("strong", "Cost by part")], ...rows, ...notes.flatMap(note)];
  return { lines: (width) => [...spendChart(line, curve, width), ...cost] };
}

export function resultView(session: Session, standings: () => Promise<Standings[] | undefined>): View<Standings> {
  return {
    title: () => "Result",
    empty: "This run has scored no harness. A search does: meta-harness loop",
    hints: { "↑↓": "scroll", tab: "pane", enter: "each task" },
    listsOnlySeveral: true,
    columns: [
      { title: "LINE", cell: ({ name }) => [name] },
      { title: "BEST", cell: ({ frontier }) => [frontier.best ?? ""] },
      { title: "PROMOTED", cell: ({ promoted }) => [span("good", promoted ?? "")] },
    ],
    panes: [
      { title: "Verdict", load: (line) => verdict(session.client, line) },
      { title: "Spend", load: (line) => spend(session.client, line) },
    ],
    load: standings,
    id: (line) => line.branchId,
    version: (line) => line,
    text: (line) => line.name,
    target: (line) => ({ branch: line.branchId }),
    async open(line) {
      const found = winnerOf(line);
      const shown = found?.winner ?? line.candidates.find(isScored);
      if (shown) await session.openTasks(line, shown, line.search && found?.start);
    },
  };
}
