import { Argument, Option } from "commander";
import type { Plan } from "../../core/plan/plan.js";
import type { Status } from "../../core/plan/views.js";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS, FLAG, OUTPUT_FLAGS, STACK_FLAGS } from "../flags/shared.js";

const isStatus = (plan: Plan): plan is Status => "members" in plan;

const hasFailed = ({ lastRunFailed, members }: Status): boolean =>
  lastRunFailed ?? members.some(({ health }) => health === "failed");

export const status: CommandSpec = {
  name: "status",
  summary: "Show a stack's members, their health, and drift since the last run.",
  details: "It needs no files: drift is what running the last revision again would change.",
  operands: [new Argument("[target...]", "targets of the config; all of them unless given")],
  flags: [
    ...STACK_FLAGS,
    new Option("--detailed-exitcode", "exit with 2 for drift, a failed last run or a failed member"),
    FLAG.refresh,
    FLAG.dryRun,
    FLAG.config,
    FLAG.var,
    FLAG.parallel,
    ...OUTPUT_FLAGS,
    ...CONNECTION_FLAGS,
  ],
  examples: [
    ["Look at one stack", "status --stack shop/web"],
    ["A drift alarm for every target of trueup.yaml", "status --detailed-exitcode"],
  ],
  async run(invocation, flags, names) {
    const flow = await import("../targets/index.js");
    const engine = await import("../../commands/status.js");
    const { statusMarkdown, statusText } = await import("../../render/status.js");
    const targets = await flow.selectTargets(invocation, flags, names, true);
    const runs = await flow.prepareAll(
      invocation,
      targets,
      (connection, hooks, run) => engine.status(connection, run.stackOptions, hooks),
      false,
    );
    const found = runs.map((run) => run.plan).filter(isStatus);
    if (invocation.format === "json" || found.length === 0) await flow.reportPlans(invocation, runs);
    else {
      const texts = found.map((each) =>
        invocation.format === "text" ? statusText(each, invocation.style) : statusMarkdown(each, Date.now()),
      );
      invocation.print((await Promise.all(texts)).join("\n\n"));
      flow.noteErrors(invocation, flow.targetPlans(runs));
    }
    return (
      flow.exitCode(runs, flags.detailedExitcode) || (flags.detailedExitcode && found.some(hasFailed) ? 2 : 0)
    );
  },
};
