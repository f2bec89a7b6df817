import { expect, test } from "vitest";
import { openPlan } from "../../src/commands/plan-file.js";
import { resumePlan, savePlan } from "../../src/commands/saved-plan.js";
import { status } from "../../src/commands/status.js";
import { SYNC } from "../../src/commands/sync.js";
import { prepare } from "../../src/engine/plan.js";
import { files, trueup } from "../support/cli.js";
import { get, patch } from "../support/cluster.js";
import { execute, planRollback } from "../support/engine.js";
import { customKind, failure, manifestsOf, Site } from "./safety/support.js";

test("readiness rules hold for the wait, and the stack remembers them for status and rollback", async () => {
  const site = await Site.fresh();
  const [{ stack }, connection] = [site, await site.connection()];
  const { crd, gadget } = customKind();
  const at = gadget("g", { namespace: site.namespace });
  const objects = (size) => [crd, { ...at, spec: { size } }];
  const readiness = [
    { kind: "gadgets", ready: "jsonpath={.status.phase}=Running", failed: "condition=Broken" },
  ];
  const health = async () => (await status(connection, { stack })).members.find(({ name }) => name === "g");
  const waiting = (onWait) => ({ wait: true, onEvent: ({ phase }) => phase === "waiting" && onWait() });

  const config = { version: 1, targets: { app: { stack, sources: ["all.yaml"], readiness } } };
  const cwd = files({ "all.yaml": objects(1), "trueup.yaml": JSON.stringify(config) });
  expect((await trueup(["sync", "--yes"], { cwd })).code).toBe(0);
  expect((await get(site.record)).metadata.annotations["trueup/format"]).toBe("2");
  expect(await health()).toMatchObject({ health: "progressing", reason: ".status.phase is not set yet" });

  await patch(at, { status: { conditions: [{ type: "Broken", status: "True", message: "no disk" }] } });
  expect(await health()).toMatchObject({ health: "failed", reason: "no disk" });
  expect((await failure(site.run(objects(1), {}, { wait: true }))).message).toMatch(/g failed: no disk$/);

  // The failure from before a change does not fail the change.
  let healed: Promise<unknown> | undefined;
  const heal = () => (healed ??= patch(at, { status: { phase: "Running", conditions: [] } }));
  expect((await site.run(objects(2), {}, waiting(heal))).outcome).toBe("applied");
  await healed;

  await patch(at, { status: { phase: "Starting" } });
  const back = await planRollback(connection, { stack, revision: 1, unattended: false });
  expect((await failure(execute(back, { wait: true, timeoutMs: 0 }))).message).toContain("is Starting");

  const request = { ...SYNC, manifests: manifestsOf(objects(1)), options: { stack, readiness: [] } };
  const saved = openPlan(await savePlan(await prepare(connection, request), { sources: [] }), "plan");
  expect(saved.formatVersion).toBe(2);
  expect((await resumePlan(connection, saved, async () => [])).options.readiness).toBeUndefined();
  await site.run(objects(1), { readiness: [] });
  expect(await health()).toMatchObject({ health: "ready" });
  await site.delete({ allow: ["data-loss", "cascade"] });
});
