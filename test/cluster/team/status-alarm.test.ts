import { expect, test } from "vitest";
import { trueup } from "../../support/cli.js";
import { patchStatus } from "../../support/cluster.js";
import { configMap, failure, Site } from "../safety/support.js";

const pod = {
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "p" },
  spec: { restartPolicy: "Never", containers: [{ name: "c", image: "none" }] },
};

async function alarm({ stack }, flags = ["--detailed-exitcode"]) {
  const { code, json } = await trueup(["status", "--stack", stack, "-o", "json", ...flags]);
  return { code, drift: json.changes.length, lastRunFailed: json.lastRunFailed };
}

test.concurrent("status --detailed-exitcode gives 2 after a failed run without drift, until a run succeeds", async () => {
  const site = await Site.fresh();
  const objects = [configMap("a"), pod];
  expect((await failure(site.run(objects, {}, { wait: true, timeoutMs: 100 }))).code).toBe("not-ready");
  expect(await Promise.all([alarm(site), alarm(site, [])])).toEqual([
    { code: 2, drift: 0, lastRunFailed: true },
    { code: 0, drift: 0, lastRunFailed: true },
  ]);
  await site.run(objects);
  // The pod is still on its way, which is no failure.
  expect(await alarm(site)).toEqual({ code: 0, drift: 0 });
});

test.concurrent("status --detailed-exitcode gives 2 for a member that has failed for good", async () => {
  const site = await Site.fresh();
  await site.run([pod]);
  await patchStatus(site.at("p", "Pod"), { phase: "Failed" });
  expect(await alarm(site)).toEqual({ code: 2, drift: 0 });
});
