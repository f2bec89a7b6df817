// From kubectl's flags to a plan.

import { inputError, refuseInput } from "../../core/errors.js";
import { describe } from "../../core/objects/object.js";
import type { Block, Plan } from "../../core/plan/plan.js";
import { KUBECTL_MANAGER } from "../../core/rules/managers.js";
import { type Applying, prepareApply } from "../../kubectl/apply.js";
import { flagForShell } from "../../render/summary.js";
import type { Invocation } from "../invocation.js";
import { noteErrors } from "../targets/report.js";
import { readSources } from "../targets/sources.js";
import { hasSources, targetOf } from "../targets/target.js";
import { TargetRun } from "../targets/target-run.js";
import { type KubectlFlags, UNSUPPORTED_FLAGS } from "./flags.js";

type Rule = readonly [applies: unknown, message: string];

function allowlistOf({ pruneAllowlist = [], pruneWhitelist = [] }: KubectlFlags): string[] {
  return [...pruneAllowlist, ...pruneWhitelist];
}

function contradictions(flags: KubectlFlags, comparing: boolean): Rule[] {
  const { serverSide, prune, applyset, all, selector, force } = flags;
  const hasSet = applyset !== undefined;
  return [
    ...UNSUPPORTED_FLAGS.map(
      ({ option, instead }): Rule => [
        option.attributeName() in flags,
        `${option.long} is not supported. ${instead}`,
      ],
    ),
    [!hasSources(flags), "no manifests: give -f or -k"],
    [flags.forceConflicts && !serverSide, "--force-conflicts only works with --server-side"],
    [flags.subresource && !serverSide, "--subresource only works with --server-side"],
    [
      serverSide && flags.dryRun === "client",
      "--dry-run=client does not work with --server-side. Use --dry-run=server.",
    ],
    [serverSide && force, "--force cannot be used with --server-side. Use --allow recreate."],
    [prune && force, "--force cannot be used with --prune. Use --allow recreate."],
    [all && selector, "--all and -l cannot be used together"],
    [hasSet && !prune, "--applyset needs --prune"],
    [
      hasSet && (all || selector || allowlistOf(flags).length > 0),
      "--applyset takes no --all, -l or --prune-allowlist",
    ],
    [
      prune && !comparing && !hasSet && !all && !selector?.trim(),
      "--prune needs -l, --applyset or, to consider every object, --all",
    ],
    [
      !serverSide && flags.fieldManager === KUBECTL_MANAGER.serverSide,
      "--field-manager=kubectl would have the server copy Secret values into an annotation. Choose another name, or add --server-side.",
    ],
  ];
}

/** kubectl accepts these flags and does nothing with them. */
function idleFlags(flags: KubectlFlags): Rule[] {
  const deletes = flags.prune || flags.force || flags.allow;
  const ofDeletes = "has no effect: it concerns what --prune or --force deletes";
  return [
    [!flags.prune && allowlistOf(flags).length > 0, "--prune-allowlist has no effect without --prune"],
    [!flags.prune && flags.all, "--all has no effect without --prune"],
    [flags.serverSide && flags.overwrite === false, "--overwrite has no effect with --server-side"],
    [!deletes && flags.wait, `--wait ${ofDeletes}. To wait until objects are ready, use merge --wait.`],
    [!deletes && flags.timeout, `--timeout ${ofDeletes}`],
    [!deletes && flags.cascade, `--cascade ${ofDeletes}`],
    [!deletes && (flags.gracePeriod ?? -1) >= 0, `--grace-period ${ofDeletes}`],
  ];
}

const broken = (rules: readonly Rule[]) => rules.flatMap(([applies, message]) => (applies ? message : []));

export function applyingOf(flags: KubectlFlags, comparing = false): Applying {
  refuseInput(broken(contradictions(flags, comparing)));
  const { serverSide, applyset, gracePeriod = -1, allow = [] } = flags;
  const prune = applyset === undefined ? { allowlist: allowlistOf(flags) } : { applySet: applyset };
  return {
    options: {
      namespace: flags.namespace || undefined,
      selector: flags.selector,
      allow: flags.force ? [...allow, "recreate"] : allow,
      forceConflicts: serverSide ? flags.forceConflicts : flags.overwrite !== false,
      dryRun: flags.dryRun === "none" ? undefined : flags.dryRun,
    },
    side: serverSide ? "server-side" : "client-side",
    manager: flags.fieldManager || undefined,
    // kubectl diff validates nothing.
    writes: { validation: comparing ? "Warn" : flags.validate, subresource: flags.subresource || undefined },
    deletes: {
      propagation: flags.cascade,
      gracePeriodSeconds: gracePeriod < 0 ? undefined : gracePeriod,
      wait: flags.wait === true,
    },
    prune: flags.prune ? prune : undefined,
    comparing,
  };
}

/** A run whose planning failed has its errors, and nothing prepared. */
export async function planFor(
  invocation: Invocation,
  flags: KubectlFlags,
  applying: Applying,
): Promise<TargetRun> {
  invocation.verbose ||= Boolean(flags.v);
  const run = new TargetRun(
    invocation,
    targetOf(invocation, {
      recursive: false,
      ...flags,
      mode: "merge",
      wait: false,
      timeout: flags.timeout || undefined,
    }),
  );
  for (const message of broken(idleFlags(flags))) run.warn({ message });
  const manifests = () => readSources(run, { ...run.target, skipLinkedFolders: true });
  await run.prepare((connection, hooks) => prepareApply(connection, manifests(), applying, hooks), false);
  return run;
}

/** What stops a plan, with the flag of `apply` that lifts it. */
export function blocksIn({ changes }: Plan, { side }: Applying) {
  const remedy = ({ guard, allow }: Block): string =>
    guard === "conflict" && side === "client-side" ? "--overwrite" : flagForShell(allow);
  return changes.flatMap((change) =>
    change.blockedBy.map((block) => ({
      guard: block.guard,
      problem: {
        message: `${describe(change)}: ${block.reason}. To go ahead anyway, apply with ${remedy(block)}`,
        source: change.source,
      },
    })),
  );
}

/** Prints a run's errors, and says whether it has failed. */
export function hasFailed(run: TargetRun, { warningsAsErrors }: KubectlFlags): boolean {
  const { errors, warnings } = run.document;
  if (errors.length === 0 && warningsAsErrors && warnings.length > 0)
    run.end(inputError("there were warnings, and --warnings-as-errors is given"));
  noteErrors(run.invocation, [run.plan]);
  return run.plan.errors.length > 0;
}
