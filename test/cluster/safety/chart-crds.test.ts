// A stack that an earlier release wrote holds CRDs from a chart's crds/ without the mark. Its history names their files.

import { expect, onTestFinished, test } from "vitest";
import { create, get, remove } from "../../support/cluster.js";
import { execute, plan } from "../../support/engine.js";
import { customKind } from "../../support/samples.js";
import { actions, configMap, isMarked, Site } from "./support.js";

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
