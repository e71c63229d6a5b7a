import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";

const STOP_GRACE_MS = 5_000;

export interface WorkerSettings {
  db: string | undefined;
  /** Where they run and keep their temporary files. */
  folder?: string;
  flags?: string[];
}

/** Worker processes that live as long as the TUI. */
export class WorkerProcesses {
  /** Told the last line that a worker wrote before it failed. */
  onFailure: (text: string) => void = () => {};
  private readonly children = new Set<ChildProcess>();
  private stopped = false;

  constructor(private readonly settings: WorkerSettings) {
    process.on("exit", () => {
      for (const child of this.children) child.kill();
    });
  }

  get count(): number {
    return this.children.size;
  }

  start(...flags: string[]): void {
    if (this.stopped) return;
    const { db, folder, flags: shared = [] } = this.settings;
    const child = spawn(process.execPath, [process.argv[1] as string, "worker", ...shared, ...flags], {
      cwd: folder,
      // Not a flag: a URL's password would show in the list of processes.
      env: { ...process.env, META_HARNESS_DB: db, ...(folder && { TMPDIR: folder }) },
      stdio: ["ignore", "ignore", "pipe"],
    });
    let lastWords = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      lastWords = (lastWords + text).slice(-1_000);
    });
    child.on("error", (error) => this.onFailure(error.message));
    child.on("close", (status) => {
      if (status) this.onFailure(lastWords.trim().split("\n").at(-1) || `exit status ${status}`);
    });
    child.on("exit", () => this.children.delete(child));
    if (child.pid) this.children.add(child);
  }

  /** Each worker hands its branches back, unless it takes too long. */
  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all(
      [...this.children].map(async (child) => {
        const deadline = setTimeout(() => child.kill("SIGKILL"), STOP_GRACE_MS);
        child.kill();
        await once(child, "exit");
        clearTimeout(deadline);
      }),
    );
  }
}
