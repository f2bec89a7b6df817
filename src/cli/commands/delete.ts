import { TrueupError } from "../../core/errors.js";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS } from "../flags/connection.js";
import { FLAG, GUARD_FLAGS, OUTPUT_FLAGS, RUN_FLAGS, STACK_FLAGS, unlisted } from "../flags/shared.js";

export const deleteCommand: CommandSpec = {
  name: "delete",
  summary: "Remove a whole stack, through the same plan and guards.",
  details:
    "It takes no files, and the stack is always named on the command line. Of trueup.yaml, only the pins count.",
  flags: [
    ...STACK_FLAGS,
    FLAG.noConfig,
    ...GUARD_FLAGS,
    ...RUN_FLAGS,
    ...unlisted(FLAG.filename, FLAG.kustomize, FLAG.selector),
    ...OUTPUT_FLAGS,
    ...CONNECTION_FLAGS,
  ],
  examples: [
    ["Show what would go, and ask", "delete --stack shop/web"],
    [
      "Let one volume claim go too",
      "delete --stack shop/web --allow data-loss=PersistentVolumeClaim/uploads",
    ],
  ],
  async run(invocation, flags) {
    if ((flags.filename ?? flags.kustomize ?? flags.selector) !== undefined) {
      throw new TrueupError(
        "input",
        "delete removes a whole stack, and takes no -f, -k or -l. To remove some objects, take them out of the files and run set or merge.",
      );
    }
    const [flow, { planDelete }] = await Promise.all([
      import("../targets/index.js"),
      import("../../commands/delete.js"),
    ]);
    const targets = [flow.targetOf(invocation, flags)];
    return flow.runTargets(
      invocation,
      targets,
      (connection, hooks, run) => planDelete(connection, run.stackOptions, hooks),
      flags,
    );
  },
};
