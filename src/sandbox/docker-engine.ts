import type Docker from "dockerode";
import { messageOf } from "../base/errors.ts";
import { DEFAULT_IMAGE, IMAGE_NAME } from "./sandbox.ts";

/** On every container: the process that made it. */
export const OWNER_LABEL = "meta-harness.owner";

const REPLY_MS = 30_000;

export const engineAddress = (): string => process.env.DOCKER_HOST || "unix:///var/run/docker.sock";

export async function connectEngine(address: string = engineAddress()): Promise<Docker> {
  // A workspace is a folder of this host, which an engine elsewhere cannot mount.
  if (!address.startsWith("unix://")) throw new Error("only an engine on a unix:// socket is supported");
  const { default: Dockerode } = await import("dockerode");
  return new Dockerode({ socketPath: address.slice("unix://".length), host: undefined });
}

export const statusOf = (error: unknown): number | undefined => (error as { statusCode?: number }).statusCode;

/** The client would wait for ever on an engine that has hung. */
export async function promptly<Reply>(request: Promise<Reply>, limitMs = REPLY_MS): Promise<Reply> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`the engine gave no reply in ${limitMs / 1000} s`)), limitMs);
  });
  try {
    return await Promise.race([request, late]);
  } finally {
    clearTimeout(timer);
  }
}

export async function hasImage(image: string): Promise<boolean> {
  try {
    if (!IMAGE_NAME.test(image)) return false;
    await promptly((await connectEngine()).getImage(image).inspect());
    return true;
  } catch (error) {
    if (statusOf(error) === 404 || statusOf(error) === 400) return false;
    throw error;
  }
}

/** Why the engine cannot be used, and what to do; `undefined` if it can. */
export async function engineProblem(): Promise<string | undefined> {
  try {
    await promptly((await connectEngine()).ping(), 10_000);
    return undefined;
  } catch (error) {
    const reason = (error as NodeJS.ErrnoException).code ?? messageOf(error);
    const where = engineAddress().replace(/\/\/[^/]*@/, "//");
    return `No Docker engine answers at ${where} (${reason}). Start one, or set DOCKER_HOST.`;
  }
}

export async function imageProblem(image: string): Promise<string | undefined> {
  if (await hasImage(image)) return undefined;
  const remedy =
    image === DEFAULT_IMAGE ? "Build it with: meta-harness image build" : `Get it with: docker pull ${image}`;
  return `Docker has no image ${image}. ${remedy}`;
}

export async function removeContainer(container: Docker.Container): Promise<void> {
  try {
    await promptly(container.remove({ force: true, v: true }));
  } catch (error) {
    if (statusOf(error) === 404) return;
    // The engine is removing it already.
    if (statusOf(error) !== 409) throw error;
    await promptly(container.wait({ condition: "removed" })).catch((late) => {
      if (statusOf(late) !== 404) throw late;
    });
  }
}

export async function removeContainersOf(owner: string, address: string): Promise<void> {
  const engine = await connectEngine(address);
  const filters = { label: [`${OWNER_LABEL}=${owner}`] };
  const found = await promptly(engine.listContainers({ all: true, filters })).catch((cause) => {
    // An engine that is down removes such containers itself when it starts.
    if (cause.code === "ENOENT" || cause.code === "ECONNREFUSED") return [];
    throw new Error(`A dead worker's containers at ${address} could not be listed: ${messageOf(cause)}`, { cause });
  });
  await Promise.all(found.map(({ Id }) => removeContainer(engine.getContainer(Id))));
}
