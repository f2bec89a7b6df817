// Values that are too short to be searched for, and that only an object's annotation keeps hidden.
import { expect, test } from "vitest";
import { owners } from "../../../src/commands/owners.js";
import { readManifests } from "../../../src/index.js";
import { files, trueup } from "../../support/cli.js";
import { create, freshNamespace, get } from "../../support/cluster.js";
import { execute, plan, planRollback } from "../../support/engine.js";
import { AGE_KEY, encrypted } from "../../support/sops.js";
import { Site, unpacked } from "./support.js";

const pod = (image, pin) => ({ containers: [{ name: "web", image, env: [{ name: "PIN", value: pin }] }] });

async function read(object, pin) {
  const variables = { PIN: { value: pin, sensitive: true } };
  return (await readManifests(["a.yaml"], { cwd: files({ "a.yaml": object }), variables })).manifests;
}

test.concurrent("outside the record's namespace, history lacks the value, and a rollback keeps today's", async () => {
  const [site, namespace] = await Promise.all([Site.fresh(), freshNamespace()]);
  const connection = await site.connection();
  const target = { apiVersion: "apps/v1", kind: "StatefulSet", namespace, name: "web" };
  const labels = { app: "web" };
  const set = async (image, pin) => {
    const template = { metadata: { labels }, spec: pod(image, `\${PIN}`) };
    const spec = { replicas: 0, selector: { matchLabels: labels }, template };
    const object = { apiVersion: "apps/v1", kind: "StatefulSet", metadata: { name: "web", namespace }, spec };
    return execute(await plan(connection, await read(object, pin), { stack: site.stack }), {
      unattended: true,
    });
  };
  const shown = [await set("web:1", "§1"), await set("web:2", "§2")];
  const back = await planRollback(connection, { stack: site.stack, unattended: false });
  expect(back.warnings[0].message).toContain("keeps today's values in its sensitive fields");
  await execute(back);
  const live = await get(target);
  expect(live.spec.template.spec).toMatchObject(pod("web:1", "§2"));

  // No controller acts on a reference with another UID, and the finalizer holds off the garbage collector.
  const ownerReferences = [{ ...target, namespace: undefined, uid: "other", controller: true }];
  const metadata = { name: "other", namespace, ownerReferences, finalizers: ["example.com/hold"] };
  await create({ apiVersion: "v1", kind: "Pod", metadata, spec: pod("web:1", "§2") });
  const owned = JSON.stringify(await owners(connection, "pod/other", { namespace }));
  expect(owned).toContain("web:1");
  const history = (await site.secrets()).flatMap(({ data }) => (data.part ? unpacked(data.part) : []));
  expect(JSON.stringify(history)).toContain("web:2");
  expect(JSON.stringify([shown, back, history, owned])).not.toContain("§");
});

test.concurrent("apply keeps a decrypted value out of its annotation, and the server's error quotes none", async () => {
  const namespace = await freshNamespace();
  const apply = async (labels) => {
    const text = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: ${labels}}\ndata: {pin: xq7, mode: fast}\n`;
    return trueup(["apply", "-n", namespace, "-f", "-"], {
      stdin: await encrypted(text, "^pin$"),
      env: AGE_KEY,
    });
  };
  const [, refused] = await Promise.all([apply("{}"), apply("{pin: 'xq7!'}")]);
  expect(refused.stderr).toContain("Invalid value");
  const { data, metadata } = await get({ kind: "ConfigMap", namespace, name: "a" });
  expect(data.pin).toBe("xq7");
  expect(metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]).toContain("fast");
  expect(JSON.stringify([metadata.annotations, refused])).not.toContain("xq7");
});
