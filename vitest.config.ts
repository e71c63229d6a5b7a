import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["tests/**/*.test.{ts,tsx}"],
    globalSetup: ["tests/support/global-setup.ts"],
    setupFiles: ["tests/support/clean-environment.ts"],
    // LangGraph's conformance suite expects the test functions as globals.
    globals: true,
    // Only a hang should meet this: on a loaded machine the longest tests take minutes.
    testTimeout: 240_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
  },
});
