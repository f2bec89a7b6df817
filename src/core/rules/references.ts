// What an object names, from the API types of Kubernetes and of the Gateway API.

import { dig, entries, isList, isObject, type Json, listAt, own, textAt } from "../objects/json.js";
import { groupOf, type KubeObject, kindOf, type Ref, splitKind } from "../objects/object.js";
import {
  ADMISSION_GROUP,
  API_SERVICE,
  CRD,
  isBuiltInGroup,
  RBAC_GROUP,
  STORAGE_CLASS,
  tokenAccountOf,
} from "./kinds.js";

export interface Reference {
  readonly to: Ref;
  /** The field that names it, with `*` for any item of a list. */
  readonly path: string;
  /** One key of a ConfigMap or Secret. Without it, the reference is to the whole object. */
  readonly key?: string;
  /** The number or name of a Service's port. */
  readonly port?: number | string;
  /** The manifest says that it may be missing. */
  readonly optional: boolean;
  /** Kubernetes accepts its absence although it is used when present, as with a pull Secret. */
  readonly tolerated: boolean;
  /** A container reads the value only when it starts: through `env`, `envFrom`, a `subPath` or an init container's mount. */
  readonly atStart: boolean;
}

interface Row {
  /** Leads to a name, or to a map with `name` and perhaps `namespace`, `kind`, `key`, `items` and `optional`. */
  readonly path: string;
  /** The kind that is meant unless the map has a `kind`. */
  readonly kind: string;
  readonly tolerated?: true;
  readonly atStart?: true;
}

const TOLERATED = { tolerated: true } as const;
const AT_START = { atStart: true } as const;
const GATEWAY = "gateway.networking.k8s.io";
const CONTAINERS = ["containers", "initContainers", "ephemeralContainers"];

const row = (path: string, kind: string, more: Partial<Row> = {}): Row => ({ path, kind, ...more });
const under = (prefix: string, rows: readonly Row[]): Row[] =>
  rows.map((each) => ({ ...each, path: `${prefix}.${each.path}` }));

const CLUSTER_SCOPED = {
  priority: "PriorityClass.scheduling.k8s.io",
  runtime: "RuntimeClass.node.k8s.io",
  storage: STORAGE_CLASS,
  attributes: "VolumeAttributesClass.storage.k8s.io",
  driver: "CSIDriver.storage.k8s.io",
  volume: "PersistentVolume",
  trust: "ClusterTrustBundle.certificates.k8s.io",
  device: "DeviceClass.resource.k8s.io",
  ingress: "IngressClass.networking.k8s.io",
  gateway: `GatewayClass.${GATEWAY}`,
  role: `ClusterRole.${RBAC_GROUP}`,
  validating: `ValidatingAdmissionPolicy.${ADMISSION_GROUP}`,
  mutating: `MutatingAdmissionPolicy.${ADMISSION_GROUP}`,
};
const UNNAMESPACED = new Set(Object.values(CLUSTER_SCOPED));

// A claim can bind to a volume by a class name for which no StorageClass exists.
const CLASSES = [
  row("storageClassName", STORAGE_CLASS, TOLERATED),
  row("volumeAttributesClassName", CLUSTER_SCOPED.attributes),
];
const CLAIM = [...CLASSES, row("volumeName", CLUSTER_SCOPED.volume)];
// A claim needs its source once, but a template needs it for each new claim.
const CLAIM_TEMPLATE = [...CLAIM, row("dataSource", "", TOLERATED), row("dataSourceRef", "", TOLERATED)];
const CLAIM_SOURCES = ["PersistentVolumeClaim", "VolumeSnapshot.snapshot.storage.k8s.io"];
const DRIVER_SECRETS = ["cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"].map(
  (driver) => row(`${driver}.secretRef`, "Secret"),
);
const MOUNTED = [
  row("configMap", "ConfigMap"),
  row("secret", "Secret"),
  row("projected.sources.*.configMap", "ConfigMap"),
  row("projected.sources.*.secret", "Secret"),
];

const POD_SPEC = [
  ...CONTAINERS.flatMap((list) =>
    under(`${list}.*`, [
      row("env.*.valueFrom.configMapKeyRef", "ConfigMap", AT_START),
      row("env.*.valueFrom.secretKeyRef", "Secret", AT_START),
      row("envFrom.*.configMapRef", "ConfigMap", AT_START),
      row("envFrom.*.secretRef", "Secret", AT_START),
    ]),
  ),
  ...under("volumes.*", [
    ...MOUNTED,
    ...DRIVER_SECRETS,
    ...under("ephemeral.volumeClaimTemplate.spec", CLAIM_TEMPLATE),
    row("projected.sources.*.clusterTrustBundle", CLUSTER_SCOPED.trust),
    row("persistentVolumeClaim.claimName", "PersistentVolumeClaim"),
    row("csi.driver", CLUSTER_SCOPED.driver),
    row("csi.nodePublishSecretRef", "Secret"),
    row("azureFile.secretName", "Secret"),
    row("glusterfs.endpoints", "Endpoints"),
  ]),
  row("imagePullSecrets.*", "Secret", TOLERATED),
  row("serviceAccountName", "ServiceAccount"),
  row("serviceAccount", "ServiceAccount"),
  row("priorityClassName", CLUSTER_SCOPED.priority),
  row("runtimeClassName", CLUSTER_SCOPED.runtime),
  row("resourceClaims.*.resourceClaimName", "ResourceClaim.resource.k8s.io"),
  row("resourceClaims.*.resourceClaimTemplateName", "ResourceClaimTemplate.resource.k8s.io"),
];

const USUAL_TEMPLATE = ["spec", "template"];
const TEMPLATES = new Map<string, readonly string[]>([
  ["Pod", []],
  ["PodTemplate", ["template"]],
  ["CronJob.batch", ["spec", "jobTemplate", "spec", "template"]],
  ...[
    "Deployment.apps",
    "ReplicaSet.apps",
    "StatefulSet.apps",
    "DaemonSet.apps",
    "Job.batch",
    "ReplicationController",
  ].map((kind) => [kind, USUAL_TEMPLATE] as const),
]);

const BINDING = [row("roleRef", CLUSTER_SCOPED.role), row("subjects.*", "ServiceAccount", TOLERATED)];
const WEBHOOKS = [row("webhooks.*.clientConfig.service", "Service")];
const INGRESS_BACKEND = [row("service", "Service"), row("resource", "")];
const FILTERS = under("filters.*", [
  row("requestMirror.backendRef", "Service"),
  row("externalAuth.backendRef", "Service"),
  row("extensionRef", ""),
]);
const ROUTE = [
  row("spec.parentRefs.*", `Gateway.${GATEWAY}`),
  ...under("spec.rules.*", [row("backendRefs.*", "Service"), ...FILTERS, ...under("backendRefs.*", FILTERS)]),
];
const DEVICES = ["", "exactly.", "firstAvailable.*."].map((prefix) =>
  row(`devices.requests.*.${prefix}deviceClassName`, CLUSTER_SCOPED.device),
);
const SCALERS = new Map([
  ["HorizontalPodAutoscaler.autoscaling", [row("spec.scaleTargetRef", "")]],
  ["ScaledObject.keda.sh", [row("spec.scaleTargetRef", "Deployment.apps")]],
  ["VerticalPodAutoscaler.autoscaling.k8s.io", [row("spec.targetRef", "", TOLERATED)]],
]);

const ROWS = new Map<string, readonly Row[]>([
  ...SCALERS,
  [
    "StatefulSet.apps",
    [
      row("spec.serviceName", "Service", TOLERATED),
      ...under("spec.volumeClaimTemplates.*.spec", CLAIM_TEMPLATE),
    ],
  ],
  ["PersistentVolumeClaim", under("spec", CLAIM)],
  [
    "PersistentVolume",
    under("spec", [
      ...CLASSES,
      ...DRIVER_SECRETS,
      ...["controllerPublish", "controllerExpand", "nodeStage", "nodePublish", "nodeExpand"].map((step) =>
        row(`csi.${step}SecretRef`, "Secret"),
      ),
    ]),
  ],
  ["ServiceAccount", [row("secrets.*", "Secret", TOLERATED), row("imagePullSecrets.*", "Secret", TOLERATED)]],
  [`RoleBinding.${RBAC_GROUP}`, BINDING],
  [`ClusterRoleBinding.${RBAC_GROUP}`, BINDING],
  [
    "Ingress.networking.k8s.io",
    [
      ...under("spec.defaultBackend", INGRESS_BACKEND),
      ...under("spec.rules.*.http.paths.*.backend", INGRESS_BACKEND),
      row("spec.tls.*.secretName", "Secret"),
      row("spec.ingressClassName", CLUSTER_SCOPED.ingress, TOLERATED),
    ],
  ],
  [CLUSTER_SCOPED.ingress, [row("spec.parameters", "")]],
  [CLUSTER_SCOPED.gateway, [row("spec.parametersRef", "")]],
  [
    `Gateway.${GATEWAY}`,
    [
      row("spec.gatewayClassName", CLUSTER_SCOPED.gateway),
      row("spec.listeners.*.tls.certificateRefs.*", "Secret"),
      row("spec.tls.backend.clientCertificateRef", "Secret"),
      ...["default", "perPort.*.tls"].map((port) =>
        row(`spec.tls.frontend.${port}.validation.caCertificateRefs.*`, "ConfigMap"),
      ),
      row("spec.infrastructure.parametersRef", ""),
    ],
  ],
  [`BackendTLSPolicy.${GATEWAY}`, [row("spec.validation.caCertificateRefs.*", "ConfigMap")]],
  ...["HTTP", "GRPC", "TLS", "TCP", "UDP"].map((protocol) => [`${protocol}Route.${GATEWAY}`, ROUTE] as const),
  [`MutatingWebhookConfiguration.${ADMISSION_GROUP}`, WEBHOOKS],
  [`ValidatingWebhookConfiguration.${ADMISSION_GROUP}`, WEBHOOKS],
  [
    `ValidatingAdmissionPolicyBinding.${ADMISSION_GROUP}`,
    [row("spec.policyName", CLUSTER_SCOPED.validating)],
  ],
  [`MutatingAdmissionPolicyBinding.${ADMISSION_GROUP}`, [row("spec.policyName", CLUSTER_SCOPED.mutating)]],
  [API_SERVICE, [row("spec.service", "Service")]],
  [CRD, [row("spec.conversion.webhook.clientConfig.service", "Service")]],
  ["ResourceClaim.resource.k8s.io", under("spec", DEVICES)],
  ["ResourceClaimTemplate.resource.k8s.io", under("spec.spec", DEVICES)],
]);

/** The object's pod template, or a Pod itself. A custom kind counts if it has one at `spec.template`. */
export function podTemplateOf(object: KubeObject): { path: readonly string[]; template: Json } | undefined {
  const path = TEMPLATES.get(kindOf(object)) ?? USUAL_TEMPLATE;
  const template = dig(object, ...path);
  return template && isList(dig(template, "spec", "containers")) ? { path, template } : undefined;
}

const STEPS = new Map<string, readonly string[]>();

/** Every row is tried on every pod of a namespace, so a path is split only once. */
function valuesAt(root: Json | undefined, path: string): Json[] {
  const steps = STEPS.get(path) ?? path.split(".");
  STEPS.set(path, steps);
  const values: Json[] = [];
  collect(root, steps, 0, values);
  return values;
}

function collect(value: Json | undefined, steps: readonly string[], depth: number, values: Json[]): void {
  if (value == null) return;
  const step = steps[depth];
  if (step === undefined) values.push(value);
  else if (step !== "*") collect(own(value, step), steps, depth + 1, values);
  else if (isList(value)) for (const item of value) collect(item, steps, depth + 1, values);
}

function targetOf(value: Json, usual: string, home: string): Ref | undefined {
  const name = typeof value === "string" ? value : (textAt(value, "name") ?? textAt(value, "secretName"));
  const fallback = splitKind(usual);
  const kind = textAt(value, "kind") ?? fallback.kind;
  // Users and groups are no objects, and every namespace makes its own default account.
  if (!name || ["", "User", "Group"].includes(kind) || (kind === "ServiceAccount" && name === "default"))
    return undefined;
  const apiVersion = textAt(value, "apiVersion");
  const stated =
    textAt(value, "group") ??
    textAt(value, "apiGroup") ??
    (apiVersion ? groupOf(apiVersion) : fallback.group);
  // An autoscaler may give no API version, or a long-gone one. A `roleRef` may leave its group empty.
  const isApps = ["", "extensions"].includes(stated) && TEMPLATES.has(`${kind}.apps`);
  const group = isApps ? "apps" : usual === CLUSTER_SCOPED.role ? RBAC_GROUP : stated;
  const namespace = UNNAMESPACED.has(group ? `${kind}.${group}` : kind)
    ? ""
    : textAt(value, "namespace") || home;
  return { group, kind, namespace, name };
}

function follow(root: Json | undefined, rows: readonly Row[], prefix: string, home: string): Reference[] {
  const references: Reference[] = [];
  for (const row of rows)
    for (const value of valuesAt(root, row.path))
      for (const reference of referencesAt(value, row, prefix, home)) references.push(reference);
  return references;
}

function referencesAt(value: Json, row: Row, prefix: string, home: string): Reference[] {
  const { path, kind, tolerated = false, atStart = false } = row;
  const to = targetOf(value, kind, home);
  if (!to) return [];
  const given = own(value, "port");
  const port = isObject(given) ? (given.number ?? given.name) : given;
  const optional = own(value, "optional") === true;
  const reference: Reference = {
    to,
    path: prefix + path,
    optional,
    tolerated,
    atStart,
    ...((typeof port === "number" || typeof port === "string") && to.kind === "Service" && { port }),
  };
  const keys = [value, ...listAt(value, "items")].flatMap((each) => textAt(each, "key") ?? []);
  return keys.length > 0 ? keys.map((key) => ({ ...reference, key })) : [reference];
}

/**
 * A file that is mounted by `subPath` is never updated, and one that only init containers mount is never read again.
 * A `subPath` that names no key is no error.
 */
function subPathReferences(spec: Json | undefined, prefix: string, home: string): Reference[] {
  const mounts = CONTAINERS.flatMap((list) => valuesAt(spec, `${list}.*.volumeMounts.*`));
  const sidecars = listAt(spec, "initContainers").filter((each) => own(each, "restartPolicy") === "Always");
  const lasting = valuesAt([...listAt(spec, "containers"), ...sidecars], "*.volumeMounts.*.name");
  return mounts.flatMap((mount) => {
    const subPath = textAt(mount, "subPath");
    if (!subPath && !textAt(mount, "subPathExpr") && lasting.includes(own(mount, "name") ?? "")) return [];
    const volume = listAt(spec, "volumes").find((each) => textAt(each, "name") === textAt(mount, "name"));
    return MOUNTED.flatMap(({ path, kind }) =>
      valuesAt(volume, path).flatMap((source) => {
        const to = targetOf(source, kind, home);
        const items = listAt(source, "items");
        const mounted = items.filter(
          (item) => !subPath || `${textAt(item, "path")}/`.startsWith(`${subPath}/`),
        );
        const keys = items.length > 0 ? mounted.map((item) => textAt(item, "key")) : [subPath || undefined];
        const flags = { optional: own(source, "optional") === true, tolerated: true, atStart: true };
        return to ? keys.map((key) => ({ to, path: `${prefix}volumes.*.${path}`, key, ...flags })) : [];
      }),
    );
  });
}

/** The references that are written as text and not in a field of their own. */
function spelledReferences(object: KubeObject, home: string): Reference[] {
  const one = (path: string, kind: string, name?: string, namespace?: string): Reference[] => {
    // A StorageClass may have `${pvc.name}` and the like in a name.
    const to = name && namespace && !(name + namespace).includes("${") && targetOf(name, kind, namespace);
    return to ? [{ to, path, optional: false, tolerated: false, atStart: false }] : [];
  };
  switch (kindOf(object)) {
    case "Service": {
      const host = /^([^.]+)\.([^.]+)\.svc(\.cluster\.local)?\.?$/.exec(
        textAt(object, "spec", "externalName") ?? "",
      );
      return one("spec.externalName", "Service", host?.[1], host?.[2]);
    }
    case "Secret":
      // The token controller deletes a token whose account is gone.
      return one("metadata.annotations", "ServiceAccount", tokenAccountOf(object), home);
    case "PersistentVolume": {
      const share = dig(object, "spec", "azureFile");
      const namespace = textAt(share, "secretNamespace") ?? textAt(object, "spec", "claimRef", "namespace");
      return one("spec.azureFile.secretName", "Secret", textAt(share, "secretName"), namespace);
    }
    case STORAGE_CLASS:
      return entries(object.parameters)
        .filter(([key]) => /^csi\.storage\.k8s\.io\/.*secret-name$/.test(key))
        .flatMap(([key, name]) =>
          one("parameters", "Secret", String(name), textAt(object, "parameters", `${key}space`)),
        );
    default:
      return [];
  }
}

/** Everything that the object names. One target can appear several times, with other keys or flags. */
export function referencesOf(object: KubeObject): Reference[] {
  const home = object.metadata.namespace ?? "";
  const own = [
    ...follow(object, ROWS.get(kindOf(object)) ?? [], "", home),
    ...spelledReferences(object, home),
  ];
  const pod = podTemplateOf(object);
  if (!pod) return own;
  const spec = dig(pod.template, "spec");
  const prefix = [...pod.path, "spec."].join(".");
  // `serviceAccount` is the old name of the field, and counts only without the new one.
  const rows = POD_SPEC.filter(
    ({ path }) => path !== "serviceAccount" || !textAt(spec, "serviceAccountName"),
  );
  return [...own, ...follow(spec, rows, prefix, home), ...subPathReferences(spec, prefix, home)];
}

/** Whether this table has all that the kind can name. */
export const hasFixedShape = (kind: string): boolean => ROWS.has(kind);

/** Whether pod templates can name an object of this kind. */
export function isNamedByPods(kind: string): boolean {
  return CLAIM_SOURCES.includes(kind) || POD_SPEC.some((each) => each.kind === kind);
}

/** The kinds that name a filter, a backend or parameters of any custom kind. */
const OPEN_KINDS = [
  "Ingress.networking.k8s.io",
  ...["Gateway", "HTTPRoute", "GRPCRoute"].map((kind) => `${kind}.${GATEWAY}`),
];
const OPEN_CLASSES = [CLUSTER_SCOPED.ingress, CLUSTER_SCOPED.gateway];

/** The kinds in this table whose objects can name an object of this kind. */
export function kindsNaming(
  kind: string,
  { scalable, namespaced }: { scalable: boolean; namespaced: boolean },
): string[] {
  const usual = kind === `Role.${RBAC_GROUP}` ? CLUSTER_SCOPED.role : kind;
  const naming = [...ROWS]
    .filter(([, rows]) => rows.some((each) => each.kind === usual))
    .map(([user]) => user);
  return [
    ...(isNamedByPods(kind) ? TEMPLATES.keys() : []),
    ...(scalable ? SCALERS.keys() : []),
    ...(kind === "Service" ? [kind] : []),
    ...(isBuiltInGroup(splitKind(kind).group) ? [] : namespaced ? OPEN_KINDS : OPEN_CLASSES),
    ...naming,
  ];
}
