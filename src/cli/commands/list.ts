import { Option } from "commander";
import { printable } from "../../render/escape.js";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS, FLAG, type Flags, OUTPUT_FLAGS } from "../flags/shared.js";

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
