import { describe, expect, test } from "vitest";
import { files } from "../../support/cli.js";
import { helm, kubectl, patch } from "../../support/cluster.js";
import { deployment, job, object, secret, service } from "./shapes.js";
import { guardsIn, MODES, newStack, pathsIn } from "./stack.js";

const web = (parts) =>
  deployment({
    paused: true,
    container: { image: "web", env: [{ name: "A", value: "1" }], ports: [{ containerPort: 80 }] },
    pod: { serviceAccountName: "web" },
    ...parts,
  });
const claim = object("v1", "PersistentVolumeClaim", {
  spec: {
    accessModes: ["ReadWriteOnce"],
    storageClassName: "none",
    resources: { requests: { storage: "1Gi" } },
  },
});
const OLD = [
  web({ replicas: 3, minReadySeconds: 5, metadata: { labels: { old: "1" } } }),
  secret({ stringData: { keep: "fake", drop: "fake" } }),
  service({ type: "NodePort" }),
  job({ suspend: true, metadata: { labels: { app: "web" } } }),
  claim,
];
const NEW = [web(), secret({ stringData: { keep: "fake" } }), ...OLD.slice(2)];

const through =
  (...args) =>
  (namespace) =>
    kubectl([...args, "-n", namespace, "-f", files({ "a.yaml": OLD })]);
const APPLIERS = {
  "kubectl apply": through("apply"),
  "kubectl apply --server-side": through("apply", "--server-side"),
  "kubectl create": through("create"),
  "kubectl create, then apply": async (namespace) => {
    await through("create")(namespace);
    await through("apply")(namespace);
  },
  Helm: (namespace) =>
    helm([
      "install",
      "old",
      "-n",
      namespace,
      files({ "Chart.yaml": { apiVersion: "v2", name: "old", version: "1.0.0" }, "templates/a.yaml": OLD }),
    ]),
};

describe.each(MODES)("%s", (mode) => {
  test.each(Object.keys(APPLIERS))(
    "adoption from %s restarts no pod, and drops what the file lacks",
    async (name) => {
      const stack = await newStack({ mode });
      await APPLIERS[name](stack.namespace);
      const before = await stack.live(web());
      const guards = guardsIn(await stack.plan(NEW));
      expect(guards.includes("takeover")).toBe(name === "Helm");
      expect(guards).toContain("data-loss");

      const made = await stack.sync(NEW, { allow: ["takeover", "data-loss"] });
      expect(made.changes.map(({ reason }) => reason)).toEqual(NEW.map(() => "adopted"));
      expect(
        pathsIn(made)
          .filter((path) => !/last-applied|helm|managed-by/.test(path))
          .sort(),
      ).toEqual(["data.drop", "metadata.labels.old", "spec.minReadySeconds"]);
      const after = await stack.live(web());
      expect([after.spec.template, after.spec.replicas]).toEqual([before.spec.template, 3]);
      for (const { metadata } of await Promise.all(NEW.map(stack.live)))
        expect(Object.keys(metadata.annotations).join()).not.toMatch(/last-applied|helm/);

      // The old applier has let go: a later change is no conflict, and a later drop is complete.
      const later = web({ container: { image: "web:2" }, pod: {} });
      await stack.sync([later, ...NEW.slice(1)], { mode: "merge" });
      const { spec } = (await stack.live(later)).spec.template;
      expect([spec.serviceAccountName, spec.containers[0].env, spec.containers[0].ports]).toEqual([
        undefined,
        undefined,
        undefined,
      ]);
    },
  );

  test("adoption without a stack takes the old applier's fields too", async () => {
    const stack = await newStack({ mode, stack: undefined });
    await through("apply", "--server-side")(stack.namespace);
    expect((await stack.sync(OLD)).changes).toEqual([]);
    // Without a record or a write, nothing shows that our files have stated the Secret's values.
    expect(pathsIn(await stack.sync(NEW, { allow: ["data-loss"] })).sort()).toEqual([
      "data.drop",
      "metadata.labels.old",
      "spec.minReadySeconds",
    ]);
  });

  test("an object whose managedFields were cleared is ours again after one write", async () => {
    const stack = await newStack({ mode });
    await stack.sync(OLD[0]);
    await patch(stack.placed(web()), { metadata: { managedFields: [{}] } });
    await stack.sync({ ...OLD[0], spec: { ...OLD[0].spec, minReadySeconds: 6 } });
    expect(pathsIn(await stack.sync(web())).sort()).toEqual(["metadata.labels.old", "spec.minReadySeconds"]);
  });
});
