import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openSandbox } from "../../src/sandbox/open.ts";
import { SANDBOX_MODES, SandboxError } from "../../src/sandbox/sandbox.ts";
import { eventually } from "../support/cli.ts";
import { tempFolder } from "../support/folders.ts";
import { needs } from "../support/needs.ts";
import { sandboxSpec, uniqueSleep } from "../support/sandboxes.ts";

async function opened(context, mode, settings = {}, files = {}, access = {}) {
  const spec = sandboxSpec(context, mode, settings);
  const folder = tempFolder(files);
  const box = await openSandbox(spec, folder, access);
  onTestFinished(() => box.close());
  return { box, folder };
}

const needsProc = (context) => needs(context, process.platform === "linux", "Linux");

describe.each(SANDBOX_MODES)("sandbox contract: %s", (mode) => {
  test("a command works in the folder, and its failure is a result", async (context) => {
    const { box, folder } = await opened(context, mode, {}, { "in.txt": "héllo\n" });

    const result = await box.exec("cat in.txt; echo made >out.txt; echo oops >/dev/stderr; exit 3");

    expect(box.mode).toBe(mode);
    expect(result).toEqual({ stdout: "héllo\n", stderr: "oops\n", exitCode: 3, timedOut: false, truncated: false });
    expect(readFileSync(join(folder, "out.txt"), "utf8")).toBe("made\n");
    expect((await box.exec("echo 'bwrap: no such luck' >&2; exit 1")).exitCode).toBe(1);
    expect((await box.exec("kill -TERM $$")).exitCode).toBe(143);
    expect((await box.exec("no-such-program")).exitCode).toBe(127);
    expect(await box.exec("echo a\0b")).toMatchObject({ exitCode: 126, stderr: expect.stringContaining("NUL") });
    expect((await box.exec(`: ${"x".repeat(200_000)}`)).stderr).toContain("128 KiB");
  });

  test("a command that reads stdin gets what was given, or its end", async (context) => {
    const { box } = await opened(context, mode);

    expect(await box.exec("cat")).toMatchObject({ stdout: "", exitCode: 0 });
    expect((await box.exec("cat /dev/stdin", { stdin: "a\0ü\n" })).stdout).toBe("a\0ü\n");
    expect((await box.exec("wc -c", { stdin: "x".repeat(3_000_000) })).stdout.trim()).toBe("3000000");
    expect(await box.exec("echo unread", { stdin: "x".repeat(3_000_000) })).toMatchObject({ exitCode: 0 });
  });

  test("a time-out gives the output so far, and ends children that ignore SIGTERM and hold stdout", async (context) => {
    needsProc(context);
    const { box } = await opened(context, mode);
    const { sleep, sleepers } = uniqueSleep();

    const command = `trap '' TERM; ${sleep} & (set -m; env -i ${sleep} &); echo started; wait`;
    const result = await box.exec(command, { timeoutMs: 2_000 });

    expect(result).toMatchObject({ stdout: "started\n", timedOut: true, exitCode: 137 });
    await eventually(() => sleepers() === 0);
    expect((await box.exec("echo again")).stdout).toBe("again\n");
  });

  test("a time limit does not count the time in which the worker was blocked", async (context) => {
    const { box, folder } = await opened(context, mode);
    // More output than a pipe holds, so the command cannot end until the worker reads again.
    const command = "touch started; until test -e go; do sleep 0.01; done; head -c 300000 /dev/zero";
    const result = box.exec(command, { timeoutMs: 1_500 });
    await eventually(() => existsSync(join(folder, "started")));

    writeFileSync(join(folder, "go"), "");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1_600);

    expect(await result).toMatchObject({ exitCode: 0, timedOut: false });
  });

  test("no process outlives its command, not even a daemon in a session of its own", async (context) => {
    needsProc(context);
    const { box } = await opened(context, mode);
    const { sleep, sleepers } = uniqueSleep();
    const daemon = `child_process.spawn("sleep", ["${sleep.split(" ")[1]}"], {detached: true, stdio: "inherit"}).unref()`;

    const result = await box.exec(`${sleep} & node -e '${daemon}'; echo done`);

    expect(result).toMatchObject({ stdout: "done\n", exitCode: 0, timedOut: false });
    await eventually(() => sleepers() === 0);
  });

  test("a signal ends one command and spares its neighbour; close ends the rest", async (context) => {
    needsProc(context);
    const { box } = await opened(context, mode);
    const [first, second] = [uniqueSleep(), uniqueSleep()];
    const stop = new AbortController();
    const aborted = box.exec(first.sleep, { signal: stop.signal }).catch((error) => error);
    const closed = box.exec(second.sleep).catch((error) => error);
    await eventually(() => first.sleepers() + second.sleepers() === 2);

    stop.abort(new Error("cancelled"));
    expect((await aborted).message).toBe("cancelled");
    expect([first.sleepers(), second.sleepers()]).toEqual([0, 1]);

    await box.close();
    expect(await closed).toBeInstanceOf(SandboxError);
    expect(second.sleepers()).toBe(0);
    await expect(box.exec("true")).rejects.toThrow(SandboxError);
  });

  test("50 MB of invalid UTF-8 and NUL give a short, marked excerpt", async (context) => {
    const { box } = await opened(context, mode);
    const flood = "process.stdout.write(Buffer.alloc(50e6, Buffer.of(0xff, 0)))";

    const result = await box.exec(`printf start; node -e '${flood}'; printf end`, { maxOutputBytes: 100 });

    expect(result).toMatchObject({ exitCode: 0, truncated: true });
    expect(result.stdout).toMatch(/^start\ufffd\0.{43}\n\[\.\.\. 49999908 bytes left out \.\.\.\]\n.{47}end$/s);
  });

  test("a command sees no key, no database URL and no private path", async (context) => {
    vi.stubEnv("ANTHROPIC_API_KEY", "sk-planted");
    vi.stubEnv("META_HARNESS_DB", "postgres://user:planted@db/x");
    onTestFinished(() => vi.unstubAllEnvs());
    const { box, folder } = await opened(context, mode, { env: { FROM_SPEC: "1" } });

    const { stdout } = await box.exec("env; pwd; node -p 'process.cwd()'", { env: { GIVEN: "a b" } });

    expect(stdout).toContain("GIVEN=a b\n");
    expect(stdout).toContain("FROM_SPEC=1\n");
    expect(stdout).not.toContain("planted");
    expect(stdout).not.toContain(folder);
    expect(stdout.endsWith(mode === "subprocess" ? "\n.\n.\n" : "\n/workspace\n/workspace\n")).toBe(true);
  });

  test("a command that takes too much memory is stopped, and the sandbox lives", async (context) => {
    needsProc(context);
    const { box } = await opened(context, mode, { limits: { memoryMb: 64 } });

    const result = await box.exec("node -e 'globalThis.kept = Buffer.alloc(150e6, 1); setTimeout(() => {}, 60e3)'");

    expect(result).toMatchObject({ exceeded: "memory", exitCode: 137, timedOut: false });
    expect(await box.exec("node -p 1+1")).toEqual(expect.objectContaining({ stdout: "2\n", exitCode: 0 }));
  });

  test("a command that starts too many processes is stopped, and the sandbox lives", async (context) => {
    needsProc(context);
    const { box } = await opened(context, mode, { limits: { processes: 24 } });
    const { sleep, sleepers } = uniqueSleep();

    const result = await box.exec(`for n in $(seq 40); do ${sleep} & done; wait`);

    expect(result).toMatchObject({ exceeded: "processes", timedOut: false });
    await eventually(() => sleepers() === 0);
    expect(await box.exec("echo lives | cat")).toEqual(expect.objectContaining({ stdout: "lives\n", exitCode: 0 }));
  });

  test("a started process answers request after request, with its prints apart, until its stdin ends", async (context) => {
    const { box } = await opened(context, mode);
    const serve = 'while read -r line <&4; do echo "log $line"; echo "$line$SUFFIX" >&3; done; exit 4';
    const server = box.start(`{ ${serve}; } 3>&1 1>&2 4<&0 </dev/null`, { env: { SUFFIX: "!" } });
    const [replies, log] = [createInterface({ input: server.stdout })[Symbol.asyncIterator](), text(server.stderr)];

    for (const request of ["a", "ü".repeat(100_000), "c"]) {
      server.stdin.write(`${request}\n`);
      expect((await replies.next()).value).toBe(`${request}!`);
    }
    server.stdin.end();

    expect(await server.ended).toEqual({ exitCode: 4 });
    expect(await log).toMatch(/^log a\nlog ü+\nlog c\n$/);
  });

  test("a started process that floods an unread stream is held back, and can be killed", async (context) => {
    needsProc(context);
    const { box } = await opened(context, mode);
    const { sleep, sleepers } = uniqueSleep();
    const flood = box.start(`${sleep} & head -c 200000000 /dev/zero; touch flooded; wait`);
    await once(flood.stdout, "readable");
    await eventually(() => sleepers() === 1);
    expect((await box.exec("ls")).stdout).toBe("");
    expect(flood.stdout.writableLength).toBeLessThan(2 ** 21);

    await flood.kill();

    expect(await flood.ended).toEqual({ exitCode: 137 });
    expect(sleepers()).toBe(0);
    flood.stdin.write("too late");
    const closed = box.start("cat");
    await box.close();
    expect(await closed.ended).toEqual({ exitCode: 137 });
  });

  test.for([false, true])(
    "a socket of the host is a loopback HTTP endpoint (network: %s)",
    async (network, context) => {
      const { box } = await opened(
        context,
        mode,
        { network: network && mode !== "docker" },
        {},
        { socket: await echoSocket() },
      );
      const post = `fetch("${box.endpoint}/v1", {method: "POST", body: "x".repeat(1e6)}).then(r => r.text()).then(console.log)`;

      expect(box.endpoint).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
      expect((await box.exec(`node -e '${post}'`)).stdout).toBe("/v1 1000000\n");
      expect(await text(box.start(`node -e '${post}'`).stdout)).toBe("/v1 1000000\n");
    },
  );

  test("a command that closes or removes its folder does not break the sandbox", async (context) => {
    const { box } = await opened(context, mode);

    await box.exec('chmod 0 "$HOME" .');
    await box.exec('rmdir "$PWD"');

    expect(await box.exec("touch a ~/b && ls")).toMatchObject({ stdout: "a\n", exitCode: 0 });
  });
});

describe.each(["bubblewrap", "docker"])("isolation: %s", (mode) => {
  test("a command has no capability, and reaches no file of the host outside its folder", async (context) => {
    const outside = tempFolder({ "solution.txt": "hidden" });
    const { box } = await opened(context, mode);

    const read = await box.exec(`cat ${outside}/solution.txt ${import.meta.filename}`);
    await box.exec(`mkdir -p ${outside}; echo x >${outside}/planted`);

    expect(read).toMatchObject({ stdout: "", exitCode: 1 });
    expect(existsSync(join(outside, "planted"))).toBe(false);
    expect((await box.exec("touch /usr/bin/planted || touch /planted")).stderr).toMatch(/Read-only.*Read-only/s);
    expect((await box.exec("grep CapEff /proc/self/status")).stdout).toMatch(/\t0+\n$/);
    expect((await box.exec(`test -e /proc/${process.pid}`)).exitCode).toBe(1);
  });

  test("a mount is read-only, and does not show what is hidden", async (context) => {
    const data = tempFolder({ "open.txt": "open", "rows.csv": "secret", "runs/1": "secret" });
    const other = tempFolder({ "main.py": "code" });
    const access = { readOnly: [data, { from: other, to: "/harness" }], hide: [`${data}/rows.csv`, `${data}/runs`] };
    const { box } = await opened(context, mode, {}, {}, access);

    const result = await box.exec(`cat ${data}/open.txt ${data}/rows.csv ${data}/runs/1 /harness/*; touch ${data}/new`);

    expect(box.pathTo(`${other}/main.py`)).toBe("/harness/main.py");
    expect(result).toMatchObject({ stdout: "opencode", stderr: expect.stringContaining("Read-only") });
  });

  test("a command cannot reach a server on the host's loopback, even with an endpoint", async (context) => {
    const { box } = await opened(context, mode, {}, {}, { socket: await echoSocket() });
    const port = await greeter();

    const result = await box.exec(`cat </dev/tcp/127.0.0.1/${port}`);

    expect(result).toMatchObject({ stdout: "", stderr: expect.stringContaining("refused") });
  });
});

test("bubblewrap with the network on reaches the host's loopback", async (context) => {
  const { box } = await opened(context, "bubblewrap", { network: true });

  expect((await box.exec(`cat </dev/tcp/127.0.0.1/${await greeter()}`)).stdout).toBe("hello");
});

async function echoSocket() {
  const socket = join(tempFolder(), "echo.sock");
  const server = createHttpServer(async (request, reply) =>
    reply.end(`${request.url} ${(await text(request)).length}`),
  );
  await once(server.listen(socket), "listening");
  onTestFinished(() => void server.close());
  return socket;
}

async function greeter() {
  const server = createServer((socket) => socket.end("hello"));
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  return server.address().port;
}
