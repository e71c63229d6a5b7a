import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
// It registers the scripted model.
import "../../src/api/ports.ts";
import { runNode } from "../../src/agent/node.ts";
import { assetPath } from "../../src/base/assets.ts";
import { applyVariant, startingHarnessPath, variant } from "../../src/demo/variants.ts";
import { openSandbox } from "../../src/sandbox/open.ts";
import { snapshotFolder } from "../../src/workspace/snapshot.ts";
import { buildTree } from "../../src/workspace/tree.ts";
import { WorkingCopy } from "../../src/workspace/working-copy.ts";
import { tempFolder } from "../support/folders.ts";
import { memoryBlobs } from "../support/memory-blobs.ts";

export const blobs = memoryBlobs();

export const harnessText = (properties) =>
  `import { defineHarness } from "meta-harness";\nexport default defineHarness({\n${properties}\n});\n`;

export const harnessOf = (properties = "", files = {}) =>
  buildTree(blobs, { "harness.ts": harnessText(properties), ...files });

export const variantText = (...names) =>
  names.map(variant).reduce(applyVariant, readFileSync(join(startingHarnessPath(), "harness.ts"), "utf8"));

export const withVariants = (...names) => buildTree(blobs, { "harness.ts": variantText(...names) });

export async function fixtureTask(id) {
  const folder = assetPath("fixtures", "tasks", "search", id);
  const { instruction, test_command } = JSON.parse(readFileSync(join(folder, "task.json"), "utf8"));
  const { tree } = await snapshotFolder(blobs, join(folder, "workspace"));
  return { assignment: { instruction, testCommand: test_command }, workspace: tree, model: { id: "scripted" } };
}

/**
 * Runs the agent's nodes in a real sandbox, with no store under them. With `forget`, each node gets a copy of the
 * state, as it would on another worker.
 */
export async function runAgent({ workspace, files = {}, forget = false, ...input }) {
  const copy = await WorkingCopy.open(blobs, workspace ?? (await buildTree(blobs, files)), join(tempFolder(), "work"));
  const sandbox = await openSandbox({ mode: "subprocess" }, copy.folder);
  onTestFinished(() => sandbox.close());
  const events = [];
  const host = {
    blobs,
    signal: new AbortController().signal,
    emit: (type, data) => events.push({ type, data }),
    reserve: async () => ({ settle: async () => {} }),
    pause: (reason, message) => Promise.reject(new Error(`paused for ${reason}: ${message}`)),
    progress: () => {},
    exec: (command, options) => sandbox.exec(command, options),
    snapshot: async () => (await copy.snapshot()).tree,
  };
  let state = {
    harness: await harnessOf(),
    assignment: { instruction: "Do it.", testCommand: null },
    effects: [],
    ...input,
  };
  const updates = [];
  while (!state.outcome) {
    const update = await runNode(host, forget ? structuredClone(state) : state, state.stage ?? "orient");
    updates.push(update);
    state = { ...state, ...update, effects: [...state.effects, ...update.effects] };
  }
  return { ...state, events, updates, folder: copy.folder, tree: await host.snapshot() };
}

export const call = (name, input = {}) => ({ toolCalls: [{ name, arguments: input }] });

/** For `modelServer`: a plan, then these replies in turn, then `task_complete`. */
export const inTurn =
  (...replies) =>
  (request) =>
    request.tools ? (replies.shift() ?? call("task_complete")) : { text: "A plan." };
