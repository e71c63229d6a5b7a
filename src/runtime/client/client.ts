import { InputError } from "../../base/errors.ts";
import type { Blobs } from "../../store/blobs.ts";
import { type BlobRow, writeBlobs } from "../../store/operations/blobs.ts";
import {
  answer,
  type Code,
  cancel,
  fork,
  liveInLine,
  moveToCode,
  type NewFork,
  queueTurn,
  type Resume,
  resume,
} from "../../store/operations/control.ts";
import { changeItem, itemChange } from "../../store/operations/items.ts";
import { openRequests } from "../../store/operations/look.ts";
import { heldUpBy } from "../../store/operations/progress.ts";
import { checkpointAt, resolveBranch, resolveCheckpoint } from "../../store/operations/resolve.ts";
import { type BranchRow, branchRow, tipOf } from "../../store/operations/rows.ts";
import { addBlobs, type FinishedBranch, importRun, startRun } from "../../store/operations/start.ts";
import { loadState } from "../../store/operations/state.ts";
import { type Branch, isEnded, type Run } from "../../store/records.ts";
import { RunBlobs } from "../../store/run-blobs.ts";
import { type Patience, Store } from "../../store/store.ts";
import { Packer } from "../../store/values/pack.ts";
import { StateTree } from "../../store/values/state-tree.ts";
import type {
  AnswerOptions,
  CodeRef,
  Control,
  Draft,
  ForkRequest,
  ResumeRequest,
  StartRequest,
} from "../client-api.ts";
import {
  asName,
  builtinRef,
  checkName,
  define,
  findBuiltin,
  inheritanceFrom,
  packInput,
  specOf,
} from "../definition.ts";
import { checkAnswer, isStopId, looksLikeCommand } from "../graph/answers.ts";
import { GraphState } from "../graph/graph-state.ts";
import { isGraph } from "../mods.ts";
import type { ClientPorts } from "../ports.ts";
import { changesTo } from "./changes.ts";
import { StoreReader } from "./reader.ts";

export const MAX_FORKS = 1_000;
const PATIENCE: Patience = { forMs: 60_000 };

/** With the whole id: six digits of it would clash after a few thousand runs. */
const defaultName = (workflow: string, runId: string): string =>
  `${
    workflow
      .replace(/^.*\/|\.[cm]?[jt]sx?\b/g, "")
      .replace(/\W+/g, "-")
      .replace(/^-/, "")
      .slice(0, 40) || "run"
  }-${runId}`;

/** Only LangGraph's hashes can be shortened: a late answer to `approve` must not go to `approve#2`. */
const fits = (requestId: string, given: string | undefined): boolean =>
  given === undefined || (/^[0-9a-f]{32}$/.test(requestId) && requestId.startsWith(given));

const streamed = ({ streamModes }: Pick<StartRequest, "streamModes">): object => (streamModes ? { streamModes } : {});

function codeFor(branch: BranchRow, workflow: CodeRef): Code {
  const spec = specOf(branch);
  if ("builtin" in spec.workflow) {
    throw new InputError(
      "not_user_code",
      `Branch ${branch.id} runs the built-in ${branch.workflow}, whose code cannot be replaced.`,
    );
  }
  const { workflow: label, needs, spec: text } = define({ ...spec, workflow }, branch.input);
  return { workflow: label, needs, spec: text };
}

/** Everything that changes the store from outside a worker. Ids are made before each write, which makes a retry harmless. */
export class Client extends StoreReader implements Control {
  private readonly additions = new Map<string, RunBlobs>();

  constructor(
    private readonly ports: ClientPorts,
    patience: Partial<Patience> = {},
  ) {
    super(new Store(ports.database, ports.clock, { ...PATIENCE, ...patience }), ports.clock);
  }

  draft(): Draft & { blobs: RunBlobs } {
    const runId = this.ports.random.id();
    return { runId, blobs: new RunBlobs(this.store, runId, (blobs) => this.store.write(writeBlobs, runId, blobs)) };
  }

  blobsFor(runId: string): Blobs {
    return {
      put: (bytes) => this.additionsTo(runId).put(bytes),
      get: (hashes) => (this.additions.get(runId) ?? this.blobsOf(runId)).get(hashes),
    };
  }

  async start(request: StartRequest): Promise<Branch> {
    const { input, config = {}, workspace, sandbox, stepTimeoutMs, fresh, maxRunning, maxCostUsd, maxTokens } = request;
    const { runId: id, blobs } = (request.draft ?? this.draft()) as ReturnType<Client["draft"]>;
    const workflow =
      typeof request.workflow === "string" ? builtinRef(this.ports.builtins, request.workflow) : request.workflow;
    const rootId = this.ports.random.id();
    const spec = { workflow, turn: rootId, inherits: [], workspace, sandbox, stepTimeoutMs };
    const root = define(spec, packInput(blobs.packer, { input, config, ...streamed(request) }));
    const name = request.runName ?? defaultName(root.workflow, id);
    checkName(name, "run name");
    const run = { id, name, fresh, thread: request.thread, maxRunning, maxCostUsd, maxTokens, rootId, root };
    await blobs.saveWith((rows) => this.store.write(startRun, { ...run, blobs: rows }));
    return this.branchById(rootId);
  }

  async nextTurn(thread: string, request: Parameters<Control["nextTurn"]>[1]): Promise<Branch> {
    const last = await this.newestOf(thread);
    if (!last.forkable)
      throw new InputError("not_a_thread", `Branch ${last.id} has no state that a turn could go on from.`);
    if (request.workflow && "builtin" in specOf(last).workflow) {
      throw new InputError(
        "not_a_thread",
        `${JSON.stringify(last.name)} is a run of the built-in ${last.workflow}. Give the thread another name.`,
      );
    }
    const id = this.ports.random.id();
    const spec = { ...specOf(last), turn: id, inherits: [], ...(request.workflow && { workflow: request.workflow }) };
    const config = request.config ?? (await this.inputOf(last)).config;
    const blobs = this.additionsTo(last.run_id);
    const definition = define(spec, packInput(blobs.packer, { input: request.input, config, ...streamed(request) }));
    await this.save(last.run_id, blobs, (rows) => this.store.write(queueTurn, last, id, definition, rows));
    return this.branchById(id);
  }

  async fork(checkpoint: string, request: ForkRequest = {}): Promise<Branch[]> {
    const { count = 1, name } = request;
    if (!Number.isInteger(count) || count < 1 || count > MAX_FORKS) {
      throw new InputError("bad_count", `Fork from 1 to ${MAX_FORKS} branches at a time.`);
    }
    if (name !== undefined) checkName(name, "fork name");
    const source = await this.store.read(resolveCheckpoint, checkpoint);
    const parent = await this.store.read(branchRow, source.branch_id);
    if (!parent.forkable) {
      throw new InputError(
        "not_forkable",
        `Branch ${parent.id} changes files that a snapshot does not hold, so it cannot be forked.`,
      );
    }
    const spec = { ...specOf(parent), inherits: inheritanceFrom(parent, source.step) };
    if (request.workflow && "builtin" in spec.workflow) {
      throw new InputError(
        "not_user_code",
        `Branch ${parent.id} runs the built-in ${parent.workflow}, whose code a fork cannot replace.`,
      );
    }
    const builtin = findBuiltin(this.ports.builtins, spec.workflow);
    const blobs = this.additionsTo(parent.run_id);
    const changes = await changesTo(this.store, source, request, { packer: blobs.packer, builtin });
    const definition = define({ ...spec, workflow: request.workflow ?? spec.workflow }, parent.input);
    const forks = Array.from({ length: count }, (_, index): NewFork => {
      const id = this.ports.random.id();
      const numbered = count > 1 ? `${name}-${index + 1}` : name;
      const origin = { parent_id: parent.id, parent_checkpoint_id: source.id, base: source };
      return {
        branch: { ...definition, ...origin, id, kind: "fork", name: (name && numbered) ?? `fork-${id}` },
        changes: changes && { ...changes, id: this.ports.random.id() },
      };
    });
    await this.save(parent.run_id, blobs, (rows) => this.store.write(fork, parent.run_id, forks, rows));
    const made: Branch[] = [];
    for (const { branch } of forks) made.push(await this.branchById(branch.id));
    return made;
  }

  async resume(reference: string, request: ResumeRequest = {}): Promise<Branch> {
    const named = await this.store.read(resolveBranch, reference);
    const branch = isEnded(named.status) ? await this.store.read(tipOf, named.line_id) : named;
    const blobs = this.additionsTo(branch.run_id);
    const restart = await this.restartOf(branch, request, blobs);
    const cap = { maxCostUsd: request.maxCostUsd, maxTokens: request.maxTokens };
    const code = request.workflow && codeFor(branch, request.workflow);
    if (code && !restart && branch.status === "completed") {
      throw new InputError("already_ended", `Branch ${branch.id} has completed. Try new code with fork --workflow.`);
    }
    if (request.workflow && !isEnded(branch.status)) await this.move(branch, request.workflow);
    const change = { branch, cap, restart, code, successorId: this.ports.random.id() };
    return this.status(
      await this.save(branch.run_id, blobs, (rows) => this.store.write(resume, { ...change, blobs: rows })),
    );
  }

  /** Puts the live branches of a line on new code, which must be in the run's blobs. It wakes none of them. */
  async move(branch: BranchRow, workflow: CodeRef): Promise<void> {
    const { run_id } = branch;
    // The branch stays as the caller saw it, so that the move is refused if it has gone on or ended since.
    const others = (await this.store.read(liveInLine, branch.line_id)).filter(({ id }) => id !== branch.id);
    const moves = [branch, ...others].map((seen) => ({ seen, code: codeFor(seen, workflow) }));
    await this.save(run_id, this.additionsTo(run_id), (rows) => this.store.write(moveToCode, run_id, moves, rows));
  }

  async cancel(reference: string): Promise<Branch> {
    const { id, run_id, byRun } = await this.store.read(resolveBranch, reference);
    await this.store.write(cancel, run_id, id, byRun);
    return this.branchById(id);
  }

  async answer(reference: string, value: unknown, { id, update }: AnswerOptions = {}): Promise<Branch> {
    const named = await this.store.read(resolveBranch, reference);
    const { branch, requestId } = await this.findQuestion(named, id);
    const blobs = this.additionsTo(branch.run_id);
    const given = { runId: branch.run_id, branchId: branch.id, requestId, token: this.ports.random.id() };
    const packed = blobs.packer.text(await this.checkedAnswer(branch, requestId, value, update), "the answer");
    await this.save(branch.run_id, blobs, (rows) => this.store.write(answer, { ...given, value: packed, blobs: rows }));
    return this.branchById(named.id);
  }

  async importRun(request: Parameters<Control["importRun"]>[0]): Promise<Run> {
    const { runId: id, blobs } = (request.draft ?? this.draft()) as ReturnType<Client["draft"]>;
    const name = request.runName ?? defaultName("import", id);
    checkName(name, "run name");
    const { packer } = blobs;
    const children: FinishedBranch[] = [];
    for await (const branch of request.branches) {
      const events = branch.events.map(({ type, data }) => ({ type, data: packer.text(data, `the event ${type}`) }));
      children.push({
        id: this.ports.random.id(),
        name: asName(branch.name),
        result: packer.text(branch.result, "result"),
        events,
      });
      await blobs.spillIfFull();
    }
    const rootId = this.ports.random.id();
    const spec = { workflow: { builtin: "import", version: 1 }, turn: rootId, inherits: [], restartsWhole: true };
    const root = define(spec, packInput(packer, { input: null, config: {} }));
    const result = packer.text(request.result, "result");
    await blobs.saveWith((rows) =>
      this.store.write(importRun, { id, name, rootId, root, blobs: rows }, result, children),
    );
    return this.run(id);
  }

  putItem(namespace: readonly string[], key: string, value: unknown): Promise<void> {
    return this.store.write(changeItem, itemChange(namespace, key, value));
  }

  async settled(reference: string, signal?: AbortSignal): Promise<Branch> {
    const { id, run_id } = await this.store.read(resolveBranch, reference);
    for await (const _ of this.changes(run_id, signal)) {
      const { branch, moving } = await this.store.read(heldUpBy, id);
      if (!moving) return this.toBranch(branch);
    }
    return this.branchById(id);
  }

  private async branchById(id: string): Promise<Branch> {
    return this.toBranch(await this.store.read(branchRow, id));
  }

  private async newestOf(reference: string): Promise<BranchRow> {
    return this.store.read(tipOf, (await this.store.read(resolveBranch, reference)).line_id);
  }

  private async restartOf(
    branch: BranchRow,
    { mods = {}, fromStep }: ResumeRequest,
    blobs: RunBlobs,
  ): Promise<Resume["restart"]> {
    if (Object.keys(mods).length === 0 && fromStep === undefined) return undefined;
    if (!isEnded(branch.status)) {
      throw new InputError(
        "still_live",
        `Branch ${branch.id} has not ended, so its state cannot change. Resume it as it is first, or fork it with --mod.`,
      );
    }
    const base = await this.store.read(checkpointAt, branch, fromStep ?? branch.head_step ?? 0);
    const builtin = findBuiltin(this.ports.builtins, specOf(branch).workflow);
    const changes = await changesTo(this.store, base, { mods }, { packer: blobs.packer, builtin });
    return { base, changes: changes && { ...changes, id: this.ports.random.id() } };
  }

  private async checkedAnswer(branch: BranchRow, id: string, value: unknown, update: unknown): Promise<unknown> {
    const answer = update === undefined ? value : { resume: value, update };
    if (!isStopId(id) && !looksLikeCommand(answer)) return answer;
    const tree = await this.stateOf(branch);
    if (isGraph(tree) && "code" in specOf(branch).workflow) return checkAnswer(new GraphState(tree), id, answer);
    if (update !== undefined || (isGraph(tree) && looksLikeCommand(answer))) {
      throw new InputError(
        "bad_update",
        "Only a LangGraph graph of your own takes an update with an answer. Use fork --mod.",
      );
    }
    return isGraph(tree) ? checkAnswer(new GraphState(tree), id, answer) : answer;
  }

  /** At the branch's head. */
  async stateOf(branch: BranchRow): Promise<StateTree> {
    return new StateTree(new Packer(String), await this.store.read(loadState, branch.run_id, branch.head_id));
  }

  /** The question may be the branch's own, or that of a child or an earlier turn that holds it up. */
  private async findQuestion(
    named: BranchRow,
    id: string | undefined,
  ): Promise<{ branch: BranchRow; requestId: string }> {
    const open: { branch: BranchRow; requestId: string }[] = [];
    const { blockers } = await this.store.read(heldUpBy, named.id);
    for (const branch of [named, ...blockers.filter((row) => row.id !== named.id)]) {
      const requests = (await this.store.read(openRequests, branch)).filter(({ reason }) => reason === "answer");
      open.push(...requests.map((request) => ({ branch, requestId: request.id })));
    }
    const exact = open.filter(({ requestId }) => requestId === id);
    const matches = exact.length > 0 ? exact : open.filter(({ requestId }) => fits(requestId, id));
    const own = matches.filter(({ branch }) => branch === named);
    const [match, other] = own.length > 0 ? own : matches;
    if (match && !other) return match;
    const listed = open
      .slice(0, 10)
      .map(({ branch, requestId }) => (branch === named ? requestId : `${requestId} (branch ${branch.id})`));
    if (match)
      throw new InputError("ambiguous_request", `Several questions are open. Choose with --id: ${listed.join(", ")}.`);
    const instead = open.length > 0 ? `The open ones are: ${listed.join(", ")}.` : "It may have been answered already.";
    const which = id === undefined ? "" : ` ${JSON.stringify(id)}`;
    throw new InputError(
      "unknown_request",
      `Branch ${named.id} is ${named.status} and has no open question${which}. ${instead}`,
    );
  }

  private additionsTo(runId: string): RunBlobs {
    let blobs = this.additions.get(runId);
    if (!blobs) {
      blobs = new RunBlobs(this.store, runId, (rows) => this.store.write(addBlobs, runId, rows));
      this.additions.set(runId, blobs);
    }
    return blobs;
  }

  private async save<Result>(
    runId: string,
    blobs: RunBlobs,
    write: (rows: BlobRow[]) => Promise<Result>,
  ): Promise<Result> {
    const result = await blobs.saveWith(write);
    if (blobs.isSaved && this.additions.get(runId) === blobs) this.additions.delete(runId);
    return result;
  }
}
