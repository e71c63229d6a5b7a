import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { Transcript } from "../../src/sandbox/excerpt.ts";
import { currentProcess, identityOf, pidOf, processState } from "../../src/sandbox/host-process.ts";
import { runProgram } from "../../src/sandbox/program.ts";
import { removeFolder, scratchFolder } from "../../src/sandbox/scratch.ts";
import { eventually } from "../support/cli.ts";
import { tempFolder } from "../support/folders.ts";
import { hasProgram, needs } from "../support/needs.ts";
import { uniqueSleep } from "../support/sandboxes.ts";

test("a program gets its arguments as they are, its input and only the chosen environment", async () => {
  const script =
    "console.log(JSON.stringify([process.argv[1], fs.readFileSync(0, 'utf8'), process.env.A, process.env.HOME]))";
  let streamed = "";

  const result = await runProgram(process.execPath, ["-e", script, "$(x) 'y'"], {
    env: { A: "1" },
    stdin: "in",
    maxOutputBytes: 4,
    onStdout: (chunk) => (streamed += chunk),
  });

  expect(JSON.parse(streamed)).toEqual(["$(x) 'y'", "in", "1", null]);
  expect(result).toMatchObject({ exitCode: 0, truncated: true });
});

test("a program that is missing or cannot be run is a result, as in a shell", async () => {
  const folder = tempFolder({ plain: "" });

  expect(await runProgram(join(folder, "none"), [])).toMatchObject({
    exitCode: 127,
    stderr: expect.stringContaining("none"),
  });
  expect((await runProgram(join(folder, "plain"), [])).exitCode).toBe(126);
});

test("node is found when the search path has none", async () => {
  const result = await runProgram("/bin/sh", ["-c", "node -p process.version"], {
    env: { PATH: tempFolder() },
  });

  expect(result.stdout).toBe(`${process.version}\n`);
});

describe.each([
  ["on the host", undefined],
  ["with paths hidden", []],
])("a program %s", (_, hide) => {
  test("gets SIGTERM and time to clean up, and then all that is left of it is killed", async (context) => {
    needs(context, hasProgram("bwrap"), "bubblewrap");
    const cwd = tempFolder();
    const { sleep, sleepers } = uniqueSleep();
    const stop = new AbortController();
    const script = `trap 'sleep 0.1; touch cleaned' TERM; (trap '' TERM; exec ${sleep}) & wait; wait`;
    const ended = runProgram("sh", ["-c", script], { cwd, hide, signal: stop.signal, graceMs: 2_000 });
    await eventually(() => sleepers() === 1);

    stop.abort(new Error("enough"));

    await expect(ended).rejects.toThrow("enough");
    expect(existsSync(join(cwd, "cleaned"))).toBe(true);
    expect(sleepers()).toBe(0);
  });
});

test("hidden paths and other scratch folders are out of sight, and the rest of the host is not", async (context) => {
  needs(context, hasProgram("bwrap"), "bubblewrap");
  const host = tempFolder({ "holdout/task": "marker", "state.db": "marker", "notes.txt": "seen" });
  const [cwd, trial] = [scratchFolder("proposer"), scratchFolder("trial")];
  onTestFinished(() => [cwd, trial].forEach(removeFolder));
  writeFileSync(join(trial, "task"), "marker");
  symlinkSync(join(host, "holdout"), join(host, "link"));
  const script = `cat ${host}/*/task ${host}/state.db ${trial}/task ${host}/notes.txt; touch made`;

  const open = await runProgram("sh", ["-c", script], { cwd: trial });
  const hidden = await runProgram("sh", ["-c", script], {
    cwd,
    hide: ["link", "state.db", "state.db-wal"].map((name) => join(host, name)),
  });

  expect(open.stdout).toBe(`${"marker".repeat(4)}seen`);
  expect(hidden.stdout).toBe("seen");
  expect(existsSync(join(cwd, "made"))).toBe(true);
});

test("a private path is replaced wherever the stream is cut, and its length does not move the excerpt", () => {
  const shown = (path, size) => {
    const transcript = new Transcript(20, { [path]: "." });
    const bytes = Buffer.from(`${path}/é `.repeat(9));
    for (let at = 0; at < bytes.length; at += size) transcript.stdout.write(bytes.subarray(at, at + size));
    return transcript.result({ exitCode: 0, timedOut: false }).stdout;
  };

  for (const size of [1, 3, 7, 1_000]) {
    for (const path of ["/tmp/a", "/tmp/much/longer/ü"]) {
      expect(shown(path, size)).toBe("./é ./é \n[... 25 bytes left out ...]\n./é ./é ");
    }
  }
});

test("a process is alive while stopped, dead once killed, and never taken for another with its pid", async () => {
  const child = spawn("sleep", ["300"]);
  onTestFinished(() => void child.kill("SIGKILL"));
  const identity = identityOf(child.pid);

  child.kill("SIGSTOP");
  expect([processState(identity), pidOf(identity)]).toEqual(["alive", child.pid]);
  expect(processState(currentProcess())).toBe("alive");
  expect(processState(`${identity}0`)).toBe("dead");
  expect(processState(`elsewhere${identity}`)).toBe("unknown");
  expect(processState("")).toBe("unknown");

  child.kill("SIGKILL");
  await once(child, "exit");
  expect(processState(identity)).toBe("dead");
});
