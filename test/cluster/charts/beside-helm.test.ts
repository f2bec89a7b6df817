import { describe, expect, test } from "vitest";
import { toYaml, trueup } from "../../support/cli.js";
import { create, eventually, list, remove } from "../../support/cluster.js";
import { customKind, deployment } from "../../support/samples.js";
import { chartOf, facts, freshRelease, HELMS, PASSWORD } from "./releases.js";

const MARKS =
  /^(meta\.helm\.sh\/|app\.kubernetes\.io\/managed-by$|applyset\.kubernetes\.io\/|trueup\/|deployment\.)/;
const budget = {
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  metadata: { name: "web", labels: { "app.kubernetes.io/managed-by": "{{ .Release.Service }}" } },
  spec: { maxUnavailable: 1, selector: { matchLabels: { app: "web" } } },
};
const service = {
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "web", labels: { "app.kubernetes.io/managed-by": "chart" } },
  spec: { clusterIP: "None", ports: [{ port: 80 }] },
};

// The server fills the empty map with a default, and Helm comes to own all of it.
const statefulSet = {
  ...deployment("db"),
  kind: "StatefulSet",
  spec: { ...deployment("db").spec, updateStrategy: { type: "RollingUpdate", rollingUpdate: {} } },
};

const chartWith = (kind, more = {}) =>
  chartOf({
    "values.yaml": { tag: "1", extra: true },
    "templates/db.yaml": PASSWORD,
    "templates/web.yaml": [deployment("web", "example.invalid/web:{{ .Values.tag }}"), service],
    "templates/budget.yaml": `{{ if .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }}\n${toYaml(budget)}{{ end }}`,
    "templates/widget.yaml": `{{ if .Capabilities.APIVersions.Has "${kind.group}/v1" }}\n${toYaml(kind.instance("a"))}{{ end }}`,
    "templates/extra.yaml": `{{ if .Values.extra }}\n${facts("extra", { name: ".Release.Name" })}{{ end }}`,
    ...more,
  });

/** A custom kind that the cluster serves while `use` runs. */
async function withKind(use) {
  const kind = customKind();
  await create(kind.definition());
  await eventually(() => list({ apiVersion: `${kind.group}/v1`, kind: "Widget", namespace: "default" }));
  await use(kind).finally(() => remove(kind.definition()));
}

/** A namespace's objects without what differs by tool, by namespace or by chance. */
async function objectsIn(namespace, kind) {
  const kinds = ["ConfigMap", "Secret", "Service", "Deployment"].map((each) => ({ kind: each }));
  const types = [...kinds, budget, kind.instance("a")];
  const lists = await Promise.all(types.map(({ apiVersion, kind }) => list({ apiVersion, kind, namespace })));
  const unmarked = (map = {}) => Object.entries(map).filter(([key]) => !MARKS.test(key));
  return lists
    .flat()
    .filter(({ metadata }) => !/^(sh\.helm\.|trueup[.-]|kube-root-ca)/.test(metadata.name))
    .map(({ metadata: { name, labels, annotations }, spec, data }) => ({
      name,
      labels: unmarked(labels),
      annotations: unmarked(annotations),
      spec,
      data: data?.password?.length ?? data,
    }));
}

describe.each(HELMS)("beside Helm %i", (major) => {
  test.concurrent("an install and an upgrade give the same objects", () =>
    withKind(async (kind) => {
      const [theirs, ours] = await Promise.all([freshRelease(major), freshRelease(major)]);
      const seen = facts("seen", {
        // Other tests' kinds come and go.
        apis: 'regexFindAll "(?m)^([a-z]+|[a-z.]+k8s.io)(/.*)?$|^v1.*$" (.Capabilities.APIVersions | sortAlpha | join "\\n") -1',
        version: ".Capabilities.KubeVersion | toJson",
        release: "list .Release.IsInstall .Release.IsUpgrade .Release.Service",
        found: '(lookup "v1" "Service" .Release.Namespace "").items | len',
      });
      const helm = chartWith(kind, { "templates/seen.yaml": seen });
      const step = async (verb, flags, set) => {
        const [, synced] = await Promise.all([
          theirs.helm(verb, "app", helm, ...flags),
          ours.run("sync", [{ helm, release: "app", set }]),
        ]);
        expect(synced.json).toMatchObject({ outcome: "applied", errors: [] });
        const objects = await objectsIn(ours.namespace, kind);
        expect(objects).toEqual(await objectsIn(theirs.namespace, kind));
        return objects.map(({ name }) => name);
      };
      expect(await step("install", [])).toEqual(["extra", "seen", "db", "web", "web", "web", "a"]);
      const password = await ours.data("db", "Secret");
      const set = { tag: "two", extra: false };
      expect(await step("upgrade", ["--set", "tag=two,extra=false"], set)).not.toContain("extra");
      expect(await ours.data("db", "Secret")).toEqual(password);
      expect((await ours.run("plan", [{ helm, release: "app", set }])).json).toMatchObject({
        changes: [],
        errors: [],
      });
    }));

  test.concurrent("a release that was adopted has nothing left to change", () =>
    withKind(async (kind) => {
      const { helm: theirHelm, run, stack } = await freshRelease(major);
      const helm = chartWith(kind, { "templates/set.yaml": statefulSet });
      await theirHelm("install", "app", helm);
      const adopted = await trueup(["adopt", "--stack", stack, "--helm-release", "app", "-y", "-o", "json"]);
      expect(adopted.json).toMatchObject({ outcome: "applied", errors: [] });
      const { json } = await run("plan", [{ helm, release: "app" }]);
      expect(json).toMatchObject({ changes: [], errors: [], summary: { unchanged: 7 } });
    }));
});
