import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, inject, test } from "vitest";
import { connect, plan, readManifests } from "../../../src/index.js";
import { files, toYaml, trueup } from "../../support/cli.js";
import { api, create, freshNamespace, get, limitedUser, remove } from "../../support/cluster.js";
import { programPath } from "../../support/programs.js";
import { startProxy } from "../../support/proxy.js";
import { actions, configMap, customKind, deployment } from "../../support/samples.js";
import { chartOf, facts, freshRelease, HELMS, PASSWORD } from "./releases.js";

const has = (api) => `.Capabilities.APIVersions.Has "${api}"`;
const source = (helm, more = {}) => ({ helm, release: "app", ...more });

/** An `env` whose `helm` runs a shell script before the real one. */
function wrapped(script) {
  const folder = files({ helm: `#!/bin/sh\n${script}\nexec ${programPath("helm")} "$@"\n` });
  chmodSync(join(folder, "helm"), 0o755);
  return { PATH: `${folder}:${process.env.PATH}` };
}

describe.each(HELMS)("under Helm %i, a chart", (major) => {
  test.concurrent("keeps the password that it looks up and its checksum, and sees the cluster's APIs and version", async () => {
    const { run, data } = await freshRelease(major);
    const web = deployment("web");
    Object.assign(web.spec.template.metadata, { annotations: { "checksum/db": "SUM" } });
    const sum = '{{ include (print $.Template.BasePath "/db.yaml") . | sha256sum }}';
    const chart = chartOf({
      "templates/db.yaml": PASSWORD,
      "templates/web.yaml": toYaml(web).replace("SUM", sum),
      "templates/facts.yaml": facts("facts", {
        version: ".Capabilities.KubeVersion.Version",
        kind: has("policy/v1/PodDisruptionBudget"),
        retired: has("policy/v1beta1"),
        absent: has("absent.example.com/v1"),
        upgrade: ".Release.IsUpgrade",
        first: 'lookup "v1" "Secret" .Release.Namespace "db" | empty',
      }),
    });
    const { gitVersion: version } = await api("GET", "/version");
    expect((await run("sync", [source(chart)])).json.outcome).toBe("applied");
    const seen = { version, kind: "true", retired: "false", absent: "false" };
    expect(await data("facts")).toEqual({ ...seen, upgrade: "false", first: "true" });
    const password = await data("db", "Secret");

    // A chart that joins the stack later is installed, while the first is upgraded.
    const late = chartOf({ "templates/a.yaml": facts("late", { upgrade: ".Release.IsUpgrade" }) });
    const second = await run("sync", [source(chart), source(late, { release: "late" })]);
    expect(actions(second).sort()).toEqual(["create ConfigMap late", "update ConfigMap facts"]);
    expect(await data("facts")).toEqual({ ...seen, upgrade: "true", first: "false" });
    expect(await data("late")).toEqual({ upgrade: "false" });
    expect(await data("db", "Secret")).toEqual(password);
  });

  test.concurrent("installs CRDs and their instances in one run, and sees those that Helm would have", async () => {
    const { run, data, namespace } = await freshRelease(major);
    const [earlier, folder, templated] = [customKind(), customKind(), customKind()];
    const chart = chartOf({
      "crds/a.yaml": folder.definition(),
      "templates/crd.yaml": [templated.definition(), templated.instance("a")],
      "templates/b.yaml": `{{ if ${has(`${folder.group}/v1/Widget`)} }}\n${toYaml(folder.instance("a"))}{{ end }}`,
      "templates/c.yaml": `{{ if ${has(`${earlier.group}/v1`)} }}\n${toYaml(earlier.instance("a"))}{{ end }}`,
      "templates/facts.yaml": facts("facts", {
        templated: has(`${templated.group}/v1`),
        found: `lookup "${folder.group}/v1" "Widget" .Release.Namespace "none" | len`,
      }),
    });
    const { json } = await run("sync", [files({ "crd.yaml": earlier.definition() }), source(chart)]);
    expect(json).toMatchObject({ outcome: "applied", errors: [] });
    expect(await data("facts")).toEqual({ templated: "false", found: "0" });
    for (const kind of [earlier, folder, templated]) {
      expect((await api("GET", `/apis/${kind.group}/v1/namespaces/${namespace}/widgets/a`)).spec.size).toBe(
        1,
      );
      await remove(kind.definition());
    }
  });
});

test.concurrent("a chart that only asks for the kinds in its crds/ sees them, but not a disabled subchart's", async () => {
  const { run } = await freshRelease(4);
  const [own, disabled] = [customKind(), customKind()];
  const dependencies = [{ name: "sub", version: "1.0.0", condition: "sub.enabled" }];
  const chart = chartOf({
    "Chart.yaml": { apiVersion: "v2", name: "app", version: "1.0.0", dependencies },
    "values.yaml": { sub: { enabled: false } },
    "charts/sub/Chart.yaml": { apiVersion: "v2", name: "sub", version: "1.0.0" },
    "charts/sub/crds/a.yaml": disabled.definition(),
    "crds/a.yaml": own.definition(),
    "templates/a.yaml": `{{ if not (${has(`${own.group}/v1`)}) }}{{ fail "no CRD" }}{{ end }}
${toYaml(configMap(`sub-{{ ${has(`${disabled.group}/v1`)} }}`))}`,
  });
  expect(actions(await run("plan", [source(chart)]))).toEqual([
    `create CustomResourceDefinition widgets.${own.group}`,
    "create ConfigMap sub-false",
  ]);
});

test("an install that failed before its Secret is finished, but an upgrade that lost it is refused", async () => {
  const { run, namespace } = await freshRelease(4);
  const sources = [source(chartOf({ "templates/db.yaml": PASSWORD, "templates/a.yaml": configMap("a") }))];
  const as = await startProxy(({ write, path }) =>
    write && path.endsWith("/db") ? { status: 403 } : "pass",
  );
  expect((await run("sync", sources, { as })).json.outcome).toBe("failed");
  expect(actions(await run("sync", sources))).toEqual(["create Secret db"]);
  await remove({ kind: "Secret", namespace, name: "db" });
  expect((await run("plan", sources)).json.errors[0].message).toContain("the password is gone");
});

test.concurrent("lookup reads as the user that the flags name, and a refusal is not taken for absence", async () => {
  const { run, namespace } = await freshRelease(4);
  const [user, elsewhere] = await Promise.all([limitedUser(namespace), freshNamespace()]);
  const chart = chartOf({
    "templates/a.yaml": facts("a", { found: `lookup "v1" "Secret" "${elsewhere}" "db" | len` }),
  });
  const { json } = await run(`plan --token ${user.credentials.token}`, [source(chart)], {
    as: { kubeconfig: user.kubeconfig },
    env: { HELM_KUBECONTEXT: "other", HELM_KUBEASUSER: "admin" },
  });
  expect(json.errors).toMatchObject([{ code: "server" }]);
  expect(json.errors[0].message).toMatch(/could not look something up.*system:serviceaccount.*cannot get/);
});

test("helm gets no credential, can only read, and leaves nothing behind", async () => {
  const { run, namespace } = await freshRelease(4);
  const user = await limitedUser(namespace);
  const as = await startProxy(undefined, { as: user });
  const [log, HOME, TMPDIR] = [files(), files(), files()];
  const probe = files({
    "probe.mjs": `const url = process.env.HELM_KUBEAPISERVER;
      const path = "/api/v1/namespaces/${namespace}/configmaps";
      const asked = [fetch(url + path), fetch(url + path, { method: "DELETE" }), fetch(new URL(path, url))];
      console.log((await Promise.all(asked)).map(({ status }) => status).join());`,
  });
  const env = wrapped(
    `[ "$1" = template ] && { env; echo "$@"; } >> ${log}/given && ${process.execPath} ${probe}/probe.mjs > ${log}/statuses`,
  );
  const chart = chartOf({ "templates/db.yaml": PASSWORD });
  const planned = await run(`plan --token ${user.credentials.token}`, [source(chart)], {
    as,
    env: { ...env, HOME, TMPDIR },
  });
  expect(actions(planned)).toEqual(["create Secret db"]);
  expect(readFileSync(`${log}/statuses`, "utf8")).toBe("200,405,401\n");
  expect(readFileSync(`${log}/given`, "utf8")).not.toContain(user.credentials.token);
  expect(as.requests.filter(({ write }) => write)).toEqual([]);
  expect(readdirSync(HOME).filter((name) => name !== ".cache")).toEqual([]);
  expect(readdirSync(TMPDIR).filter((name) => /helm|kube/.test(name))).toEqual([]);
});

test("targets with the same chart each get their own cluster's render", async () => {
  const [a, b] = await Promise.all([freshNamespace(), freshNamespace()]);
  const version = { major: "1", minor: "29", gitVersion: "v1.29.4-other" };
  const [one, other] = [
    await startProxy(),
    await startProxy(({ path }) => (path === "/version" ? { status: 200, body: version } : "pass")),
  ];
  const chart = chartOf({ "templates/a.yaml": configMap("minor-{{ .Capabilities.KubeVersion.Minor }}") });
  const sources = [source(chart, { namespace: a })];
  const targets = {
    one: { stack: `${a}/s`, kubeconfig: one.kubeconfig, sources },
    other: { stack: `${b}/s`, kubeconfig: other.kubeconfig, sources },
  };
  const { stdout } = await trueup(["plan"], { cwd: files({ "trueup.yaml": { version: 1, targets } }) });
  const { minor } = await api("GET", "/version");
  expect(stdout.match(/minor-\d+/g).sort()).toEqual([`minor-${minor}`, "minor-29"].sort());
});

test.concurrent("what lookup read from a Secret is hidden wherever the chart puts it", async () => {
  const { run, namespace, data } = await freshRelease(4);
  const password = "canary-4f7b-91c2";
  await create({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace, name: "db" },
    stringData: { password },
  });
  const read = '((lookup "v1" "Secret" .Release.Namespace "db").data.password | b64dec)';
  await create(configMap("a", { url: "old" }, { namespace }));
  const chart = chartOf({
    "templates/a.yaml": facts("a", { url: `printf "pg://app:%s@db" ${read}`, open: '"plain-text"' }),
  });
  const failing = chartOf({ "templates/a.yaml": `{{ fail (printf "weak: %s" ${read}) }}` });
  const [synced, failed] = [await run("sync", [source(chart)]), await run("plan", [source(failing)])];
  expect((await data("a")).url).toBe(`pg://app:${password}@db`);
  expect(synced.stdout).toContain("plain-text");
  expect(failed.stdout).toContain("weak: (hidden)");
  for (const { stdout, stderr } of [synced, failed]) expect(stdout + stderr).not.toContain(password);
});

test.concurrent.each([
  [
    "an object without a name",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {generateName: a-}",
    "generateName",
  ],
  [
    "a kind that nothing defines",
    "apiVersion: apps/v1\nkind: Deploymnet\nmetadata: {name: a}",
    "Did you mean Deployment?",
  ],
])("%s is reported with its template", async (_, template, cause) => {
  const { run } = await freshRelease(4);
  const { json } = await run("plan", [source(chartOf({ "templates/a.yaml": template }))]);
  expect(json.errors[0]).toMatchObject({
    message: expect.stringContaining(cause),
    source: { file: "app/templates/a.yaml (rendered)" },
  });
});

test.concurrent("a Helm that cannot look anything up is refused", async () => {
  const { run } = await freshRelease(4);
  const env = wrapped('[ "$1" = version ] && { printf v3.12.3; exit; }');
  const { json } = await run("plan", [source(chartOf({ "templates/db.yaml": PASSWORD }))], { env });
  expect(json.errors[0].message).toContain("install Helm 3.13 or later");
});

test.concurrent("the library renders for the connection and the stack, when it reads or else when it plans", async () => {
  const { run, stack, namespace, env } = await freshRelease(4);
  const seen = { upgrade: ".Release.IsUpgrade", namespace: ".Release.Namespace" };
  const sources = [source(chartOf({ "templates/db.yaml": PASSWORD, "templates/a.yaml": facts("a", seen) }))];
  const read = async (options) =>
    (await readManifests(sources, { env, ...options })).manifests.map(({ object }) => object.data);
  await run("sync", sources);
  const connection = await connect({ kubeconfig: inject("plane").kubeconfig });
  const rendered = await read({ connection, stack });
  const { data } = await get({ kind: "Secret", namespace, name: "db" });
  expect(rendered).toEqual([data, { upgrade: "true", namespace }]);
  expect(await read({ connection: null })).toContainEqual({ upgrade: "false", namespace: "default" });
  await expect(read({ stack })).rejects.toThrow("needs options.connection");

  const changes = async (objects) =>
    (await plan(connection, objects, { stack })).changes.map(({ fields }) => fields);
  const { manifests } = await readManifests(sources, { env, namespace });
  const upgrade = [[expect.objectContaining({ path: "data.upgrade", after: "true" })]];
  expect([await changes(manifests), await changes(manifests.map(({ object }) => object))]).toEqual([
    upgrade,
    upgrade,
  ]);
  await expect(changes(manifests.slice(1))).rejects.toThrow("renders differently for this cluster");
  // A chart that asks the cluster nothing may be edited freely.
  const plain = await readManifests([source(chartOf({ "templates/a.yaml": configMap("plain") }))], { env });
  const [edited] = plain.manifests;
  edited.object.metadata.name = "edited";
  expect((await plan(connection, [edited], { namespace })).changes).toMatchObject([{ name: "edited" }]);
  connection.close();
});
