import { expect, test } from "vitest";
import { files, trueup } from "../../support/cli.js";
import { kubectl, patch } from "../../support/cluster.js";
import { deployment, secret } from "./shapes.js";
import { newStack } from "./stack.js";

test("owners prints each field with its manager and time, for a short name", async () => {
  const stack = await newStack();
  await stack.sync(deployment({ paused: true, minReadySeconds: 1 }));
  await stack.sync(deployment({ paused: true, minReadySeconds: 2 }));
  await kubectl(["set", "env", "-n", stack.namespace, "deploy/web", "DEBUG=1"]);
  const { json } = await trueup(["owners", "deploy/web", "-n", stack.namespace, "-o", "json"]);
  const at = (path) => json.fields.filter((field) => field.path === path);
  const time = expect.stringMatching(/^\d{4}-/);
  expect(at("spec.paused")).toMatchObject([{ value: true, manager: "trueup", time }]);
  expect(at("spec.template.spec.containers[main].env[DEBUG].value")).toMatchObject([
    { value: "1", manager: "kubectl-set", time },
  ]);
  expect(at("spec.revisionHistoryLimit").map(({ value, manager }) => [value, manager])).toEqual([
    [10, undefined],
  ]);
});

test("owners masks a Secret, and its copy in the last-applied annotation", async () => {
  const stack = await newStack();
  await kubectl([
    "apply",
    "-n",
    stack.namespace,
    "-f",
    files({ "a.yaml": secret({ stringData: { a: "fake-one" } }) }),
  ]);
  await patch(stack.placed(secret()), { stringData: { b: "fake-two" } }, { manager: "rotator" });
  for (const format of ["text", "json"]) {
    const { stdout } = await trueup(["owners", "secret/web", "-n", stack.namespace, "-o", format]);
    expect(stdout).toMatch(/data\.b[\s\S]*rotator|rotator[\s\S]*data\.b/);
    expect(stdout).not.toMatch(/fake-|ZmFrZS/);
  }
});

test.each([
  ["web", "Write KIND/NAME"],
  ["deplyo/web", "Did you mean deploy?"],
  ["Deployment.apps/absent", "there is no Deployment default/absent"],
  ["ns/absent", "there is no Namespace absent"],
])("owners explains why it cannot show %s", async (target, words) => {
  const { code, stderr } = await trueup(["owners", target]);
  expect([code, stderr]).toEqual([1, expect.stringContaining(words)]);
});
