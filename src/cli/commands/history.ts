import { Argument } from "commander";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS, FLAG, OUTPUT_FLAGS, STACK_FLAGS } from "../flags/shared.js";

export const history: CommandSpec = {
  name: "history",
  summary: "List a stack's past revisions.",
  operands: [new Argument("[target]", "a target of the config")],
  flags: [...STACK_FLAGS, FLAG.config, FLAG.var, ...OUTPUT_FLAGS, ...CONNECTION_FLAGS],
  examples: [
    ["Who ran what, and when", "history --stack shop/web"],
    ["The same for a target of trueup.yaml", "history prod"],
  ],
  async run(invocation, flags, names) {
    const { selectTargets, showTable, onlyTarget } = await import("../targets/index.js");
    const engine = await import("../../commands/stacks.js");
    const { historyTable } = await import("../../render/table.js");
    const target = onlyTarget(await selectTargets(invocation, flags, names, true), "name one of");
    return showTable(invocation, target, async (connection, hooks, run) => {
      const document = await engine.history(connection, run.stackOptions, hooks);
      return {
        document,
        table: historyTable(document.revisions),
        none: `Stack ${document.stack} has no revision yet.`,
      };
    });
  },
};
