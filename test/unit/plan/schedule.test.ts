import fc from "fast-check";
import { expect, test } from "vitest";
import { wavesOf } from "../../../src/core/graph/order.js";
import { changesIn, schedule } from "../../../src/core/plan/schedule.js";
import { idOf, key, live, object, planned, pruned, STACK } from "./support.js";

const scheduled = (objects, prunes = []) =>
  schedule({ objects, prunes, waves: wavesOf(objects).byKey, stack: STACK });

/** One line for each phase that names an object. */
function lines(phases, objects = []) {
  const names = new Map(objects.map((each) => [each.key, idOf(each.ref)]));
  return phases.flatMap((phase) => {
    const changes = phase.changes ?? (phase.change && [phase.change]);
    if (changes)
      return phase.op === "recheck" ? [] : `${phase.op} ${changes.map(({ ref }) => idOf(ref)).join(" ")}`;
    if (phase.until === "ready")
      return phase.ifAsked ? "--wait" : `ready ${phase.keys.map((each) => names.get(each)).join(" ")}`;
    return phase.until === "managed-fields-merged" ? [] : phase.until;
  });
}
const run = (objects, prunes = []) => lines(scheduled(objects, prunes).locked, objects);
const wave = (number) => ({ annotations: { "argocd.argoproj.io/sync-wave": String(number) } });
const CRD = object(
  "CustomResourceDefinition/widgets.example.com",
  {},
  { spec: { group: "example.com", names: { kind: "Widget" } } },
);

test("writes go from what is needed to what needs it, and deletes come last and in reverse", () => {
  const ids = ["Deployment/a", "RoleBinding/a", "ConfigMap/a", "ServiceAccount/a"];
  const prunes = ["ConfigMap/old", "Deployment/old", "Widget/old"].map((id) => pruned(object(id)));
  expect(
    run(
      ids.map((id) => planned(object(id))),
      prunes,
    ),
  ).toEqual([
    "write ConfigMap/a ServiceAccount/a",
    "write RoleBinding/a",
    "write Deployment/a",
    "--wait",
    "unused",
    ...["Widget/old", "Deployment/old", "ConfigMap/old"].flatMap((id) => [`prune ${id}`, "gone"]),
  ]);
});

test("an unchanged object is not written, but a later wave waits for it", () => {
  const first = object("Deployment/first");
  const objects = [
    planned(object("ConfigMap/second", wave(1))),
    planned(first, { action: "unchanged", live: live(first) }),
  ];
  expect(run(objects)).toEqual(["ready Deployment/first", "write ConfigMap/second", "--wait"]);
});

test("an unverified change is verified as soon as its CRD is served, before anything else is written", () => {
  const later = { verification: { by: "later", reason: "needs its CRD first" }, needs: [key(CRD)] };
  expect(run([planned(object("Widget/w"), later), planned(object("ConfigMap/a")), planned(CRD)])).toEqual([
    "write CustomResourceDefinition/widgets.example.com",
    "ready CustomResourceDefinition/widgets.example.com",
    "verify Widget/w",
    "write ConfigMap/a",
    "write Widget/w",
    "--wait",
  ]);
});

test("a write is provisional only while something that bears on it is still to be written", () => {
  const [binding, quota] = [object("RoleBinding/s"), object("ResourceQuota/q")];
  const objects = [planned(quota, { needs: [key(binding)] }), planned(binding, { needs: [key(quota)] })];
  const writes = scheduled(objects).locked.filter(({ op }) => op === "write");
  expect(writes.map(({ provisional }) => [...provisional])).toEqual([[key(quota)], []]);
});

test("the record's namespace is created before the lock, and waited for after it when it is deleted", () => {
  const home = object("Namespace/shop");
  const first = scheduled([planned(object("ConfigMap/a")), planned(home)]);
  expect([lines(first.beforeLock), lines(first.locked)]).toEqual([
    ["create-namespace Namespace/shop"],
    ["mark-namespace Namespace/shop", "write ConfigMap/a", "--wait"],
  ]);
  const last = scheduled([], [pruned(home), pruned(object("Namespace/other"))]);
  expect([lines(last.locked), lines(last.afterLock)]).toEqual([
    ["prune Namespace/other", "gone", "prune Namespace/shop"],
    ["gone"],
  ]);
});

test("each change is made once, after a recheck if it destroys anything, and no delete precedes a write", () => {
  const kinds = ["ConfigMap", "Secret", "Deployment", "Widget", "Namespace", "RoleBinding"];
  const item = fc.record({
    kind: fc.constantFrom(...kinds),
    action: fc.constantFrom("create", "update", "recreate", "unchanged", "delete", "untrack"),
    wave: fc.integer({ min: -1, max: 2 }),
  });
  const holds = (items) => {
    const all = items.map(({ kind, action, wave: number }, index) => {
      const manifest = object(`${kind}/n${index}`, wave(number));
      if (["delete", "untrack"].includes(action)) return pruned(manifest, action);
      return planned(manifest, { action, live: action === "create" ? undefined : live(manifest) });
    });
    const result = scheduled(
      all.filter(({ manifest }) => manifest),
      all.filter(({ manifest }) => !manifest),
    );
    const order = changesIn(result);
    expect(order.map(({ key }) => key).sort()).toEqual(
      all
        .filter(({ action }) => action !== "unchanged")
        .map(({ key }) => key)
        .sort(),
    );
    expect(
      order.slice(0, order.filter(({ manifest }) => manifest).length).every(({ manifest }) => manifest),
    ).toBe(true);
    for (const change of order.filter(({ action }) => ["delete", "recreate"].includes(action))) {
      const ops = result.locked.filter(({ changes }) => changes?.includes(change)).map(({ op }) => op);
      expect(ops).toEqual(["recheck", change.action === "delete" ? "prune" : "write"]);
    }
  };
  fc.assert(fc.property(fc.array(item, { maxLength: 12 }), holds), { seed: 13, numRuns: 200 });
});

test("a token Secret follows its account, and any other Secret goes beside it", () => {
  const token = object("Secret/token", {}, { type: "kubernetes.io/service-account-token" });
  const objects = [token, object("Secret/plain"), object("ServiceAccount/a")].map((each) => planned(each));
  expect(run(objects)).toEqual(["write Secret/plain ServiceAccount/a", "write Secret/token", "--wait"]);
});
