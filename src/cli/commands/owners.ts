import { Argument } from "commander";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS, FLAG, OUTPUT_FLAGS } from "../flags/shared.js";

export const owners: CommandSpec = {
  name: "owners",
  summary: "Show each field of a live object, with who set it and when.",
  details:
    "Secret values stay hidden, and so do the fields that the object's stack or any target of trueup.yaml masks.",
  operands: [new Argument("<object>", "KIND/NAME; kubectl's short names work")],
  flags: [FLAG.namespace, FLAG.config, ...OUTPUT_FLAGS, ...CONNECTION_FLAGS],
  examples: [["Find out who scaled a Deployment", "owners deploy/web -n shop"]],
  async run(invocation, flags, [object = ""]) {
    const { configFor, targetOf, showTable } = await import("../targets/index.js");
    const engine = await import("../../commands/owners.js");
    const { ownersTable } = await import("../../render/table.js");
    const mask = (await configFor(invocation, flags))?.targets.flatMap((target) => target.mask ?? []);
    const target = targetOf(invocation, flags);
    return showTable(invocation, target, async (connection, hooks) => {
      const document = await engine.owners(
        connection,
        object,
        { namespace: target.options.namespace, mask },
        hooks,
      );
      return { document, table: ownersTable(document, Date.now()), none: "The object has no fields." };
    });
  },
};
