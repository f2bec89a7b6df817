import { Option } from "commander";
import type { AdoptSource } from "../../commands/adopt/sources.js";
import { inputError } from "../../core/errors.js";
import type { CommandSpec } from "../command.js";
import { CONNECTION_FLAGS, FLAG, type Flags, OUTPUT_FLAGS, RUN_FLAGS, STACK_FLAGS } from "../flags/shared.js";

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
