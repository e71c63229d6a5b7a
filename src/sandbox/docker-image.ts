import { existsSync, readdirSync, type Stats, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { MetaHarnessError, messageOf } from "../base/errors.ts";
import { readText } from "../base/text.ts";
import { connectEngine, statusOf } from "./docker-engine.ts";
import { IMAGE_NAME, SandboxError } from "./sandbox.ts";
import { removeFolder, scratchFolder } from "./scratch.ts";

export { hasImage } from "./docker-engine.ts";

const KEPT_LINES = 15;

interface BuildRequest {
  /** Holds the Dockerfile. */
  folder: string;
  tag: string;
  timeoutMs?: number;
  signal?: AbortSignal;
  onLog?(line: string): void;
}

/** A tar stream in which everything belongs to root. */
export async function packFolder(folder: string, keeps?: (path: string, stat: Stats) => boolean): Promise<Readable> {
  const { create } = await import("tar");
  // A name that starts with "@" would be read as an archive to include.
  const paths = readdirSync(folder).map((name) => `./${name}`);
  const filter = (path: string, stat: unknown): boolean => keeps?.(path.replace(/^\.\//, ""), stat as Stats) ?? true;
  return Readable.from(create({ cwd: folder, portable: true, filter }, paths), { objectMode: false });
}

/** Applying `.dockerignore` is the client's job, and what it leaves out may be a task's solution. */
async function packContext(folder: string): Promise<Readable> {
  const file = join(folder, ".dockerignore");
  if (!existsSync(file)) return packFolder(folder);
  const { default: loaded } = await import("@balena/dockerignore");
  // Its types describe an ES module, and it is CommonJS.
  const dockerignore = loaded as unknown as typeof loaded.default;
  const text = readText(file);
  const rules = dockerignore({ ignorecase: false }).add(text).add("!Dockerfile");
  const mayKeepInside = /^\s*!/m.test(text);
  return packFolder(folder, (path, stat) => !rules.ignores(path) || (mayKeepInside && stat.isDirectory()));
}

/** A Dockerfile that fails, or takes too long, gives the code `image_build_failed`; a broken engine, a `SandboxError`. */
export async function buildImage({ folder, tag, timeoutMs, signal, onLog }: BuildRequest): Promise<void> {
  const deadline = timeoutMs === undefined ? undefined : AbortSignal.timeout(Math.ceil(timeoutMs));
  const abortSignal = AbortSignal.any([signal, deadline].filter((given) => given !== undefined));
  let recent: string[] = [];
  let failure: string | undefined;
  try {
    const engine = await connectEngine();
    const context = await packContext(folder);
    const progress = await engine.buildImage(context, { t: tag, forcerm: true, abortSignal });
    for await (const line of createInterface({ input: progress, signal: abortSignal })) {
      const message: { stream?: string; error?: string } = line.trim() === "" ? {} : JSON.parse(line);
      const lines = (message.stream ?? "").split("\n").filter((text) => text.trim() !== "");
      for (const text of lines) onLog?.(text);
      recent = [...recent, ...lines].slice(-KEPT_LINES);
      failure ??= message.error;
    }
    abortSignal.throwIfAborted();
  } catch (cause) {
    signal?.throwIfAborted();
    if (deadline?.aborted) failure = `it took more than ${Number(timeoutMs) / 1000} s`;
    else if (statusOf(cause) !== undefined) failure = messageOf(cause);
    else throw new SandboxError(`The image ${tag} could not be built: ${messageOf(cause)}`, { cause });
  }
  if (failure === undefined) return;
  const message = [`The image ${tag} could not be built: ${failure.trim()}`, ...recent].join("\n");
  throw new MetaHarnessError("image_build_failed", message);
}

/** Without a login. A registry that refuses gives the code `image_pull_failed`; a broken engine, a `SandboxError`. */
export async function pullImage(image: string, signal?: AbortSignal): Promise<void> {
  const refused = (why: string): Error =>
    new MetaHarnessError(
      "image_pull_failed",
      `The image ${image} could not be pulled: ${why.trim()}\nIf it needs a login, get it with: docker pull ${image}`,
    );
  if (!IMAGE_NAME.test(image)) throw refused("that is not an image's name.");
  let failure: string | undefined;
  try {
    // The engine takes a name without a tag to mean every tag.
    const tagged = /[:@][^/]*$/.test(image) ? image : `${image}:latest`;
    const progress = await (await connectEngine()).createImage({ fromImage: tagged, abortSignal: signal });
    for await (const line of createInterface({ input: progress, signal })) {
      if (line.trim() !== "") failure ??= JSON.parse(line).error;
    }
  } catch (cause) {
    signal?.throwIfAborted();
    if (statusOf(cause) !== undefined) throw refused(messageOf(cause));
    throw new SandboxError(`The image ${image} could not be pulled: ${messageOf(cause)}`, { cause });
  }
  signal?.throwIfAborted();
  if (failure !== undefined) throw refused(failure);
}

/** It installs only what the base lacks, so a base that has everything needs no network. */
const dockerfileOn = (base: string): string => `FROM ${base}
USER root
RUN missing=; \\
    for need in bash:bash git:git node:nodejs python3:python3; do \\
      command -v "\${need%:*}" >/dev/null || missing="$missing \${need#*:}"; \\
    done; \\
    [ -z "$missing" ] || { apt-get update && apt-get install -y --no-install-recommends ca-certificates $missing; } \\
    && rm -rf /var/lib/apt/lists/*
RUN command -v python >/dev/null || ln -s "$(command -v python3)" /usr/local/bin/python
`;

/** Builds the image in which trials run: bash, git, Node and Python. */
export async function buildSandboxImage(base: string, request: Omit<BuildRequest, "folder">): Promise<void> {
  const folder = scratchFolder("image");
  try {
    writeFileSync(join(folder, "Dockerfile"), dockerfileOn(base));
    await buildImage({ ...request, folder });
  } finally {
    await removeFolder(folder);
  }
}
