import { expect, test } from "vitest";
import { openPlan } from "../../../src/commands/plan-file.js";
import { files, trueup } from "../../support/cli.js";
import { execute, resumePlan, savePlan } from "../../support/engine.js";
import { actions, blocks, configMap, Site } from "./support.js";

const hook = (name, events, tool = "helm.sh") =>
  configMap(name, "2", { annotations: { [`${tool}/hook`]: events } });
const argo = (name, events) => hook(name, events, "argocd.argoproj.io");
const nameless = (object) => ({
  ...object,
  metadata: { ...object.metadata, name: undefined, generateName: "job-" },
});

test.concurrent("a hook for another event is never written, whatever its source, except by apply", async () => {
  const site = await Site.fresh();
  const others = [
    ...["pre-delete", "post-delete", "pre-rollback", "post-rollback", "test"].map((name) => hook(name, name)),
    ...["PreDelete", "PostDelete", "SyncFail", "Skip"].map((name) => argo(name.toLowerCase(), name)),
    { ...nameless(hook("", "pre-delete")), apiVersion: "absent.example.com/v1", kind: "Uninstaller" },
  ];
  const written = [hook("a", "pre-delete, Pre-Install"), argo("b", "PostSync"), configMap("c")];
  const { json } = await trueup(site.args([...others, ...written], "-o", "json"));
  expect(await site.values()).toEqual({ a: "2", b: "2", c: "1" });
  expect(json.warnings[0].message).toContain("left out: ConfigMap test (helm.sh/hook: test)");

  const apply = (object) => trueup(["apply", "-n", site.namespace, "-f", files({ "a.yaml": object })]);
  const [named, unnamed] = await Promise.all([apply(others[0]), apply(nameless(others[0]))]);
  expect([named.code, unnamed.code]).toEqual([0, 1]);
  expect(unnamed.stderr).toContain("ConfigMap: generateName makes a new object on every run");
  expect(await site.values()).toEqual({ a: "2", b: "2", c: "1", "pre-delete": "2" });
});

test.concurrent("a member that becomes a hook that never runs is untracked, also by a saved plan", async () => {
  const site = await Site.fresh();
  await site.run([configMap("a"), configMap("b")]);
  const hooks = [hook("b", "test"), nameless(argo("", "PreDelete"))];
  // Hooks alone state nothing that is to stay.
  expect(blocks(await site.plan(hooks))).toContain("empty a");

  const text = await savePlan(await site.plan([configMap("a"), ...hooks]), { sources: [] });
  const resumed = await resumePlan(await site.connection(), openPlan(text, "plan.json"), async () => []);
  expect(actions(await execute(resumed, { unattended: true }))).toEqual(["untrack b"]);
  expect([await site.values(), await site.members()]).toEqual([{ a: "1", b: "1" }, ["a"]]);
});
