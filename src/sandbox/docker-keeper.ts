// A container's first process is a shell that takes requests on stdin. It uses only built-in commands, so it
// answers even at the limit on processes; no command can signal it; and when the worker dies its stdin ends,
// which ends the container.
import { createInterface } from "node:readline";
import { type Duplex, PassThrough } from "node:stream";
import type Docker from "dockerode";
import { promptly } from "./docker-engine.ts";

const SCRIPT = `
count() {
  found=0; key=$1; shift
  for file; do
    [ -r "$file" ] && while read -r name value; do [ "$name" = "$key" ] && found=$value; done <"$file"
  done
}
end_session() {
  session=$1
  kill -9 "-$session"
  for process in /proc/[0-9]*; do
    read -r stat <"$process/stat" || continue
    set -- \${stat##*) }
    [ "$4" = "$session" ] && kill -9 "\${process#/proc/}"
  done
}
cd /sys/fs/cgroup
while read -r id verb pid; do
  case $verb in
    all) kill -9 -1 ;;
    session) end_session "$pid" ;;
  esac 2>/dev/null
  count oom_kill memory.events memory/memory.oom_control; kills=$found
  count max pids.events pids/pids.events
  [ -d "/proc/$pid" ] && runs=1 || runs=0
  echo "keeper $id $kills $found $runs"
done`;

/** bash reaps orphans as they end; other shells do so at the next request. */
export const KEEPER_COMMAND = ["sh", "-c", 'command -v bash >/dev/null && exec bash --norc -c "$0"; eval "$0"', SCRIPT];

export interface KeeperReport {
  /** Counts since the container started. */
  memoryKills: number;
  refusedForks: number;
  /** Whether the process asked about is still there. */
  runs: boolean;
}

export class Keeper {
  private readonly waiting = new Map<string, (report: KeeperReport) => void>();
  private readonly gone: Promise<never>;
  private asked = 0;

  private constructor(
    private readonly stream: Duplex,
    output: PassThrough,
  ) {
    this.gone = new Promise((_, reject) => {
      const end = (): void => reject(new Error("the container has stopped"));
      stream.on("error", end).on("end", end).on("close", end);
    });
    this.gone.catch(() => {});
    createInterface({ input: output }).on("line", (line) => {
      const [, id = "", kills, forks, runs] = /keeper (\d+) (\d+) (\d+) (\d)$/.exec(line) ?? [];
      this.waiting.get(id)?.({ memoryKills: Number(kills), refusedForks: Number(forks), runs: runs === "1" });
      this.waiting.delete(id);
    });
  }

  static async attach(container: Docker.Container): Promise<Keeper> {
    const options = { stream: true, stdin: true, stdout: true, hijack: true };
    const stream = (await promptly(container.attach(options))) as Duplex;
    const output = new PassThrough();
    container.modem.demuxStream(stream, output, output);
    return new Keeper(stream, output);
  }

  /** `all` ends every process in the container, `session` those that `pid` leads, and `look` none. */
  ask(verb: "look" | "session" | "all", pid = 1): Promise<KeeperReport> {
    const id = String(this.asked++);
    const reply = new Promise<KeeperReport>((resolve) => this.waiting.set(id, resolve));
    // The client may have sent its request's body down this stream, without a line end.
    this.stream.write(`${id === "0" ? "\n" : ""}${id} ${verb} ${pid}\n`);
    return promptly(Promise.race([reply, this.gone]));
  }

  close(): void {
    this.stream.destroy();
  }
}
