import { expect, test } from "vitest";
import { ARGO_HOOK, HELM_HOOK, hookOutsideSync } from "../../../src/core/objects/lifecycle-hooks.js";
import { isCrdsFile } from "../../../src/core/plan/chart-crds.js";

test.each([
  [undefined, undefined, undefined],
  [" Pre-Delete , post-rollback", undefined, HELM_HOOK],
  ["pre-delete,post-upgrade", undefined, undefined],
  ["test-success", undefined, HELM_HOOK],
  ["pre-instal", undefined, HELM_HOOK],
  ["crd-install", undefined, undefined],
  [undefined, "SyncFail,PostSync", undefined],
  ["pre-install", "Skip", ARGO_HOOK],
  ["pre-delete", "PreSync", HELM_HOOK],
  ["unknown", "Sync", undefined],
])("Helm's %j with Argo CD's %j is kept out of a sync by %j", (helm, argo, annotation) => {
  const object = { metadata: { annotations: { [HELM_HOOK]: helm, [ARGO_HOOK]: argo } } };
  expect(hookOutsideSync(object)?.annotation).toBe(annotation);
});

test("only the crds/ of a chart or a subchart counts, and none among its templates", () => {
  const found = ["app/crds/a.yaml", "app/charts/crds/crds/b/a.yaml"];
  const others = ["app/templates/crds/a.yaml", "app/charts/crds/templates/a.yaml", "crds/templates/a.yaml"];
  expect([...found, ...others].filter(isCrdsFile)).toEqual(found);
});
