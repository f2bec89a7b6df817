import { dig, entries, type Json, listAt, textAt } from "../objects/json.js";
import { DEPENDS_ON } from "../objects/marks.js";
import {
  groupKind,
  groupOf,
  type KubeObject,
  keyOf,
  kindOf,
  type Ref,
  type Resource,
  refOf,
} from "../objects/object.js";
import {
  API_SERVICE,
  CRD,
  definedKind,
  isCustomGroup,
  isNamespace,
  NAMESPACES,
  QUOTAS,
  RBAC_GROUP,
  STORAGE_CLASS,
  serviceOf,
} from "./kinds.js";
import { referencesOf } from "./references.js";
import { isPolicyDenial, type Refusal } from "./refusals.js";
import { isAdmission } from "./stages.js";
import { admissionRulesOf } from "./webhooks.js";

type End = (object: KubeObject, resource?: Resource) => readonly string[];

const only =
  (kinds: readonly string[], keys: End): End =>
  (object) =>
    kinds.includes(kindOf(object)) ? keys(object) : [];
const itself: End = (object) => [keyOf(refOf(object))];
const namespace: End = ({ metadata }) => (metadata.namespace ? [metadata.namespace] : []);

/** An edge leads from one object to another where `from` gives the first a key that `to` gives the second. */
const TABLE = {
  owner: {
    from: ({ metadata }) => (metadata.ownerReferences ?? []).map(({ uid }) => uid),
    to: ({ metadata: { uid } }) => (uid ? [uid] : []),
  },
  namespace: {
    // A Project and the Namespace of its name go together.
    from: (object) => (isNamespace(refOf(object)) ? [object.metadata.name] : namespace(object)),
    to: only(NAMESPACES, ({ metadata }) => [metadata.name]),
  },
  /** From Endpoints to the Service of their name, which takes them along. With a selector, they are a controller's. */
  service: {
    from: (object) => {
      const service = serviceOf(object);
      return service ? [keyOf(service)] : [];
    },
    to: only(["Service"], (service) => (dig(service, "spec", "selector") ? [] : itself(service))),
  },
  crd: { from: (object) => [kindOf(object)], to: only([CRD], (crd) => [definedKind(crd)]) },
  "api-service": {
    from: ({ apiVersion }) => [groupOf(apiVersion)],
    to: only([API_SERVICE], (service) => [`${textAt(service, "spec", "group")}`]),
  },
  admission: {
    from: (_, resource) =>
      [resource?.group, "*"].flatMap((group) => [`${group}/${resource?.plural}`, `${group}/*`]),
    to: (object) => (isAdmission(object) ? admissionRulesOf(object).flatMap(admitted) : []),
  },
  quota: { from: namespace, to: only(QUOTAS, namespace) },
  /** What admission looks up before it accepts an object. */
  lookup: {
    from: lookups,
    to: (object) => (kindOf(object) === STORAGE_CLASS ? [STORAGE_CLASS] : itself(object)),
  },
  reference: {
    from: (object) => referencesOf(object).flatMap(({ to, optional }) => (optional ? [] : keyOf(to))),
    to: itself,
  },
  /** From a Service to the workloads that have one of its labels. */
  selector: {
    from: (service) => labelKeys(service, "spec", "selector").slice(0, 1),
    to: (workload) => labelKeys(workload, "spec", "template", "metadata", "labels"),
  },
  "depends-on": { from: (object) => dependenciesOf(object).map(keyOf), to: itself },
  // Groups are left out: an HPA may give no API version, or a long-gone one.
  autoscaler: {
    from: ({ kind, metadata }) => [`${kind}/${metadata.namespace}/${metadata.name}`],
    to: (autoscaler) => {
      const [kind, name] = ["kind", "name"].map((key) => textAt(autoscaler, "spec", "scaleTargetRef", key));
      return [
        `${kind ?? (autoscaler.kind === "ScaledObject" && "Deployment")}/${autoscaler.metadata.namespace}/${name}`,
      ];
    },
  },
} satisfies Record<string, { from: End; to: End }>;

export type EdgeKind = keyof typeof TABLE;
export const RELATIONS: Record<EdgeKind, { from: End; to: End }> = TABLE;

function admitted(rule: Json): string[] {
  return listAt(rule, "apiGroups").flatMap((group) =>
    listAt(rule, "resources").map((resource) => `${group}/${resource === "*/*" ? "*" : resource}`),
  );
}

function lookups(object: KubeObject): string[] {
  const { namespace } = object.metadata;
  const [role, name] = ["kind", "name"].map((key) => textAt(object, "roleRef", key));
  if (role) return [`${RBAC_GROUP}/${role}/${role === "Role" ? namespace : ""}/${name}`];
  if (kindOf(object) !== "Pod") return kindOf(object) === "PersistentVolumeClaim" ? [STORAGE_CLASS] : [];
  return [
    `/ServiceAccount/${namespace}/${textAt(object, "spec", "serviceAccountName") ?? "default"}`,
    `scheduling.k8s.io/PriorityClass//${textAt(object, "spec", "priorityClassName")}`,
    `node.k8s.io/RuntimeClass//${textAt(object, "spec", "runtimeClassName")}`,
  ];
}

function labelKeys(object: KubeObject, ...path: string[]): string[] {
  return entries(dig(object, ...path)).map((label) => `${object.metadata.namespace}/${label.join("=")}`);
}

export function dependenciesOf({ metadata }: KubeObject, onMalformed?: (text: string) => void): Ref[] {
  const list = metadata.annotations?.[DEPENDS_ON]?.trim();
  return (list ? list.split(",") : []).flatMap((text) => {
    const [, group = "", namespace = "", kind, name] =
      /^([^/]*)\/(?:namespaces\/([^/]+)\/)?([^/]+)\/([^/]+)$/.exec(text.trim()) ?? [];
    if (kind && name) return { group, kind, namespace, name };
    onMalformed?.(text.trim());
    return [];
  });
}

/** How a prerequisite that changes bears on the server's verdict. */
export interface Need {
  /** Even a dry-run that passes says little while this changes. */
  readonly decisive?: boolean;
  /** Whether its change could turn this refusal around. */
  readonly excuses: (refusal: Refusal) => boolean;
}

const PRECEDE_QUOTAS = [...QUOTAS, "ServiceAccount", `Role.${RBAC_GROUP}`];

/** The edges to what can alter what the server makes of an object, and not only refuse it. */
export const SHAPING_KINDS: readonly EdgeKind[] = ["crd", "admission", "api-service"];

/** The edges that the server's verdict on an object depends on. */
export function prerequisiteKinds({ namespaced }: Resource): EdgeKind[] {
  return [...SHAPING_KINDS, ...(namespaced ? (["quota", "namespace"] as const) : []), "lookup"];
}

export function needFor(kind: EdgeKind, resource: Resource): Need {
  // Built-in objects are written before the stack's webhooks, which may depend on them.
  if (kind === "admission") return { decisive: isCustomGroup(resource.group), excuses: isPolicyDenial };
  if (kind === "quota")
    return {
      decisive: !PRECEDE_QUOTAS.includes(groupKind(resource)),
      excuses: ({ status }) => status === 403,
    };
  if (kind === "namespace")
    return { excuses: (refusal) => refusal.status === 403 || isPolicyDenial(refusal) };
  // A binding to a missing role gives a limited user a 404.
  if (kind === "lookup") return { excuses: ({ status }) => [403, 404].includes(status) };
  return { decisive: true, excuses: () => true };
}
