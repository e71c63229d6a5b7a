import { killWorker } from "../../api/chaos.ts";
import { InputError } from "../../base/errors.ts";
import { jsonOrText, parseMods } from "../../runtime/mods.ts";
import { type Branch, isEnded } from "../../store/records.ts";
import { toJson } from "../../store/wire.ts";
import { amount, wholeNumber } from "../numbers.ts";
import { oneLine } from "../output.ts";
import { Form } from "./form.ts";
import { facts, heading, note, valueLines } from "./format.ts";
import type { Session } from "./session.ts";

const MAX_COMPLETED_VALUE = 200;

const refuse = (message: string): InputError => new InputError("not_here", message);

function selectedBranch(session: Session): Promise<Branch> {
  const { branch } = session.target;
  if (!branch) throw refuse("Select a branch first.");
  return session.client.status(branch);
}

/** Completes the start of a key, dotted or not, to the key and its present value. */
function completeMod(state: Record<string, unknown>, text: string): string {
  const path = text.split(".");
  const start = path.pop() ?? "";
  const holder = path.reduce<unknown>((value, key) => (value as Record<string, unknown> | null)?.[key], state);
  const entries = typeof holder === "object" && holder !== null ? Object.entries(holder) : [];
  const match = entries.find(([key]) => key === start) ?? entries.find(([key]) => key.startsWith(start));
  if (!match) return text;
  const [key, value] = [[...path, match[0]].join("."), toJson(match[1])];
  return value.length > MAX_COMPLETED_VALUE ? key : `${key}=${value}`;
}

export async function fork(session: Session): Promise<void> {
  const { client } = session;
  const branch = await selectedBranch(session);
  const checkpointId = session.target.checkpoint ?? branch.headCheckpointId ?? branch.parentCheckpointId;
  if (!branch.forkable) throw refuse(`${branch.name} cannot be forked: its steps are not stored.`);
  if (!checkpointId) throw refuse(`${branch.name} has no checkpoint yet.`);
  const { state, step, runId } = await client.show(checkpointId);
  const values = Object.entries(state).map(([key, value]) => [key, oneLine(toJson(value), 70)]);
  session.form = new Form({
    title: `Fork ${branch.name} at step ${step}`,
    hints: { enter: "fork", tab: "complete a key", "↓": "another mod", esc: "give up" },
    labels: ["mod"],
    grows: true,
    notes: [
      ...note("A mod is KEY=VALUE. With none, the fork runs on unchanged."),
      ...facts(Object.fromEntries(values)),
    ],
    complete: (text) => completeMod(state, text),
    async submit(texts) {
      const mods = parseMods(texts.map((text) => text.trim()).filter(Boolean));
      for (const made of await client.fork(checkpointId, { mods })) {
        await session.openRun(runId);
        await session.showBranch(made.branchId);
        session.say("good", `Forked ${branch.name} at step ${step} as ${made.name}.`);
      }
    },
  });
}

export async function cancel(session: Session): Promise<void> {
  const branch = await selectedBranch(session);
  if (isEnded(branch.status)) throw refuse(`${branch.name} has already ended.`);
  session.form = new Form({
    title: `Cancel ${branch.name}?`,
    hints: { "y enter": "cancel it", esc: "keep it" },
    labels: ["y/n"],
    notes: note("A cancelled branch never runs again. Its children stop too; its forks go on."),
    async submit([reply = ""]) {
      if (!/^y/i.test(reply)) return session.say("faint", `Kept ${branch.name}.`);
      await session.client.cancel(branch.branchId);
      session.say("good", `Cancelled ${branch.name}.`);
    },
  });
}

export async function resume(session: Session): Promise<void> {
  const { client } = session;
  const branch = await selectedBranch(session);
  const carryOn = async (cap: { maxCostUsd?: number; maxTokens?: number }): Promise<void> => {
    const next = await client.resume(branch.branchId, cap);
    if (isEnded(next.status)) throw refuse(`${branch.name} is ${next.status}. Fork it with f to run on from a step.`);
    await session.openRun(next.runId);
    await session.showBranch(next.branchId);
    session.say("good", `Resumed ${next.name}.`);
  };
  const blockers = await client.blockers(branch.branchId);
  if (blockers.some(({ waiting }) => waiting?.reason === "answer")) return answer(session);
  if (!blockers.some(({ waiting }) => waiting?.reason === "spend_cap")) return carryOn({});
  const run = await client.run(branch.runId);
  session.form = new Form({
    title: `Raise the cap of ${run.name}`,
    hints: { enter: "resume", "↑↓": "field", esc: "give up" },
    labels: ["max cost, USD", "max tokens"],
    notes: facts({
      cost: `$${run.spentCostUsd.toFixed(2)} spent, cap ${run.maxCostUsd ?? "none"}`,
      tokens: `${run.spentTokens} spent, cap ${run.maxTokens ?? "none"}`,
    }),
    submit: async ([cost, tokens]) =>
      carryOn({
        ...(cost && { maxCostUsd: amount(cost) }),
        ...(tokens && { maxTokens: wholeNumber(0)(tokens) }),
      }),
  });
}

export async function answer(session: Session): Promise<void> {
  const selected = await selectedBranch(session);
  const blockers = await session.client.blockers(selected.branchId);
  const branch = blockers.find(({ waiting }) => waiting?.reason === "answer");
  const request = branch?.waiting?.requests[0];
  if (!branch || !request) throw refuse(`${selected.name} is not waiting for an answer.`);
  session.form = new Form({
    title: `Answer ${branch.name}`,
    hints: { enter: "answer", esc: "give up" },
    labels: ["answer"],
    notes: [...note("JSON if it parses, else text."), ...heading(request.id), ...valueLines(request.value)],
    async submit([text = ""]) {
      if (text === "") throw refuse('Type an answer first. An empty text is "".');
      await session.client.answer(branch.branchId, jsonOrText(text), { id: request.id });
      session.say("good", `Answered ${branch.name}.`);
    },
  });
}

export function search(session: Session): void {
  const { list } = session;
  const narrow = (text: string): Promise<void> => {
    list.search = text;
    return session.refresh();
  };
  session.form = new Form({
    title: "Search",
    hints: { enter: "keep", esc: "clear" },
    labels: ["/"],
    initial: list.search,
    onChange: narrow,
    onCancel: () => narrow(""),
    submit: ([text = ""]) => narrow(text),
  });
}

export async function kill(session: Session): Promise<void> {
  if (!session.options.chaos) throw refuse("Killing workers is off. Start with META_HARNESS_CHAOS=1 to allow it.");
  const { worker } = session.target;
  if (!worker) throw refuse("Select a running branch, or a worker.");
  await killWorker(session.client, worker);
  session.say("amber", `Sent SIGKILL to ${worker}. Its branches are taken over when their leases run out.`);
}

/** For one run alone, so that it does not wake a paid search that someone interrupted. */
export function startWorker(session: Session): void {
  const { run } = session;
  if (!run) throw refuse("Pick a run first.");
  session.options.processes.start("--run", run.runId);
  session.workerStartedAt = Date.now();
  session.say("good", `Starting a worker for ${run.name}. It stops when you quit.`);
}
