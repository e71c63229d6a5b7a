import { isDeltaSnapshot } from "@langchain/langgraph-checkpoint";
import { withoutSecrets } from "../../base/secrets.ts";
import { GRAPH_CHECKPOINT, type GraphCheckpointName } from "../../store/operations/thread-history.ts";
import type { ClaimedBranch } from "../claimed-branch.ts";
import {
  GraphState,
  nextNodes,
  nodePathOf,
  ROOT,
  type Saved,
  type Stops,
  type TaskWrites,
  type Values,
} from "./graph-state.ts";
import { ERROR, HANDLED_ERROR, INTERRUPT, NO_WRITES, START } from "./internals.ts";

/** An interrupt or breakpoint. A `NodeInterrupt` has no id. */
export interface Question {
  id?: string;
  value: unknown;
}

export interface FinishedTask extends TaskWrites {
  namespace: string;
  /** The checkpoint that it ran from. */
  id: string;
  taskId: string;
}

export interface ThreadOptions {
  /** Keeps earlier checkpoints in the state too, for LangGraph's own `list`. A worker does not: its history is the branch's. */
  keepsHistory?: boolean;
  /** The functional API runs the user's code straight from the input checkpoint. */
  commitsInput?: boolean;
  /** For a served turn, whose every checkpoint the API shows: it is named in the log, and gets this metadata. */
  served?: Values;
  /**
   * Awaited by `put` in place of its commit, so that LangGraph prepares the next step meanwhile. Whoever sets it must
   * hold that step's code back until `committed`.
   */
  whileSaving?(): Promise<void>;
  stopsAt?(namespace: string, saved: Pick<Saved, "next" | "wrote">): Stops | undefined;
  /** The task's writes are now part of the next commit. */
  onTaskSaved?(taskId: string): void;
  onProgress?(next: readonly string[]): void;
}

const writesTo = ({ writes }: TaskWrites, channel: string): boolean => writes.some((write) => write[1] === channel);
const hasOutput = ({ writes }: TaskWrites): boolean => writes.some((write) => write[0] >= 0);

/** Decides when what LangGraph saves is committed to its branch. */
export class BranchThread {
  readonly state: GraphState;
  /** Writes that the next checkpoint may absorb before they are ever stored. */
  private fresh: FinishedTask[] = [];
  /** Saved only when the branch goes to wait, so that a subgraph's question and its parent's copy never disagree. */
  private interrupted: FinishedTask[] = [];
  private saving: Promise<void> = Promise.resolve();
  private cancelSave: (() => void) | undefined;
  private failing = false;

  constructor(
    private readonly branch: ClaimedBranch,
    private readonly options: ThreadOptions,
  ) {
    this.state = new GraphState(branch.state, branch.row.scope);
  }

  /** The nodes to run next, as `outer/inner` inside a subgraph. */
  get next(): string[] {
    return this.nextIn(this.state.activeNamespaces()[0] ?? ROOT);
  }

  async put(namespace: string, given: Omit<Saved, "next" | "wrote">, values: Values): Promise<void> {
    const { branch, options } = this;
    branch.signal.throwIfAborted();
    const { next, wrote } = this.wholly(() => this.record(namespace, given, values));
    const shown = this.nextIn(namespace);
    options.onProgress?.(shown);
    const isInput =
      next[0] === START && !options.keepsHistory && !options.served && !(options.commitsInput && namespace === ROOT);
    if (isInput || (branch.hasWorkspace && !this.isQuiet(given))) return;
    const label = given.metadata.source === "update" ? "update" : qualified(namespace, wrote).join(", ");
    if (options.served) {
      const name: GraphCheckpointName = { namespace, id: given.id, parent_id: given.parentId ?? null };
      branch.absorb({ events: [{ type: GRAPH_CHECKPOINT, data: JSON.stringify(name) }], children: [] });
    }
    this.saving = branch.checkpoint(label.replaceAll(START, "start") || "start", shown);
    // A reader must not be sent a checkpoint that a crash could undo, and a snapshot needs the state to stand still.
    if (!options.whileSaving || branch.stream || branch.hasWorkspace) return this.saving;
    this.saving.catch((error: unknown) => branch.stop(error));
    return options.whileSaving();
  }

  /** Resolves once all that was sent to be committed has been. */
  committed(): Promise<void> {
    return this.saving;
  }

  /**
   * A value that cannot be stored leaves the state half changed: a node could pass for finished without its output. So
   * the branch stops there, even if a node catches the error, and commits nothing more.
   */
  private wholly<Result>(change: () => Result): Result {
    try {
      return change();
    } catch (error) {
      this.branch.stop(error);
      throw error;
    }
  }

  private record(namespace: string, given: Omit<Saved, "next" | "wrote">, givenValues: Values): Saved {
    const { state, branch, options } = this;
    const values = options.keepsHistory ? givenValues : plainValues(givenValues);
    const keep = options.keepsHistory === true || needsEarlierWrites(given);
    const absorbed = (task: FinishedTask): boolean => !keep && task.namespace === namespace && task.id !== given.id;
    if (options.served) this.keepFinished(namespace, this.fresh.filter(absorbed));
    this.takeFresh(absorbed);
    this.interrupted = this.interrupted.filter((task) => !absorbed(task));
    const wrote =
      given.metadata.source === "update"
        ? (state.saved(namespace)?.wrote ?? [])
        : [...new Set(state.nextOf(namespace))];
    const next = nextNodes(values);
    if (!options.keepsHistory) state.dropFinishedSubgraphs(namespace);
    const stops = options.stopsAt?.(namespace, { next, wrote });
    const saved = {
      ...given,
      metadata: { ...options.served, ...given.metadata },
      next,
      wrote,
      ...(stops && { stops }),
    };
    state.put(namespace, saved, values, keep);
    if (namespace === ROOT) {
      branch.state.set(["turn"], branch.spec.turn);
      this.failing = false;
    }
    return saved;
  }

  async putWrites(task: FinishedTask): Promise<void> {
    if (this.options.keepsHistory) {
      this.state.putWrites(task.namespace, task.id, task.taskId, task);
      return this.branch.savePending();
    }
    // A node that failed after writing some channels, or one that the failure stopped, would pass for finished.
    if (writesTo(task, ERROR) && !writesTo(task, HANDLED_ERROR)) this.failing = true;
    else if (this.failing && writesTo(task, NO_WRITES)) return;
    else if (writesTo(task, INTERRUPT)) this.interrupted.push(task);
    else {
      for (const write of task.writes) if (write[1] === ERROR) write[2] = withoutSecrets(write[2]);
      this.fresh.push(task);
      if (this.branch.hasWorkspace) return;
      this.cancelSave ??= this.branch.around.ports.clock.after(0, () => {
        this.barrier().catch((error: unknown) => this.branch.stop(error));
      });
    }
  }

  /** Resolves once every finished task that can be committed has been. */
  async barrier(): Promise<void> {
    if (this.fresh.length > 0 && !this.branch.hasWorkspace && !this.branch.signal.aborted) {
      this.takeFresh();
      this.saving = this.branch.savePending();
    }
    await this.saving;
  }

  /** Puts what is held back into the state, for the lease's last commit. */
  collect({ withInterrupts }: { withInterrupts: boolean }): void {
    this.takeFresh();
    if (!withInterrupts) return;
    for (const task of this.interrupted.splice(0)) this.state.putWrites(task.namespace, task.id, task.taskId, task);
  }

  /** Interrupts in a subgraph are repeated in the root's task. */
  questions(): Question[] {
    return Object.values(this.state.writes(ROOT))
      .filter((task) => !hasOutput(task))
      .flatMap(({ writes }) =>
        writes.flatMap(([, channel, value]) => (channel === INTERRUPT ? [value].flat() : [])),
      ) as Question[];
  }

  async clear(): Promise<void> {
    for (const area of ["graph", "earlier", "writes", "at"]) this.branch.state.remove([area]);
    await this.branch.checkpoint("cleared", []);
  }

  private keepFinished(namespace: string, tasks: readonly FinishedTask[]): void {
    const finished = this.state.writes(namespace);
    for (const { taskId, path, writes } of tasks) finished[taskId] = { path, writes };
    this.branch.state.set(["finished", namespace], finished);
  }

  private takeFresh(isAbsorbed: (task: FinishedTask) => boolean = () => false): void {
    this.cancelSave?.();
    this.cancelSave = undefined;
    for (const task of this.fresh.splice(0)) {
      if (!isAbsorbed(task)) this.wholly(() => this.state.putWrites(task.namespace, task.id, task.taskId, task));
      this.options.onTaskSaved?.(task.taskId);
    }
  }

  /** A subgraph that has ended still has its own node to finish. */
  private nextIn(namespace: string): string[] {
    const next = this.state.nextOf(namespace);
    return next.length === 0 && namespace !== ROOT ? [nodePathOf(namespace).join("/")] : qualified(namespace, next);
  }

  /** Whether this subgraph is the only thing at work in every graph around it. */
  private isQuiet({ metadata }: Pick<Saved, "metadata">): boolean {
    return Object.keys(metadata.parents ?? {}).every((outer) => {
      const finished = Object.values(this.state.writes(outer)).filter(hasOutput).length;
      return this.state.nextOf(outer).length - finished <= 1 && this.state.nextOf(outer)[0] !== START;
    });
  }
}

const qualified = (namespace: string, nodes: readonly string[]): string[] =>
  nodes.map((node) => (namespace === ROOT ? node : [...nodePathOf(namespace), node].join("/")));

/** A delta channel takes its plain value back, and that is what `show` and `--mod` expect. */
function plainValues(values: Values): Values {
  if (!Object.values(values).some(isDeltaSnapshot)) return values;
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, isDeltaSnapshot(value) ? value.value : value]),
  );
}

/** A delta channel of a subgraph that we could not see ahead is rebuilt from the writes since its last snapshot. */
function needsEarlierWrites({ metadata }: Pick<Saved, "metadata">): boolean {
  const counters = metadata.counters_since_delta_snapshot as
    | Record<string, [updates: number, steps: number]>
    | undefined;
  return counters !== undefined && Object.values(counters).some(([updates]) => updates > 0);
}
