import { Option } from "commander";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS, FLAG, type Flags, OUTPUT_FLAGS, STACK_FLAGS } from "../flags/shared.js";

export const eject: CommandSpec<Flags & { readonly applyset?: string }> = {
  name: "eject",
  summary: "Hand a stack to kubectl apply --applyset, deleting none of its objects.",
  details: "The members are relabelled, and the stack's record and history are removed.",
  flags: [
    ...STACK_FLAGS,
    FLAG.noConfig,
    new Option(
      "--applyset <parent>",
      "the parent, as [RESOURCE[.GROUP]/]NAME; a Secret of the stack's name unless given",
    ),
    FLAG.dryRun,
    FLAG.yes,
    FLAG.lockTimeout,
    ...OUTPUT_FLAGS,
    ...CONNECTION_FLAGS,
  ],
  examples: [
    ["Go on with kubectl apply -n shop --applyset web --prune", "eject --stack shop/web"],
    ["When a Secret named web exists", "eject --stack shop/web --applyset configmaps/web-set"],
  ],
  async run(invocation, flags) {
    const [flow, { planEject }] = await Promise.all([
      import("../targets/index.js"),
      import("../../commands/eject.js"),
    ]);
    return flow.runTargets(
      invocation,
      [flow.targetOf(invocation, { ...flags, mode: "merge" })],
      (connection, hooks, { target }) =>
        planEject(connection, { ...target.options, applySet: flags.applyset }, hooks),
      flags,
    );
  },
};
