// A CRD stands in for OpenShift's Project. Unlike the real one, it neither makes nor deletes the Namespace.
import { afterAll, beforeAll, expect, test } from "vitest";
import { create, freshNamespace, remove } from "../../support/cluster.js";
import { actions, blocks, claim, configMap, customKind, reasons, Site, secret } from "./support.js";

const group = "project.openshift.io";
const { crd: template } = customKind();
const crd = {
  ...template,
  metadata: { name: `projects.${group}` },
  spec: { ...template.spec, group, scope: "Cluster", names: { kind: "Project", plural: "projects" } },
};
const project = (name: string) => ({ apiVersion: `${group}/v1`, kind: "Project", metadata: { name } });
const stays = configMap("stays");
beforeAll(async () => void (await (await Site.fresh()).run([crd])));
afterAll(() => remove(crd));

test.concurrent("a Project is guarded like a Namespace, and what OpenShift puts there does not block it", async () => {
  const [site, namespace] = [await Site.fresh(), await freshNamespace()];
  await site.run([stays, project(namespace)]);
  for (const name of ["builder", "deployer"]) {
    await create({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } });
    await create(secret(`${name}-dockercfg-x7k2p`, {}, { namespace }));
  }
  for (const name of ["system:image-pullers", "system:image-builders", "system:deployers"]) {
    const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "view" };
    await create({
      apiVersion: `${roleRef.apiGroup}/v1`,
      kind: "RoleBinding",
      metadata: { name, namespace },
      roleRef,
    });
  }
  const unblocked = await site.plan([stays]);
  expect([actions(unblocked), reasons(unblocked)]).toEqual([[`delete ${namespace}`], ""]);

  await create(claim("theirs", { namespace }));
  expect(blocks(await site.plan([stays]))).toEqual([`cascade ${namespace}`, `data-loss ${namespace}`]);
  await create(configMap("kept", "1", { namespace, labels: { "trueup/keep": "yes" } }));
  expect(actions(await site.plan([stays]))).toEqual([`untrack ${namespace}`]);
});

test.concurrent("a Project stays for a member or the record in it, and for the system", async () => {
  const [site, namespace] = [await Site.fresh(), await freshNamespace()];
  const inside = configMap("inside", "1", { namespace });
  await site.run([inside, ...[namespace, site.namespace, "kube-public"].map(project)]);
  expect(
    (await site.plan([inside])).changes.map(({ action, reason }) => `${action}: ${reason}`).sort(),
  ).toEqual([
    "untrack: a system namespace",
    "untrack: holds the stack's record",
    `untrack: still holds ConfigMap ${namespace}/inside`,
  ]);
});
