import { Option } from "commander";
import type { AdoptSource } from "../../commands/adopt/sources.js";
import { inputError } from "../../core/errors.js";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS, FLAG, type Flags, OUTPUT_FLAGS, RUN_FLAGS } from "../flags/shared.js";

interface AdoptFlags extends Flags {
  readonly applyset?: string;
  readonly helmRelease?: string;
  readonly allNamespaces?: boolean;
}

function sourceOf({ applyset, helmRelease, selector, allNamespaces }: AdoptFlags): AdoptSource {
  const [source, another] = [
    applyset !== undefined && { applySet: applyset },
    helmRelease !== undefined && { helmRelease },
    selector !== undefined && { selector, everywhere: allNamespaces },
  ].filter((each) => each !== false);
  if (!source || another) throw inputError("give one of --applyset, --helm-release and -l");
  if (allNamespaces && selector === undefined) throw inputError("-A only works with -l");
  return source;
}

export const adopt: CommandSpec<AdoptFlags> = {
  name: "adopt",
  summary: "Take a live kubectl, ApplySet or Helm deployment into a stack, restarting no pod.",
  details:
    "Only marks change. The ApplySet's parent or Helm's revisions are removed last, and the next set prunes what its files lack.",
  flags: [
    FLAG.stack,
    new Option("--applyset <parent>", "a kubectl ApplySet, as [RESOURCE[.GROUP]/]NAME"),
    new Option("--helm-release <name>", "a Helm release"),
    new Option("-l, --selector <selector>", "the applied objects that have these labels"),
    new Option("-n, --namespace <namespace>", "where the deployment is; the stack's namespace unless given"),
    new Option("-A, --all-namespaces", "with -l, look in every namespace and at cluster-scoped kinds"),
    FLAG.noConfig,
    FLAG.allow,
    ...RUN_FLAGS,
    ...OUTPUT_FLAGS,
    ...CONNECTION_FLAGS,
  ],
  examples: [
    ["From Helm", "adopt --stack shop/web --helm-release web"],
    ["From kubectl apply --applyset", "adopt --stack shop/web --applyset web"],
    ["From kubectl apply --prune -l", "adopt --stack shop/web -l app=web"],
  ],
  async run(invocation, flags) {
    const from = sourceOf(flags);
    const [flow, { planAdopt }] = await Promise.all([
      import("../targets/index.js"),
      import("../../commands/adopt/adopt.js"),
    ]);
    return flow.runTargets(
      invocation,
      [flow.targetOf(invocation, { ...flags, mode: "merge" })],
      (connection, hooks, { target }) => planAdopt(connection, { ...target.options, from }, hooks),
      flags,
    );
  },
};
