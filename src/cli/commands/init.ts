import { Option } from "commander";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS, FLAG, GUARD_FLAGS, SOURCE_FLAGS, STACK_FLAGS } from "../flags/shared.js";
import type { InitFlags } from "../targets/init.js";

export const init: CommandSpec<InitFlags> = {
  name: "init",
  summary: "Write a trueup.yaml from flags.",
  details: "It never overwrites one. Of the connection options it writes down only --context.",
  flags: [
    ...SOURCE_FLAGS,
    ...STACK_FLAGS,
    FLAG.createNamespace,
    FLAG.selector,
    FLAG.mode,
    new Option("--target <name>", "the target's name; the stack's unless given"),
    new Option("--pin", "record the cluster's identity, so that any other cluster is refused"),
    new Option("--schema", "also write trueup.schema.json, for editors"),
    FLAG.prune,
    FLAG.noPrune,
    ...GUARD_FLAGS,
    FLAG.restartStale,
    FLAG.forceConflicts,
    FLAG.exact,
    FLAG.wait,
    FLAG.timeout,
    FLAG.verbose,
    ...CONNECTION_FLAGS,
  ],
  examples: [
    ["The least that sync needs", "init -f k8s --stack shop/web"],
    [
      "Tie it to one cluster, and wait for readiness",
      "init -k overlays/prod --stack shop/web --context prod --pin --wait",
    ],
  ],
  async run(invocation, flags) {
    await (await import("../targets/init.js")).writeConfig(invocation, flags);
    invocation.print(`Wrote trueup.yaml. Next: ${invocation.program} plan, then ${invocation.program} sync.`);
    return 0;
  },
};
