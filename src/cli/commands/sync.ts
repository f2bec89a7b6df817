import { Argument } from "commander";
import type { CommandSpec } from "../command.js";
import {
  CONNECTION_FLAGS,
  FLAG,
  OUTPUT_FLAGS,
  PLAN_FLAGS,
  RUN_FLAGS,
  SOURCE_FLAGS,
  STACK_FLAGS,
  SUBSTITUTE_FLAGS,
  UNDO_FLAGS,
} from "../flags/shared.js";

export const sync: CommandSpec = {
  name: "sync",
  summary: "Run what trueup.yaml says, on one cluster or many.",
  details:
    "It plans every chosen target before it writes to any, asks once, then runs them wave by wave. " +
    "After a failure nothing more is started.",
  operands: [new Argument("[target...]", "targets of the config; all of them unless given")],
  flags: [
    FLAG.config,
    FLAG.noConfig,
    FLAG.parallel,
    ...STACK_FLAGS,
    FLAG.createNamespace,
    FLAG.selector,
    FLAG.mode,
    ...PLAN_FLAGS,
    FLAG.regenerate,
    ...RUN_FLAGS,
    ...UNDO_FLAGS,
    FLAG.logs,
    FLAG.noHooks,
    ...SOURCE_FLAGS,
    ...SUBSTITUTE_FLAGS,
    FLAG.enableExec,
    ...OUTPUT_FLAGS,
    ...CONNECTION_FLAGS,
  ],
  examples: [
    ["Sync every target", "sync"],
    ["With a variable, and this build's image", "sync preview --var PR=44 --image example.com/web:3f2a1c"],
    ["In CI: two targets, one at a time", "sync prod-eu prod-us --parallel 1 --yes"],
  ],
  async run(invocation, flags, names) {
    const flow = await import("../targets/index.js");
    const targets = await flow.selectTargets(invocation, flags, names);
    for (const target of targets) flow.requireSources(invocation, target);
    return flow.runTargets(invocation, targets, flow.fromSources(), flags, true);
  },
  failureDocument: (failed) => ({ ...failed, targets: [] }),
};
