// A plan with many deletes dry-runs only one of each kind, where that proves as much as a dry-run of each.
import { expect, test } from "vitest";
import { create, eventually, grant, limitedUser, usePrivatePlane } from "../../support/cluster.js";
import { admissionPolicy } from "../../support/policies.js";
import { startProxy } from "../../support/proxy.js";
import { configMap, connectAs, failure, Site, workload } from "./support.js";

// Another test's webhook would make every plan dry-run each delete.
usePrivatePlane({ controllerManager: false });

const OBJECTS = Array.from({ length: 41 }, (_, index) => configMap(`m${index}`));
const ADMISSION = "admissionregistration.k8s.io";
const READ_ADMISSION = [{ apiGroups: [ADMISSION], resources: ["*"], verbs: ["list"] }];
const pruneOf = (site, options = {}) =>
  site.plan(OBJECTS.slice(0, 1), { allow: ["mass-delete"], ...options });

async function filled() {
  const site = await Site.fresh();
  await site.run(OBJECTS);
  return site;
}

test("one dry-run stands for the rest, unless webhooks and policies cannot be listed", async () => {
  const site = await filled();
  const proxy = await startProxy();
  const dryRuns = async (options = {}) => {
    proxy.requests.length = 0;
    expect((await pruneOf(site.over(await connectAs(proxy)), options)).summary.delete).toBe(40);
    return proxy.requests.filter(({ method }) => method === "DELETE").length;
  };
  expect(await dryRuns()).toBe(1);
  expect(await dryRuns({ refresh: true })).toBe(40);
  proxy.hook = ({ path }) => (path.includes(ADMISSION) ? { status: 403 } : "pass");
  expect(await dryRuns()).toBe(40);
});

test("a refused dry-run stands for no other, also when its object is held", async () => {
  const site = await filled();
  const proxy = await startProxy();
  const plan = async () => pruneOf(site.over(await connectAs(proxy)));
  await plan();
  const name = proxy.requests
    .find(({ method }) => method === "DELETE")
    .path.split("/")
    .at(-1);
  const user = workload(
    "Deployment",
    "web",
    { namespace: site.namespace },
    {},
    { envFrom: [{ configMapRef: { name } }] },
  );
  await create(user);
  expect((await plan()).held).toMatchObject([{ name }]);
  proxy.hook = ({ method }) => (method === "DELETE" ? { status: 403 } : "pass");
  expect((await failure(plan())).problems).toHaveLength(39);
});

test("a right that goes by name is checked for each object", async () => {
  const site = await filled();
  const all = { apiGroups: [""], resources: ["configmaps", "secrets"] };
  const named = OBJECTS.map(({ metadata }) => metadata.name).filter((name) => name !== "m30");
  const user = await limitedUser(site.namespace, [
    { ...all, verbs: ["get", "list", "create", "patch", "update"] },
    { ...all, verbs: ["delete"], resourceNames: named },
  ]);
  await grant(user, READ_ADMISSION);
  const error = await failure(pruneOf(site.over(await connectAs(user))));
  expect(error.problems.map(({ message }) => message)).toEqual([expect.stringMatching(/m30.*forbidden/)]);
});

test("a policy that refuses one delete among many is found by the plan", async ({ onTestFinished }) => {
  const site = await filled();
  const deletes = { namespace: site.namespace, resource: "configmaps", operations: ["DELETE"] };
  onTestFinished(await admissionPolicy(deletes, [{ expression: "oldObject.metadata.name != 'm30'" }]));
  await eventually(() => expect(pruneOf(site)).rejects.toThrow(/m30.*ValidatingAdmissionPolicy/));
});
