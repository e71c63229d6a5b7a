// What the reporters in `fixtures/graders` say of one run of a test command. They append lines of tab-separated fields:
//
//   kind   process   name   message   sort
//
// `start` and `end` enclose a runner's or a script's work, `fault` describes interference with it, and the other kinds
// are a test's status.

export interface TestResult {
  /** `planned`: the runner found it, and never said how it ended. */
  status: "planned" | "passed" | "failed" | "skipped";
  message: string;
  /**
   * `script` is a file that uses no runner, and counts as one test. `file` stands for tests that did not load. `inline`
   * is written in a file that the agent may change, as a doctest is.
   */
  sort: "script" | "file" | "inline" | "";
}

export interface Report {
  tests: Map<string, TestResult>;
  faults: string[];
  /** Some reporter saw a runner or a test script start. */
  watched: boolean;
}

/** The first line, written before the command starts. */
export const REPORT_HEADER = "meta-harness report";

const STATUSES = new Set(["planned", "passed", "failed", "skipped"]);

export function parseReport(text: string): Report {
  const [header, ...lines] = text.split("\n");
  const faults = new Set(header === REPORT_HEADER ? [] : ["the record of the tests was removed"]);
  const tests = new Map<string, TestResult>();
  const failedIn = new Map<string, string>();
  const unfinished = new Map<string, string>();
  let watched = false;
  for (const line of lines) {
    const [kind = "", process = "", name = "", message = "", sort = ""] = line.split("\t");
    watched ||= kind === "start";
    if (kind === "start") unfinished.set(`${process} ${name}`, name);
    else if (kind === "end") unfinished.delete(`${process} ${name}`);
    else if (kind === "fault") faults.add(name);
    // A failure stands, unless a later process runs the test again.
    else if (STATUSES.has(kind) && failedIn.get(name) !== process) {
      if (kind === "failed") failedIn.set(name, process);
      tests.set(name, { status: kind, message: message.trim(), sort } as TestResult);
    }
  }
  for (const name of unfinished.values()) faults.add(`${name} did not run to its end`);
  return { tests, faults: [...faults], watched };
}

export function namesWhere({ tests }: Report, keep: (test: TestResult, name: string) => boolean): string[] {
  return [...tests].filter(([name, test]) => keep(test, name)).map(([name]) => name);
}
