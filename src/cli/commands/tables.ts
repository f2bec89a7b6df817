import { Argument, Option } from "commander";
import { printable } from "../../render/escape.js";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS, FLAG, type Flags, OUTPUT_FLAGS, STACK_FLAGS } from "../flags/shared.js";

export const list: CommandSpec<Flags & { readonly allNamespaces?: boolean }> = {
  name: "list",
  summary: "List the stacks in a namespace.",
  flags: [
    FLAG.namespace,
    new Option("-A, --all-namespaces", "the stacks of every namespace"),
    ...OUTPUT_FLAGS,
    ...CONNECTION_FLAGS,
  ],
  examples: [
    ["The stacks in one namespace", "list -n shop"],
    ["All of them, for a script", "list -A -o json"],
  ],
  async run(invocation, flags) {
    const { targetOf, showTable } = await import("../targets/index.js");
    const { listStacks } = await import("../../commands/stacks.js");
    const { stacksTable } = await import("../../render/table.js");
    return showTable(invocation, targetOf(invocation, flags), async (connection, hooks) => {
      const namespace = flags.allNamespaces ? "" : flags.namespace || connection.namespace;
      const stacks = await listStacks(connection, namespace, hooks);
      const none = namespace
        ? `No stacks in namespace ${printable(namespace)}; -A looks in all.`
        : "No stacks.";
      return { document: { stacks }, table: stacksTable(stacks, Date.now()), none };
    });
  },
};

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
