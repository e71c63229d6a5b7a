import type { Reader } from "../../../runtime/client-api.ts";
import { meanTokens, ranked } from "../../../search/frontier.ts";
import type { Search } from "../../../search/read.ts";
import { conclusionOf, percent } from "../../standings.ts";
import { FIXTURE, note, textLines } from "../format.ts";
import { type Line, span } from "../text.ts";

const BAR_CELLS = 20;

export async function frontierLines(reader: Reader, search: Search): Promise<Line[]> {
  const onFrontier = ranked(search.candidates).filter(({ name }) => search.frontier.pareto.includes(name));
  const bars = onFrontier.map(({ name, score }): Line => {
    const filled = Math.round(score.accuracy * BAR_CELLS);
    const tokens = `${Math.round(meanTokens(score)).toLocaleString("en")} tok`;
    return [
      span("accent", "■".repeat(filled)),
      span("faint", "·".repeat(BAR_CELLS - filled)),
      `${percent(score.accuracy).padStart(7)}${tokens.padStart(12)}  ${name} `,
      score.fixture ? FIXTURE : "",
    ];
  });
  return [
    [span("strong", "Observed frontier"), span("faint", "  accuracy, and tokens a trial")],
    ...(bars.length > 0 ? bars : note("Nothing is scored yet.")),
    [],
    ...textLines(await conclusionOf(reader, search)),
  ];
}
