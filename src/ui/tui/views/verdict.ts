// A search's verdict, frontier and scores, for the panes that show them.
import type { Reader } from "../../../runtime/client-api.ts";
import type { Candidate } from "../../../search/candidate.ts";
import { meanTokens, ranked } from "../../../search/frontier.ts";
import type { Search } from "../../../search/read.ts";
import { count } from "../../figures.ts";
import { readVerdict, winnerOf } from "../../outcome.ts";
import { gainOf, metricsText, partialText, type Standings, scoreInterval } from "../../standings.ts";
import { FIXTURE, facts, note, textLines } from "../format.ts";
import { type Line, span } from "../text.ts";

export async function verdictLines(reader: Reader, line: Standings, search: Search): Promise<Line[]> {
  const { tone, title, text, evidence } = await readVerdict(reader, line, search);
  const found = winnerOf(line);
  const ends = found ? [...new Set([found.start, found.winner])] : [];
  const scores = ends.map(({ name, score }) => `${name} ${line.units.level(score.score)}`).join(" → ");
  return [
    [span(tone === "faint" ? "strong" : tone, title), ` ${text} `, line.fixture ? FIXTURE : ""],
    ...evidence.flatMap((paragraph) => textLines(paragraph, "faint")),
    ...(found ? [[`On the search tasks: ${scores}`]] : []),
  ];
}

export function frontierLines({ candidates, frontier, units }: Standings): Line[] {
  const rows = ranked(candidates)
    .filter(({ name }) => frontier.pareto.includes(name))
    .map(({ name, score }): Line => {
      const tokens = `${count(meanTokens(score))} tok`;
      return [
        span("accent", units.level(score.score).padStart(9)),
        `${tokens.padStart(13)}  ${name} `,
        score.fixture ? FIXTURE : "",
      ];
    });
  return [
    [span("strong", "Observed frontier"), span("faint", "  score, and tokens a trial")],
    ...(rows.length > 0 ? rows : note("Nothing is scored yet.")),
  ];
}

export function scoreLines(line: Standings, candidate: Candidate): Line[] {
  const { score, problem, parent, hypothesis } = candidate;
  if (!score) return [...facts({ hypothesis }), ...textLines(problem ?? "It has no score.", "bad")];
  const { level, isShare } = line.units;
  const interval = scoreInterval(score, isShare)?.map(level).join(" to ");
  const gain = gainOf(line, candidate);
  return facts({
    hypothesis,
    score: score.partial
      ? span("amber", `(${level(score.score)}) partial: ${partialText(score)}`)
      : `${level(score.score)}${interval ? `, 95% interval ${interval}` : ""}`,
    change: gain.text && span(gain.tone, `${gain.text} against ${parent}${score.partial ? ", on those tasks" : ""}`),
    metrics: metricsText(score.metrics),
    trials: `${count(score.passed)} passed, ${count(score.failed)} failed, ${count(score.unscored)} unscored`,
    fixture: score.fixture && span("amber", "not a measurement"),
  });
}
