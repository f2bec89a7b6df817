import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import type { KubeObject } from "../../src/core/objects/object.js";

/** In the order in which they follow one another on a server. */
export const OPERATIONS = ["create", "no-op", "change", "prune"] as const;
export type Operation = (typeof OPERATIONS)[number];

export const KINDS = ["ServiceAccount", "ConfigMap", "Secret", "Service", "Deployment"] as const;

/** One object of each kind, all with one name. */
export type App = readonly KubeObject[];

export function collectionPath(kind: string, namespace: string): string {
  return `${kind === "Deployment" ? "/apis/apps/v1" : "/api/v1"}/namespaces/${namespace}/${kind.toLowerCase()}s`;
}

/** Each of its five objects differs between revisions. */
function app(group: string, index: number, revision: number): App {
  const name = `${group}-${index}`;
  const labels = { app: name };
  const metadata = { name, labels: { ...labels, group } };
  const container = {
    name: "app",
    image: `example.com/app:1.${revision}`,
    ports: [{ name: "http", containerPort: 8080 }],
    envFrom: [{ configMapRef: { name } }, { secretRef: { name } }],
    resources: { requests: { cpu: "100m", memory: "64Mi" }, limits: { memory: "128Mi" } },
    readinessProbe: { httpGet: { path: "/healthz", port: "http" } },
  };
  const template = { metadata: { labels }, spec: { serviceAccountName: name, containers: [container] } };
  const ports = [{ name: "http", port: 80 + revision, targetPort: "http" }];
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata, automountServiceAccountToken: revision > 0 },
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata,
      data: { LOG_LEVEL: "info", URL: `http://${name}`, REVISION: `r${revision}` },
    },
    {
      apiVersion: "v1",
      kind: "Secret",
      metadata,
      type: "Opaque",
      data: { TOKEN: btoa(`${name}-${revision}`) },
    },
    { apiVersion: "v1", kind: "Service", metadata, spec: { selector: labels, ports } },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { replicas: 1, selector: { matchLabels: labels }, template },
    },
  ];
}

/** Apps with this many objects in all, of which the first `changed` are at a later revision. */
export function apps(group: "app" | "foreign", objects: number, changed = 0): App[] {
  return Array.from({ length: objects / KINDS.length }, (_, index) =>
    app(group, index, index * KINDS.length < changed ? 1 : 0),
  );
}

/** What the files hold after `operation`: a change is to 10 objects, and a prune drops half. */
export function appsAfter(operation: Operation, before: readonly App[], objects: number): readonly App[] {
  switch (operation) {
    case "create":
      return apps("app", objects);
    case "no-op":
      return before;
    case "change":
      return apps("app", objects, 10);
    case "prune":
      return before.slice(0, before.length / 2);
  }
}

/** Writes a file of block YAML for each app, as a chart's templates so that Helm reads the same files. */
export function writeChart(chart: string, wanted: readonly App[]): void {
  rmSync(chart, { recursive: true, force: true });
  mkdirSync(join(chart, "templates"), { recursive: true });
  writeFileSync(join(chart, "Chart.yaml"), dump({ apiVersion: "v2", name: "bench", version: "1.0.0" }));
  for (const [index, objects] of wanted.entries()) {
    const documents = objects.map((object) => dump(object, { noRefs: true }));
    writeFileSync(join(chart, "templates", `app-${index}.yaml`), documents.join("---\n"));
  }
}

/** What other people keep in a busy namespace: 2,000 Secrets, and 5,000 pods that read them. */
export function neighbours(): App[] {
  const secret = (index: number): string => `neighbour-${index % 2000}`;
  const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "neighbour" } };
  const secrets = Array.from({ length: 2000 }, (_, index) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: secret(index) },
    data: { TOKEN: btoa(secret(index)) },
  }));
  const pods = Array.from({ length: 5000 }, (_, index) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: `neighbour-${index}`, labels: { app: secret(index) } },
    spec: {
      serviceAccountName: "neighbour",
      containers: [
        { name: "app", image: "example.com/app:1.0", envFrom: [{ secretRef: { name: secret(index) } }] },
      ],
    },
  }));
  return [[account, ...secrets], pods];
}
