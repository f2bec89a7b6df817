import { addressOf, type Client } from "../../cluster/client.js";
import type { Connection } from "../../cluster/transport.js";
import { mapPool } from "../../core/collections.js";
import { TrueupError } from "../../core/errors.js";
import { scopeOf } from "../../core/objects/applyset.js";
import { LAST_APPLIED, PART_OF } from "../../core/objects/marks.js";
import { describe, type KubeObject, type Manifest, refOf, withMetadata } from "../../core/objects/object.js";
import { secretsOf } from "../../core/objects/secrecy.js";
import { LAST_APPLIED_PATH } from "../../core/planning/fate.js";
import { isLastApplied, lastAppliedText } from "../../core/planning/last-applied.js";
import type { PlanOptions } from "../../core/planning/options.js";
import type { Subject, Wanted } from "../../core/planning/step.js";
import { clientSideEntries, hasSavedLastApplied } from "../../core/planning/stewardship.js";
import { KUBECTL_MANAGER } from "../../core/rules/kubectl.js";
import type { Hooks, PlanHooks } from "../events.js";
import type { Intent, Kubectl, Prepared } from "../intent.js";
import { prepare } from "../prepare.js";
import { Session } from "../session.js";
import type { Stocktaking, Sweeping } from "../take-stock.js";
import { type Parent, parentManifest, parentOf, widened } from "./applyset.js";
import { sweepApplySet, sweepByLabel } from "./prune.js";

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

function parentFor(applying: Applying, { catalog }: Pick<Prepared, "catalog">): Parent | undefined {
  const { prune, options } = applying;
  if (!prune || !("applySet" in prune)) return undefined;
  const parent = parentOf(prune.applySet, options.namespace ?? "", catalog);
  if (parent.namespace || !parent.resource.namespaced) return parent;
  throw new TrueupError("input", "--applyset needs -n, for the namespace of the parent");
}

function restate(
  applying: Applying,
  { wanted, live }: Pick<Subject, "wanted" | "live">,
  context: Stocktaking,
): Wanted {
  const parent = parentFor(applying, context);
  const asWritten = context.input.asWritten.get(wanted.key) ?? wanted.manifest;
  if (parent && wanted.manifest.metadata.labels?.[PART_OF] !== undefined) {
    const message = `${describe(wanted.ref)}: --applyset sets the label ${PART_OF}. Remove it from the file.`;
    context.problems.add("input", [{ message, source: wanted.source }]);
  }
  const labelled = (object: KubeObject): KubeObject =>
    parent ? withMetadata(object, { labels: { ...object.metadata.labels, [PART_OF]: parent.id } }) : object;
  const manifest = labelled(wanted.manifest);
  const policy = annotationPolicy(applying);
  if (policy === "take-over" && live) {
    const goes = clientSideEntries(live, context.policy).length > 0 && !hasSavedLastApplied(live);
    return { ...wanted, manifest, ignored: goes ? wanted.ignored : [...wanted.ignored, LAST_APPLIED_PATH] };
  }
  const annotated = policy === "write" || (policy === "renew" && live?.metadata.annotations?.[LAST_APPLIED]);
  if (!annotated) return { ...wanted, manifest };

  const stated = labelled(withMetadata(asWritten, { namespace: manifest.metadata.namespace }));
  const { annotations } = manifest.metadata;
  const host = withMetadata(manifest, { annotations: { ...live?.metadata.annotations, ...annotations } });
  const secrets = secretsOf([manifest, live]);
  const same = applying.comparing && live && isLastApplied(stated, secrets, live);
  const text =
    (same && live.metadata.annotations?.[LAST_APPLIED]) ||
    lastAppliedText(stated, secrets, host, applying.kubectl.side);
  return {
    ...wanted,
    manifest: withMetadata(manifest, { annotations: { ...annotations, [LAST_APPLIED]: text } }),
  };
}

/** Plans `kubectl apply` as a `merge` without a stack. It writes nothing. */
export async function prepareApply(
  connection: Connection,
  manifests: Promise<readonly Manifest[]>,
  applying: Applying,
  hooks: PlanHooks,
): Promise<Prepared> {
  const { options, kubectl, prune } = applying;
  const sweep = async (context: Sweeping) => {
    const parent = parentFor(applying, context);
    return parent
      ? sweepApplySet(parent, context)
      : sweepByLabel(prune && "allowlist" in prune ? prune.allowlist : [], context);
  };
  const ignore =
    annotationPolicy(applying) === "leave" ? [{ path: `metadata.annotations["${LAST_APPLIED}"]` }] : [];
  const intent: Intent = {
    purpose: { kind: "sync" },
    options: { ...options, mode: "merge", ignore },
    manifests,
    kubectl,
    restate: (subject, context) => restate(applying, subject, context),
    sweep: prune && sweep,
    parent: {
      grow: (client) => updateParent(client, prepared, applying, "grow"),
      shrink: (client) => updateParent(client, prepared, applying, "shrink"),
    },
  };
  const prepared = await prepare(connection, intent, hooks);
  for (const { live, reason } of prepared.drops.flat().filter(({ action }) => action === "untrack")) {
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
  prepared: Prepared,
  applying: Applying,
  step: "grow" | "shrink",
): Promise<void> {
  const parent = parentFor(applying, prepared);
  if (!parent) return;
  const live = await client.get(parent);
  const members = prepared.input.wanted.map(({ ref }) => ref);
  const scope = step === "shrink" ? scopeOf(members) : widened(live, prepared.catalog, members);
  const manifest = parentManifest(parent, scope, live);
  const stated = Object.entries(manifest.metadata.annotations ?? {});
  if (stated.every(([key, value]) => live?.metadata.annotations?.[key] === value)) return;
  await client.with({ manager: KUBECTL_MANAGER.applySet }).apply(parent, manifest, true);
}

/** The wanted objects as the cluster has them after the run. */
export function readBack({ connection, steps }: Prepared, hooks: Hooks): Promise<KubeObject[]> {
  const { client, width } = new Session(connection, hooks);
  return mapPool(steps, width, async (step) => {
    const { resource, manifest } = step.wanted;
    if (step.action === "unchanged") return step.live ?? manifest;
    return (await client.get(addressOf(resource, manifest))) ?? step.after;
  });
}
