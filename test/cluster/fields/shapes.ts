import { apply, eventually, list, uniqueName } from "../../support/cluster.js";

export const object = (apiVersion, kind, rest = {}, name = "web") => ({
  apiVersion,
  kind,
  ...rest,
  metadata: { name, ...rest.metadata },
});

export const configMap = (data, metadata = {}) => object("v1", "ConfigMap", { metadata, data });
export const secret = (rest) => object("v1", "Secret", rest);
export const service = (spec = {}) => object("v1", "Service", { spec: { ports: [{ port: 80 }], ...spec } });

export const template = (container = {}, pod = {}) => ({
  metadata: { labels: { app: "web" } },
  spec: { containers: [{ name: "main", image: "example.invalid/web:1", ...container }], ...pod },
});

export const workload = (kind, { container, pod, metadata, ...spec } = {}) =>
  object("apps/v1", kind, {
    metadata,
    spec: { selector: { matchLabels: { app: "web" } }, template: template(container, pod), ...spec },
  });

export const deployment = (parts) => workload("Deployment", parts);

export const job = ({ container, metadata, ...spec } = {}) =>
  object("batch/v1", "Job", {
    metadata,
    spec: { template: template(container, { restartPolicy: "Never" }), ...spec },
  });

export const autoscaler = (target = {}) =>
  object("autoscaling/v2", "HorizontalPodAutoscaler", {
    spec: {
      scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web", ...target },
      maxReplicas: 9,
    },
  });

export const mainOf = (live) => live.spec.template.spec.containers.find(({ name }) => name === "main");

export const FREE_FORM = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
const [string, integer] = [{ type: "string" }, { type: "integer", format: "int64" }];

const WIDGET = {
  type: "object",
  properties: {
    size: { ...integer, default: 1 },
    replicas: integer,
    note: { ...string, nullable: true },
    fixed: { ...string, "x-kubernetes-validations": [{ rule: "self == oldSelf", message: "is for good" }] },
    tags: { type: "array", items: string, "x-kubernetes-list-type": "set" },
    steps: { type: "array", items: string },
    choice: { type: "object", additionalProperties: string, "x-kubernetes-map-type": "atomic" },
    routes: {
      type: "array",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["host", "path"],
      items: {
        type: "object",
        required: ["host"],
        properties: { host: string, path: { ...string, default: "/" }, weight: integer },
      },
    },
    values: FREE_FORM,
  },
};

export function definition({
  group,
  kind = "Widget",
  spec = WIDGET,
  versions = ["v1", "v2"],
  count = "replicas",
}) {
  const plural = `${kind.toLowerCase()}s`;
  const scale = { specReplicasPath: `.spec.${count}`, statusReplicasPath: ".status.replicas" };
  const served = versions.map((name, index) => ({
    name,
    served: true,
    storage: index === 0,
    subresources: { status: {}, scale },
    schema: { openAPIV3Schema: { type: "object", properties: { spec, status: FREE_FORM } } },
  }));
  const rest = { spec: { group, scope: "Namespaced", names: { kind, plural }, versions: served } };
  return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", rest, `${plural}.${group}`);
}

/** Installs a custom kind with every type of list and map, and returns a maker of its objects. */
export async function customKind(about = {}) {
  const { spec } = await apply(definition({ group: `${uniqueName("fields")}.example.com`, ...about }));
  const make = (fields, version = spec.versions[0].name) =>
    object(`${spec.group}/${version}`, spec.names.kind, { spec: fields });
  await eventually(() => list(make({})));
  return make;
}
