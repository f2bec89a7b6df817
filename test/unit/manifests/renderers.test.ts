import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { redactSource } from "../../../src/manifests/source.js";
import { files } from "../../support/files.js";
import { programPath } from "../../support/programs.js";
import { CANARY, configMap, places, problem, read } from "./support.js";

describe("a kustomization", () => {
  const overlay = (text) => files({ "prod/kustomization.yaml": text, "prod/a.yaml": configMap("a") });

  test("is built by kustomize, else by kubectl, and needs one of them", async () => {
    const cwd = overlay("namePrefix: prod-\nresources: [a.yaml]");
    const built = ["prod-a prod/kustomization.yaml (rendered):1"];
    expect(await places(read([{ kustomize: "prod" }], cwd))).toEqual(built);
    const env = { PATH: files() };
    expect(await problem(read([{ kustomize: "prod" }], cwd, { env }))).toContain(
      "needs kustomize or kubectl",
    );
    symlinkSync(programPath("kubectl"), join(env.PATH, "kubectl"));
    expect(await places(read([{ kustomize: "prod" }], cwd, { env }))).toEqual(built);
  });

  test.each([
    ["resources: [b.yaml]", "b.yaml: no such file or directory"],
    [`secretGenerator: [{name: a, literals: [${CANARY}]}]`, "invalid literal source"],
    [`patches: [{patch: "stringData: {a: ${CANARY}}"}]`, "run `kustomize build prod`"],
  ])("that fails on %j stops the run and shows no value", async (text, cause) => {
    const said = await problem(read([{ kustomize: "prod" }], overlay(text)));
    expect(said).toContain(cause);
    expect(said).not.toContain(CANARY);
  });
});

describe("a chart", () => {
  const source = { helm: "chart", release: "shop" };
  const chart = (templates, more = {}) =>
    files({
      "chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0",
      "chart/values.yaml": "a: default\nb: default\nc: default",
      ...Object.fromEntries(
        Object.entries(templates).map(([name, text]) => [`chart/templates/${name}`, text]),
      ),
      ...more,
    });
  const hook = (name, events) => configMap(name, `  annotations: {helm.sh/hook: "${events}"}\n`);

  test("is rendered with its CRDs, values and namespace, and each object names its template", async () => {
    const crd =
      "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: things.example.com}";
    const template = configMap(
      "{{ .Release.Name }}",
      "data: {{ toJson (merge (dict `ns` .Release.Namespace) .Values) }}",
    );
    const cwd = chart(
      { "a.yaml": template },
      { "chart/crds/c.yaml": crd, "eu,prod.yaml": "b: file\nc: file" },
    );
    const given = { ...source, namespace: "eu", values: ["eu,prod.yaml"], set: { c: `${CANARY},x=1` } };
    const reading = read([given], cwd, { namespace: "us" });
    expect(await places(reading)).toEqual([
      "things.example.com web/crds/c.yaml (rendered):1",
      "shop web/templates/a.yaml (rendered):1",
    ]);
    const { manifests } = await reading;
    expect(manifests[1].object).toMatchObject({
      metadata: { namespace: "eu" },
      data: { a: "default", b: "file", c: `${CANARY},x=1`, ns: "eu" },
    });
    const sources = [redactSource(given)];
    expect(JSON.stringify(sources)).not.toContain(CANARY);
    expect(await problem(read(sources, cwd))).toContain("were not stored");
    expect((await read([source], cwd, { namespace: "us" })).manifests[1].object.data.ns).toBe("us");
  });

  test("has its test hooks left out, and other hooks kept unless it says otherwise", async () => {
    const cwd = chart({
      "a.yaml": configMap("a"),
      "test.yaml": hook("t", "test"),
      "job.yaml": hook("migrate", "test, pre-install"),
    });
    const names = async (hooks) =>
      (await read([{ ...source, hooks }], cwd)).manifests.map(({ object }) => object.metadata.name);
    expect(await problem(read([{ ...source, hooks: "refuse" }], cwd))).toContain(
      "job.yaml (rendered):1: ConfigMap migrate is a Helm hook",
    );
    expect(await names("skip")).toEqual(["a"]);
    for (const hooks of [undefined, "include"]) expect(await names(hooks)).toEqual(["a", "migrate"]);
  });

  test.each([
    ['a: {{ required "set image.tag" .Values.tag }}', "web/templates/a.yaml:1:6: set image.tag"],
    [
      '{{ fail (printf "weak: %s %s" .Values.password (b64enc .Values.password)) }}',
      "weak: (hidden) (hidden)",
    ],
    ["a: {{ .Values.x.y }}", "<.Values.x.y>: nil pointer"],
    ["a: *{{ .Values.password }}", "web/templates/a.yaml"],
    ["{{ range .Values.password }}{{ end }}", "run `helm template shop chart -f v.yaml`"],
  ])("that fails on %j stops the run and shows no value", async (template, cause) => {
    const cwd = chart({ "a.yaml": template }, { "v.yaml": `password: ${CANARY}` });
    const said = await problem(read([{ ...source, values: ["v.yaml"] }], cwd));
    expect(said).toContain(cause);
    expect(said).not.toContain(CANARY);
  });

  test("cannot pass an option as its release name, and needs helm", async () => {
    const cwd = chart({});
    expect(await problem(read([{ ...source, release: "--help" }], cwd))).toContain("invalid release name");
    expect(await problem(read([source], cwd, { env: { PATH: files() } }))).toContain("needs helm");
  });
});
