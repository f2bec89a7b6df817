// `mask`, `ignore` and `managers`: what they match, and how long a stack remembers them.

import { expect, test } from "vitest";
import { owners } from "../../../src/commands/owners.js";
import { files, trueup } from "../../support/cli.js";
import { get, patch } from "../../support/cluster.js";
import { execute, planRollback } from "../../support/engine.js";
import { configMap, failure, Site, service } from "./support.js";

const app = (password, level = "info") => ({ ...configMap("app"), data: { "db.password": password, level } });
const rules = {
  mask: [{ kind: "cm", name: "ap*", path: "data.db.password" }],
  ignore: [{ path: "data.level" }],
  managers: { people: ["script"] },
};
const formatOf = async (site) => (await get(site.record)).metadata.annotations["trueup/format"];

test.concurrent("a stack's rules hold for runs that state none, until a config states others", async () => {
  const site = await Site.fresh();
  const connection = await site.connection();
  await site.run([app("s-1")]);
  expect(await formatOf(site)).toBe("1");
  await site.run([app("s-1")], rules);
  await patch(site.at("app"), { data: { level: "debug" } });
  const shown = [
    await site.run([app("s-2")]),
    await site.run([app("s-3")]),
    await execute(await planRollback(connection, { stack: site.stack, revision: 1, unattended: false })),
    await owners(connection, "cm/app", { namespace: site.namespace }),
  ];
  expect(JSON.stringify(shown)).not.toMatch(/"s-\d/);
  expect((await get(site.at("app"))).data).toEqual({ "db.password": "s-1", level: "debug" });
  expect([(await site.index()).rules, await formatOf(site)]).toEqual([rules, "2"]);

  const config = { version: 1, targets: { app: { stack: site.stack, sources: ["all.yaml"] } } };
  const cwd = files({ "all.yaml": [app("s-4")], "trueup.yaml": JSON.stringify(config) });
  expect((await trueup(["sync", "--yes"], { cwd })).stdout).toMatch(/s-1.*s-4.*debug.*info/s);
  expect([(await site.index()).rules, await formatOf(site)]).toEqual([undefined, "1"]);
});

test.concurrent("a version 1 record's rules are taken from its last manifests", async () => {
  const site = await Site.fresh();
  await site.run([app("s-1")], rules);
  await site.editIndex((index) => ({ ...index, rules: undefined }));
  await patch(site.record, { metadata: { annotations: { "trueup/format": "1" } } });
  const { changes } = await site.run([app("s-2", "debug")]);
  expect(changes[0].fields).toMatchObject([{ path: 'data["db.password"]', sensitive: true }]);
  expect((await site.index()).rules).toEqual(rules);
});

test.concurrent("a mask that narrowly misses stops the plan, and hides the field from owners", async () => {
  const site = await Site.fresh();
  await site.run([app("s-1")]);
  const mask = [{ path: "data.db.pasword" }];
  const error = await failure(site.plan([configMap("app")], { mask }));
  expect(error).toMatchObject({
    code: "input",
    message: expect.stringContaining('data["db.password"] of ConfigMap'),
  });
  const { fields } = await owners(await site.connection(), "cm/app", { namespace: site.namespace, mask });
  const values = fields.filter(({ segments }) => segments[0] === "data").map(({ value }) => value);
  expect(values).toEqual([undefined, "info"]);
});

test.concurrent("ignore leaves the port of that name alone, and not one with that appProtocol", async () => {
  const site = await Site.fresh();
  const version = (targetPort) => {
    const ports = [
      { name: "http", port: 80, targetPort },
      { name: "admin", port: 81, appProtocol: "http", targetPort },
    ];
    return [service("web", {}, { ports })];
  };
  const ignore = [{ path: "spec.ports[http].targetPort" }];
  await site.run(version(1000), { ignore });
  await site.run(version(2000), { ignore });
  expect((await get(site.at("web", "Service"))).spec.ports.map(({ targetPort }) => targetPort)).toEqual([
    1000, 2000,
  ]);
});
