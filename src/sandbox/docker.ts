import type Docker from "dockerode";
import { messageOf } from "../base/errors.ts";
import type { BlobReader } from "../store/blobs.ts";
import { restoreTree } from "../workspace/restore.ts";
import { EMPTY_TREE } from "../workspace/tree.ts";
import { connectEngine, engineAddress, OWNER_LABEL, promptly, removeContainer } from "./docker-engine.ts";
import { CommandRunner, type ContainerExecOptions } from "./docker-exec.ts";
import { packFolder } from "./docker-image.ts";
import { KEEPER_COMMAND, Keeper } from "./docker-keeper.ts";
import { relayMounts, startRelay } from "./docker-relay.ts";
import { currentProcess } from "./host-process.ts";
import { type Mount, masksFor, pathThrough, readOnlyMounts } from "./mounts.ts";
import { INNER_ENDPOINT } from "./relay.ts";
import {
  type Access,
  BASE_ENV,
  type Backend,
  DEFAULT_IMAGE,
  type ExecResult,
  type Sandbox,
  SandboxError,
  type SandboxSpec,
  WORKSPACE_MOUNT,
} from "./sandbox.ts";
import { recordRunning, removeFolder, scratchFolder } from "./scratch.ts";
import { reopen } from "./subprocess.ts";

/** Harbor runs a task with Docker's own capabilities and no limit on processors (0) or threads, and tasks count on that. */
const HARBOR_LIMITS = { cpus: 0, processes: 16_384 };

/** A container without a workspace. Its files are all its own, and background processes last until `close`. */
export interface Container extends Sandbox {
  exec(command: string, options?: ContainerExecOptions): Promise<ExecResult>;
  /** Lays a tree over `folder`, which is made if need be. */
  putTree(reader: BlobReader, tree: string, folder: string): Promise<void>;
  /** `undefined` unless a file is there. */
  readFile(path: string, maxBytes?: number): Promise<string | undefined>;
}

type Settings = Omit<SandboxSpec, "mode">;

let opened = 0;

function creation(spec: Settings, own: Docker.ContainerCreateOptions): Docker.ContainerCreateOptions {
  const { memoryMb = 512, cpus = 1, processes = 256 } = spec.limits ?? {};
  return {
    Image: spec.image ?? DEFAULT_IMAGE,
    Cmd: KEEPER_COMMAND,
    Hostname: "sandbox",
    Labels: { [OWNER_LABEL]: currentProcess() },
    OpenStdin: true,
    StdinOnce: true,
    AttachStdin: true,
    Healthcheck: { Test: ["NONE"] },
    ...own,
    HostConfig: {
      AutoRemove: true,
      NetworkMode: spec.network ? "default" : "none",
      Memory: memoryMb * 2 ** 20,
      MemorySwap: memoryMb * 2 ** 20,
      NanoCpus: Math.round(cpus * 1e9),
      PidsLimit: processes,
      Ulimits: [{ Name: "core", Soft: 0, Hard: 0 }],
      LogConfig: { Type: "none", Config: {} },
      ...own.HostConfig,
    },
  };
}

interface Started {
  container: Docker.Container;
  keeper: Keeper;
  close(): Promise<void>;
}

async function start(
  engine: Docker,
  options: Docker.ContainerCreateOptions,
  prepare?: (container: Docker.Container) => Promise<void>,
): Promise<Started> {
  const { NCPU } = await promptly(engine.info());
  // The engine refuses a share of more processors than it has.
  if (options.HostConfig?.NanoCpus) options.HostConfig.NanoCpus = Math.min(options.HostConfig.NanoCpus, NCPU * 1e9);
  // Recorded first: a crash may come between the engine's making the container and its reply.
  const strikeOut = recordRunning(`container-${opened++}`, engineAddress());
  const container = await promptly(engine.createContainer(options), 120_000);
  let keeper: Keeper | undefined;
  async function close(): Promise<void> {
    // If the engine is gone, the record stays, and the container goes with this process's leftovers.
    await removeContainer(container).then(strikeOut, () => {});
    keeper?.close();
  }
  try {
    keeper = await Keeper.attach(container);
    await promptly(container.start(), 120_000);
    await keeper.ask("look");
    await prepare?.(container);
    return { container, keeper, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** What `access` adds to a container. `all` are the mounts through which a hidden path might show. */
async function grantedMounts(access: Access, all: readonly Mount[]): Promise<Docker.MountSettings[]> {
  const { socket, hide = [] } = access;
  const readOnly = [...readOnlyMounts(access), ...(socket === undefined ? [] : await relayMounts(socket))];
  return [
    ...readOnly.map(({ from, to }) => ({ Type: "bind" as const, Source: from, Target: to, ReadOnly: true })),
    ...masksFor(hide, all).map(
      ({ path, isFolder }): Docker.MountSettings => ({
        Type: isFolder ? "tmpfs" : "bind",
        Source: isFolder ? "" : "/dev/null",
        Target: path,
        ReadOnly: true,
      }),
    ),
  ];
}

export async function openDocker(spec: Settings, folder: string, access: Access): Promise<Backend> {
  const { socket } = access;
  const mounts = [{ from: folder, to: WORKSPACE_MOUNT }, ...readOnlyMounts(access)];
  const granted = await grantedMounts(access, mounts);
  const engine = await connectEngine();
  const { SecurityOptions = [] } = await promptly(engine.info());
  const temporary = scratchFolder("box");
  const { container, keeper, close } = await start(
    engine,
    creation(spec, {
      Entrypoint: [""],
      // The files must belong to this user, who is root as a rootless engine counts.
      User: SecurityOptions.includes("name=rootless") ? "0:0" : `${process.getuid?.()}:${process.getgid?.()}`,
      WorkingDir: "/",
      HostConfig: {
        CapDrop: ["ALL"],
        SecurityOpt: ["no-new-privileges"],
        // A change outside the workspace would be missing after a resume, so it fails now instead.
        ReadonlyRootfs: true,
        Mounts: [
          { Type: "bind", Source: folder, Target: WORKSPACE_MOUNT },
          { Type: "bind", Source: temporary, Target: "/tmp" },
          ...granted,
        ],
      },
    }),
    socket === undefined ? undefined : startRelay,
  ).catch(async (error) => {
    await removeFolder(temporary);
    throw error;
  });
  const runner = new CommandRunner(container, keeper, false);
  return {
    mode: "docker",
    endpoint: socket === undefined ? undefined : INNER_ENDPOINT,
    pathTo: (hostPath) => pathThrough(mounts, hostPath),
    exec(command, options) {
      reopen(folder, temporary);
      return runner.run(command, {
        ...options,
        cwd: WORKSPACE_MOUNT,
        env: { ...BASE_ENV, HOME: "/tmp", ...options.env },
      });
    },
    async close() {
      await close();
      await removeFolder(temporary);
    },
  };
}

export async function startContainer(spec: Settings, access: Access): Promise<Omit<Container, "start">> {
  const mounts = readOnlyMounts(access);
  const HostConfig = { Mounts: await grantedMounts(access, mounts) };
  const engine = await connectEngine();
  const { Config: image } = await promptly(engine.getImage(spec.image ?? DEFAULT_IMAGE).inspect());
  const defaults = { cwd: spec.workdir || image.WorkingDir || "/", user: spec.user || image.User || "0" };
  const { cpus = HARBOR_LIMITS.cpus, processes = HARBOR_LIMITS.processes } = spec.limits ?? {};
  const limits = { ...spec.limits, cpus, processes };
  const { container, keeper, close } = await start(
    engine,
    // The keeper is root, so that it can end any user's command.
    creation({ ...spec, limits }, { User: "0:0", WorkingDir: defaults.cwd, HostConfig }),
    access.socket === undefined ? undefined : startRelay,
  );
  const runner = new CommandRunner(container, keeper, true);
  const asRoot = (command: string, target: string, maxOutputBytes?: number): Promise<ExecResult> =>
    runner.run(command, { user: "0", env: { target }, maxOutputBytes, timeoutMs: 60_000 }).catch((cause) => {
      throw new SandboxError(`The container failed: ${messageOf(cause)}`, { cause });
    });
  return {
    mode: "docker",
    endpoint: access.socket === undefined ? undefined : INNER_ENDPOINT,
    pathTo: (hostPath) => pathThrough(mounts, hostPath),
    exec: (command, options = {}) =>
      runner.run(command, { ...options, cwd: options.cwd ?? defaults.cwd, user: options.user ?? defaults.user }),
    async putTree(reader, tree, folder) {
      const copy = scratchFolder("copy");
      try {
        await restoreTree(reader, tree, copy);
        await asRoot('mkdir -p "$target"', folder);
        if (tree === EMPTY_TREE) return;
        await container.putArchive(await packFolder(copy), { path: folder }).catch((cause) => {
          throw new SandboxError(`Files could not be copied to ${folder}: ${messageOf(cause)}`, { cause });
        });
      } finally {
        await removeFolder(copy);
      }
    },
    async readFile(path, maxBytes) {
      const { stdout, exitCode } = await asRoot('[ -f "$target" ] && cat "$target"', path, maxBytes);
      return exitCode === 0 ? stdout : undefined;
    },
    close,
  };
}
