import { expect, test } from "vitest";
import { EffectContext } from "../../../src/core/effects/context.js";
import { effectsIn, readsFor } from "../../../src/core/effects/effects.js";
import { restartable } from "../../../src/core/effects/stale-config.js";
import { planMarkdown } from "../../../src/render/markdown.js";
import { planText } from "../../../src/render/text.js";
import { live, object, planned, pruned } from "../plan/support.js";
import { change, now, plain, planOf } from "../render/plans.js";

const of = (apiVersion: string, id: string, spec = {}, metadata = {}) => ({
  ...object(id, metadata, { spec }),
  apiVersion,
});
const template = (container = {}, pod = {}) => ({
  metadata: { labels: { app: "web" } },
  spec: { containers: [{ name: "c", ...container }], ...pod },
});
const reading = (name: string, id = "Deployment/web") =>
  of("apps/v1", id, { template: template({ envFrom: [{ secretRef: { name } }] }) });
const updated = (before, after, segments = ["spec", "template"]) =>
  planned(after, { action: "update", live: live(before), fields: [{ segments }] });
const unchanged = (manifest) => {
  const { after: _, ...step } = planned(manifest, { action: "unchanged", live: live(manifest) });
  return step;
};

/** Answers each list that is asked for from `outside`, unless that is null. */
function contextOf(objects, { prunes = [], outside = [], refusal = undefined } = {}) {
  const input = { objects, prunes, live: new Map(), waves: new Map(), hooks: [] };
  const refusals = new Map(
    refusal ? [[objects[0].key, { status: 403, message: refusal, shown: refusal }]] : [],
  );
  const lists = [];
  for (;;) {
    const context = new EffectContext(input, { lists, refusals });
    const reads = outside ? readsFor(context) : [];
    if (reads.length === 0) return context;
    for (const read of reads)
      lists.push({ read, items: outside.filter(({ kind }) => read.kind.split(".")[0] === kind) });
  }
}
const found = (objects, more?) =>
  effectsIn(contextOf(objects, more)).map(({ type, name, reason }) => `${type} ${name}: ${reason}`);

const MISSING = ["missing-reference web: Secret db-tls does not exist"];
const job = (name: string) =>
  of("batch/v1", "Job/certgen", { template: template({ args: [`--secret-name=${name}`] }) });
const providers = {
  Certificate: (name) => of("cert-manager.io/v1", "Certificate/db", { secretName: name }),
  "ExternalSecret's target": (name) =>
    of("external-secrets.io/v1", "ExternalSecret/db", { target: { name } }),
  "ExternalSecret's name": (name) => of("external-secrets.io/v1", `ExternalSecret/${name}`),
  SealedSecret: (name) => of("bitnami.com/v1alpha1", `SealedSecret/${name}`),
  "OpenShift Service": (name) =>
    object("Service/db", { annotations: { "service.beta.openshift.io/serving-cert-secret-name": name } }),
  "operator's resource": (name) => of("postgresql.cnpg.io/v1", `Cluster/${name.split("-")[0]}`),
  Job: job,
};

test.each(Object.entries(providers))("a Secret is not missing if a %s makes that very one", (_, provider) => {
  expect(found([planned(reading("db-tls")), planned(provider("db-tls"))])).toEqual([]);
  expect(found([planned(reading("db-tls")), planned(provider("dbx-tls"))])).toEqual(MISSING);
});

test("a Certificate outside the files counts, and a monitor that shares the name does not", () => {
  const web = planned(reading("db-tls"));
  expect(found([web], { outside: [providers.Certificate("db-tls")] })).toEqual([]);
  expect(found([web, planned(of("monitoring.coreos.com/v1", "ServiceMonitor/db"))])).toEqual(MISSING);
});

test("what could not be listed is not called missing, but a new namespace is known to be empty", () => {
  const web = planned(reading("db-tls"));
  expect(found([web], { outside: null })).toEqual([]);
  expect(found([web, planned(object("Namespace/shop"))], { outside: null })).toEqual(MISSING);
});

test("a name in a masked field is not quoted", () => {
  const masked = [["spec", "template"]];
  expect(found([planned(reading("db-tls"), { masked })])).toEqual([
    "missing-reference web: Secret (hidden) does not exist",
  ]);
});

test("an object that stays suffers when what it needs is deleted", () => {
  const prunes = [pruned(object("Secret/db"))];
  expect(found([unchanged(reading("db"))], { prunes })).toEqual([
    "missing-reference web: Secret db is deleted",
  ]);
  expect(found([unchanged(reading("other"))], { prunes })).toEqual([]);
});

test("a Gateway API route loses its backend with the port", () => {
  const route = (port: number) =>
    of("gateway.networking.k8s.io/v1", `HTTPRoute/to-${port}`, {
      rules: [{ backendRefs: [{ name: "web", port }] }],
    });
  const service = (...ports: number[]) => of("v1", "Service/web", { ports: ports.map((port) => ({ port })) });
  expect(found([updated(service(80, 443), service(443))], { outside: [route(80), route(443)] })).toEqual([
    "no-backend to-80: its Service web no longer has port 80",
  ]);
});

test("a Service keeps its backend when an operator labels the pods, or a Rollout takes them over", () => {
  const workload = (image: string, replicas = 1) =>
    of("apps/v1", "StatefulSet/db", { replicas, template: template({ image }) });
  const service = unchanged(of("v1", "Service/primary", { selector: { app: "web", role: "primary" } }));
  const outside = [object("Pod/db-0", { labels: { app: "web", role: "primary" }, ownerReferences: [{}] })];
  const types = (...steps) =>
    found([service, ...steps], { outside }).filter((each) => each.startsWith("no-backend"));
  expect(types(updated(workload("a"), workload("b")))).toEqual([]);
  expect(types(updated(workload("a"), workload("a", 0)))).toHaveLength(1);

  const plainService = unchanged(of("v1", "Service/web", { selector: { app: "web" } }));
  const rollout = planned(of("argoproj.io/v1alpha1", "Rollout/web", { template: template() }));
  expect(found([plainService, rollout], { prunes: [pruned(workload("a"))], outside })).toEqual([]);
  expect(found([plainService], { prunes: [pruned(workload("a"))], outside })).toHaveLength(1);
});

test("a Service does not lose the pods of a Job that has none", () => {
  const service = unchanged(of("v1", "Service/web", { selector: { app: "web" } }));
  expect(found([service], { prunes: [pruned(job("x"))] })).toEqual([]);
});

test("a DaemonSet restarts as many pods as it has nodes", () => {
  const agent = (image: string) => ({
    ...of("apps/v1", "DaemonSet/agent", { template: template({ image }) }),
    status: { desiredNumberScheduled: 7 },
  });
  expect(found([updated(agent("a"), agent("b"))])).toEqual([
    "restart agent: 7 pods are replaced by RollingUpdate",
  ]);
});

test("a mounted file is stale only if its source was immutable", () => {
  const web = unchanged(
    of("apps/v1", "Deployment/web", { template: template({}, { volumes: [{ configMap: { name: "c" } }] }) }),
  );
  const config = (value: string, immutable: boolean) =>
    object("ConfigMap/c", {}, { data: { value }, immutable });
  const restarted = (immutable: boolean) =>
    restartable(contextOf([web, updated(config("1", immutable), config("2", immutable))]));
  expect([restarted(true), restarted(false)]).toEqual([[web], []]);
});

test("a file that only an init container mounts is stale, and one that a sidecar mounts is not", () => {
  const config = (value: string) => object("ConfigMap/c", {}, { data: { value } });
  const stale = (restartPolicy?: string) => {
    const initContainers = [{ name: "i", restartPolicy, volumeMounts: [{ name: "v" }] }];
    const pod = { initContainers, volumes: [{ name: "v", configMap: { name: "c" } }] };
    const web = unchanged(of("apps/v1", "Deployment/web", { template: template({}, pod) }));
    return found([web, updated(config("1"), config("2"))]).length;
  };
  expect([stale(), stale("Always")]).toEqual([1, 0]);
});

test("pods that swap places in a quota are refused only if they cannot all fit", () => {
  const db = (cpu: string) =>
    of("apps/v1", "StatefulSet/db", {
      replicas: 2,
      template: template({ resources: { requests: { cpu } } }),
    });
  const refused = (cpu: string) =>
    found([updated(db("1"), db(cpu))], {
      refusal: `exceeded quota: q, requested: requests.cpu=${cpu}, used: requests.cpu=2, limited: requests.cpu=2500m`,
    }).some((each) => each.startsWith("pod-refused"));
  expect([refused("1250m"), refused("1300m")]).toEqual([false, true]);
});

test("effects are text in a terminal and in Markdown, whatever a reason holds", async () => {
  const effect = {
    type: "pod-refused",
    kind: "Deployment",
    namespace: "shop",
    name: "web",
    reason: "no\u001b[2J ``` <b>",
  };
  const plan = planOf([change("update", "Deployment", "web")], { effects: [effect] });
  const line = "pod-refused   Deployment shop/web   no\\u001b[2J ``` <b>";
  expect(await planText(plan, plain)).toContain(`\n\nEffects:\n  ${line}\n\n1 to update`);
  expect(await planText(plan, { ...plain, width: 40 })).toContain(
    "  pod-refused   Deployment shop/web\n    no",
  );
  expect(await planMarkdown(plan, now)).toContain(`**Effects**\n\n\`\`\`\`text\n${line}\n\`\`\`\``);
});
