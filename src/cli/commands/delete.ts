import { inputError } from "../../core/errors.js";
import type { CommandSpec } from "../command.js";
import {
  CONNECTION_FLAGS,
  FLAG,
  type Flags,
  GUARD_FLAGS,
  OUTPUT_FLAGS,
  RUN_FLAGS,
  STACK_FLAGS,
  unlisted,
} from "../flags/shared.js";

function checkNaming({ target, stack, config, var: given, noConfig }: Flags): void {
  if (target === undefined && (config ?? given) !== undefined)
    throw inputError("delete takes --var and --config only with --target");
  if (target !== undefined && (stack !== undefined || noConfig))
    throw inputError("--target names the stack in trueup.yaml, so it takes neither --stack nor --no-config");
}

export const deleteCommand: CommandSpec = {
  name: "delete",
  summary: "Remove a whole stack, through the same plan and guards.",
  details:
    "It takes no files, and the stack is always named on the command line, with --stack or --target. Without --target, only the pins of trueup.yaml count.",
  flags: [
    ...STACK_FLAGS,
    FLAG.target,
    FLAG.var,
    FLAG.config,
    FLAG.noConfig,
    ...GUARD_FLAGS,
    ...RUN_FLAGS,
    FLAG.logs,
    FLAG.noHooks,
    ...unlisted(FLAG.filename, FLAG.kustomize, FLAG.selector),
    ...OUTPUT_FLAGS,
    ...CONNECTION_FLAGS,
  ],
  examples: [
    ["Show what would go, and ask", "delete --stack shop/web"],
    ["Remove one preview environment", "delete --target preview --var PR=44"],
    [
      "Let one volume claim go too",
      "delete --stack shop/web --allow data-loss=PersistentVolumeClaim/uploads",
    ],
  ],
  async run(invocation, flags) {
    if ((flags.filename ?? flags.kustomize ?? flags.selector) !== undefined) {
      throw inputError(
        "delete removes a whole stack, and takes no -f, -k or -l. To remove some objects, take them out of the files and run set or merge.",
      );
    }
    checkNaming(flags);
    const [flow, { planDelete }] = await Promise.all([
      import("../targets/index.js"),
      import("../../commands/delete.js"),
    ]);
    const targets =
      flags.target === undefined
        ? [flow.targetOf(invocation, flags)]
        : await flow.selectTargets(invocation, flags, [flags.target]);
    // A variable that picks nothing may have been meant to pick another stack than this one.
    const idle = [...(flags.var?.keys() ?? [])].find((name) => !targets[0]?.settingVariables?.includes(name));
    if (idle)
      throw inputError(
        `nothing uses --var ${idle}: target ${flags.target} has the same stack whatever its value`,
      );
    return flow.runTargets(
      invocation,
      targets,
      async (connection, hooks, run) => {
        await flow.refuseSharedStack(run, connection);
        const options = { ...run.stackOptions, prune: undefined, unattended: flags.yes === true };
        return planDelete(connection, options, hooks);
      },
      flags,
    );
  },
};
