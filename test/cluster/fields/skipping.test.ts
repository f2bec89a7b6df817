// The record lets a run skip an object only when a dry-run would find nothing.
import { describe, expect, test } from "vitest";
import {
  adminUser,
  apply,
  auditedRequests,
  create,
  eventually,
  patch,
  remove,
} from "../../support/cluster.js";
import { configMap, deployment, secret, service } from "./shapes.js";
import { MODES, newStack, pathsIn } from "./stack.js";

const env = ["A", "B"].map((name) => ({ name, value: "1" }));
const web = deployment({ paused: true, container: { env } });
const [map, login] = [configMap({ a: "1" }), secret({ stringData: { a: "fake-1" } })];
const restated = ({ apiVersion, kind, metadata: { name, namespace, labels, annotations } }, rest) => ({
  apiVersion,
  kind,
  metadata: { name, namespace, labels, annotations },
  ...rest,
});

const MISSES = {
  "a reordered list": [
    web,
    (live) =>
      patch(live, [{ op: "replace", path: "/spec/template/spec/containers/0/env", value: env.toReversed() }]),
    "spec.template.spec.containers[main].env",
  ],
  "an apply under our manager's name": [
    map,
    (live) => apply(restated(live, { data: { a: "2" } }), { manager: "trueup" }),
    "data.a",
  ],
  "managedFields written back": [
    map,
    async (live) => {
      await patch(live, { data: { a: "2" } });
      await patch(live, { metadata: { managedFields: live.metadata.managedFields } });
    },
    "data.a",
  ],
  "a foreign stringData apply": [
    login,
    (live) => apply(restated(live, { stringData: { a: "fake-2" } }), { manager: "other" }),
    "data.a",
  ],
  "another object under the same name and marks": [
    map,
    async (live) => {
      await remove(live);
      await create(restated(live, { data: { a: "2" } }), { manager: "trueup" });
    },
    "data.a",
  ],
};

describe.each(MODES)("%s", (mode) => {
  test.each(Object.keys(MISSES))("%s is seen without a refresh", async (name) => {
    const [file, tamper, path] = MISSES[name];
    const stack = await newStack({ mode, forceConflicts: true, allow: ["data-loss"] });
    await stack.sync(file);
    await tamper(await stack.live(file));
    const refreshed = await stack.plan(file, { refresh: true });
    expect(pathsIn(refreshed)).toEqual([path]);
    expect((await stack.sync(file)).changes).toEqual(refreshed.changes);
  });

  test("a no-op sends no request for any one object, while the controller manager writes status", async () => {
    const stack = await newStack({ mode });
    const version = (tag) =>
      Array.from({ length: 8 }, (_, n) =>
        [
          deployment({ replicas: 1, container: { image: `web:${tag}` } }),
          service({ selector: { app: "web" } }),
          map,
          login,
        ].map((each) => ({ ...each, metadata: { name: `web-${n}` } })),
      ).flat();
    for (const tag of [1, 2]) {
      await stack.sync(version(tag));
      await eventually(async () => {
        const all = await Promise.all(
          version(tag)
            .filter(({ kind }) => kind === "Deployment")
            .map(stack.live),
        );
        return all.every(
          ({ metadata, status }) =>
            status.observedGeneration === metadata.generation && status.updatedReplicas,
        );
      });
      const as = await adminUser();
      expect((await stack.plan(version(tag), { as })).changes).toEqual([]);
      const requests = await auditedRequests(as);
      expect(requests.filter(({ name }) => name?.startsWith("web")).map(({ uri }) => uri)).toEqual([]);
      expect(requests.length).toBeLessThanOrEqual(12);
    }
  });
});
