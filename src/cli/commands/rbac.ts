import { Argument, Option } from "commander";
import { inputError } from "../../core/errors.js";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS, FLAG, type Flags, SOURCE_FLAGS, STACK_FLAGS } from "../flags/shared.js";

export const rbac: CommandSpec<Flags & { readonly name?: string; readonly planOnly?: boolean }> = {
  name: "rbac",
  summary: "Print a ServiceAccount with the smallest roles that a stack needs.",
  details: "It writes nothing: an administrator reads the output and applies it.",
  operands: [new Argument("[target]", "a target of the config")],
  flags: [
    new Option(
      "--name <name>",
      "the ServiceAccount, as [NAMESPACE/]NAME; in the stack's namespace unless given",
    ),
    new Option("--plan-only", "add a policy that refuses the account every request but a dry-run"),
    new Option("--logs", "also grant the logs of workloads, which runs with --logs print"),
    ...SOURCE_FLAGS,
    FLAG.var,
    FLAG.enableExec,
    ...STACK_FLAGS,
    FLAG.config,
    FLAG.noConfig,
    FLAG.verbose,
    ...CONNECTION_FLAGS,
  ],
  examples: [
    ["The account that deploys a folder", "rbac --name deploy -f k8s --stack shop/web"],
    ["The account that plans a target for pull requests", "rbac prod --name plan --plan-only"],
  ],
  async run(invocation, flags, names) {
    const { name, planOnly = false, logs } = flags;
    if (name === undefined) throw inputError("name the ServiceAccount with --name NAME");
    if (planOnly && logs) throw inputError("a plan reads no logs, so --plan-only takes no --logs");
    const flow = await import("../targets/index.js");
    const engine = await import("../../commands/rbac.js");
    const { FlagUse } = await import("../targets/variables.js");
    const { toYaml } = await import("../../render/yaml.js");
    const target = flow.onlyTarget(await flow.selectTargets(invocation, flags, names), "name one of");
    flow.requireSources(invocation, target);
    const runs = await flow.prepareAll(
      invocation,
      [target],
      async (connection, hooks, run) => {
        const lookups = new Set<string>();
        const listening = { ...hooks, onLookup: (path: string) => lookups.add(path) };
        const manifests = flow.readSources(run, target, new Map(), listening, new FlagUse());
        const objects = await engine.rbac(
          connection,
          manifests,
          target.options,
          { name, planOnly, logs, lookups },
          hooks,
        );
        invocation.print(objects.map(toYaml).join("---\n").trimEnd());
        return run.plan;
      },
      false,
    );
    flow.noteErrors(invocation, flow.targetPlans(runs));
    return flow.exitCode(runs);
  },
};
