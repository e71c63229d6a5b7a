// GEPA from PyPI, with its defaults, on the same worlds: its trials and proposals are made here.
import { execFileSync, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Skills, World } from "./worlds.ts";

const PACKAGE = "gepa==0.1.4";

export function startGepa(peers: string) {
  const installed = join(peers, "node_modules", `.${PACKAGE}`);
  if (!existsSync(installed)) execFileSync("python3", ["-m", "pip", "install", "-q", "--target", installed, PACKAGE]);
  const env = { ...process.env, PYTHONPATH: installed };
  const python = spawn("python3", [join(peers, "gepa_search.py")], { env, stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface({ input: python.stdout })[Symbol.asyncIterator]();
  const send = (value: unknown): boolean => python.stdin.write(`${JSON.stringify(value)}\n`);

  /** It looks at its budget only between iterations, so it spends a little more. */
  async function search(world: World, budget: number, validation: number, seed: number): Promise<Skills> {
    send({ start: world.start, tasks: world.size, budget, validation, seed });
    for (;;) {
      const line = await lines.next();
      if (line.done) throw new Error("GEPA ended before it named a winner.");
      const { winner, skills, tasks, shown } = JSON.parse(line.value);
      if (winner) return winner;
      if (tasks) send(tasks.map((task: number) => world.trial(skills, task)));
      else send(shown ? world.propose(skills, shown) : world.spent);
    }
  }
  return { search, close: () => python.stdin.end() };
}
