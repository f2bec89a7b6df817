// What an account must be allowed for one stack. A request that trueup makes has its row here.

import { groupBy } from "../collections.js";
import { dig, type JsonObject, listAt, textAt } from "../objects/json.js";
import { lifecycleHookOf } from "../objects/lifecycle-hooks.js";
import type { Stack } from "../objects/marks.js";
import {
  groupKind,
  type KubeObject,
  keyOf,
  kindOf,
  type Ref,
  type Resource,
  refOf,
  splitKind,
} from "../objects/object.js";
import { isScalable } from "../rules/carry-over.js";
import { copyName, hasClaimTemplates } from "../rules/claim-templates.js";
import { runsToCompletion } from "../rules/hooks.js";
import { CONFIG_KINDS, definedBy, isNamespace, mayOwnAnyKind, RBAC_GROUP } from "../rules/kinds.js";
import { SECRET_MAKER_KINDS } from "../rules/providers.js";
import { healthOf, readinessRule } from "../rules/readiness.js";
import { referencesOf } from "../rules/references.js";
import { POD_MAKERS, SERVING_KINDS } from "../rules/rollouts.js";
import { mayOwnClaims } from "../rules/storage.js";

/** Verbs on one resource, in one namespace or, with "", in the whole cluster. */
export interface Right {
  readonly namespace: string;
  readonly group: string;
  readonly resource: string;
  readonly verbs: readonly string[];
  /** The one object that it holds for. */
  readonly name?: string;
}

/** An object of the stack: its manifest, or the live object of a member that the files lack. */
export interface StackObject {
  readonly resource: Resource;
  readonly object: KubeObject;
}

interface Row {
  readonly applies: (each: StackObject) => boolean;
  /** In the object's namespace, as `RESOURCE[.GROUP]`. */
  readonly resources: readonly string[];
  readonly name?: (each: StackObject) => string;
  readonly verbs: readonly string[];
  /** Only a run that writes makes the request. */
  readonly notInPlans?: true;
}

const isOf =
  (...kinds: string[]) =>
  ({ object }: StackObject): boolean =>
    kinds.includes(kindOf(object));

const canGrow = ({ object }: StackObject): boolean => hasClaimTemplates(object);

/** A Namespace holds the account's own Role, so deleting one is blocked whatever the account may list. */
const mayTakeData = ({ object }: StackObject): boolean => mayOwnClaims(object) && !isNamespace(refOf(object));

/** A manifest has no status, so a kind that a controller has to act on does not look ready. */
function takesTime({ object }: StackObject): boolean {
  const { status: _, ...stated } = object;
  return healthOf(stated as KubeObject).state !== "ready" || mayOwnAnyKind(object);
}

/** What trueup asks for beside the stack's own objects. */
const ROWS: readonly Row[] = [
  // Whether stored data goes with a deleted object.
  {
    applies: mayTakeData,
    resources: [
      "persistentvolumeclaims",
      "volumesnapshots.snapshot.storage.k8s.io",
      "volumegroupsnapshots.groupsnapshot.storage.k8s.io",
    ],
    verbs: ["list"],
  },
  {
    applies: (each) => mayTakeData(each) && !each.resource.namespaced,
    resources: [
      "persistentvolumes",
      "volumesnapshotcontents.snapshot.storage.k8s.io",
      "volumegroupsnapshotcontents.groupsnapshot.storage.k8s.io",
    ],
    verbs: ["list"],
  },
  // Whether a kept Secret or ConfigMap goes with it. A mere Role or Service in kube-system, or a cluster-wide
  // object, is no reason to grant the Secrets there.
  {
    applies: (each) => each.resource.namespaced && mayTakeData(each),
    resources: ["secrets", "configmaps"],
    verbs: ["list"],
  },
  // Whether an autoscaler sets the replica count.
  {
    applies: ({ resource }) => resource.namespaced && isScalable(resource),
    resources: ["horizontalpodautoscalers.autoscaling", "scaledobjects.keda.sh"],
    verbs: ["list"],
  },
  // Whether admission would refuse a workload's pods, which only a dry-run of one shows.
  { applies: isOf(...POD_MAKERS), resources: ["pods"], verbs: ["create"] },
  { applies: isOf(...POD_MAKERS), resources: ["serviceaccounts"], name: () => "default", verbs: ["get"] },
  // Whether a quota has room for all of them.
  { applies: isOf(...SERVING_KINDS), resources: ["resourcequotas"], verbs: ["list"] },
  // Which workloads would keep running with old config.
  {
    applies: isOf(...CONFIG_KINDS),
    resources: ["deployments.apps", "statefulsets.apps", "daemonsets.apps"],
    verbs: ["list"],
  },
  // Which Services and routes would be left without a backend.
  { applies: isOf("Service", "Pod", ...POD_MAKERS), resources: ["services", "pods"], verbs: ["list"] },
  {
    applies: isOf("Service"),
    resources: [
      "ingresses.networking.k8s.io",
      ...["http", "grpc", "tls", "tcp", "udp"].map(
        (protocol) => `${protocol}routes.gateway.networking.k8s.io`,
      ),
    ],
    verbs: ["list"],
  },
  // Whether a delete or a recreate would take Endpoints along that no controller makes again.
  {
    applies: (each) => isOf("Service")(each) && !dig(each.object, "spec", "selector"),
    resources: ["endpoints"],
    name: ({ object }) => object.metadata.name,
    verbs: ["get"],
  },
  // Growing a StatefulSet's claims, with a copy of it in a Secret, and pruning the pods that an interrupted growth left.
  { applies: canGrow, resources: ["persistentvolumeclaims"], verbs: ["get", "patch"] },
  {
    applies: canGrow,
    resources: ["secrets"],
    name: ({ object }) => copyName(object.metadata.name),
    verbs: ["get", "create", "patch", "delete"],
  },
  { applies: canGrow, resources: ["pods"], verbs: ["get", "delete"] },
  // `--logs` for a hook.
  {
    applies: ({ object }) => lifecycleHookOf(object) !== undefined && runsToCompletion(object),
    resources: ["pods/log"],
    verbs: ["get"],
    notInPlans: true,
  },
  // Why a wait does not end.
  {
    applies: (each) => each.resource.namespaced && takesTime(each),
    resources: ["events"],
    verbs: ["list"],
    notInPlans: true,
  },
  {
    applies: ({ object }) => readinessRule(object).isCurrentSet !== undefined,
    resources: ["replicasets.apps"],
    verbs: ["list"],
    notInPlans: true,
  },
];

function rightTo(verbs: readonly string[], groupResource: string, namespace: string, name?: string): Right {
  const [resource = "", ...group] = groupResource.split(".");
  return { namespace, group: group.join("."), resource, verbs, name };
}

const resourceText = ({ group, plural }: Resource): string => groupKind({ group, kind: plural });

/** The record with its lock and history, and what a pruned member could own. A plan only dry-runs a write of the record. */
export function homeRights({ namespace }: Stack, planOnly: boolean): Right[] {
  return [
    rightTo(["get", "list", "create", "patch", ...(planOnly ? [] : ["delete"])], "secrets", namespace),
    rightTo(["list"], "configmaps", namespace),
  ];
}

/** A pin is the UID of this namespace. */
export const PIN_RIGHT: Right = rightTo(["get"], "namespaces", "", "kube-system");

/**
 * The rights that one object takes. A cluster-wide object is picked by its name, wherever RBAC can do that:
 * a list, a watch, a POST and a hook with `generateName` have none.
 */
export function objectRights(each: StackObject, may: { write: boolean; planOnly: boolean }): Right[] {
  const { resource, object } = each;
  const { namespace = "", name, finalizers = [] } = object.metadata;
  const lingers = takesTime(each) || finalizers.length > 0;
  const own = resourceText(resource);
  const named = ["get", ...(may.write ? ["update", "patch", "delete"] : [])];
  const unnamed = ["list", ...(may.write ? ["create"] : []), ...(lingers && !may.planOnly ? ["watch"] : [])];
  const rows = ROWS.filter((row) => !(may.planOnly && row.notInPlans) && row.applies(each));
  return [
    rightTo(named, own, namespace, resource.namespaced ? undefined : name || undefined),
    rightTo(unnamed, own, namespace),
    ...rows.flatMap((row) =>
      row.resources.map((other) => rightTo(row.verbs, other, namespace, row.name?.(each))),
    ),
    // What a CRD's deletion, or a narrower schema, would take along.
    ...definedBy(object).map((defined) => rightTo(["list"], resourceText(defined), "")),
  ];
}

/** What `--logs` takes for an object that has pods. */
export function logRights(object: KubeObject): Right[] {
  const hasPods = ["Pod", ...POD_MAKERS].includes(kindOf(object));
  return hasPods ? [rightTo(["get"], "pods/log", object.metadata.namespace ?? "")] : [];
}

/**
 * What shows whether the objects that the stack names, and does not hold, exist. One name of a kind is listed by
 * that name. This alone is no reason to read the Secrets of another namespace than the stack's.
 */
export function referenceRights(
  objects: readonly KubeObject[],
  stack: Stack,
  served: (kind: Pick<Ref, "group" | "kind">) => Resource | undefined,
): Right[] {
  const own = new Set(objects.map((object) => keyOf(refOf(object))));
  const outside = objects
    .flatMap((object) => referencesOf(object))
    .filter(({ to, optional, tolerated }) => !optional && !tolerated && !own.has(keyOf(to)))
    .map(({ to }) => to)
    .filter((to) => groupKind(to) !== "Secret" || to.namespace === stack.namespace);
  const listOf = (kind: string, namespace: string, name?: string): Right[] => {
    const resource = served(splitKind(kind));
    if (!resource || (resource.namespaced && !namespace)) return [];
    return [rightTo(["list"], resourceText(resource), resource.namespaced ? namespace : "", name)];
  };
  return [...groupBy(outside, (to) => `${groupKind(to)} ${to.namespace}`).values()].flatMap(
    ([to, ...rest]) => [
      ...listOf(
        groupKind(to),
        to.namespace,
        rest.every(({ name }) => name === to.name) ? to.name : undefined,
      ),
      ...(groupKind(to) === "Secret" ? SECRET_MAKER_KINDS.flatMap((kind) => listOf(kind, to.namespace)) : []),
    ],
  );
}

const API_PATH = /^\/(?:api|apis\/([^/]+))\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?$/;

/** What a chart's `lookup` of this path takes. Everybody may read the paths of discovery. */
export function lookupRights(path: string): Right[] {
  const ofNamespace = /^\/api\/v1\/namespaces\/([^/]+)$/.exec(path)?.[1];
  if (ofNamespace) return [rightTo(["get"], "namespaces", "", ofNamespace)];
  const [, group = "", namespace = "", resource, name] = API_PATH.exec(path) ?? [];
  if (!resource) return [];
  return [
    { namespace, group, resource, verbs: [name ? "get" : "list"], name: name && decodeURIComponent(name) },
  ];
}

/** A rule of one of the stack's roles, which the account must hold to write that role. */
export interface HeldRule {
  readonly namespace: string;
  readonly rule: JsonObject;
}

const isRole = (object: KubeObject): boolean =>
  [`Role.${RBAC_GROUP}`, `ClusterRole.${RBAC_GROUP}`].includes(kindOf(object));
const isAggregated = (role: KubeObject): boolean => dig(role, "aggregationRule") != null;
const rolesOfKind = (kind: string | undefined): string => `${kind?.toLowerCase()}s.${RBAC_GROUP}`;

/**
 * The server lets nobody write a role, or bind one, whose rules they do not hold. The verbs `escalate` and
 * `bind` lift that check, so they are given only where the rules are not in the stack, and for that role alone.
 */
export function escalationRights(objects: readonly KubeObject[]): { rights: Right[]; held: HeldRule[] } {
  const roles = objects.filter(isRole);
  const plain = roles.filter((role) => !isAggregated(role));
  const stated = new Set(plain.map(({ metadata }) => `${metadata.namespace ?? ""}/${metadata.name}`));
  const binds = objects
    .filter((object) => refOf(object).group === RBAC_GROUP)
    .flatMap((binding) => {
      const [kind, name] = ["kind", "name"].map((key) => textAt(binding, "roleRef", key));
      const { namespace = "" } = binding.metadata;
      const isHeld = stated.has(`${kind === "Role" ? namespace : ""}/${name}`);
      return name && !isHeld ? rightTo(["bind"], rolesOfKind(kind), namespace, name) : [];
    });
  const escalates = roles
    .filter(isAggregated)
    .map(({ kind, metadata }) => rightTo(["escalate"], rolesOfKind(kind), "", metadata.name));
  const held = plain.flatMap((role) =>
    listAt(role, "rules").map((rule) => ({
      namespace: role.metadata.namespace ?? "",
      rule: rule as JsonObject,
    })),
  );
  return { rights: [...binds, ...escalates], held };
}
