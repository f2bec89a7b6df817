import { expect, test } from "vitest";
import { wavesOf } from "../../../src/core/graph/order.js";
import { changesIn, schedule } from "../../../src/core/plan/schedule.js";
import { pastBackend } from "../../../src/core/stages/backends.js";
import { Draft } from "../../../src/core/stages/draft.js";
import { namedOccupants } from "../../../src/core/stages/occupants.js";
import { ownRightsIn } from "../../../src/core/stages/rights.js";
import { idOf, key, live, object, planned, pruned, STACK } from "./support.js";

const wave = (number) => ({ annotations: { "argocd.argoproj.io/sync-wave": String(number) } });
const updated = (manifest, more = {}) =>
  planned(manifest, { action: "update", live: live(manifest), ...more });
const later = (deferral) => ({ deferral, verification: { by: "later", reason: "" } });
const orderOf = (objects, prunes = [], staging = {}) =>
  changesIn(schedule({ objects, prunes, waves: wavesOf(objects).byKey, stack: STACK, staging })).map(
    ({ ref }) => idOf(ref),
  );

test("what goes last takes along what depends on it", () => {
  const annotations = { "config.kubernetes.io/depends-on": "/namespaces/shop/ConfigMap/last" };
  const objects = [
    planned(object("ConfigMap/last"), later({ turn: "last" })),
    planned(object("Job/user", { annotations })),
    planned(object("Service/late", wave(3))),
  ];
  expect(orderOf(objects)).toEqual(["Service/late", "ConfigMap/last", "Job/user"]);
});

test("a webhook over the record follows its backend into a later wave", () => {
  const [hook, backend] = [
    object("ValidatingWebhookConfiguration/hook"),
    object("Deployment/backend", wave(1)),
  ];
  const overRecord = (inForce) => [{ key: key(hook), workloads: [key(backend)], advice: "", inForce }];
  const objects = [planned(hook), planned(backend)];
  expect(orderOf(objects, [], { overRecord: overRecord(false) })).toEqual(
    [backend, hook].map((each) => `${each.kind}/${each.metadata.name}`),
  );
  expect(orderOf(objects, [], { overRecord: overRecord(true) })[1]).toBe("Deployment/backend");
});

test("a backend's repair is what it runs on, also behind a webhook that an operator registered", () => {
  const labels = { app: "backend" };
  const template = {
    metadata: { labels },
    spec: { containers: [], volumes: [{ name: "tls", secret: { secretName: "tls" } }] },
  };
  const unchanged = [
    object("Service/backend", {}, { spec: { selector: labels } }),
    object("Deployment/backend", {}, { spec: { template } }),
  ];
  const refusal = {
    status: 500,
    message: 'failed calling webhook "a.example.com": Post "https://backend.shop.svc:443/": EOF',
  };
  const wayWith = (id) => {
    const about = updated(object("ConfigMap/settings"));
    const objects = [...unchanged.map((each) => updated(each, { action: "unchanged" })), updated(object(id))];
    const draft = new Draft([...objects, about], objects, [], new Map([[about.key, refusal]]), new Map());
    return pastBackend({ refusal, resource: about.resource, about }, draft)?.after;
  };
  expect(wayWith("Secret/tls")).toEqual(["/Secret/shop/tls"]);
  expect([wayWith("Secret/other"), wayWith("Deployment/other")]).toEqual([undefined, undefined]);
});

test("admission's words point to every holder of a host, and to none for a host that is someone else's", () => {
  const ingress = (name, ...hosts) =>
    object(
      `Ingress/${name}`,
      {},
      { spec: { ingressClassName: "nginx", rules: hosts.map((host) => ({ host })) } },
    );
  const holders = [ingress("one", "a.shop"), ingress("two", "b.shop"), ingress("three", "c.shop")].map(
    (each) => pruned(each),
  );
  const found = (message) =>
    namedOccupants(
      planned(ingress("new", "a.shop", "b.shop", "d.shop")),
      { status: 400, message },
      holders,
    ).map(({ ref }) => ref.name);
  expect(found('host "a.shop" is already defined in ingress shop/one')).toEqual(["one", "two"]);
  expect(found('host "d.shop" is already defined in ingress bank/web')).toEqual([]);
  expect(found('host "a.shop" needs TLS')).toEqual([]);
});

test("the run's own rights go in an order in which each can still be removed, or the plan says that there is none", () => {
  const rbac = (id, rest) => ({ ...object(id, {}, rest), apiVersion: "rbac.authorization.k8s.io/v1" });
  const [role, binding, account] = [rbac("Role/r"), rbac("RoleBinding/b"), object("ServiceAccount/ci")];
  const user = "system:serviceaccount:shop:ci";
  const ours = 'RBAC: allowed by RoleBinding "b/shop" of Role "r" to ServiceAccount "ci/shop"';
  const access = (by, reason) => ({
    verb: "delete",
    group: "",
    resource: "things",
    namespace: "shop",
    name: "x",
    by: by && key(by),
    reason,
  });
  const steps = (changes, granted) =>
    ownRightsIn(changes, granted, user, STACK)?.steps.map((step) =>
      step.map(({ ref }) => ref.kind).join("+"),
    );
  const all = [account, binding, role].map((each) => pruned(each));
  const outside = [account, binding, role].map((each) => access(each, ""));
  expect(steps(all.slice(1), outside)).toBeUndefined();
  expect(steps(all, [...outside, access(undefined, ours)])).toEqual([
    "RoleBinding",
    "Role",
    "ServiceAccount",
  ]);

  const within = [access(binding, ours), access(role, ours)];
  expect(steps(all.slice(1), within)).toEqual(["Role+RoleBinding"]);
  const narrowed = updated(role, { live: live({ ...role, rules: [{ verbs: ["*"] }] }) });
  expect(ownRightsIn([narrowed, all[1]], within, user, STACK).stuck).toHaveLength(2);
});
