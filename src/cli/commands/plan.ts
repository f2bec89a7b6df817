import { Argument, Option } from "commander";
import type { CommandSpec } from "../command.js";
import {
  CONNECTION_FLAGS,
  FLAG,
  type Flags,
  OUTPUT_FLAGS,
  PLAN_FLAGS,
  SOURCE_FLAGS,
  STACK_FLAGS,
  SUBSTITUTE_FLAGS,
  UNDO_FLAGS,
  unlisted,
  WAIT_FLAGS,
} from "../flags/shared.js";

export const plan: CommandSpec<Flags & { readonly out?: string }> = {
  name: "plan",
  summary: "Show what would change, and write nothing.",
  details: "Without -f or -k, it plans the targets of trueup.yaml.",
  operands: [new Argument("[target...]", "targets of the config; all of them unless given")],
  flags: [
    ...SOURCE_FLAGS,
    ...SUBSTITUTE_FLAGS,
    FLAG.enableExec,
    ...STACK_FLAGS,
    FLAG.createNamespace,
    FLAG.selector,
    FLAG.mode,
    new Option("--out <file>", "save the plan for run; it holds no Secret value"),
    new Option("--detailed-exitcode", "exit with 2 when there are changes"),
    ...PLAN_FLAGS,
    FLAG.noHooks,
    FLAG.regenerate,
    ...UNDO_FLAGS,
    FLAG.dryRun,
    FLAG.config,
    FLAG.noConfig,
    FLAG.parallel,
    ...unlisted(FLAG.yes, FLAG.logs, ...WAIT_FLAGS),
    ...OUTPUT_FLAGS,
    ...CONNECTION_FLAGS,
  ],
  examples: [
    ["See what a folder would change", "plan -f k8s --stack shop/web"],
    [
      "Save a target's plan, and write a comment for the pull request",
      "plan prod --out prod.plan -o markdown",
    ],
    [
      "Exit with 2 if merge would change anything",
      "plan -f k8s --stack shop/web --mode merge --detailed-exitcode",
    ],
  ],
  async run(invocation, flags, names) {
    const flow = await import("../targets/index.js");
    const targets = await flow.selectTargets(invocation, flags, names);
    for (const target of targets) flow.requireSources(invocation, target);
    if (flags.out !== undefined) flow.onlyTarget(targets, "--out saves one plan, so name one of");
    const runs = await flow.showPlans(invocation, targets, flow.fromSources());
    if (flags.out !== undefined && runs[0])
      await (await import("../targets/saved.js")).save(runs[0], flags.out);
    await flow.reportPlans(invocation, runs);
    return flow.exitCode(runs, flags.detailedExitcode);
  },
};
