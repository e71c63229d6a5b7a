import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { InputError } from "../../src/base/errors.ts";
import { hashOf } from "../../src/base/hash.ts";
import { connectEngine } from "../../src/sandbox/docker-engine.ts";
import { buildImage, hasImage } from "../../src/sandbox/docker-image.ts";
import { currentProcess } from "../../src/sandbox/host-process.ts";
import { checkSandbox, openContainer, openSandbox } from "../../src/sandbox/open.ts";
import { SandboxError } from "../../src/sandbox/sandbox.ts";
import { ensureImage } from "../../src/tasks/harbor-image.ts";
import { buildTree } from "../../src/workspace/tree.ts";
import { eventually } from "../support/cli.ts";
import { tempFolder } from "../support/folders.ts";
import { memoryBlobs } from "../support/memory-blobs.ts";
import { containersOf, sandboxSpec, TEST_IMAGE, uniqueSleep, uniqueTag } from "../support/sandboxes.ts";

test("a container has 512 MB, one processor, a process cap and no network, and goes at close", async (context) => {
  const box = await openSandbox(sandboxSpec(context, "docker"), tempFolder());
  onTestFinished(() => box.close());

  const [container] = await containersOf(currentProcess());
  expect((await container.inspect()).HostConfig).toMatchObject({
    Memory: 512 * 2 ** 20,
    NanoCpus: 1e9,
    PidsLimit: 256,
    NetworkMode: "none",
    CapDrop: ["ALL"],
  });

  await box.close();
  expect(await containersOf(currentProcess())).toEqual([]);
});

test("a container that dies gives a SandboxError, never a command's failure", async (context) => {
  const box = await openSandbox(sandboxSpec(context, "docker"), tempFolder());
  onTestFinished(() => box.close());
  const { sleep, sleepers } = uniqueSleep();
  const running = box.exec(sleep).catch((error) => error);
  await eventually(() => sleepers() === 1);

  await (await containersOf(currentProcess()))[0].kill();

  expect(await running).toBeInstanceOf(SandboxError);
  await expect(box.exec("true")).rejects.toThrow(SandboxError);
});

test("a task's own container takes files, users and servers, and a time-out spares the servers", async (context) => {
  const spec = sandboxSpec(context, "docker");
  const tag = uniqueTag();
  const folder = tempFolder({
    Dockerfile: `FROM ${TEST_IMAGE}\nWORKDIR /app\nENV FROM_IMAGE=yes\nCOPY . .\n`,
    "@data": "built\n",
    ".dockerignore": "Dockerfile\r\nsolution\r\n!solution/hint\r\n",
    "solution/answer": "",
    "solution/hint": "",
  });
  await buildImage({ folder, tag });
  const box = await openContainer({ ...spec, image: tag });
  onTestFinished(() => box.close());
  const blobs = memoryBlobs();
  const [server, slow] = [uniqueSleep(), uniqueSleep()];

  await box.putTree(
    blobs,
    await buildTree(blobs, { "in/t.sh": { content: "echo 1 >/reward", mode: 0o755 } }),
    "/new/tests",
  );
  await box.exec(`/new/tests/in/t.sh; ${server.sleep} >/dev/null 2>&1 &`);
  const late = await box.exec(`${slow.sleep} & wait`, { user: "nobody", timeoutMs: 300 });

  expect((await box.exec("pwd; id -un; cat @data; echo $FROM_IMAGE; ls solution")).stdout).toBe(
    "/app\nroot\nbuilt\nyes\nhint\n",
  );
  expect((await box.exec("pwd; id -un", { user: "nobody", cwd: "/tmp" })).stdout).toBe("/tmp\nnobody\n");
  expect([await box.readFile("/reward"), await box.readFile("/none")]).toEqual(["1\n", undefined]);
  expect((await box.exec("chroot / grep NoNewPrivs /proc/self/status")).stdout).toMatch(/\t0\n$/);
  expect([late.timedOut, slow.sleepers(), server.sleepers()]).toEqual([true, 0, 1]);
  await expect(box.exec("true", { user: "no-such-user" })).rejects.toThrow(/no-such-user/);
});

test("a build that fails or takes too long says why and leaves no image", async (context) => {
  sandboxSpec(context, "docker");
  const tag = uniqueTag();
  const { sleep, sleepers } = uniqueSleep();
  const build = (line, timeoutMs) =>
    buildImage({ folder: tempFolder({ Dockerfile: `FROM ${TEST_IMAGE}\n${line}\n` }), tag, timeoutMs });

  await expect(build("RUN echo $((6 * 7)) wrong; exit 9")).rejects.toThrow(/code: 9.*42 wrong/s);
  await expect(build("NONSENSE x")).rejects.toMatchObject({ code: "image_build_failed" });
  await expect(build(`RUN ${sleep}`, 1_000)).rejects.toThrow(/more than 1 s/);

  expect(await hasImage(tag)).toBe(false);
  await eventually(() => sleepers() === 0);
});

test("an image without Node reaches the socket of the host", async (context) => {
  const spec = sandboxSpec(context, "docker");
  const tag = uniqueTag();
  await buildImage({ folder: tempFolder({ Dockerfile: `FROM ${TEST_IMAGE}\nRUN rm "$(command -v node)"\n` }), tag });
  const socket = join(tempFolder(), "hello.sock");
  const server = createServer((_, reply) => reply.end("hello"));
  await once(server.listen(socket), "listening");
  onTestFinished(() => void server.close());
  const box = await openSandbox({ ...spec, image: tag }, tempFolder(), { socket });
  onTestFinished(() => box.close());

  const get = `python3 -c 'from urllib.request import urlopen; print(urlopen("${box.endpoint}").read())'`;

  expect((await box.exec(`command -v node; ${get}`)).stdout).toBe("b'hello'\n");
});

/** A registry on loopback with one image, `task`, of one empty layer. */
async function mockRegistry() {
  const digest = (bytes) => `sha256:${hashOf(bytes)}`;
  const described = (kind, bytes) => ({
    mediaType: `application/vnd.docker.${kind}`,
    size: bytes.length,
    digest: digest(bytes),
  });
  const layer = Buffer.alloc(1024);
  const rootfs = { type: "layers", diff_ids: [digest(layer)] };
  const config = JSON.stringify({ os: "linux", architecture: process.arch.replace("x64", "amd64"), rootfs });
  const packed = gzipSync(layer);
  const mediaType = "application/vnd.docker.distribution.manifest.v2+json";
  const parts = {
    config: described("container.image.v1+json", config),
    layers: [described("image.rootfs.diff.tar.gzip", packed)],
  };
  const manifest = JSON.stringify({ schemaVersion: 2, mediaType, ...parts });
  const files = {
    "/v2/": "{}",
    "/v2/task/manifests/latest": manifest,
    [`/v2/task/manifests/${digest(manifest)}`]: manifest,
    [`/v2/task/blobs/${digest(config)}`]: config,
    [`/v2/task/blobs/${digest(packed)}`]: packed,
  };
  const server = createServer(({ url }, reply) =>
    reply.writeHead(files[url] ? 200 : 404, { "content-type": mediaType }).end(files[url]),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

test("a Harbor task's image is pulled, and one that the registry lacks is named", async (context) => {
  sandboxSpec(context, "docker");
  const registry = await mockRegistry();
  const ensure = (name) => ensureImage(memoryBlobs(), { sandbox: { image: `${registry}/${name}` } });

  await ensure("task");

  expect(await hasImage(`${registry}/task`)).toBe(true);
  await (await connectEngine()).getImage(`${registry}/task`).remove();
  await expect(ensure("absent:1")).rejects.toMatchObject({ code: "image_pull_failed" });
});

test("an image that is missing is named, and is not pulled", async (context) => {
  const spec = sandboxSpec(context, "docker", { image: "meta-harness-absent:1" });

  await expect(checkSandbox(spec)).rejects.toThrow(/docker pull meta-harness-absent:1/);
  await expect(openSandbox(spec, tempFolder())).rejects.toThrow(SandboxError);
});

test("a mode that is not available is an error, never a weaker mode", async () => {
  const folder = tempFolder();
  vi.stubEnv("DOCKER_HOST", `unix://${join(folder, "none.sock")}`);
  vi.stubEnv("PATH", folder);
  onTestFinished(() => vi.unstubAllEnvs());

  for (const [spec, cause] of [
    [{ mode: "docker" }, /No Docker engine answers at .*none\.sock/],
    [{ mode: "bubblewrap" }, /bubblewrap (is not installed|needs Linux)/],
    [{ mode: "jail" }, /no sandbox "jail"/],
    [{ mode: "subprocess", limits: { memoryMb: 0 } }, /memoryMb is 0/],
  ]) {
    await expect(checkSandbox(spec)).rejects.toThrow(InputError);
    await expect(checkSandbox(spec)).rejects.toThrow(cause);
    await expect(openSandbox(spec, folder)).rejects.toThrow(SandboxError);
  }
});
