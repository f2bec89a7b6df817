import { createPrivateKey, X509Certificate } from "node:crypto";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { chartCluster } from "../../../src/commands/chart-cluster.js";
import { openPlan } from "../../../src/commands/plan-file.js";
import { status } from "../../../src/commands/status.js";
import { isHashOf } from "../../../src/core/generated/bcrypt.js";
import type { PlanOptions } from "../../../src/core/plan/options.js";
import * as library from "../../../src/index.js";
import { readManifests } from "../../../src/manifests/read.js";
import { planMarkdown } from "../../../src/render/markdown.js";
import { caseFile, files, toYaml } from "../../support/cli.js";
import { freshNamespace, get, patch, plane, remove } from "../../support/cluster.js";
import { execute, plan, planRollback, resumePlan, savePlan } from "../../support/engine.js";
import { isolated, programPath } from "../../support/programs.js";
import { actions, customKind, failure, Site } from "../safety/support.js";
import { chartOf, facts, freshRelease, HELMS, PASSWORD } from "./releases.js";

const secret = (name, data) =>
  facts(name, data).replace("ConfigMap", "Secret").replace("\ndata:", "\nstringData:");
const pathsOf = (objects) =>
  objects
    .flatMap(({ name, fields }) =>
      fields.filter((each) => each.generated).map(({ path }) => `${name} ${path}`),
    )
    .sort();

/** A chart's stack, driven in process, with a `helm` that counts its renders. */
async function deployed(major, contents) {
  const site = await Site.fresh();
  const { stack, namespace } = site;
  const [connection, helm] = [await site.connection(), chartOf(contents)];
  const real = programPath(major === 3 ? "helm3" : "helm");
  const bin = files({ helm: `#!/bin/sh\necho "$1" >> "$0.log"\nexec ${real} "$@"\n` });
  chmodSync(join(bin, "helm"), 0o755);
  const env = { ...isolated().env, PATH: bin };
  const read = async (set = {}) => {
    writeFileSync(join(bin, "helm.log"), "");
    const options = { cwd: bin, env, namespace, cluster: chartCluster(connection, { stack }) };
    return (await readManifests([{ helm, release: "app", set }], options)).manifests;
  };
  const planned = (set = {}, options: PlanOptions = {}) => plan(connection, read(set), { stack, ...options });
  const runsOf = (command) => readFileSync(join(bin, "helm.log"), "utf8").split(command).length - 1;
  return {
    site,
    connection,
    read,
    planned,
    sync: async (set = {}, options: PlanOptions = {}) =>
      execute(await planned(set, options), { unattended: true }),
    runsOf,
    renders: () => runsOf("template"),
    data: async (name) => (await get(site.at(name))).data,
    secrets: async (name) =>
      Object.fromEntries(
        Object.entries((await get(site.at(name, "Secret"))).data).map(([key, value]) => [
          key,
          atob(`${value}`),
        ]),
      ),
  };
}

const SHOP = {
  "templates/all.yaml": `{{ $password := randAlphaNum 20 }}\n${[
    secret("db", { password: "$password" }),
    facts("app", {
      url: 'printf "db://shop:%s@db" $password',
      ini: 'printf "salt=%s\\nlevel=%v\\n" (randAlphaNum 12) .Values.level',
      day: 'now | date "2006-01-02"',
      motd: ".Values.motd",
    }),
  ].join("---\n")}`,
  "values.yaml": { level: 1, motd: "hi" },
};

describe.each(HELMS)("under Helm %i", (major) => {
  test.concurrent("a second sync changes neither a password that is looked up nor one that is not", async () => {
    const { run, data } = await freshRelease(major);
    const sources = [{ helm: caseFile("chart-password", "chart"), release: "shop" }];
    await run("sync", sources);
    const first = await data("db", "Secret");
    const { json } = await run("sync", sources);
    expect([json.changes, pathsOf(json.kept)]).toEqual([[], ["db data.forgotten"]]);
    expect(await data("db", "Secret")).toEqual(first);
    if (major === 3) return;
    await run("sync --regenerate secret/db", sources);
    const renewed = await data("db", "Secret");
    expect(renewed.remembered).toBe(first.remembered);
    expect(renewed.forgotten).not.toBe(first.forgotten);
  });

  test.concurrent("generated values outlast other changes, and follow an edit to their fixed part", async () => {
    const { sync, planned, renders, data, secrets } = await deployed(major, SHOP);
    await sync();
    const [app, db] = [await data("app"), await secrets("db")];
    let idle = await planned();
    // Two random texts share their first or last character about once in 15 plans, which takes a further render.
    for (let tries = 0; tries < 6 && renders() > 2; tries++) idle = await planned();
    expect([idle.changes, renders()]).toEqual([[], 2]);
    expect(pathsOf(idle.kept)).toEqual(["app data.day", "app data.ini", "app data.url", "db data.password"]);
    expect(await planMarkdown(idle, 0)).toMatch(/Kept, because a chart generates[\s\S]*data\.password/);

    const edited = await sync({ motd: "bye", level: 2 });
    expect([actions(edited), pathsOf(edited.changes)]).toEqual([["update app"], ["app data.ini"]]);
    expect(await planMarkdown(edited, 0)).toContain("the generated part is made anew");
    expect(await data("app")).toEqual({
      ...app,
      motd: "bye",
      ini: expect.stringMatching(/^salt=\w{12}\nlevel=2\n$/),
    });
    expect(await secrets("db")).toEqual(db);
  });
});

test.concurrent("a chart that matches the cluster is rendered once, and has nothing to regenerate", async () => {
  const { sync, planned, renders } = await deployed(4, { "templates/db.yaml": PASSWORD });
  await sync();
  expect([(await planned()).changes, renders()]).toEqual([[], 1]);
  expect((await failure(planned({}, { regenerate: ["Secret/db"] }))).message).toContain(
    "finds no generated value",
  );
  expect((await failure(planned({}, { regenerate: ["Secret/bd"] }))).message).toContain("matches no object");
});

test.concurrent("all renders of a plan share one look at crds/, and the next plan takes its own", async () => {
  const [installed, templated] = [0, 1].map(() => toYaml([customKind().crd]));
  const { planned, renders, runsOf } = await deployed(4, {
    "crds/a.yaml": installed,
    "templates/b.yaml": templated,
  });
  for (const _ of [1, 2]) {
    await planned();
    expect([renders() > 1, runsOf("show")]).toEqual([true, 1]);
  }
});

test.concurrent("--regenerate reaches every use, a rollback undoes it, and a password set by hand stays", async () => {
  const { site, connection, sync, data, secrets } = await deployed(4, SHOP);
  const { stack } = site;
  const drift = async () => actions(await status(connection, { stack }));
  await sync();
  const [app, db] = [await data("app"), await secrets("db")];
  await sync({}, { regenerate: ["Secret/db"] });
  const { password } = await secrets("db");
  expect(password).not.toBe(db.password);
  expect([await data("app"), await drift()]).toEqual([{ ...app, url: `db://shop:${password}@db` }, []]);

  await execute(await planRollback(connection, { stack, unattended: false }));
  expect([await data("app"), await secrets("db")]).toEqual([app, db]);

  await patch(site.at("db", "Secret"), { stringData: { password: "chosen" } }, { manager: "kubectl-edit" });
  expect(await drift()).toEqual(["update db"]);
  await sync();
  expect([await secrets("db"), await drift()]).toEqual([{ password: "chosen" }, []]);
});

// Helm takes long to make RSA keys, so these are on a curve.
const TLS = {
  "templates/all.yaml": `{{ $ca := genCAWithKey "ca" 365 (genPrivateKey "ecdsa") }}
{{ $leaf := genSignedCertWithKey "web" nil (list "web") 365 $ca (genPrivateKey "ecdsa") }}\n${[
    secret("tls", { crt: "$leaf.Cert", key: "$leaf.Key", fixed: '"given-password"' }).replace(
      "name: tls",
      "name: tls\n  annotations: {id: {{ uuidv4 }}}",
    ),
    facts("trust", { caBundle: "$ca.Cert | b64enc", salt: 'printf "%s given-password" (randAlphaNum 12)' }),
  ].join("---\n")}`,
};

async function expectOneChain({ data, secrets }) {
  const [{ crt, key }, { caBundle }] = [await secrets("tls"), await data("trust")];
  const leaf = new X509Certificate(crt);
  expect(leaf.verify(new X509Certificate(atob(caBundle)).publicKey)).toBe(true);
  expect(leaf.checkPrivateKey(createPrivateKey(key))).toBe(true);
}

test.concurrent("a certificate, its key and its authority fit each other after one object went missing", async () => {
  const release = await deployed(3, TLS);
  await release.sync();
  const { salt } = await release.data("trust");
  await remove(release.site.at("tls", "Secret"));
  expect(actions(await release.sync())).toEqual(["create tls", "update trust"]);
  await expectOneChain(release);
  expect((await release.data("trust")).salt).toBe(salt);
});

test.concurrent("a certificate is made anew for new names, and a plan warns when it nears its end", async () => {
  const all = TLS["templates/all.yaml"].replace('(list "web") 365', "(list .Values.host) (int .Values.days)");
  const release = await deployed(4, { "templates/all.yaml": all, "values.yaml": { host: "web", days: 365 } });
  const certificate = async () => new X509Certificate((await release.secrets("tls")).crt);
  await release.sync();
  expect(await release.planned()).toMatchObject({ changes: [], warnings: [] });
  expect(actions(await release.sync({ host: "shop" }))).toEqual(["update tls", "update trust"]);
  expect((await certificate()).subjectAltName).toBe("DNS:shop");
  await expectOneChain(release);

  await release.sync({ days: 0 });
  await sleep(Date.parse((await certificate()).validTo) + 1100 - Date.now());
  expect(await release.planned({ days: 0 })).toMatchObject({
    changes: [],
    warnings: [{ message: expect.stringContaining("Renew it with --regenerate Secret/tls") }],
  });
});

test.concurrent.for(["pre-install", "pre-install,pre-upgrade"])(
  "a %s hook whose certificate is gone renews the authority only when it runs",
  async (events) => {
    // History holds no secret values from another namespace.
    const namespace = await freshNamespace();
    const client = secret("client", { crt: "$client.Cert", key: "$client.Key" }).replace(
      "name: client",
      `name: client\n  namespace: ${namespace}\n  annotations: {helm.sh/hook: "${events}"}`,
    );
    const signed = '{{ $client := genSignedCertWithKey "client" nil nil 365 $ca (genPrivateKey "ecdsa") }}';
    const all = [TLS["templates/all.yaml"], `${signed}\n${client}`, facts("motd", { text: ".Values.motd" })];
    const release = await deployed(4, {
      "templates/all.yaml": all.join("---\n"),
      "values.yaml": { motd: "hi" },
    });
    const hook = { kind: "Secret", namespace, name: "client" };
    await release.sync();
    await remove(hook);
    expect(await release.planned()).toMatchObject({ changes: [], hooks: [] });

    const changed = actions(await release.sync({ motd: "bye" }));
    if (events === "pre-install") return expect(changed).toEqual(["update motd"]);
    await expectOneChain(release);
    const authority = new X509Certificate(atob((await release.data("trust")).caBundle));
    expect(new X509Certificate(atob((await get(hook)).data.crt)).verify(authority.publicKey)).toBe(true);
    expect(actions(await release.planned({ motd: "again" }))).toEqual(["update motd"]);
  },
);

test.concurrent("a rollback takes an authority's copy in another namespace back with its certificate", async () => {
  const namespace = await freshNamespace();
  const all = TLS["templates/all.yaml"].replace("name: trust", `name: trust\n  namespace: ${namespace}`);
  const { site, connection, sync, secrets } = await deployed(4, { "templates/all.yaml": all });
  const both = async () => [
    await secrets("tls"),
    (await get({ kind: "ConfigMap", namespace, name: "trust" })).data,
  ];
  await sync();
  const first = await both();
  await sync({}, { regenerate: ["Secret/tls"] });
  await execute(await planRollback(connection, { stack: site.stack, unattended: false }));
  expect(await both()).toEqual(first);
});

test.concurrent("a saved plan runs with the values that it showed, and with new secret ones that fit", async () => {
  const release = await deployed(4, TLS);
  const { site, connection, planned, read, data, secrets } = release;
  const throughFile = async (options = {}) => {
    const text = await savePlan(await planned({}, options), { sources: [] });
    expect(text).not.toMatch(/PRIVATE KEY|given-password/);
    const saved = openPlan(text, "x.plan");
    return {
      text,
      saved,
      done: await execute(await resumePlan(connection, saved, read), { unattended: true }),
    };
  };
  const { text } = await throughFile();
  await expectOneChain(release);
  const [salt, given] = (await data("trust")).salt.split(" ");
  expect([text.includes(`${salt} (hidden)`), given]).toEqual([true, "given-password"]);
  expect((await get(site.at("tls", "Secret"))).metadata.annotations.id).toHaveLength(36);

  const first = await secrets("tls");
  const { saved, done } = await throughFile({ regenerate: ["ConfigMap/trust"] });
  expect([saved.formatVersion, pathsOf(done.kept)]).toEqual([2, ["tls metadata.annotations.id"]]);
  expect(pathsOf(done.changes)).toEqual(pathsOf(saved.plan.changes));
  expect(await secrets("tls")).not.toEqual(first);
  await expectOneChain(release);
});

test.concurrent("a program that plans one reading twice gets two passwords, each with its hash", async () => {
  const helm = chartOf({
    "templates/a.yaml": `{{ $p := randAlphaNum 20 }}\n${secret("db", { password: "$p", hash: "bcrypt $p" })}`,
  });
  const { env } = isolated();
  const { manifests } = await library.readManifests([{ helm, release: "app" }], { env, connection: null });
  const connection = await library.connect({ kubeconfig: plane().kubeconfig, env });
  const install = async () => {
    const namespace = await freshNamespace();
    await library.execute(
      await library.plan(
        connection,
        manifests.map((each) => ({ ...each })),
        { namespace },
      ),
    );
    return (await get({ kind: "Secret", namespace, name: "db" })).data;
  };
  const [one, two] = [await install(), await install()];
  connection.close();
  expect(two.password).not.toBe(one.password);
  expect(isHashOf(atob(two.hash), atob(two.password))).toBe(true);
});
