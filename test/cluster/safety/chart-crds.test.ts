import { expect, onTestFinished, test } from "vitest";
import { withCrdMark } from "../../../src/manifests/sources/helm/documents.js";
import { create, get, patch, remove } from "../../support/cluster.js";
import { execute, plan } from "../../support/engine.js";
import { customKind } from "../../support/samples.js";
import { actions, configMap, isMarked, Site } from "./support.js";

// A stack that an earlier release wrote holds CRDs from a chart's crds/ without the mark. Its history names their files.
test("a member from crds/ without the mark is untracked, and a CRD from a template is deleted", async () => {
  const site = await Site.fresh();
  const [created, adopted, templated] = [0, 1, 2].map(() => customKind().definition());
  onTestFinished(async () => void (await Promise.all([created, adopted].map((crd) => remove(crd)))));
  const from = (folder, object) => ({ object, source: { file: `app/${folder}/a.yaml (rendered)`, line: 1 } });
  const sync = async (...manifests) => {
    const all = [from("templates", configMap("a")), ...manifests];
    return execute(await plan(await site.connection(), all, { stack: site.stack }), { unattended: true });
  };
  await create(adopted);
  await sync(from("crds", created), from("templates", adopted), from("templates", templated));

  const older = {
    ...adopted,
    spec: { ...adopted.spec, versions: customKind().definition({}).spec.versions },
  };
  const done = await sync(from("charts/sub/crds", older));
  const expected = [
    `delete ${templated.metadata.name}`,
    ...[created, adopted].map(({ metadata }) => `untrack ${metadata.name}`),
  ];
  expect(actions(done)).toEqual(expected.sort());
  expect((await get(adopted)).spec.versions).toEqual(adopted.spec.versions);
  expect(isMarked(await get(created))).toBe(false);
});

test("a stack that is installed again upgrades its own CRDs, unless somebody has changed them or taken them over", async () => {
  const [site, other] = await Promise.all([Site.fresh(), Site.fresh()]);
  const kinds = [0, 1, 2].map(() => customKind());
  const [own, changed, claimed] = kinds.map((kind) => kind.definition());
  onTestFinished(async () => void (await Promise.all([own, changed, claimed].map((crd) => remove(crd)))));
  const planFor = async ({ stack }, properties, mode) => {
    const source = { file: "app/crds/a.yaml (rendered)", line: 1 };
    const manifests = kinds.map((kind) => withCrdMark({ object: kind.definition(properties), source }));
    return plan(await site.connection(), manifests, { stack, mode });
  };
  await execute(await planFor(site), { unattended: true });
  await site.delete();
  await patch(changed, { spec: { names: { categories: ["newer"] } } });
  await patch(claimed, { metadata: { annotations: { "meta.helm.sh/release-name": "other" } } });

  const newer = { size: { type: "integer" }, color: { type: "string" } };
  expect(actions(await planFor(other, newer))).toEqual([]);
  const upgrade = [`update ${own.metadata.name}`];
  expect(actions(await planFor(site, newer, "set"))).toEqual(upgrade);
  expect(actions(await execute(await planFor(site, newer, "merge"), { unattended: true }))).toEqual(upgrade);
  expect(actions(await planFor(site, newer))).toEqual([]);
  expect(actions(await planFor(site))).toEqual(upgrade);
});
