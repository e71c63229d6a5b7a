import type { Finding } from "../../diagnose/finding.ts";
import { describeVerdict } from "../../gate/describe.ts";
import { describePlan, type GatePlan } from "../../gate/plan.ts";
import { readSearch, type Search } from "../../search/read.ts";
import { describeFinding, describeScreening } from "../../search/refine/account.ts";
import { hasImproved } from "../../search/refine/route.ts";
import type { RefineState, Screening } from "../../search/refine/state.ts";
import { viewFolder } from "../../search/view.ts";
import type { Event } from "../../store/records.ts";
import { oneLine } from "../../ui/output.ts";
import type { Presenter } from "../foreground.ts";
import { searchPresenter, spendLines } from "./search.ts";

function progress(event: Event): string | undefined {
  switch (event.type) {
    case "search_started": {
      const { gate } = event.data as { gate: GatePlan | null };
      return gate ? describePlan(gate) : undefined;
    }
    case "pattern_found":
      return oneLine(`Found ${describeFinding(event.data as Finding)}`, 160);
    case "candidate_screened": {
      const screening = event.data as Screening;
      return `${screening.candidate} is ${screening.kept ? "kept" : "dropped"}: ${describeScreening(screening)}.`;
    }
    default:
      return searchPresenter.progress?.(event);
  }
}

export const refinePresenter: Presenter = {
  progress,
  async summary(cli, branch) {
    const client = await cli.client();
    const state = (await readSearch(client, branch.branchId)) as Search & RefineState;
    const run = await client.run(branch.runId);
    if (branch.status !== "completed") return { text: spendLines(run, state).join("\n") };
    const folder = await viewFolder(client, state);
    const parts = [
      state.account,
      ...state.looks.map(({ verdict }) => describeVerdict(verdict)),
      [...spendLines(run, state), ...(folder ? [`Files: ${folder}`] : [])].join("\n"),
    ];
    const line = run.branchId === branch.branchId ? run.name : branch.branchId;
    const next = state.promoted
      ? ["export", `${line}/${state.promoted}`, "--format", "harness", "-o", `${state.promoted}-harness`]
      : state.diagnosis?.open && !hasImproved(state)
        ? ["resume", line, "--budget", String(state.iteration + 1)]
        : ["tui", run.name];
    return { text: parts.join("\n\n"), next };
  },
};
