import { addressOf } from "../cluster/client.js";
import type { Connection } from "../cluster/transport.js";
import { mapPool } from "../core/collections.js";
import { dataLossByUpdate } from "../core/guards/data-loss.js";
import type { GuardSettings } from "../core/guards/guard.js";
import { massDelete } from "../core/guards/mass-delete.js";
import { recreateFinishedJob } from "../core/guards/recreate.js";
import { takeover } from "../core/guards/takeover.js";
import { LAST_APPLIED } from "../core/objects/marks.js";
import { describe, type KubeObject, type Manifest } from "../core/objects/object.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { Inventory, Request } from "../core/plan/request.js";
import type { Hooks, PlanHooks } from "../engine/events.js";
import { type PreparedPlan, prepare } from "../engine/plan.js";
import { Session } from "../engine/session.js";
import { updateParent } from "../inventory/applyset.js";
import { fieldPolicyOf } from "./field-policy.js";

/** What `kubectl apply --prune` looks at unless it is given a list, in its order. */
const DEFAULT_PRUNE_KINDS = [
  "core/v1/ConfigMap",
  "core/v1/Endpoints",
  "core/v1/PersistentVolumeClaim",
  "core/v1/Pod",
  "core/v1/ReplicationController",
  "core/v1/Secret",
  "core/v1/Service",
  "batch/v1/Job",
  "batch/v1/CronJob",
  "networking.k8s.io/v1/Ingress",
  "apps/v1/DaemonSet",
  "apps/v1/Deployment",
  "apps/v1/ReplicaSet",
  "apps/v1/StatefulSet",
  "core/v1/Namespace",
  "core/v1/PersistentVolume",
];

export function pruneKinds(allowlist: readonly string[] = []): readonly string[] {
  return allowlist.length > 0 ? allowlist : DEFAULT_PRUNE_KINDS;
}

/** What kubectl's flags ask for. */
export interface Applying {
  readonly options: Pick<PlanOptions, "namespace" | "selector" | "allow" | "forceConflicts" | "dryRun">;
  readonly side: "client-side" | "server-side";
  readonly manager: string | undefined;
  readonly writes: Request["writes"];
  readonly deletes: Request["deletes"];
  /** An empty allowlist means kubectl's default kinds. */
  readonly prune?: { readonly allowlist: readonly string[] } | { readonly applySet: string };
  /** For `diff`, which leaves the last-applied annotation out of it. */
  readonly comparing?: boolean;
}

/** Scripts written for kubectl rely on what these guards would block, and on a finished Job's staying finished. */
const GUARD_SETTINGS: GuardSettings = new Map([
  [massDelete, "warn"],
  [takeover, "warn"],
  [dataLossByUpdate, "warn"],
  [recreateFinishedJob, "block"],
]);

function inventoryOf({ prune }: Applying): Inventory {
  if (!prune) return { type: "none" };
  if ("applySet" in prune) return { type: "applyset", parent: prune.applySet };
  return { type: "selector", kinds: pruneKinds(prune.allowlist), isDefault: prune.allowlist.length === 0 };
}

/** Plans `kubectl apply` as a `merge` without a stack. It writes nothing. */
export async function prepareApply(
  connection: Connection,
  manifests: Promise<readonly Manifest[]>,
  applying: Applying,
  hooks: PlanHooks,
): Promise<PreparedPlan> {
  const { options, side, manager, writes, deletes, comparing } = applying;
  const fields = fieldPolicyOf(side === "server-side", manager);
  // `diff` leaves out the annotation that a client-side apply would write, or a named manager remove.
  const leaves = writes?.subresource || (comparing && fields.lastApplied && fields.lastApplied !== "renew");
  const request: Request = {
    manifests,
    options: {
      ...options,
      mode: "merge",
      ignore: leaves ? [{ path: `metadata.annotations["${LAST_APPLIED}"]` }] : [],
    },
    inventory: inventoryOf(applying),
    leaving: { action: "delete", reason: "not in the files" },
    after: "keep-record",
    guards: GUARD_SETTINGS,
    fields: {
      ...fields,
      lastApplied: leaves ? undefined : fields.lastApplied,
      keepsEqualLastApplied: comparing,
    },
    writes,
    deletes,
    // kubectl knows no waves, and a script that uses it does not expect to wait for one.
    verbatim: true,
    withoutEffects: true,
  };
  const prepared = await prepare(connection, request, hooks);
  for (const { ref, reason } of prepared.prunes.filter(({ spared }) => spared))
    hooks.onEvent?.({
      type: "warning",
      warning: { message: `${describe(ref)} is left by --prune: ${reason}` },
    });
  // This client cannot write, so the server only checks.
  if (options.dryRun !== "client")
    await updateParent(new Session(connection, hooks).client, prepared, "grow");
  return prepared;
}

/** The desired objects as the cluster has them after the run. */
export function readBack({ connection, objects }: PreparedPlan, hooks: Hooks): Promise<KubeObject[]> {
  const { client, width } = new Session(connection, hooks);
  return mapPool(objects, width, async (change) => {
    const { resource, manifest } = change;
    if (change.action === "unchanged") return change.live ?? manifest;
    return (await client.get(addressOf(resource, manifest))) ?? change.after;
  });
}
