// One object of each built-in kind, and a change to it that is no more than a label only where nothing else may change.
import { autoscaler, definition, job, object, service, template, workload } from "./shapes.js";

const CSR =
  "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHUU1FUUNBUUF3RVRFUE1BMEdBMVVFQXd3R2MyRnRjR3hsTUNvd0JRWURLMlZ3QXlFQVRYajNMMjh3SEF3RApiZXF2S3BIbnh6V25PL0s1WkZ4MHJyZ21JV2RKQTNLZ0FEQUZCZ01yWlhBRFFRQlIxOHFxTGhNbUZnRVBRNmtyClVhREZmKzFPZlpuenB0cER6aXRyeDY2UzZ6alZGK1ZBTVJ3akJKbzg2NnE0cERCeVJmeDRGQTNQbmIwY3BHRGkKNXZNRQotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K";

const admission = (kind, rest) => object("admissionregistration.k8s.io/v1", kind, rest);
const rbac = (kind, rest) => object("rbac.authorization.k8s.io/v1", kind, rest);
const networking = (kind, spec, name) => object("networking.k8s.io/v1", kind, { spec }, name);
const resource = (kind, spec) => object("resource.k8s.io/v1", kind, { spec });
const storage = (kind, rest) => object("storage.k8s.io/v1", kind, rest);
const flow = (kind, spec) => object("flowcontrol.apiserver.k8s.io/v1", kind, { spec });

const nothing = [
  { apiGroups: ["none.example.com"], apiVersions: ["v1"], operations: ["CREATE"], resources: ["nothings"] },
];
const webhooks = (timeoutSeconds) => [
  {
    name: "a.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { url: "https://127.0.0.1:1/" },
    rules: nothing,
    timeoutSeconds,
  },
];
const rules = (n) => [{ apiGroups: [""], resources: ["pods"], verbs: ["get", "list"].slice(0, n) }];
const binding = (kind, n) => ({
  roleRef: { apiGroup: "rbac.authorization.k8s.io", kind, name: "web" },
  subjects: [{ kind: "User", name: `user-${n}` }],
});
const image = (n) => ({ image: `example.invalid/web:${n}` });
const claim = { devices: { requests: [{ name: "one", exactly: { deviceClassName: "web" } }] } };
const space = (n) => ({ storage: `${n}Gi` });
const selecting = (app) => ({
  selector: { matchLabels: { app } },
  template: { ...template(), metadata: { labels: { app } } },
});

/** `n` is 1 for the first version and 2 for the second. */
export const samples = (n, namespace) => [
  object("v1", "ConfigMap", { data: { [`key${n}`]: "value" } }),
  object(
    "v1",
    "Endpoints",
    { subsets: [{ addresses: [{ ip: `192.0.2.${n}` }], ports: [{ port: 80 }] }] },
    "manual",
  ),
  object("v1", "Event", { involvedObject: { kind: "Pod", namespace, name: "web" }, message: `take ${n}` }),
  object("v1", "LimitRange", { spec: { limits: [{ type: "PersistentVolumeClaim", max: space(n + 8) }] } }),
  object("v1", "Namespace", {}, "sample"),
  object("v1", "Node", { spec: { podCIDR: "192.0.2.0/24" } }),
  object("v1", "PersistentVolumeClaim", {
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: space(1) } },
  }),
  object("v1", "PersistentVolume", {
    spec: { accessModes: ["ReadOnlyMany"], capacity: space(n), hostPath: { path: "/nonexistent" } },
  }),
  object("v1", "Pod", { spec: template(image(n)).spec }),
  object("v1", "PodTemplate", { template: template(image(n)) }),
  object("v1", "ReplicationController", { spec: { replicas: 0, template: template(image(n)) } }),
  object("v1", "ResourceQuota", { spec: { hard: { "count/nothings.none.example.com": n } } }),
  object("v1", "Secret", { stringData: { [`key${n}`]: "fake" } }),
  object("v1", "ServiceAccount", { imagePullSecrets: [{ name: `pull-${n}` }] }),
  service({ type: "NodePort", ports: [{ port: 80, targetPort: 8000 + n }] }),
  admission("MutatingWebhookConfiguration", { webhooks: webhooks(n) }),
  admission("ValidatingWebhookConfiguration", { webhooks: webhooks(n) }),
  admission("ValidatingAdmissionPolicy", {
    spec: { matchConstraints: { resourceRules: nothing }, validations: [{ expression: `${n} > 0` }] },
  }),
  admission("ValidatingAdmissionPolicyBinding", {
    spec: { policyName: "web", validationActions: ["Warn", "Audit"].slice(0, n) },
  }),
  definition({ group: "sample.example.com", versions: ["v1", "v2"].slice(0, n) }),
  object(
    "apiregistration.k8s.io/v1",
    "APIService",
    { spec: { group: "local.example.com", version: "v1", groupPriorityMinimum: 100, versionPriority: n } },
    "v1.local.example.com",
  ),
  object("apps/v1", "ControllerRevision", { revision: n, data: { any: "thing" } }),
  workload("DaemonSet", { container: image(n), pod: { nodeSelector: { no: "node" } } }),
  workload("Deployment", { replicas: 0, container: image(n) }),
  workload("ReplicaSet", { replicas: 0, minReadySeconds: n, ...selecting("alone") }),
  workload("StatefulSet", {
    replicas: 0,
    container: image(n),
    volumeClaimTemplates: [
      {
        metadata: { name: "data" },
        spec: { accessModes: ["ReadWriteOnce"], resources: { requests: space(1) } },
      },
    ],
  }),
  autoscaler({ name: `absent-${n}` }),
  object("batch/v1", "CronJob", {
    spec: { schedule: `${n} 0 1 1 *`, suspend: true, jobTemplate: { spec: job().spec } },
  }),
  job({ suspend: true, parallelism: n, completions: 5 }),
  object("certificates.k8s.io/v1", "CertificateSigningRequest", {
    spec: { request: CSR, signerName: "example.com/none", usages: ["client auth"] },
  }),
  object("coordination.k8s.io/v1", "Lease", { spec: { holderIdentity: `holder-${n}` } }),
  object("discovery.k8s.io/v1", "EndpointSlice", {
    addressType: "IPv4",
    endpoints: [{ addresses: [`192.0.2.${n}`] }],
  }),
  object(
    "events.k8s.io/v1",
    "Event",
    {
      eventTime: "2024-01-01T00:00:00.000000Z",
      reportingController: "example.com/test",
      reportingInstance: "one",
      action: "Test",
      reason: "Test",
      type: "Normal",
      regarding: { kind: "Pod", namespace, name: "web" },
    },
    "newer",
  ),
  flow("FlowSchema", { priorityLevelConfiguration: { name: "web" }, matchingPrecedence: 9000 + n }),
  flow("PriorityLevelConfiguration", {
    type: "Limited",
    limited: { nominalConcurrencyShares: n, limitResponse: { type: "Reject" } },
  }),
  networking("IngressClass", { controller: "example.com/none" }),
  networking("Ingress", { defaultBackend: { service: { name: "web", port: { number: n } } } }),
  networking(
    "IPAddress",
    { parentRef: { group: "example.com", resource: "things", name: "one" } },
    "192.0.2.9",
  ),
  networking("NetworkPolicy", { podSelector: {}, ingress: [{ ports: [{ port: n }] }] }),
  networking("ServiceCIDR", { cidrs: ["198.51.100.0/24"] }),
  object("node.k8s.io/v1", "RuntimeClass", { handler: "none", overhead: { podFixed: { cpu: `${n}000m` } } }),
  object("policy/v1", "PodDisruptionBudget", {
    spec: { [n === 1 ? "minAvailable" : "maxUnavailable"]: 1, selector: { matchLabels: { app: "none" } } },
  }),
  rbac("ClusterRole", { rules: rules(n) }),
  rbac("ClusterRoleBinding", binding("ClusterRole", n)),
  rbac("Role", { rules: rules(n) }),
  rbac("RoleBinding", binding("Role", n)),
  resource("DeviceClass", { selectors: [{ cel: { expression: `${n} > 0` } }] }),
  resource("ResourceClaim", claim),
  resource("ResourceClaimTemplate", { spec: claim }),
  resource("ResourceSlice", {
    driver: "example.com",
    allNodes: true,
    pool: { name: "web", generation: n, resourceSliceCount: 1 },
  }),
  object("scheduling.k8s.io/v1", "PriorityClass", { value: 1, description: `take ${n}` }),
  storage("CSIDriver", { spec: { requiresRepublish: n === 2 } }),
  storage("CSINode", { spec: { drivers: [{ name: "example.com", nodeID: "web" }] } }),
  storage("CSIStorageCapacity", { storageClassName: "web", capacity: `${n}Gi` }),
  storage("StorageClass", { provisioner: "example.com/none", allowVolumeExpansion: n === 2 }),
  storage("VolumeAttachment", {
    spec: { attacher: "example.com", nodeName: "elsewhere", source: { persistentVolumeName: "absent" } },
  }),
  storage("VolumeAttributesClass", { driverName: "example.com", parameters: { speed: "high" } }),
];
