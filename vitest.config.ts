import { defineConfig } from "vitest/config";

/** These replace modules or globals, or what a module remembers of the machine. The rest share a process, and load LangGraph once. */
const ISOLATED = ["tests/benchmark/benchmark.test.ts", "tests/{sandbox,sim}/*.test.ts"];

const shared = {
  setupFiles: ["tests/support/clean-environment.ts"],
  // LangGraph's conformance suite expects the test functions as globals.
  globals: true,
  unstubEnvs: true,
  // Only a hang should meet this: on a loaded machine the longest tests take minutes.
  testTimeout: 240_000,
  hookTimeout: 120_000,
};

export default defineConfig({
  test: {
    globalSetup: ["tests/support/global-setup.ts"],
    // More than the cores of a small machine, since many tests wait on leases and other processes.
    maxWorkers: 3,
    projects: [
      { test: { ...shared, name: "main", include: ["tests/**/*.test.{ts,tsx}"], exclude: ISOLATED, isolate: false } },
      { test: { ...shared, name: "isolated", include: ISOLATED } },
    ],
  },
});
