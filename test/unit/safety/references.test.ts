import { expect, test } from "vitest";
import { kindsNaming, referencesOf } from "../../../src/core/rules/references.js";

const object = (apiVersion, kind, body) => ({
  apiVersion,
  kind,
  metadata: { name: "u", namespace: "n" },
  ...body,
});
const pod = (spec) => object("v1", "Pod", { spec: { containers: [], ...spec } });
const volume = (source) => pod({ volumes: [{ name: "v", ...source }] });
const name = "x";
const service = { namespace: "m", name };
const rbac = "rbac.authorization.k8s.io";
const gateway = "gateway.networking.k8s.io";
const admission = "admissionregistration.k8s.io";
const template = { spec: { containers: [{ envFrom: [{ secretRef: { name } }] }] } };

/** `group/Kind/namespace/name#key:port`, and the flags that are set. */
const found = (user) =>
  referencesOf(user)
    .map(({ to, key, port, ...flags }) =>
      [
        `${to.group}/${to.kind}/${to.namespace}/${to.name}${key ? `#${key}` : ""}${port ? `:${port}` : ""}`,
        ...["optional", "tolerated", "atStart"].filter((flag) => flags[flag]),
      ].join(" "),
    )
    .join(", ");

test.each([
  ...["containers", "initContainers", "ephemeralContainers"].flatMap((list) => [
    [
      "/ConfigMap/n/x#k atStart",
      pod({ [list]: [{ env: [{ valueFrom: { configMapKeyRef: { name, key: "k" } } }] }] }),
    ],
    [
      "/Secret/n/x#k optional atStart",
      pod({ [list]: [{ env: [{ valueFrom: { secretKeyRef: { name, key: "k", optional: true } } }] }] }),
    ],
    ["/ConfigMap/n/x atStart", pod({ [list]: [{ envFrom: [{ configMapRef: { name } }] }] })],
  ]),
  [
    "/ConfigMap/n/x#a, /ConfigMap/n/x#b",
    volume({ configMap: { name, items: [{ key: "a" }, { key: "b" }] } }),
  ],
  ["/Secret/n/x optional", volume({ secret: { secretName: name, optional: true } })],
  [
    "/ConfigMap/n/x, /Secret/n/x",
    volume({ projected: { sources: [{ secret: { name } }, { configMap: { name } }] } }),
  ],
  [
    "certificates.k8s.io/ClusterTrustBundle//x",
    volume({ projected: { sources: [{ clusterTrustBundle: { name } }] } }),
  ],
  ["/PersistentVolumeClaim/n/x", volume({ persistentVolumeClaim: { claimName: name } })],
  [
    "storage.k8s.io/CSIDriver//d, /Secret/n/x",
    volume({ csi: { driver: "d", nodePublishSecretRef: { name } } }),
  ],
  ["/Secret/n/x", volume({ azureFile: { secretName: name } })],
  [
    "/Secret/m/x",
    object("v1", "PersistentVolume", { spec: { azureFile: { secretName: name, secretNamespace: "m" } } }),
  ],
  [
    "snapshot.storage.k8s.io/VolumeSnapshot/n/x tolerated",
    object("apps/v1", "StatefulSet", {
      spec: {
        volumeClaimTemplates: [
          { spec: { dataSource: { apiGroup: "snapshot.storage.k8s.io", kind: "VolumeSnapshot", name } } },
        ],
      },
    }),
  ],
  [
    "/Secret/n/x, /ConfigMap/n/ca",
    object(`${gateway}/v1`, "Gateway", {
      spec: {
        tls: {
          backend: { clientCertificateRef: { name } },
          frontend: { default: { validation: { caCertificateRefs: [{ name: "ca" }] } } },
        },
      },
    }),
  ],
  [
    "/ConfigMap/n/x",
    object(`${gateway}/v1`, "BackendTLSPolicy", { spec: { validation: { caCertificateRefs: [{ name }] } } }),
  ],
  [
    "/Service/n/x",
    object(`${gateway}/v1`, "HTTPRoute", {
      spec: { rules: [{ filters: [{ externalAuth: { backendRef: { name } } }] }] },
    }),
  ],
  ["/Endpoints/n/x", volume({ glusterfs: { endpoints: name } })],
  ...["cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"].map((driver) => [
    "/Secret/n/x",
    volume({ [driver]: { secretRef: { name } } }),
  ]),
  [
    "storage.k8s.io/StorageClass//x tolerated",
    volume({ ephemeral: { volumeClaimTemplate: { spec: { storageClassName: name } } } }),
  ],
  ["/Secret/n/x tolerated", pod({ imagePullSecrets: [{ name }] })],
  ["/ServiceAccount/n/x", pod({ serviceAccountName: name, serviceAccount: "old" })],
  ["/ServiceAccount/n/x", pod({ serviceAccount: name })],
  [
    "scheduling.k8s.io/PriorityClass//x, node.k8s.io/RuntimeClass//x",
    pod({ priorityClassName: name, runtimeClassName: name }),
  ],
  [
    "resource.k8s.io/ResourceClaim/n/x, resource.k8s.io/ResourceClaimTemplate/n/x",
    pod({ resourceClaims: [{ resourceClaimName: name }, { resourceClaimTemplateName: name }] }),
  ],
  [
    "resource.k8s.io/DeviceClass//x",
    object("resource.k8s.io/v1", "ResourceClaim", {
      spec: { devices: { requests: [{ exactly: { deviceClassName: name } }] } },
    }),
  ],
  ...[
    "apps/v1 Deployment",
    "apps/v1 StatefulSet",
    "apps/v1 DaemonSet",
    "apps/v1 ReplicaSet",
    "batch/v1 Job",
    "v1 ReplicationController",
    "argoproj.io/v1alpha1 Rollout",
  ].map((kind) => ["/Secret/n/x atStart", object(...kind.split(" "), { spec: { template } })]),
  ["/Secret/n/x atStart", object("batch/v1", "CronJob", { spec: { jobTemplate: { spec: { template } } } })],
  ["/Secret/n/x atStart", object("v1", "PodTemplate", { template })],
  [
    "/Service/n/x tolerated, storage.k8s.io/StorageClass//c tolerated",
    object("apps/v1", "StatefulSet", {
      spec: { serviceName: name, volumeClaimTemplates: [{ spec: { storageClassName: "c" } }] },
    }),
  ],
  [
    "storage.k8s.io/VolumeAttributesClass//a, /PersistentVolume//x",
    object("v1", "PersistentVolumeClaim", {
      spec: { storageClassName: "", volumeAttributesClassName: "a", volumeName: name },
    }),
  ],
  ["/Secret/m/x", object("v1", "PersistentVolume", { spec: { csi: { nodeStageSecretRef: service } } })],
  [
    "/Secret/m/x",
    object("storage.k8s.io/v1", "StorageClass", {
      parameters: {
        "csi.storage.k8s.io/provisioner-secret-name": name,
        "csi.storage.k8s.io/provisioner-secret-namespace": "m",
      },
    }),
  ],
  [
    "/Secret/n/a tolerated, /Secret/n/x tolerated",
    object("v1", "ServiceAccount", { secrets: [{ name: "a" }], imagePullSecrets: [{ name }] }),
  ],
  [
    "/ServiceAccount/n/x",
    object("v1", "Secret", {
      type: "kubernetes.io/service-account-token",
      metadata: { namespace: "n", annotations: { "kubernetes.io/service-account.name": name } },
    }),
  ],
  [
    `${rbac}/Role/n/x, /ServiceAccount/n/a tolerated`,
    object(`${rbac}/v1`, "RoleBinding", {
      roleRef: { apiGroup: "", kind: "Role", name },
      subjects: [
        { kind: "User", name },
        { kind: "ServiceAccount", name: "a" },
      ],
    }),
  ],
  [
    `${rbac}/ClusterRole//x, /ServiceAccount/m/x tolerated`,
    object(`${rbac}/v1`, "ClusterRoleBinding", {
      roleRef: { apiGroup: rbac, kind: "ClusterRole", name },
      subjects: [{ kind: "ServiceAccount", ...service }],
    }),
  ],
  ["/Service/m/x", object("v1", "Service", { spec: { externalName: "x.m.svc.cluster.local" } })],
  [
    "a.io/Bucket/n/b, /Service/n/x:http, /Secret/n/t, networking.k8s.io/IngressClass//c tolerated",
    object("networking.k8s.io/v1", "Ingress", {
      spec: {
        ingressClassName: "c",
        tls: [{ secretName: "t" }],
        defaultBackend: { resource: { apiGroup: "a.io", kind: "Bucket", name: "b" } },
        rules: [{ http: { paths: [{ backend: { service: { name, port: { name: "http" } } } }] } }],
      },
    }),
  ],
  ...["HTTP", "GRPC", "TLS", "TCP", "UDP"].map((protocol) => [
    `${gateway}/Gateway/m/x, /Service/n/x:80, /Service/m/x`,
    object(`${gateway}/v1`, `${protocol}Route`, {
      spec: {
        parentRefs: [service],
        rules: [{ backendRefs: [{ name, port: 80 }], filters: [{ requestMirror: { backendRef: service } }] }],
      },
    }),
  ]),
  [
    `${gateway}/GatewayClass//c, /Secret/n/x`,
    object(`${gateway}/v1`, "Gateway", {
      spec: { gatewayClassName: "c", listeners: [{ tls: { certificateRefs: [{ name }] } }] },
    }),
  ],
  ...["apps/v1", "extensions/v1beta1", undefined].map((apiVersion) => [
    "apps/Deployment/n/x",
    object("autoscaling/v2", "HorizontalPodAutoscaler", {
      spec: { scaleTargetRef: { apiVersion, kind: "Deployment", name } },
    }),
  ]),
  ["apps/Deployment/n/x", object("keda.sh/v1alpha1", "ScaledObject", { spec: { scaleTargetRef: { name } } })],
  ...["Mutating", "Validating"].flatMap((type) => [
    [
      "/Service/m/x",
      object(`${admission}/v1`, `${type}WebhookConfiguration`, { webhooks: [{ clientConfig: { service } }] }),
    ],
    [
      `${admission}/${type}AdmissionPolicy//x`,
      object(`${admission}/v1`, `${type}AdmissionPolicyBinding`, { spec: { policyName: name } }),
    ],
  ]),
  ["/Service/m/x", object("apiregistration.k8s.io/v1", "APIService", { spec: { service } })],
  [
    "/Service/m/x",
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", {
      spec: { conversion: { webhook: { clientConfig: { service } } } },
    }),
  ],
])("%s (%#)", (expected, user) => {
  expect(found(user)).toBe(expected);
});

test("a route may name any custom kind as its filter, and no built-in one", () => {
  const naming = (kind) => kindsNaming(kind, { scalable: false, namespaced: true });
  expect(naming("Middleware.traefik.io")).toContain(`HTTPRoute.${gateway}`);
  expect(naming("NetworkPolicy.networking.k8s.io")).toEqual([]);
});

test("a subPath mount reads its key only at the start", () => {
  const mounting = (subPath, items) =>
    found(
      pod({
        containers: [{ volumeMounts: [{ name: "v", subPath }] }],
        volumes: [{ name: "v", configMap: { name, items } }],
      }),
    );
  expect(mounting(undefined)).toBe("/ConfigMap/n/x");
  expect(mounting("a")).toBe("/ConfigMap/n/x, /ConfigMap/n/x#a tolerated atStart");
  const items = [
    { key: "k", path: "a" },
    { key: "l", path: "ab" },
  ];
  expect(mounting("a", items)).toBe("/ConfigMap/n/x#k, /ConfigMap/n/x#l, /ConfigMap/n/x#k tolerated atStart");
});

test.each([
  ["the default account", pod({ serviceAccountName: "default" })],
  [
    "nulls and wrong types",
    pod({ volumes: [null, { secret: null }, { configMap: { name: 1 } }], imagePullSecrets: "x" }),
  ],
  [
    "a template that is no pod's",
    object("a.io/v1", "Widget", { spec: { template: { spec: { serviceAccountName: name } } } }),
  ],
  [
    "another group's kind of the same name",
    object("a.io/v1", "Ingress", { spec: { tls: [{ secretName: name }] } }),
  ],
  ["a host outside the cluster", object("v1", "Service", { spec: { externalName: "x.m.svc.example.com" } })],
  [
    "a Secret's name for each claim",
    object("storage.k8s.io/v1", "StorageClass", {
      parameters: {
        "csi.storage.k8s.io/node-stage-secret-name": `$\{pvc.name}`,
        "csi.storage.k8s.io/node-stage-secret-namespace": "m",
      },
    }),
  ],
])("no reference: %s", (_, user) => {
  expect(found(user)).toBe("");
});
