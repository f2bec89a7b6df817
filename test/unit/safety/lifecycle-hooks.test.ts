import { expect, test } from "vitest";
import {
  ARGO_HOOK,
  HELM_HOOK,
  hookOutsideSync,
  lifecycleHookOf,
} from "../../../src/core/objects/lifecycle-hooks.js";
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

const BEFORE = ["before-hook-creation"];
const [POLICY, WEIGHT, WAVE] = ["-delete-policy", "helm.sh/hook-weight", "argocd.argoproj.io/sync-wave"];

test.each([
  [{ [HELM_HOOK]: "test,pre-install", [WEIGHT]: "-5", [WAVE]: "3" }, [["pre-install"], -5, BEFORE]],
  [{ [HELM_HOOK]: "pre-install", [WEIGHT]: "1.5", [HELM_HOOK + POLICY]: "never" }, [["pre-install"], 0, []]],
  [{ [ARGO_HOOK]: "Sync,Later", [WEIGHT]: "2", [ARGO_HOOK + POLICY]: "never" }, [["sync"], 2, BEFORE]],
  [
    {
      [ARGO_HOOK]: "Sync",
      [WEIGHT]: "2",
      [WAVE]: "3",
      [ARGO_HOOK + POLICY]: "HookFailed",
      [HELM_HOOK + POLICY]: " Hook-Succeeded",
    },
    [["sync"], 3, ["hook-succeeded", "hook-failed"]],
  ],
  [{ [HELM_HOOK]: "post-install", [ARGO_HOOK]: "Sync" }, [["post-install"], 0, BEFORE]],
  [{ [HELM_HOOK]: "pre-install,pre-delete", [ARGO_HOOK]: "Skip" }, [["pre-delete"], 0, BEFORE]],
  [{ [HELM_HOOK]: "pre-install,later" }, undefined],
  [{ [ARGO_HOOK]: "Skip" }, undefined],
])("%j has the events, weight and delete policies %j", (annotations, expected) => {
  const hook = lifecycleHookOf({ metadata: { annotations } });
  expect(hook && [hook.events, hook.weight, hook.deletePolicies]).toEqual(expected);
});

test("only the crds/ of a chart or a subchart counts, and none among its templates", () => {
  const found = ["app/crds/a.yaml", "app/charts/crds/crds/b/a.yaml"];
  const others = ["app/templates/crds/a.yaml", "app/charts/crds/templates/a.yaml", "crds/templates/a.yaml"];
  expect([...found, ...others].filter(isCrdsFile)).toEqual(found);
});
