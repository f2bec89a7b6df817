import { Argument } from "commander";
import { inputError } from "../../core/errors.js";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS } from "../flags/shared.js";
import { APPLY_FLAGS, COMMON_FLAGS, type KubectlFlags } from "../kubectl/flags.js";

export const apply: CommandSpec<KubectlFlags> = {
  name: "apply",
  summary: "Stand in for kubectl apply, with its flags, output and exit codes.",
  details: "Nothing is written unless every object passes the server's checks. Every failure exits 1.",
  operands: [new Argument("[subcommand]", "refused: use kubectl for view-last-applied and its like")],
  flags: [...COMMON_FLAGS, ...APPLY_FLAGS, ...CONNECTION_FLAGS],
  examples: [
    ["Create or update what is in a folder", "apply -f k8s"],
    ["Also delete what has the label and is no longer in it", "apply -f k8s --prune -l app=web"],
    ["See the changes first", "apply -f k8s --prune -l app=web --interactive"],
  ],
  failureCode: 1,
  failureDocument: () => undefined,
  checkOperands(operands) {
    const word = operands.find((each) => /^(?:view|set|edit)-last-applied$/.test(each));
    if (word) throw inputError(`apply ${word} is not supported. Use kubectl apply ${word}.`);
  },
  async run(invocation, flags, [word]) {
    if (word !== undefined) throw inputError(`apply ${word} is not supported. Each file needs its own -f.`);
    return (await import("../kubectl/apply.js")).runApply(invocation, flags);
  },
};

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
