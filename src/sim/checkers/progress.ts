import type { Lease } from "../../store/operations/commit.ts";
import type { Journal, Violation } from "../journal.ts";
import type { Plan, Program, Task } from "../plan.ts";
import {
  beginOn,
  FIRST_FILES,
  type Files,
  finishOn,
  isBreakpoint,
  MODDED,
  MORE_SALT,
  NEW_CODE,
  PASSING_FAILURE,
  parseResult,
  STEP_DONE,
  tagOf,
  UPDATED,
} from "../workloads/values.ts";
import type { KnownBranch, Ledger, Transaction } from "./ledger.ts";
import { type DoneStep, expectedResult } from "./results.ts";

/** What a branch has committed or inherited. It is replaced, never changed. */
interface Standing {
  program: string;
  salt: string;
  /** How many breakpoints have been answered. */
  approvals: number;
  /** A failing branch logs the events of steps whose results it may not keep: those are `doubtful`. */
  steps: ReadonlyMap<string, DoneStep & { doubtful: boolean }>;
  files: ReadonlyMap<string, string>;
}

const keyOf = ({ branchId, fence }: Omit<Lease, "runId">): string => `${branchId}:${fence}`;

/** I1, I3 and I8: follows which steps each branch has committed, and so what its files and its result must be. */
export class Progress {
  /** The branches whose move to new code has been confirmed. */
  readonly moved = new Set<string>();
  /** The answers that come with an update, by branch and question. */
  readonly updatingAnswers = new Set<string>();
  private readonly ofBranch = new Map<string, Standing>();
  private readonly atCheckpoint = new Map<string, Standing>();
  private readonly atClaim = new Map<string, { standing: Standing; files?: Map<string, string> }>();

  constructor(
    private readonly plan: Plan,
    private readonly ledger: Ledger,
    private readonly journal: Journal,
  ) {}

  programAt(checkpointId: string): Program {
    return this.programOf(this.atCheckpoint.get(checkpointId) as Standing);
  }

  check({ events }: Transaction): void {
    for (const [index, { branch, type, data, checkpoint_id }] of events.entries()) {
      if (type === "claimed") this.claimed(branch);
      else if (type === "checkpoint") this.checkpointed(branch, checkpoint_id as string);
      else if (type === "answered") this.answered(branch, JSON.parse(data).id);
      else if (type === "completed") this.checkResult(branch);
      else if (type === "failed") this.checkFailure(branch);
      else if (type === STEP_DONE) {
        const next = events.slice(index).find((later) => later.type === "checkpoint" || later.type === "failed");
        this.stepDone(branch, JSON.parse(data), next?.type === "failed");
      }
    }
  }

  checkStart(lease: Lease, task: Task): void {
    if (this.atClaim.get(keyOf(lease))?.standing.steps.get(task.key)?.doubtful !== false) return;
    const branch = this.ledger.branch(lease.branchId);
    this.violate("I1", branch, `started ${task.key} under fence ${lease.fence}, claimed after that step's commit`);
  }

  checkCode(lease: Lease, loaded: string | undefined): void {
    const branch = this.ledger.branch(lease.branchId);
    if (!this.moved.has(branch.id) || branch.status !== "running" || branch.fence !== lease.fence) return;
    if (loaded === NEW_CODE) this.journal.mark("step_ran_on_new_code");
    else this.violate("I3", branch, "ran a step on its old code, after it was moved");
  }

  checkApproved(lease: Lease, stage: number): void {
    const branch = this.ledger.branch(lease.branchId);
    if (this.standingOf(branch).approvals > stage) this.journal.mark("breakpoint_passed");
    else this.violate("I3", branch, `passed the breakpoint before stage ${stage}, which nobody had answered`);
  }

  /** Gives the lease's expected files, for the step to change as it changes the real ones. */
  checkFiles(lease: Lease, actual: Files & { names(): string[] }): Files {
    const claim = this.atClaim.get(keyOf(lease)) as NonNullable<ReturnType<typeof this.atClaim.get>>;
    if (!claim.files && claim.standing.steps.size > 0) this.journal.mark("workspace_restored_mid_run");
    claim.files ??= new Map(claim.standing.files);
    for (const name of new Set([...actual.names(), ...claim.files.keys()])) {
      const [found = "missing", expected = "missing"] = [actual.get(name), claim.files.get(name)];
      if (found === expected) continue;
      this.violate("I8", this.ledger.branch(lease.branchId), `found the file ${name} "${found}", not "${expected}"`);
    }
    return claim.files;
  }

  private claimed(branch: KnownBranch): void {
    const standing = this.standingOf(branch);
    this.atClaim.set(keyOf({ branchId: branch.id, fence: branch.fence }), { standing });
    const { graph } = this.programOf(standing);
    if (!graph) return;
    if (standing.steps.size > 0 && (graph === "send" || graph === "functional"))
      this.journal.mark(`${graph}_resumed_mid_run`);
    if (branch.kind === "fork" && branch.fence === 1) this.journal.mark("graph_forked");
    else if (standing.steps.size > 0) this.journal.mark("graph_resumed_mid_run");
  }

  private answered(branch: KnownBranch, id: string): void {
    if (!isBreakpoint(id)) return;
    const { salt, approvals, ...standing } = this.standingOf(branch);
    const updates = this.updatingAnswers.has(branch.id + id);
    if (updates) this.journal.mark("answer_with_update");
    this.ofBranch.set(branch.id, { ...standing, approvals: approvals + 1, salt: updates ? salt + MORE_SALT : salt });
  }

  private checkpointed(branch: KnownBranch, checkpointId: string): void {
    this.atCheckpoint.set(checkpointId, this.standingOf(branch));
  }

  private stepDone(branch: KnownBranch, key: string, doubtful: boolean): void {
    const standing = this.standingOf(branch);
    const program = this.programOf(standing);
    if (standing.steps.get(key)?.doubtful === false) this.violate("I1", branch, `committed ${key} twice`);
    // Without a checkpoint there is no snapshot, so the step must run again.
    if (doubtful && program.workspace) return;
    const by = tagOf(branch.scope);
    const files = new Map(standing.files);
    const task = program.stages.flat().find((candidate) => candidate.key === key) as Task;
    if (program.workspace) for (const change of [beginOn, finishOn]) change(files, task, by);
    const steps = new Map(standing.steps).set(key, { by, salt: standing.salt, doubtful });
    this.ofBranch.set(branch.id, { ...standing, steps, files });
  }

  private checkResult(branch: KnownBranch): void {
    const { program, steps } = this.standingOf(branch);
    const expected = expectedResult(this.plan, program, (key) => steps.get(key));
    const { digest, writers } = parseResult(branch.result ?? "");
    if (digest !== expected.digest) {
      this.violate("I3", branch, `ended with ${digest || branch.result}; without faults it gives ${expected.digest}`);
    } else if (writers !== expected.writers) {
      this.violate("I4", branch, `ended with results written by ${writers}, not by ${expected.writers}`);
    }
  }

  private checkFailure(branch: KnownBranch): void {
    const error = branch.error ?? "";
    const cancelled = [...this.ledger.branches.values()].filter(({ status }) => status === "cancelled");
    if (PASSING_FAILURE.test(error) || cancelled.some(({ id }) => error.includes(`Child ${id} `))) return;
    this.violate("I3", branch, `failed with ${error}`);
  }

  private standingOf(branch: KnownBranch): Standing {
    const standing = this.ofBranch.get(branch.id) ?? this.startOf(branch);
    this.ofBranch.set(branch.id, standing);
    return standing;
  }

  private startOf({ id, kind, name, scope, base_id, predecessor_id }: KnownBranch): Standing {
    if (kind === "successor" && scope !== id) return this.standingOf(this.ledger.branch(predecessor_id as string));
    const base = this.atCheckpoint.get(base_id ?? "");
    if (base && kind === "fork" && name.startsWith(UPDATED)) {
      return { ...this.chosenAgain(base), salt: base.salt + MORE_SALT };
    }
    if (base && kind === "fork" && name.startsWith(MODDED) && this.isBuiltinFanOut(base)) {
      return { ...this.chosenAgain(base), salt: name };
    }
    if (base && kind !== "successor") return name.startsWith(MODDED) ? { ...base, salt: name } : base;
    // A new turn keeps the files of the one before, and none of its steps.
    return {
      program: name,
      salt: name,
      approvals: 0,
      steps: new Map(),
      files: base?.files ?? new Map(Object.entries(FIRST_FILES)),
    };
  }

  /** A mod has a built-in's edges choose again, unlike a user's graph's, and each `Send` is then a new task. */
  private isBuiltinFanOut(standing: Standing): boolean {
    const isUserCode = this.plan.runs.some(({ program, moves }) => moves && program === standing.program);
    return this.programOf(standing).graph === "send" && !isUserCode;
  }

  /** Once the edges choose again, as after an update, the finished steps of a stage under way may run once more. */
  private chosenAgain(base: Standing): Standing {
    const steps = new Map(base.steps);
    const stage = this.programOf(base).stages.findLast((tasks) => tasks.some(({ key }) => steps.has(key)));
    for (const { key } of stage ?? []) {
      const done = steps.get(key);
      if (done) steps.set(key, { ...done, doubtful: true });
    }
    return { ...base, steps };
  }

  private programOf({ program }: Standing): Program {
    return this.plan.programs[program] as Program;
  }

  private violate(invariant: Violation["invariant"], { label }: KnownBranch, what: string): void {
    this.journal.violate(invariant, `${label} ${what}.`, label);
  }
}
