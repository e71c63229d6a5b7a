import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tempFolder } from "./folders.ts";
import { needs } from "./needs.ts";
import { DOCKER_HOST, TEST_IMAGE } from "./sandboxes.ts";

export const HARBOR = process.env.META_HARNESS_TEST_HARBOR;

export function harborPython(context) {
  needs(context, HARBOR, "Harbor's program in META_HARNESS_TEST_HARBOR");
  return join(dirname(HARBOR), "python");
}

/** The environment and the `[harbor]` table with which the real Harbor uses the tests' engine, and no network. */
export function realHarbor(context) {
  harborPython(context);
  needs(context, DOCKER_HOST && TEST_IMAGE, "an engine in META_HARNESS_TEST_DOCKER, with META_HARNESS_TEST_IMAGE");
  const home = tempFolder({
    "offline.yaml": "services:\n  main:\n    network_mode: none\n    pull_policy: never\n    stop_grace_period: 0s\n",
  });
  mkdirSync(join(home, ".docker/cli-plugins"), { recursive: true });
  symlinkSync(join(dirname(HARBOR), "docker-compose"), join(home, ".docker/cli-plugins/docker-compose"));
  return {
    overlay: join(home, "offline.yaml"),
    env: { HOME: home, DOCKER_HOST, HARBOR_TELEMETRY: "off", LITELLM_LOCAL_MODEL_COST_MAP: "True" },
    table: `program = "${HARBOR}"\nargs = ["--extra-docker-compose", "${home}/offline.yaml"]\n`,
  };
}

/** Copies a Harbor task, with the tests' image in place of its own. */
export function copyHarborTask(from, to) {
  cpSync(from, to, { recursive: true });
  const settings = readFileSync(join(to, "task.toml"), "utf8");
  writeFileSync(join(to, "task.toml"), settings.replace(/^docker_image = .*$/m, `docker_image = "${TEST_IMAGE}"`));
}

/** A trial's `result.json`, as Harbor writes it. `reached` is the last phase that began. */
export function harborResult({ task = "sort", reward = undefined, exception = undefined, reached = "verifier" } = {}) {
  const phases = ["environment_setup", "agent_setup", "agent_execution", "verifier"];
  const began = (phase) => (phases.indexOf(phase) <= phases.indexOf(reached) ? { started_at: "2026-01-01" } : null);
  return JSON.stringify({
    task_name: task,
    agent_info: { name: "terminus-2", version: "2", model_info: { name: "gpt-4o", provider: "openai" } },
    agent_result: { n_input_tokens: 100, n_cache_tokens: 40, n_output_tokens: 20, cost_usd: 0.5 },
    verifier_result: reward === undefined ? null : { rewards: typeof reward === "number" ? { reward } : reward },
    exception_info: exception ? { exception_type: exception, exception_message: "it broke" } : null,
    ...Object.fromEntries(phases.map((phase) => [phase, began(phase)])),
  });
}
