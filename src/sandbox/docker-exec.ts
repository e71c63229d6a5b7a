// One command in a running container.
import type { Duplex, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type Docker from "dockerode";
import { promptly } from "./docker-engine.ts";
import type { Keeper, KeeperReport } from "./docker-keeper.ts";
import { type Ending, Transcript } from "./excerpt.ts";
import type { ExecOptions, ExecResult, RunOptions } from "./sandbox.ts";
import { RUN_COMMAND } from "./subprocess.ts";
import { onDeadline } from "./supervise.ts";

const LOOK_MS = 200;

/** The engine cannot signal a command and tells only its pid on the host, so the command first prints its own. */
const WRAPPER = `echo $$ >&2; cd "$2" || exit; ${RUN_COMMAND}`;

export interface ContainerExecOptions extends ExecOptions {
  user?: string;
  cwd?: string;
}

type Options = ContainerExecOptions & RunOptions;

export class CommandRunner {
  private running = 0;

  constructor(
    private readonly container: Docker.Container,
    private readonly keeper: Keeper,
    /** Whether what a command left in the background goes on after it. */
    private readonly keepsBackground: boolean,
  ) {}

  async run(command: string, options: Options): Promise<ExecResult> {
    options.signal?.throwIfAborted();
    this.running += 1;
    try {
      return await this.follow(command, options);
    } finally {
      this.running -= 1;
    }
  }

  private end(pid: number): Promise<KeeperReport> {
    return this.keeper.ask(this.running === 1 && !this.keepsBackground ? "all" : "session", pid);
  }

  private async start(command: string, options: Options): Promise<[Docker.Exec, Duplex]> {
    const stdin = options.stdin !== undefined || options.streams !== undefined;
    const exec = await promptly(
      this.container.exec({
        Cmd: ["sh", "-c", WRAPPER, "sh", command, options.cwd ?? "/"],
        Env: Object.entries(options.env ?? {}).map(([name, value]) => `${name}=${value}`),
        User: options.user,
        WorkingDir: "/",
        AttachStdin: stdin,
        AttachStdout: true,
        AttachStderr: true,
      }),
    );
    const stream = await promptly(exec.start({ hijack: true, stdin }));
    stream.on("error", () => {});
    if (options.streams) options.streams.stdin.pipe(stream);
    else if (stdin) stream.end(options.stdin);
    return [exec, stream];
  }

  private async follow(command: string, options: Options): Promise<ExecResult> {
    const before = await this.keeper.ask("look");
    const exceededIn = (now: KeeperReport): Ending["exceeded"] => {
      if (now.memoryKills > before.memoryKills) return "memory";
      return now.refusedForks > before.refusedForks ? "processes" : undefined;
    };
    const [exec, stream] = await this.start(command, options);

    const transcript = new Transcript(options.maxOutputBytes);
    let pid: number | undefined;
    let stop: Partial<Ending> | undefined;
    let runs = true;
    function deliver(name: "stdout" | "stderr", chunk: Buffer): void {
      transcript[name].write(chunk);
      const copy = options.streams?.[name];
      if (!copy?.writable || copy.write(chunk) || stop || !runs || stream.isPaused()) return;
      stream.pause();
      copy.once("drain", () => stream.resume());
    }
    function onStderr(chunk: Buffer): void {
      const first = pid === undefined ? /^(\d+)\n/m.exec(chunk.toString("latin1")) : null;
      if (first) pid = Number(first[1]);
      deliver("stderr", first ? chunk.subarray(first.index + first[0].length) : chunk);
    }
    const onStdout = (chunk: Buffer): void => deliver("stdout", chunk);
    this.container.modem.demuxStream(stream, { write: onStdout } as Writable, { write: onStderr } as Writable);

    let open = true;
    let wake = (): void => {};
    const close = (): void => {
      open = false;
      wake();
    };
    stream.on("end", close).on("close", close);
    const withdraw = onDeadline(options, (why) => {
      stop ??= why;
      wake();
    });
    try {
      while (open) {
        await new Promise<void>((resolve) => {
          wake = resolve;
          setTimeout(resolve, LOOK_MS).unref();
        });
        if (!open) break;
        const report = await this.keeper.ask("look", pid);
        if (exceededIn(report)) stop ??= {};
        // The command has ended, though what it left in the background may hold its streams open.
        runs = report.runs;
        if (!runs) withdraw();
        if (stop || !runs) stream.resume();
        if (pid !== undefined && (stop || (!runs && !this.keepsBackground))) await this.end(pid);
      }
    } finally {
      withdraw();
      stream.destroy();
    }

    const last = await (pid === undefined || this.keepsBackground ? this.keeper.ask("look") : this.end(pid));
    options.signal?.throwIfAborted();
    const ending = { exitCode: await exitCodeOf(exec), timedOut: stop?.timedOut === true, exceeded: exceededIn(last) };
    const result = transcript.result(ending);
    if (pid === undefined && !result.exceeded) throw new Error(`${result.stdout}${result.stderr}`.trim());
    return result;
  }
}

/** The streams may end a moment before the engine has the status. */
async function exitCodeOf(exec: Docker.Exec): Promise<number> {
  for (let attempt = 0; attempt < 50; attempt++) {
    const { Running, ExitCode } = await promptly(exec.inspect());
    if (!Running && ExitCode !== null) return ExitCode;
    await sleep(attempt * 4);
  }
  throw new Error("the connection to a running command was lost");
}
