import { addressOf, type Client } from "../cluster/client.js";
import type { Connection } from "../cluster/transport.js";
import { mapPool } from "../core/collections.js";
import { TrueupError } from "../core/errors.js";
import { LAST_APPLIED_PATH } from "../core/fields/decide.js";
import { isLastApplied, lastAppliedText } from "../core/fields/last-applied.js";
import { clientSideEntries, hasSavedLastApplied } from "../core/fields/managers.js";
import { scopeOf } from "../core/objects/applyset.js";
import { LAST_APPLIED, PART_OF } from "../core/objects/marks.js";
import { describe, type KubeObject, type Manifest, refOf, withMetadata } from "../core/objects/object.js";
import { secretsOf } from "../core/objects/secrecy.js";
import type { Desired, Observed } from "../core/plan/change.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { Kubectl, PreparedPlan, Request } from "../core/plan/request.js";
import { KUBECTL_MANAGER } from "../core/rules/kubectl.js";
import type { Hooks, PlanHooks } from "../engine/events.js";
import type { Stocktaking, Sweeping } from "../engine/observe/observe.js";
import { prepare } from "../engine/plan.js";
import { Session } from "../engine/session.js";
import { type Parent, parentManifest, parentOf, widened } from "../inventory/applyset.js";
import { sweepApplySet, sweepByLabel } from "../inventory/label-selector.js";

/** What kubectl's flags ask for. */
export interface Applying {
  readonly options: Pick<PlanOptions, "namespace" | "selector" | "allow" | "forceConflicts" | "dryRun">;
  readonly kubectl: Kubectl;
  /** An empty allowlist means kubectl's default kinds. */
  readonly prune?: { readonly allowlist: readonly string[] } | { readonly applySet: string };
  /** For `diff`, which leaves the last-applied annotation out of it. */
  readonly comparing?: boolean;
}

/** What becomes of the last-applied annotation. */
function annotationPolicy({
  kubectl,
  comparing,
}: Applying): "write" | "renew" | "leave" | "drop" | "take-over" {
  if (kubectl.subresource) return "leave";
  if (kubectl.side === "client-side") return comparing ? "leave" : "write";
  if (kubectl.manager === KUBECTL_MANAGER.serverSide) return "drop";
  if (!kubectl.manager) return "renew";
  // A named manager may state only a part of the object. The annotation goes with the client-side apply that it ends.
  return comparing ? "leave" : "take-over";
}

function parentFor(applying: Applying, { discovery }: Pick<PreparedPlan, "discovery">): Parent | undefined {
  const { prune, options } = applying;
  if (!prune || !("applySet" in prune)) return undefined;
  const parent = parentOf(prune.applySet, options.namespace ?? "", discovery);
  if (parent.namespace || !parent.resource.namespaced) return parent;
  throw new TrueupError("input", "--applyset needs -n, for the namespace of the parent");
}

function restate(
  applying: Applying,
  observed: Pick<Observed, "desired" | "live">,
  context: Stocktaking,
): Desired {
  const { live } = observed;
  const parent = parentFor(applying, context);
  const asWritten = context.input.asWritten.get(observed.key) ?? observed.manifest;
  if (parent && observed.manifest.metadata.labels?.[PART_OF] !== undefined) {
    const message = `${describe(observed.ref)}: --applyset sets the label ${PART_OF}. Remove it from the file.`;
    context.problems.add("input", [{ message, source: observed.source }]);
  }
  const labelled = (object: KubeObject): KubeObject =>
    parent ? withMetadata(object, { labels: { ...object.metadata.labels, [PART_OF]: parent.id } }) : object;
  const manifest = labelled(observed.manifest);
  const policy = annotationPolicy(applying);
  if (policy === "take-over" && live) {
    const goes = clientSideEntries(live, context.policy).length > 0 && !hasSavedLastApplied(live);
    return {
      ...observed,
      manifest,
      ignored: goes ? observed.ignored : [...observed.ignored, LAST_APPLIED_PATH],
    };
  }
  const annotated = policy === "write" || (policy === "renew" && live?.metadata.annotations?.[LAST_APPLIED]);
  if (!annotated) return { ...observed, manifest };

  const stated = labelled(withMetadata(asWritten, { namespace: manifest.metadata.namespace }));
  const { annotations } = manifest.metadata;
  const host = withMetadata(manifest, { annotations: { ...live?.metadata.annotations, ...annotations } });
  const secrets = secretsOf([manifest, live]);
  const same = applying.comparing && live && isLastApplied(stated, secrets, live);
  const text =
    (same && live.metadata.annotations?.[LAST_APPLIED]) ||
    lastAppliedText(stated, secrets, host, applying.kubectl.side);
  return {
    ...observed,
    manifest: withMetadata(manifest, { annotations: { ...annotations, [LAST_APPLIED]: text } }),
  };
}

/** Plans `kubectl apply` as a `merge` without a stack. It writes nothing. */
export async function prepareApply(
  connection: Connection,
  manifests: Promise<readonly Manifest[]>,
  applying: Applying,
  hooks: PlanHooks,
): Promise<PreparedPlan> {
  const { options, kubectl, prune } = applying;
  const sweep = async (context: Sweeping) => {
    const parent = parentFor(applying, context);
    return parent
      ? sweepApplySet(parent, context)
      : sweepByLabel(prune && "allowlist" in prune ? prune.allowlist : [], context);
  };
  const ignore =
    annotationPolicy(applying) === "leave" ? [{ path: `metadata.annotations["${LAST_APPLIED}"]` }] : [];
  const request: Request = {
    purpose: { kind: "sync" },
    options: { ...options, mode: "merge", ignore },
    manifests,
    kubectl,
    restate: (observed, context) => restate(applying, observed, context),
    sweep: prune && sweep,
    parent: {
      grow: (client) => updateParent(client, prepared, applying, "grow"),
      shrink: (client) => updateParent(client, prepared, applying, "shrink"),
    },
  };
  const prepared = await prepare(connection, request, hooks);
  for (const { live, reason } of prepared.prunes.flat().filter(({ action }) => action === "untrack")) {
    const message = `${describe(refOf(live))} is left by --prune: ${reason}`;
    hooks.onEvent?.({ type: "warning", warning: { message } });
  }
  if (options.dryRun !== "client") {
    // This client cannot write, so the server only checks.
    await updateParent(new Session(connection, hooks).client, prepared, applying, "grow");
  }
  return prepared;
}

/**
 * An ApplySet's parent grows before the first write and shrinks after the last delete, so that a
 * run that is killed leaves nothing that the next one could not find.
 */
async function updateParent(
  client: Client,
  prepared: PreparedPlan,
  applying: Applying,
  step: "grow" | "shrink",
): Promise<void> {
  const parent = parentFor(applying, prepared);
  if (!parent) return;
  const live = await client.get(parent);
  const members = prepared.input.desired.map(({ ref }) => ref);
  const scope = step === "shrink" ? scopeOf(members) : widened(live, prepared.discovery, members);
  const manifest = parentManifest(parent, scope, live);
  const stated = Object.entries(manifest.metadata.annotations ?? {});
  if (stated.every(([key, value]) => live?.metadata.annotations?.[key] === value)) return;
  await client.with({ manager: KUBECTL_MANAGER.applySet }).apply(parent, manifest, true);
}

/** The wanted objects as the cluster has them after the run. */
export function readBack({ connection, steps }: PreparedPlan, hooks: Hooks): Promise<KubeObject[]> {
  const { client, width } = new Session(connection, hooks);
  return mapPool(steps, width, async (step) => {
    const { resource, manifest } = step;
    if (step.action === "unchanged") return step.live ?? manifest;
    return (await client.get(addressOf(resource, manifest))) ?? step.after;
  });
}
