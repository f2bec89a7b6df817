import { expect, test } from "vitest";
import { files, trueup } from "../../support/cli.js";
import { get } from "../../support/cluster.js";
import { execute } from "../../support/engine.js";
import { failure, Site } from "../safety/support.js";
import { app, effects, MODES, reasonOf } from "./support.js";

test.concurrent.for(MODES)(
  "restarts and downtime are told from changes that leave pods alone: %s",
  async (mode) => {
    const site = await Site.fresh();
    const all = (edited: boolean) => {
      const container = { image: edited ? "new" : "old" };
      const recreate = { strategy: { type: "Recreate" } };
      const stateful = (name: string, spec: object) => app(name, { kind: "StatefulSet", container, spec });
      return [
        app("rolling", { container, spec: { replicas: 2 } }),
        app("recreating", { container, spec: recreate }),
        app("stopped", { container, spec: { replicas: edited ? 0 : 1 } }),
        stateful("partitioned", { replicas: 3, updateStrategy: { rollingUpdate: { partition: 2 } } }),
        app("immutable", { kind: "StatefulSet", spec: { serviceName: container.image } }),
        // The near misses.
        app("scaled", { spec: { ...recreate, replicas: edited ? 1 : 2 } }),
        app("labelled", { metadata: { labels: container }, spec: recreate }),
        app("idle", { container, spec: { ...recreate, replicas: 0 } }),
        app("paused", { container, spec: { paused: edited } }),
        app("nodeless", { kind: "DaemonSet", container }),
        stateful("manual", { updateStrategy: { type: "OnDelete" } }),
      ];
    };
    expect((await site.run(all(false), { mode })).effects).toEqual([]);
    expect((await site.plan(all(false), { mode, refresh: true })).effects).toEqual([]);

    const plan = await site.plan(all(true), { mode, allow: ["recreate"] });
    expect(effects(plan, "restart")).toEqual([
      "Deployment/recreating",
      "Deployment/rolling",
      "StatefulSet/immutable",
      "StatefulSet/partitioned",
    ]);
    expect(effects(plan, "downtime")).toEqual([
      "Deployment/recreating",
      "Deployment/stopped",
      "StatefulSet/immutable",
    ]);
    expect(plan.effects).toHaveLength(7);
    expect(plan.effects).toContainEqual({
      ...{ type: "restart", kind: "Deployment", namespace: site.namespace, name: "rolling" },
      reason: "2 pods are replaced by RollingUpdate",
    });
    expect(reasonOf(plan, "restart", "partitioned")).toBe("1 of 3 pods is replaced by RollingUpdate");
    expect(plan.outcome).toBe("planned");

    const unasked = await site.plan(all(true), { mode, dryRun: "client" });
    expect(effects(unasked, "restart")).toEqual(
      effects(plan, "restart").filter((each) => !/immutable/.test(each)),
    );
  },
);

test.concurrent("failOn stops a run with such an effect before any write, and no other", async () => {
  const site = await Site.fresh();
  await site.run([app("web")]);
  const next = [app("web", { container: { image: "new" } })];
  const image = async () => (await get(site.at("web", "Deployment"))).spec.template.spec.containers[0].image;

  const plan = await site.plan(next, { failOn: ["restart"] });
  expect(plan).toMatchObject({ outcome: "stopped", errors: [{ code: "blocked" }] });
  expect(await failure(execute(plan))).toMatchObject({ code: "blocked", plan: { outcome: "stopped" } });

  const target = { stack: site.stack, sources: ["all.yaml"], failOn: ["restart"] };
  const cwd = files({ "all.yaml": next, "trueup.yaml": { version: 1, targets: { web: target } } });
  const { code, stdout, stderr } = await trueup(["sync", "--yes", "--fail-on", "downtime"], { cwd });
  expect(code).toBe(3);
  expect(stdout).toContain(
    `Effects:\n  restart   Deployment ${site.namespace}/web   1 pod is replaced by RollingUpdate`,
  );
  expect(stderr).toContain(`--fail-on restart: the plan has that effect on Deployment ${site.namespace}/web`);
  expect(await image()).toBe("none");

  await site.run(next, { failOn: ["downtime"] });
  expect(await image()).toBe("new");
});
