import { chmodSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { readManifests } from "../../../src/index.js";
import { files } from "../../support/files.js";
import { isolated, programPath } from "../../support/programs.js";
import { AGE_KEY, encrypted } from "../../support/sops.js";
import { CANARY, configMap, problem } from "./support.js";

const ref = (name) => `\${${name}}`;
const SECRET = `apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: ${CANARY}\n  version: "1.10"\n`;
const MIXED = `${SECRET}---\n${configMap("app", "data:\n  password: 'no'\n  mode: fast\n")}`;
const sealed = await encrypted(MIXED, "^(stringData|password)$");
const [CIPHERTEXT] = /ENC\[.*/.exec(sealed);

const read = (contents, sources = ["."], { env, ...options } = {}) =>
  readManifests(sources, {
    cwd: files(contents),
    env: { ...isolated().env, ...AGE_KEY, ...env },
    ...options,
  });
const fieldsOf = ({ object }) => object.metadata.annotations?.["trueup/sensitive-fields"];

test.concurrent("files are decrypted as they are saved, and keep their lines and their clear fields", async () => {
  const json = {
    apiVersion: "v1",
    kind: "Widget",
    metadata: { name: "w" },
    spec: { size: 1000000, on: true },
  };
  const other = await encrypted(`${SECRET.replace("db", "other")}---\n---\n# end\n`, "^stringData$");
  const { manifests } = await read({
    "a.yaml": `\uFEFF${configMap("plain")}---\n${sealed}---\n${other}`.replaceAll("\n", "\r\n"),
    ".sops.yaml": "creation_rules: [{path_regex: none}]",
    "b.json": await encrypted(JSON.stringify(json), undefined, "json"),
  });
  const [plain, secret, app, second, widget] = manifests;
  expect(manifests).toHaveLength(5);
  expect(secret.object).toEqual({
    ...{ apiVersion: "v1", kind: "Secret", metadata: { name: "db" } },
    stringData: { password: CANARY, version: "1.10" },
  });
  expect(secret.source).toEqual({ file: "a.yaml", line: 6 });
  expect(second.object.stringData.password).toBe(CANARY);
  expect(app.object.data).toEqual({ password: "no", mode: "fast" });
  expect(widget.object).toMatchObject(json);
  expect([plain, app, widget].map(fieldsOf)).toEqual([undefined, "data.password", "spec.on\nspec.size"]);
  expect(plain.sensitiveValues.toSorted()).toEqual(["1.10", "1000000", CANARY, "no"]);
});

test.concurrent("a missing key or program and an edited file each name the file, and no value", async () => {
  const failure = (text, env) => problem(read({ "a.yaml": text }, ["a.yaml"], { env }));
  const [key, program, renamed, edited] = await Promise.all([
    failure(sealed, { SOPS_AGE_KEY: undefined }),
    failure(sealed, { PATH: files() }),
    failure(sealed.replace("name: db", "name: mine")),
    failure(sealed.replace(CIPHERTEXT, CANARY)),
  ]);
  expect(key).toMatch(/^sops could not decrypt a.yaml: none of its keys/);
  expect(program).toBe("a.yaml is encrypted, and needs sops; install it on PATH");
  expect(await failure(await encrypted(SECRET, undefined, "dec"))).toContain("encrypted as a binary file");
  expect(renamed).toContain("a.yaml: it was changed without sops");
  expect(edited).toMatch(/a.yaml: a value that should be encrypted is not[^"]*sops$/);
});

test.concurrent("files are decrypted at the same time, and their objects keep their order", async () => {
  // The first sops to start goes on only once a second has started.
  const bin = files({
    sops: `#!/bin/sh\nif mkdir "$0.first"; then until [ -e "$0.second" ]; do sleep 0.02; done; else : > "$0.second"; fi\nexec "${programPath("sops")}" "$@"\n`,
  });
  chmodSync(join(bin, "sops"), 0o755);
  const contents = {
    "k/a.yaml": sealed,
    "k/b.yaml": configMap("b"),
    "c.yaml": sealed,
    "d.yaml": configMap("d"),
  };
  const { manifests } = await read(contents, ["k", "c.yaml", { exec: ["cat", "d.yaml"] }], {
    env: { PATH: bin + delimiter + process.env.PATH },
    enableExec: true,
  });
  expect(manifests.map(({ object }) => object.metadata.name)).toEqual(["db", "app", "b", "db", "app", "d"]);
});

test.concurrent("objects that kustomize has renamed and patched are decrypted", async () => {
  const patch = { apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, stringData: { user: "me" } };
  const kustomization = {
    resources: ["a.yaml"],
    namePrefix: "x-",
    namespace: "n",
    patches: [{ path: "p.yaml" }],
  };
  const { manifests } = await read(
    { "a.yaml": sealed, "p.yaml": patch, "kustomization.yaml": kustomization },
    [{ kustomize: "." }],
  );
  expect(
    manifests.map(({ object }) => [object.metadata.name, object.data ?? object.stringData, object.sops]),
  ).toEqual([
    ["x-app", { password: "no", mode: "fast" }, undefined],
    ["x-db", { password: CANARY, user: "me", version: "1.10" }, undefined],
  ]);
});

test.concurrent("ciphertext is refused as a value, and passes for an operator and as a ConfigMap's file", async () => {
  const secret = (content) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, ...content });
  const noSops = { env: { PATH: files() } };
  for (const content of [
    { stringData: { a: CIPHERTEXT } },
    { data: { a: btoa(sealed) } },
    ...["", "a", "ab"].map((start) => ({ data: { a: btoa(start + CIPHERTEXT) } })),
    { data: { a: CIPHERTEXT } },
  ])
    expect(await problem(read({ "a.yaml": secret(content) }))).toContain("a in Secret s is still encrypted");
  const spec = { containers: [{ name: "c", env: [{ name: "a", value: CIPHERTEXT }] }] };
  for (const content of [
    { kind: "ConfigMap", data: { a: CIPHERTEXT } },
    { kind: "Pod", spec },
    { apiVersion: "apps/v1", kind: "Deployment", spec: { template: { spec } } },
  ])
    expect(await problem(read({ "a.yaml": secret(content) }))).toContain(
      `a in ${content.kind} s is still encrypted`,
    );
  const passing = [
    secret({ stringData: { note: "it looks like ENC[AES256_GCM,…]" } }),
    { ...secret({ data: { file: sealed } }), kind: "ConfigMap" },
    { ...secret({ spec: { a: CIPHERTEXT }, sops: { mac: CIPHERTEXT } }), kind: "SopsSecret" },
  ];
  const { manifests } = await read({ "a.yaml": passing }, ["."], noSops);
  expect(manifests.map(({ object }) => object)).toEqual(passing);
});

const chart = (template) => ({
  "c/Chart.yaml": { apiVersion: "v2", name: "c", version: "1.0.0" },
  "c/values.yaml": { dropped: "default", db: { port: 5432 } },
  "c/templates/a.yaml": configMap("c", template),
});

test.concurrent("a chart gets from encrypted values what Helm makes of the plain files", async () => {
  const template = `data:\n  all: {{ toJson .Values | quote }}\n  mode: {{ .Values.mode }}\n  pin: pin={{ .Values.db.pin }}\n  auth: {{ print "me:" .Values.db.password | b64enc }}\n  account: {{ .Values.db.account | quote }}\n  sum: {{ sha1sum .Values.db.password | quote }}\n`;
  const secrets = `db: {password: ${CANARY}, pin: 731, account: 123456789}\nreset: null\n`;
  const contents = {
    ...chart(template),
    "first.yaml": "db: {password: first, host: h}\nreset: {a: 1}\nmode: a\nmode: slow\n",
    "plain.yaml": secrets,
    "sealed.yaml": await encrypted(secrets),
    "last.yaml": "reset: {b: 2}\ndropped: null\n",
  };
  const render = async (file) => {
    const source = {
      helm: "c",
      release: "r",
      values: ["first.yaml", file, "last.yaml"],
      set: { db: { host: "set" } },
    };
    return (await read(contents, [source], { connection: null })).manifests[0];
  };
  const [byHelm, decrypted] = await Promise.all([render("plain.yaml"), render("sealed.yaml")]);
  expect(decrypted.object.data).toEqual(byHelm.object.data);
  expect(byHelm.object.data.all).toContain(CANARY);
  expect([byHelm, decrypted].map(fieldsOf)).toEqual([
    undefined,
    "data.account\ndata.all\ndata.auth\ndata.pin\ndata.sum",
  ]);
});

test.concurrent("a chart's values and output are substituted once, and its failure quotes no value", async () => {
  const template = `data:\n  file: {{ .Values.tag | b64enc }}\n  escaped: {{ .Values.escaped | quote }}\n  own: ${ref("TAG")}\n  token: {{ .Values.token }}\n`;
  const source = {
    helm: "c",
    release: "r",
    values: ["v.yaml"],
    set: { escaped: `a $${ref("TAG")}`, token: ref("T") },
  };
  const options = { connection: null, variables: { TAG: "1.10", T: { value: CANARY, sensitive: true } } };
  const [{ manifests }, failed, stripped] = await Promise.all([
    read({ ...chart(template), "v.yaml": { tag: ref("TAG") } }, [source], options),
    problem(
      read(
        { ...chart("{{ fail .Values.p }}"), "v.yaml": await encrypted("p: swordfish") },
        [source],
        options,
      ),
    ),
    problem(read({ ...chart(""), "v.yaml": `a: 1\np: ${CIPHERTEXT}` }, [source], options)),
  ]);
  expect(manifests[0].object.data).toEqual({
    file: btoa("1.10"),
    escaped: `a ${ref("TAG")}`,
    own: "1.10",
    token: CANARY,
  });
  expect(fieldsOf(manifests[0])).toBe("data.token");
  expect(failed).toContain("(hidden)");
  expect(failed).not.toContain("swordfish");
  expect(stripped).toBe("v.yaml:2: this value is encrypted, but the file has lost its sops metadata");
});
