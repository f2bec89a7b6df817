import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS } from "../flags/shared.js";
import { COMMON_FLAGS, type KubectlFlags } from "../kubectl/flags.js";

export const diff: CommandSpec<KubectlFlags> = {
  name: "diff",
  summary: "Stand in for kubectl diff: show what apply would change, as a unified diff.",
  details:
    "It exits 0 without differences, 1 with them and 2 on an error. It runs diff -u -N, or the program in KUBECTL_EXTERNAL_DIFF. Secret values are masked.",
  flags: [...COMMON_FLAGS, ...CONNECTION_FLAGS],
  examples: [
    ["Compare a folder with the cluster", "diff -f k8s"],
    ["Include what apply would prune", "diff -f k8s --prune -l app=web"],
  ],
  failureCode: 2,
  failureDocument: () => undefined,
  run: async (invocation, flags) => (await import("../kubectl/diff.js")).runDiff(invocation, flags),
};
