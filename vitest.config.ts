import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// Timeouts only end a hung test; they are far above what a busy machine needs.
export default defineConfig({
  test: {
    globalSetup: "test/support/setup/run.ts",
    // Most tests wait for a server, so even two cores keep three files busy.
    maxWorkers: Math.max(3, Math.min(8, availableParallelism())),
    projects: [
      {
        test: { name: "unit", include: ["test/unit/**/*.test.ts"], testTimeout: 60_000, hookTimeout: 60_000 },
      },
      {
        test: {
          name: "cluster",
          include: ["test/cluster/**/*.test.ts"],
          globalSetup: "test/support/setup/plane.ts",
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
