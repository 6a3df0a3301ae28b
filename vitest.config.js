import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/build.ts",
    setupFiles: "test/support/seal.ts",
    testTimeout: 120_000,
    hookTimeout: 60_000,
    // Most of a test's time is spent waiting for git.
    maxWorkers: 3,
    // Loading the source again for each file would take a tenth of the run.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
  },
});
