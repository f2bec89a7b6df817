import { expect, test } from "vitest";
import { EffectContext } from "../../../src/core/effects/context.js";
import { effectsIn, readsFor } from "../../../src/core/effects/effects.js";
import { blamesRequester } from "../../../src/core/rules/requesters.js";
import { live, object, planned, pruned } from "../plan/support.js";

const app = (name: string, replicas: number, cpu?: string, more = {}) => {
  const containers = [{ name: "c", resources: cpu && { requests: { cpu } }, ...more }];
  return {
    ...object(`Deployment/${name}`, {}, { spec: { replicas, template: { spec: { containers } } } }),
    apiVersion: "apps/v1",
  };
};
const updated = (before, after) =>
  planned(after, { action: "update", live: live(before), fields: [{ segments: ["spec"] }] });
const quota = (used: string, spec = {}) =>
  object(
    "ResourceQuota/q",
    {},
    { spec: { hard: { "requests.cpu": "4" }, ...spec }, status: { used: { "requests.cpu": used } } },
  );

function contextOf(objects, { items = undefined, prunes = [], admitted = undefined } = {}) {
  const lists = items ? [{ read: { kind: "ResourceQuota", namespace: "shop" }, items }] : [];
  const input = { objects, prunes, live: new Map(), waves: new Map(), hooks: [] };
  return new EffectContext(input, { lists, refusals: new Map(), admitted });
}
const refused = (objects, more?) =>
  effectsIn(contextOf(objects, more)).flatMap(({ type, name }) => (type === "pod-refused" ? name : []));

test.each([
  ["new replicas", [planned(app("a", 3, "1"))], "1", "1100m"],
  ["more replicas", [updated(app("a", 1, "1"), app("a", 3, "1"))], "2", "2100m"],
  ["larger replicas", [updated(app("a", 2, "1"), app("a", 2, "1500m"))], "3", "3100m"],
  ["thousandths", [planned(app("a", 3, "100m"))], "3700m", "3701m"],
])("a quota is too small for %s only once they exceed it", (_, objects, fits, exceeds) => {
  expect([fits, exceeds].map((used) => refused(objects, { items: [quota(used)] }))).toEqual([[], ["a"]]);
});

test("workloads share a quota, and the one that is too large by itself takes the blame", () => {
  const both = (cpu: string) =>
    refused([planned(app("a", 2, cpu)), planned(app("b", 2, "1"))], { items: [quota("1")] });
  expect([both("500m"), both("1"), both("2")]).toEqual([[], ["a", "b"], ["a"]]);
});

test("a quota is no alarm if the plan may make room, or if it has a scope", () => {
  const [objects, items] = [[planned(app("a", 3, "1"))], [quota("2")]];
  expect(refused(objects, { items, prunes: [pruned(app("old", 1))] })).toEqual([]);
  expect(refused([updated(app("a", 2), app("a", 3, "1"))], { items })).toEqual([]);
  expect(refused(objects, { items: [quota("2", { scopes: ["Terminating"] })] })).toEqual([]);
});

test("quotas are read only for several pods that take more room", () => {
  const reads = (step) => readsFor(contextOf([step])).map(({ kind }) => kind);
  expect(reads(planned(app("a", 2)))).toEqual(["ResourceQuota"]);
  expect(reads(planned(app("a", 1)))).toEqual([]);
  expect(reads(updated(app("a", 2, "1"), app("a", 2, "1", { image: "new" })))).toEqual([]);
});

test("a level that the plan tightens refuses a pod, unless admission puts the pod right", () => {
  const at = (level: string) =>
    object("Namespace/shop", { labels: { "pod-security.kubernetes.io/enforce": level } });
  const web = planned(app("a", 1));
  const tightened = [updated(at("baseline"), at("restricted")), web];
  expect([refused(tightened), refused([updated(at("restricted"), at("baseline")), web])]).toEqual([
    ["a"],
    [],
  ]);
  const securityContext = {
    ...{ allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
    ...{ runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
  };
  const pod = object("Pod/a", {}, { spec: { containers: [{ securityContext }] } });
  expect(refused(tightened, { admitted: new Map([[web.key, pod]]) })).toEqual([]);
});

test.each([
  ["pods may only be created by controllers", true],
  ["Creating Pods directly is not allowed.", true],
  ["user ci@example.com is not on the list", true],
  ['replicasets.apps "web" not found', true],
  ["containers must not run as the root user", false],
  ["image registry.example.com/ingress-controller is not allowed", false],
])("a webhook that says '%s' blames the requester: %s", (words, expected) => {
  const message = `admission webhook "by.controller.example.com" denied the request: ${words}`;
  expect(blamesRequester({ status: 403, message }, "ci@example.com")).toBe(expected);
});
