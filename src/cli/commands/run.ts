import { Argument } from "commander";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS, FLAG, OUTPUT_FLAGS, SOURCE_FLAGS, unlisted, WAIT_FLAGS } from "../flags/shared.js";

export const run: CommandSpec = {
  name: "run",
  summary: "Carry out a saved plan without asking, or refuse it as stale.",
  details:
    "A saved plan holds no Secret value, so those are read again from the plan's sources, or from -f or -k. " +
    "A plan made from trueup.yaml runs with its target's context and wait settings.",
  operands: [new Argument("<file>", "a file from plan --out")],
  flags: [
    ...SOURCE_FLAGS,
    FLAG.var,
    FLAG.enableExec,
    FLAG.dryRun,
    ...WAIT_FLAGS,
    FLAG.rollbackOnFailure,
    FLAG.logs,
    FLAG.config,
    FLAG.target,
    ...unlisted(FLAG.yes),
    ...OUTPUT_FLAGS,
    ...CONNECTION_FLAGS,
  ],
  examples: [
    ["Carry out what was reviewed", "run prod.plan --wait"],
    ["Only check that it is still fresh", "run prod.plan --dry-run"],
  ],
  async run(invocation, flags, [file = ""]) {
    const [{ runTargets }, { resume }] = await Promise.all([
      import("../targets/index.js"),
      import("../targets/saved.js"),
    ]);
    const { target, planner } = await resume(invocation, flags, file);
    return runTargets(invocation, [target], planner, { ...flags, yes: true });
  },
};
