import { Argument } from "commander";
import type { CommandSpec } from "../command.js";
import {
  CONNECTION_FLAGS,
  FLAG,
  OUTPUT_FLAGS,
  PLAN_FLAGS,
  RUN_FLAGS,
  STACK_FLAGS,
  wholeNumber,
} from "../flags/shared.js";

export const rollback: CommandSpec = {
  name: "rollback",
  summary: "Return a stack to an earlier revision, through a plan.",
  operands: [new Argument("[revision]", "a number from history; the previous successful one unless given")],
  flags: [
    ...STACK_FLAGS,
    FLAG.config,
    FLAG.var,
    FLAG.target,
    ...PLAN_FLAGS,
    ...RUN_FLAGS,
    FLAG.rollbackOnFailure,
    FLAG.logs,
    FLAG.noHooks,
    ...OUTPUT_FLAGS,
    ...CONNECTION_FLAGS,
  ],
  examples: [
    ["Undo the last run", "rollback --stack shop/web"],
    ["Return a target of trueup.yaml to revision 12", "rollback 12 --target prod"],
  ],
  async run(invocation, flags, [number]) {
    const revision = number === undefined ? undefined : wholeNumber("rollback", 1)(number);
    const { runTargets, selectTargets, onlyTarget } = await import("../targets/index.js");
    const { planRollback } = await import("../../commands/rollback.js");
    const targets = await selectTargets(
      invocation,
      flags,
      flags.target === undefined ? [] : [flags.target],
      true,
    );
    const choice = { revision, unattended: flags.yes === true, rollbackOnFailure: flags.rollbackOnFailure };
    return runTargets(
      invocation,
      [onlyTarget(targets, "give --target with one of")],
      (connection, hooks, run) => planRollback(connection, { ...run.stackOptions, ...choice }, hooks),
      flags,
    );
  },
};
