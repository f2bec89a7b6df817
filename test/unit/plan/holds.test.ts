import { expect, test } from "vitest";
import { pruneStages } from "../../../src/core/graph/order.js";
import { holdPrunes } from "../../../src/core/plan/holds.js";
import { key, live, object, planned, planning, pruned } from "./support.js";

const spec = (name, more = {}) => ({ containers: [{ envFrom: [{ configMapRef: { name, ...more } }] }] });
const reading = (id, name, metadata = {}, more = {}) =>
  object(id, metadata, {
    spec: id.startsWith("Pod/") ? spec(name) : { template: { spec: spec(name) }, ...more },
  });
const ownedBy = ({ apiVersion, kind, metadata: { name } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid: `uid-${name}` }],
});
const replicaSet = (name, config, owner, replicas) => ({
  ...reading(`ReplicaSet/${name}`, config, owner && ownedBy(owner), { replicas }),
  apiVersion: "apps/v1",
});
const scaler = (name) => ({
  ...object("HorizontalPodAutoscaler/hpa", {}, { spec: { scaleTargetRef: { kind: "Deployment", name } } }),
  apiVersion: "autoscaling/v2",
});
const config = object("ConfigMap/old");

function decide({ objects = [], leaving = [config], others = [], podsUnseen = false, ...rest }) {
  const prunes = leaving.map((each) => ("action" in each ? each : pruned(each)));
  const complete = new Set(["ReplicaSet.apps", "Deployment.apps"]);
  const surroundings = { objects: others.map((each) => live(each, null)), complete, podsUnseen };
  const entries = prunes.map(({ ref }) => ref);
  return holdPrunes({ objects, prunes, staying: [], surroundings }, planning({ entries, ...rest }));
}
const held = (given) =>
  decide(given).held.map(({ ref, users }) => `${ref.name}: ${users.map(({ metadata }) => metadata.name)}`);

const web = reading("Deployment/web", "old");
const rolled = (more = {}) =>
  planned(reading("Deployment/web", "new", {}, more), {
    action: "update",
    live: live({ ...web, status: { replicas: 1 } }),
  });
const oldSet = replicaSet("web-1", "old", web, 1);
const oldPod = reading("Pod/web-1-a", "old", ownedBy(oldSet));
const revision = [oldSet, oldPod];
const ending = { deletionTimestamp: "2026-01-01T00:00:00Z" };
const waits = { waits: true };

test.each([
  [
    "a wanted workload, which stands for its pods",
    { objects: [planned(web, { live: live(web) })], others: revision },
    ["old: web"],
  ],
  [
    "not an optional reference",
    { objects: [planned(object("Pod/p", {}, { spec: spec("old", { optional: true }) }))] },
    [],
  ],
  [
    "not the same name in another namespace",
    { others: [reading("Pod/p", "old", { namespace: "other" })] },
    [],
  ],
  ["not a Secret of the same name", { objects: [planned(web)], leaving: [object("Secret/old")] }, []],
  ["an old pod", { objects: [rolled()], others: revision }, ["old: web-1-a"]],
  ["an old ReplicaSet that wants pods", { objects: [rolled()], others: [oldSet] }, ["old: web-1"]],
  [
    "not an empty ReplicaSet of a Deployment",
    { objects: [rolled()], others: [replicaSet("web-1", "old", web, 0)] },
    [],
  ],
  ["an empty ReplicaSet of its own", { others: [replicaSet("alone", "old", undefined, 0)] }, ["old: alone"]],
  ["not a finished pod", { others: [{ ...reading("Pod/p", "old"), status: { phase: "Succeeded" } }] }, []],
  [
    "not a finished Job",
    {
      others: [
        { ...reading("Job/j", "old"), status: { conditions: [{ type: "Complete", status: "True" }] } },
      ],
    },
    [],
  ],
  ...["Off", "Auto"].map((updateMode) => {
    const spec = { targetRef: { kind: "Deployment", name: "web" }, updatePolicy: { updateMode } };
    const vpa = { ...object("VerticalPodAutoscaler/vpa", {}, { spec }), apiVersion: "autoscaling.k8s.io/v1" };
    return [
      `a VPA that acts: ${updateMode}`,
      { leaving: [web], others: [vpa] },
      updateMode === "Off" ? [] : ["web: vpa"],
    ];
  }),
  ["a terminating pod", { others: [reading("Pod/p", "old", ending)] }, ["old: p"]],
  ["not a terminating workload", { others: [reading("Deployment/d", "old", ending)] }, []],
  ["not what leaves with it", { leaving: [config, web], others: [web, ...revision] }, []],
  [
    "not the pods of a recreated workload",
    { objects: [{ ...rolled(), action: "recreate" }], others: revision },
    [],
  ],
  ["not a pod whose owner is gone", { others: [oldPod] }, []],
  [
    "a pod whose owner is unknown",
    { others: [reading("Pod/p", "old", ownedBy(object("Widget/w")))] },
    ["old: p"],
  ],
  ["a member that is only untracked", { leaving: [config, pruned(web, "untrack")] }, ["old: web"]],
  ["a held member", { leaving: [config, web], others: [scaler("web")] }, ["old: web", "web: hpa"]],
  [
    "the old pod of a held member",
    { leaving: [config, reading("Deployment/web", "new")], others: [scaler("web"), ...revision] },
    ["old: web-1-a", "web: hpa"],
  ],
  [
    "a held member, its owner",
    {
      objects: [planned(web)],
      leaving: [object("ConfigMap/old", ownedBy(object("Widget/w"))), object("Widget/w")],
    },
    ["old: web", "w: old"],
  ],
  [
    "not what is in a Namespace that goes",
    { leaving: [config, object("Namespace/shop")], others: [web] },
    [],
  ],
  ["not with --allow in-use", { objects: [planned(web)], options: { allow: ["in-use"] } }, []],
  [
    "with --allow for another object",
    {
      objects: [planned(web)],
      leaving: [config, object("Secret/s")],
      options: { allow: ["in-use=Secret/s"] },
    },
    ["old: web"],
  ],
  ["the live template, where pods cannot be listed", { objects: [rolled()], podsUnseen: true }, ["old: web"]],
  ["not an old pod, with --wait", { objects: [rolled()], others: revision, request: waits }, []],
  [
    "the pod of a paused rollout, with --wait",
    { objects: [rolled({ paused: true })], others: revision, request: waits },
    ["old: web-1-a"],
  ],
  [
    "someone's pod, with --wait",
    { objects: [rolled()], others: [...revision, reading("Pod/p", "old")], request: waits },
    ["old: p"],
  ],
])("what holds: %s", (_, given, expected) => {
  expect(held(given)).toEqual(expected);
});

test("a stack that is deleted holds nothing, and knows the users", () => {
  const { prunes, held, users } = decide({ others: [web], request: { after: "delete-record" } });
  expect([prunes.length, held, users.get(key(config))]).toEqual([1, [], [live(web, null)]]);
});

test("a member that a write needs gone is not held, and its users are known", () => {
  const deferral = { deletes: [{ key: key(config) }] };
  const { held, users } = decide({
    objects: [planned(object("ConfigMap/new"), { deferral })],
    others: [web],
  });
  expect([held, [...users.keys()]]).toEqual([[], [key(config)]]);
});

test("objects that leave together go users first", () => {
  const leaving = [
    object("ServiceAccount/account", {}, { imagePullSecrets: [{ name: "pull" }] }),
    object("Secret/pull"),
    object("RoleBinding/rights", {}, { subjects: [{ kind: "ServiceAccount", name: "account" }] }),
    object(
      "Deployment/operator",
      {},
      { spec: { template: { spec: { containers: [], serviceAccountName: "account" } } } },
    ),
    object("Widget/resource"),
    object("Namespace/shop"),
    scaler("operator"),
  ];
  const names = pruneStages(leaving.map((each) => pruned(each))).flatMap((stage, index) =>
    stage.map(({ ref }) => [ref.name, index]),
  );
  const at = Object.fromEntries(names);
  for (const [first, then] of [
    ["resource", "operator"],
    ["hpa", "operator"],
    ["operator", "rights"],
    ["rights", "account"],
    ["account", "pull"],
    ["pull", "shop"],
  ])
    expect(at[first], `${first} before ${then}`).toBeLessThan(at[then]);
});

test("no plan leaves a staying object with a required reference to a pruned one, or holds what nothing uses", () => {
  let seed = 15;
  const below = (limit) => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
  const kinds = ["ConfigMap", "Secret", "ServiceAccount", "Deployment", "HorizontalPodAutoscaler", "Pod"];
  const totals = { held: 0, pruned: 0 };
  for (let round = 0; round < 200; round++) {
    // The model keeps its own list of what each object needs, so it does not share the table's mistakes.
    const world = kinds.flatMap((kind) =>
      [0, 1, 2].map((index) => {
        const needs = [];
        const name = (target, optional = false) => {
          const picked = `${target}${below(4)}`;
          if (!optional) needs.push(picked);
          return picked;
        };
        const podSpec = () => {
          const optional = below(2) === 0;
          const volumes = [{ secret: { secretName: name("Secret", optional), optional } }];
          return { ...spec(name("ConfigMap")), volumes, serviceAccountName: name("ServiceAccount") };
        };
        const id = `${kind}${index}`;
        const owner = kind === "Pod" && below(2) === 0 ? `Deployment${below(3)}` : undefined;
        const body = {
          ServiceAccount: () => ({ imagePullSecrets: [{ name: name("Secret") }] }),
          Deployment: () => ({ spec: { template: { spec: podSpec() } } }),
          HorizontalPodAutoscaler: () => ({
            apiVersion: "autoscaling/v2",
            spec: scaler(name("Deployment")).spec,
          }),
          Pod: () => ({ spec: podSpec() }),
        }[kind]?.();
        const manifest = object(`${kind}/${id}`, owner && ownedBy(object(`Deployment/${owner}`)), body);
        const role = owner
          ? "other"
          : ["wanted", "other", "leaving", "leaving", "leaving", "leaving"][below(6)];
        return { id, manifest, needs, owner, role };
      }),
    );
    const having = (role) => world.filter((each) => each.role === role).map(({ manifest }) => manifest);
    const result = decide({
      objects: having("wanted").map((each) => planned(each, { action: "unchanged", live: live(each) })),
      leaving: having("leaving"),
      others: world.map(({ manifest }) => manifest),
    });
    const gone = new Set(result.prunes.map(({ ref }) => ref.name));
    const needed = world
      .filter(({ id, owner }) => !gone.has(id) && !gone.has(owner))
      .flatMap(({ needs }) => needs);
    expect(
      needed.filter((id) => gone.has(id)),
      `round ${round}`,
    ).toEqual([]);
    expect(
      result.held.filter(({ ref, users }) => !needed.includes(ref.name) || users.length === 0),
      `round ${round}`,
    ).toEqual([]);
    totals.held += result.held.length;
    totals.pruned += gone.size;
  }
  expect(Math.min(totals.held, totals.pruned)).toBeGreaterThan(400);
});
