import { readdirSync, readFileSync } from "node:fs";
import { onTestFinished, vi } from "vitest";
import { connectEngine, OWNER_LABEL } from "../../src/sandbox/docker-engine.ts";
import { hasProgram, needs } from "./needs.ts";

export const DOCKER_HOST = process.env.META_HARNESS_TEST_DOCKER;
export const TEST_IMAGE = process.env.META_HARNESS_TEST_IMAGE;

/** Skips the test unless the mode works here. For `docker`, points this process and its children at the tests' engine. */
export function sandboxSpec(context, mode, settings = {}) {
  if (mode === "bubblewrap") needs(context, hasProgram("bwrap"), "bubblewrap");
  if (mode !== "docker") return { mode, ...settings };
  needs(context, DOCKER_HOST && TEST_IMAGE, "an engine in META_HARNESS_TEST_DOCKER, with META_HARNESS_TEST_IMAGE");
  vi.stubEnv("DOCKER_HOST", DOCKER_HOST);
  onTestFinished(() => vi.unstubAllEnvs());
  return { mode, image: TEST_IMAGE, ...settings };
}

/** A long `sleep` that no other test runs, and a count of its processes on this host, containers included. */
export function uniqueSleep() {
  const seconds = `300.${Math.floor(Math.random() * 1e9)}`;
  const isIt = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "latin1") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return { sleep: `sleep ${seconds}`, sleepers: () => readdirSync("/proc").filter(isIt).length };
}

export async function containersOf(owner) {
  const engine = await connectEngine(DOCKER_HOST);
  const found = await engine.listContainers({ all: true, filters: { label: [`${OWNER_LABEL}=${owner}`] } });
  return found.map(({ Id }) => engine.getContainer(Id));
}

/** A name for an image that goes when the test ends. */
export function uniqueTag() {
  const tag = `meta-harness-test:${Math.floor(Math.random() * 1e9)}`;
  onTestFinished(async () => {
    const image = (await connectEngine(DOCKER_HOST)).getImage(tag);
    await image.remove({ force: true }).catch(() => {});
  });
  return tag;
}
