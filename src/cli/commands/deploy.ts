import { Argument } from "commander";
import type { Mode } from "../../core/plan/plan.js";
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

function inMode(mode: Mode): Pick<CommandSpec, "name" | "flags" | "run"> {
  return {
    name: mode,
    flags: [
      ...SOURCE_FLAGS,
      ...SUBSTITUTE_FLAGS,
      ...STACK_FLAGS,
      FLAG.createNamespace,
      FLAG.noConfig,
      FLAG.selector,
      ...PLAN_FLAGS,
      ...RUN_FLAGS,
      ...UNDO_FLAGS,
      FLAG.logs,
      FLAG.noHooks,
      ...OUTPUT_FLAGS,
      ...CONNECTION_FLAGS,
    ],
    async run(invocation, flags) {
      const flow = await import("../targets/index.js");
      const target = flow.targetOf(invocation, { ...flags, mode });
      flow.requireSources(invocation, target);
      return flow.runTargets(invocation, [target], flow.fromSources(), flags);
    },
  };
}

const PRUNING =
  "With --stack, members that the input lacks are pruned; without it nothing is recorded or pruned.";

export const set: CommandSpec = {
  ...inMode("set"),
  summary: "Make each object what its file says, removing hand edits.",
  details: `What the cluster assigned or a controller wrote stays. ${PRUNING}`,
  examples: [
    ["Show the plan, ask, then write and prune", "set -f k8s --stack shop/web"],
    ["In CI: do not ask, and wait until everything is ready", "set -R -f k8s --stack shop/web --yes --wait"],
    ["From a kustomization", "set -k overlays/prod --stack shop/web"],
  ],
};

export const merge: CommandSpec = {
  ...inMode("merge"),
  summary: "Make our fields follow the files, leaving other managers' fields.",
  details: `A field that another manager set to another value is a conflict, which stops the run. ${PRUNING}`,
  examples: [
    ["Show the plan, ask, then write and prune", "merge -f k8s --stack shop/web"],
    ["Take the fields that are in conflict", "merge -f k8s --stack shop/web --force-conflicts"],
  ],
};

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
