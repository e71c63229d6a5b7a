// Runs the relay in a container. The image may have no Node, so this process's own is mounted with its libraries.
import { execFile } from "node:child_process";
import { chmodSync, realpathSync } from "node:fs";
import { basename } from "node:path";
import { PassThrough } from "node:stream";
import { promisify } from "node:util";
import type Docker from "dockerode";
import { lazy } from "../base/lazy.ts";
import { promptly } from "./docker-engine.ts";
import type { Mount } from "./mounts.ts";
import { INNER_SOCKET, RELAY_ARGUMENTS } from "./relay.ts";
import { OURS } from "./sandbox.ts";

const FOLDER = `${OURS}/relay`;

/** Falls back to the image's Node: the host's may be for another system. */
const SCRIPT = `for loader in ${FOLDER}/ld-*; do "$loader" --library-path ${FOLDER} ${FOLDER}/node "$@"; done; exec node "$@"`;

const hostNode = lazy(async (): Promise<Mount[]> => {
  const listed = await promisify(execFile)("ldd", [process.execPath]).catch(() => undefined);
  if (!listed) return [];
  const libraries = listed.stdout.match(/\/\S+(?= \(0x)/g) ?? [];
  return [
    { from: process.execPath, to: `${FOLDER}/node` },
    ...[...new Set(libraries)].map((path) => ({ from: realpathSync(path), to: `${FOLDER}/${basename(path)}` })),
  ];
});

export async function relayMounts(socket: string): Promise<Mount[]> {
  // The relay is another user. On the host, the socket's private folder still guards it.
  chmodSync(socket, 0o666);
  return [{ from: socket, to: INNER_SOCKET }, ...(await hostNode())];
}

/** As a user of its own, so that it survives when a command's processes are ended. It stops with the container. */
export async function startRelay(container: Docker.Container): Promise<void> {
  const exec = await promptly(
    container.exec({
      Cmd: ["sh", "-c", SCRIPT, "sh", ...RELAY_ARGUMENTS],
      Env: ["NODE_OPTIONS=", "LD_PRELOAD="],
      User: "65533:65533",
      AttachStdout: true,
      AttachStderr: true,
    }),
  );
  const stream = await promptly(exec.start({ hijack: true, stdin: false }));
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  container.modem.demuxStream(stream, stdout, stderr);
  await promptly(
    new Promise((resolve, reject) => {
      const fail = (): void => reject(new Error(`the relay to the gateway ended: ${stderr.read() ?? ""}`.trim()));
      stdout.once("data", resolve);
      stream.on("end", fail).on("error", fail);
    }),
  );
}
