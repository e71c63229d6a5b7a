import { spendText } from "../figures.ts";
import { statusSpan } from "./format.ts";
import { type Session, TABS } from "./session.ts";
import { type Line, span, toWidth, widthOf } from "./text.ts";

const TAKEOVER_SHOWN_MS = 20_000;
const WORKER_START_MS = 10_000;
const TAB_NAMES_FROM = 80;

function spread(left: Line, right: Line, width: number): Line {
  return [...toWidth(left, width - widthOf(right) - 1), " ", ...right];
}

const aliveCount = ({ workers }: Session): number | undefined => workers?.filter(({ alive }) => alive).length;

export function titleBar(session: Session, width: number): Line {
  const run = session.watch?.run;
  const about = run
    ? [
        `  ${run.name}  `,
        statusSpan(run.status),
        span("faint", `  ${session.progressText(width) ? "" : spendText(run)}`),
      ]
    : [];
  const workers = span("faint", `workers: ${aliveCount(session) ?? "…"}`);
  const chaos = session.options.chaos ? [span("bad", "chaos on  ")] : [];
  return spread([span("strong", "meta-harness"), ...about], [...chaos, workers], width);
}

export const tabBar = (session: Session, width: number): Line =>
  TABS.flatMap((tab, index) =>
    tab === session.shownTab
      ? [span("badge", ` ${index + 1} ${tab} `)]
      : [span("faint", ` ${index + 1} `), width < TAB_NAMES_FROM ? "" : `${tab} `],
  );

const NO_WORKER = span("amber", "No worker is alive for this run: press w to start one.");

function isStranded({ run, watch, workers, workerStartedAt }: Session): boolean {
  if (!run || !workers || Date.now() - workerStartedAt < WORKER_START_MS) return false;
  if (workers.some(({ alive, runId }) => alive && (runId ?? run.runId) === run.runId)) return false;
  const known = run.runId === watch?.run.runId ? [...watch.branches.values()] : [run];
  const isQueued = run.runId === watch?.run.runId && [...watch.counts.values()].some(({ created }) => created);
  return isQueued || known.some(({ status }) => status === "created" || status === "running");
}

/** The one thing most worth saying now. */
export function statusLine(session: Session): Line {
  const { outage, message, watch } = session;
  const takeover = watch?.takeover;
  if (outage) return [span("bad", `Cannot read, still trying: ${outage}`)];
  if (message && message.at > (takeover?.at ?? 0))
    return [...message.line, ...(isStranded(session) ? [" ", NO_WORKER] : [])];
  if (takeover && Date.now() - takeover.at < TAKEOVER_SHOWN_MS) {
    const { winner, loser, branch, from, to } = takeover;
    return [
      span("alert", " takeover "),
      ` ${winner} took ${branch}${loser ? ` from ${loser}` : ""}: gen ${from} → ${to}`,
    ];
  }
  return isStranded(session) ? [NO_WORKER] : [];
}

function hintsOf(session: Session): Record<string, string> {
  if (session.form) return session.form.spec.hints;
  if (session.helpTop !== undefined) return { "↑↓": "scroll", esc: "close" };
  if (session.zoomed) return { "↑↓": "scroll", tab: "pane", z: "shrink" };
  const kill = session.options.chaos && session.target.worker ? { x: "kill" } : {};
  return { ...kill, ...session.list.view.hints, "/": "search" } as Record<string, string>;
}

export function hintBar(session: Session, width: number): Line {
  const spelled = (hints: Record<string, string>): Line[] =>
    Object.entries(hints).map(([key, help]) => [span("accent", key), span("faint", ` ${help}  `)]);
  const always = session.form || session.helpTop !== undefined ? [] : spelled({ "?": "help", q: "quit" }).flat();
  const hints = spelled(hintsOf(session));
  while (hints.length > 0 && widthOf([...hints.flat(), ...always]) > width) hints.pop();
  return [...hints.flat(), ...always];
}
