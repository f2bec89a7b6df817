import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { SlowFirst } from "./test/support/setup/order.js";

// A worker keeps its modules from one file to the next: loading and warming them up again costs more than most files.
const shared = { isolate: false, execArgv: ["--min-semi-space-size=32", "--max-semi-space-size=32"] };

/** What `npm test` leaves to `npm run test:long`, so that it ends within ten minutes on two slow cores. */
const LONG = [
  "package/{install,manual,fleet}",
  "tools/*",
  "kubectl/{same,different,moving,managers}",
  "{charts,hooks}/beside-helm",
  "fields/kinds",
  "team/week",
].map((files) => `test/cluster/${files}.test.ts`);

// Timeouts only end a hung test; they are far above what a busy machine needs.
export default defineConfig(({ mode }) => ({
  test: {
    globalSetup: "test/support/setup/run.ts",
    // Most tests wait for a server, so even two cores keep four files busy.
    maxWorkers: Math.max(4, Math.min(8, availableParallelism())),
    sequence: { sequencer: SlowFirst },
    projects: [
      {
        test: {
          ...shared,
          name: "unit",
          include: mode === "long" ? [] : ["test/unit/**/*.test.ts"],
          testTimeout: 60_000,
          hookTimeout: 60_000,
        },
      },
      {
        test: {
          ...shared,
          name: "cluster",
          include: mode === "long" ? LONG : ["test/cluster/**/*.test.ts"],
          exclude: mode === "quick" ? LONG : [],
          globalSetup: "test/support/setup/plane.ts",
          setupFiles: "test/support/setup/file.ts",
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
}));
