import { dig, entries, equal, type Json, own } from "../objects/json.js";
import { type KubeObject, kindOf, type Resource } from "../objects/object.js";
import { type Path, valueAt } from "../objects/path.js";
import { matchesPath, type Pattern, parsePattern, valuesAt } from "../objects/pattern.js";
import { ADMISSION_GROUP, API_SERVICE, CRD } from "./kinds.js";
import { RESTARTS } from "./rollouts.js";

/** A field that survives where the manifest is silent, whoever wrote it. */
interface CarryOver {
  /** Every kind unless given. */
  readonly kinds?: readonly string[];
  readonly paths: readonly string[];
  /** The field stays even when we wrote it ourselves and the file has dropped it. */
  readonly evenOurs?: true;
}

const WEBHOOKS = ["Mutating", "Validating"].map((type) => `${type}WebhookConfiguration.${ADMISSION_GROUP}`);

const CA_BUNDLES: readonly CarryOver[] = [
  { kinds: WEBHOOKS, paths: ["webhooks[*].clientConfig.caBundle"] },
  { kinds: [API_SERVICE], paths: ["spec.caBundle"] },
  { kinds: [CRD], paths: ["spec.conversion.webhook.clientConfig.caBundle"] },
];

/** The server makes these from a Job's UID and name. A Job without labels gets its template's. */
const JOB_IDENTITY: CarryOver = {
  kinds: ["Job.batch"],
  paths: [
    "spec.selector",
    ...["metadata", "spec.template.metadata"].flatMap((parent) =>
      ["controller-uid", "job-name"].flatMap((key) => [
        `${parent}.labels.${key}`,
        `${parent}.labels["batch.kubernetes.io/${key}"]`,
      ]),
    ),
  ],
  evenOurs: true,
};

const CARRY_OVER: readonly CarryOver[] = [
  { paths: ["metadata.finalizers", "metadata.ownerReferences"] },
  // Removing this annotation would restart the pods once more.
  { paths: ['spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]'] },
  { paths: [`spec.template.metadata.annotations["${RESTARTS}"]`], evenOurs: true },
  ...CA_BUNDLES,
  // The server keeps a node port only while the port's name stands.
  { kinds: ["Service"], paths: ["spec.ports[*].nodePort"], evenOurs: true },
  JOB_IDENTITY,
  { kinds: ["PersistentVolumeClaim"], paths: ["spec.volumeName", "spec.storageClassName"], evenOurs: true },
  { kinds: ["PersistentVolume"], paths: ["spec.claimRef"], evenOurs: true },
  {
    kinds: ["PersistentVolumeClaim", "PersistentVolume"],
    paths: ['metadata.annotations["pv.kubernetes.io/*"]', 'metadata.annotations["volume.kubernetes.io/*"]'],
  },
  { kinds: ["Pod"], paths: ["spec.nodeName"] },
];

export const DEPLOYMENT_REVISION = "deployment.kubernetes.io/revision";

/** Annotations in which a controller counts. An export holds them, and writing them back would fight it. */
export const CONTROLLER_ANNOTATIONS = [DEPLOYMENT_REVISION, "deprecated.daemonset.template.generation"];

/** What the server allocates. A dry-run makes these up. */
const ALLOCATED: readonly CarryOver[] = [
  {
    kinds: ["Service"],
    paths: ["spec.clusterIP", "spec.clusterIPs", "spec.healthCheckNodePort", "spec.ports[*].nodePort"],
  },
];

/** Sizes that a resizer raises, and that the server does not lower again. */
const GROWING: readonly CarryOver[] = [
  { kinds: ["PersistentVolumeClaim"], paths: ["spec.resources.requests.storage"] },
];

export const REPLICAS: Pattern = ["spec", "replicas"];

const parsed = new Map<string, Pattern>();

function patternsFor(rules: readonly CarryOver[], kind: string): Pattern[] {
  return rules
    .filter(({ kinds }) => kinds?.includes(kind) ?? true)
    .flatMap(({ paths }) => paths)
    .map((path) => {
      const pattern = parsed.get(path) ?? parsePattern(path);
      parsed.set(path, pattern);
      return pattern;
    });
}

export function isScalable(resource: Resource): boolean {
  return resource.subresources.includes("scale");
}

/** A custom kind can keep its count anywhere. Whoever has scaled it owns just that field. */
export function replicasIn(live: KubeObject | undefined): Pattern {
  const follow = (node: Json | undefined): string[] => {
    const [key, inner] = entries(node).find(([each]) => each.startsWith("f:")) ?? [];
    return key ? [key.slice(2), ...follow(inner)] : [];
  };
  const scaled = follow(
    live?.metadata.managedFields?.find(({ subresource }) => subresource === "scale")?.fieldsV1,
  );
  return scaled.length > 0 ? scaled : REPLICAS;
}

/** Tells whether a field of this object is carried over. `onlyOurs` says that nobody else owns the field. */
export function carryOverFor(
  object: KubeObject,
  resource: Resource,
): (path: Path, onlyOurs: boolean) => boolean {
  const kind = kindOf(object);
  const firm = CARRY_OVER.filter(({ evenOurs }) => evenOurs);
  const always = [...patternsFor(firm, kind), ...(isScalable(resource) ? [replicasIn(object)] : [])];
  const all = [...patternsFor(CARRY_OVER, kind), ...always];
  return (path, onlyOurs) => (onlyOurs ? always : all).some((pattern) => matchesPath(pattern, path));
}

export function allocatedIn(object: KubeObject): Pattern[] {
  return patternsFor(ALLOCATED, kindOf(object));
}

export function growingIn(object: KubeObject): Pattern[] {
  return patternsFor(GROWING, kindOf(object));
}

export function isCaBundle(object: KubeObject, path: Path): boolean {
  return patternsFor(CA_BUNDLES, kindOf(object)).some((pattern) => matchesPath(pattern, path));
}

/** The addresses and ports that the object has or asks for, which no second object can get. */
export function allocationsOf(object: KubeObject): Json[] {
  return valuesAt(object, allocatedIn(object))
    .flat()
    .filter((value) => value && value !== "None");
}

/** Whether the object has a value here that no update removes, and that a new object would not get unasked. */
export function isPermanent(object: KubeObject, path: Path): boolean {
  return (
    kindOf(object) === "Service" && equal(path, ["spec", "clusterIP"]) && valueAt(object, path) === "None"
  );
}

/** What an export holds that was made for that one object, and that no other may be created with. */
export function generatedIn(object: KubeObject): Pattern[] {
  const exported = object.metadata.uid !== undefined && dig(object, "spec", "manualSelector") !== true;
  return exported ? patternsFor([JOB_IDENTITY], kindOf(object)) : [];
}

/** Places where manifests put a blank for a controller to fill in. */
export function blanksIn(object: KubeObject): Pattern[] {
  const aggregated =
    kindOf(object) === "ClusterRole.rbac.authorization.k8s.io" && own(object, "aggregationRule");
  return aggregated ? [["rules"]] : patternsFor(CA_BUNDLES, kindOf(object));
}

/** Scaffolds write a bundle that is yet to be injected as nothing, or as an encoded newline. */
export function isBlank(value: Json): boolean {
  return typeof value === "string" ? ["", "Cg=="].includes(value) : entries(value).length === 0;
}
