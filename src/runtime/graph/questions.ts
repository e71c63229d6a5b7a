// The interrupts and breakpoints that a graph has stopped at, and what their answers do.
import { MetaHarnessError } from "../../base/errors.ts";
import type { ClaimedBranch } from "../claimed-branch.ts";
import type { Need } from "../needs.ts";
import { applyUpdates, replyIn, stopId } from "./answers.ts";
import type { BranchThread, Question } from "./branch-thread.ts";
import type { Values } from "./graph-state.ts";
import { breakpoints, type Topology } from "./topology.ts";

export class Questions {
  constructor(
    private readonly branch: ClaimedBranch,
    private readonly thread: BranchThread,
    private readonly topology: Topology,
  ) {}

  get isAtBreakpoint(): boolean {
    return this.breakpoints().some(({ id }) => !this.branch.answers.has(id));
  }

  open(): Need[] {
    return this.unanswered([...this.thread.questions(), ...this.breakpoints()]);
  }

  /** A stop without an id, such as a `NodeInterrupt`, takes no value and asks anew each time it is met. */
  unanswered(questions: readonly Question[]): Need[] {
    const { answers } = this.branch;
    let count = 0;
    const freshId = (): string => {
      do count++;
      while (answers.has(stopId(count)));
      return stopId(count);
    };
    return questions
      .filter(({ id }) => id === undefined || !answers.has(id))
      .map(({ id = freshId(), value }) => ({ reason: "answer", id, value }));
  }

  /** Applies the answers' updates, and throws if a breakpoint was declined. Gives the values for interrupts, by id. */
  takeAnswers(): Values {
    const { branch, thread } = this;
    const { answers } = branch;
    const asked = thread.questions();
    const interrupts = asked.flatMap(({ id }) => (id !== undefined && answers.has(id) ? [id] : []));
    const stops = this.breakpoints().map(({ id }) => id);
    if (asked.some(({ id }) => id === undefined)) for (let n = 1; answers.has(stopId(n)); n++) stops.push(stopId(n));
    const declined = stops.filter((id) => this.isDeclined(id) && !thread.state.isSettled(id));
    if (declined.length > 0) {
      for (const id of declined) thread.state.settle(id);
      branch.savesOnFailure = true;
      throw new MetaHarnessError(
        "declined",
        `The breakpoint was answered with false, so ${thread.next.join(", ")} did not run. resume asks again.`,
      );
    }
    applyUpdates(thread.state, answers, [...interrupts, ...stops]);
    return Object.fromEntries(interrupts.map((id) => [id, replyIn(answers.get(id)).resume]));
  }

  private isDeclined(id: string): boolean {
    return replyIn(this.branch.answers.get(id)).resume === false;
  }

  /** One that has failed the branch by being declined is asked again, under a new id. */
  private breakpoints(): Required<Question>[] {
    const { state } = this.thread;
    return breakpoints(this.topology, state).map(({ id: first, value }) => {
      let id = first;
      for (let count = 2; this.isDeclined(id) && state.isSettled(id); count++) id = `${first}-${count}`;
      return { id, value };
    });
  }
}
