// Fields that the file and another manager both have a hand in: atomic maps and lists, and fields applied twice.

import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { describe, expect, test } from "vitest";
import { caseFile, trueup } from "../../support/cli.js";
import { apply, patch } from "../../support/cluster.js";
import { execute } from "../../support/engine.js";
import { startProxy } from "../../support/proxy.js";
import { configMap, deployment, mainOf, object, service } from "./shapes.js";
import { fieldsIn, guardsIn, MODES, newStack, pathsIn } from "./stack.js";

const read = (name, file) => load(readFileSync(caseFile(name, `${file}.yaml`), "utf8"));
const HASH = read("selector-key", "patch").spec.selector;
const ROLLOUTS = { manager: "rollouts-controller" };
const selecting = (selector, labels) => ({ ...service({ selector }), metadata: { name: "web", labels } });

async function promoted(options, file) {
  const stack = await newStack(options);
  await stack.sync(file);
  await patch(stack.placed(file), { spec: { selector: HASH } }, ROLLOUTS);
  return { stack, selector: async () => (await stack.live(file)).spec.selector };
}

describe.concurrent.each(MODES)("%s", (mode) => {
  test("selector-key: what a controller adds to an atomic map stays, through any change of the file", async () => {
    const file = read("selector-key", "v1");
    const { stack, selector } = await promoted({ mode }, file);
    const { changes, kept } = await stack.sync(file);
    expect(changes).toEqual([]);
    expect(kept.flatMap(({ fields }) => fields)).toMatchObject(
      mode === "set" ? [{ path: "spec.selector.rollouts-pod-template-hash", ...ROLLOUTS }] : [],
    );
    for (const stated of [{ app: "web" }, { app: "new", tier: "a" }, { app: "new" }, undefined]) {
      const made = await stack.sync(selecting(stated, { take: "2" }));
      expect(fieldsIn(made).filter(({ manager }) => manager)).toEqual([]);
      expect(await selector()).toEqual({ ...stated, ...HASH });
    }
  });

  test("a key that leaves the file goes, also when the run that dropped it failed first", async (context) => {
    const { stack, selector } = await promoted({ mode }, selecting({ app: "web", tier: "a" }));
    const as = await startProxy(
      ({ write, path }) => (write && path.includes("services") ? { status: 403 } : "pass"),
      context,
    );
    const next = [configMap({}), selecting({ app: "web" })];
    await expect(execute(await stack.plan(next, { as }), { unattended: true })).rejects.toThrow();
    expect(pathsIn(await stack.sync(next))).toEqual(["spec.selector.tier"]);
    expect(await selector()).toEqual({ app: "web", ...HASH });
  });

  test("what a controller adds to an atomic list stays in its place", async () => {
    const stack = await newStack({ mode });
    const version = (args, keys) =>
      deployment({ paused: true, container: { args }, pod: { tolerations: keys?.map((key) => ({ key })) } });
    const account = (...names) =>
      object("v1", "ServiceAccount", { imagePullSecrets: names.map((name) => ({ name })) });
    await stack.sync([version(["-a", "-b"], ["a"]), account("a")]);
    const add = (path, value) => ({ op: "add", path: `/spec/template/spec/${path}`, value });
    const by = { manager: "some-operator" };
    await patch(
      stack.placed(version()),
      [add("containers/0/args/-", "-x"), add("tolerations/0", { key: "x" })],
      by,
    );
    await patch(stack.placed(account()), account("a", "x"), by);
    const state = async () => {
      const [web, { imagePullSecrets }] = await Promise.all([version(), account()].map(stack.live));
      const keys = web.spec.template.spec.tolerations.map(({ key }) => key);
      return [mainOf(web).args, keys, imagePullSecrets.map(({ name }) => name)].join(" ");
    };
    expect((await stack.sync([version(["-a", "-b"], ["a"]), account("a")])).changes).toEqual([]);
    await stack.sync([version(["-c", "-d", "-a"], ["a", "b"]), account("b")]);
    expect(await state()).toBe("-c,-d,-a,-x x,a,b b,x");
    await stack.sync([version(["-c", "-x"]), account("b")]);
    expect(await state()).toBe("-c,-x x b,x");
  });

  test("a changed value or item is no addition", async () => {
    const stack = await newStack({ mode });
    const files = [selecting({ app: "web" }), deployment({ paused: true, container: { args: ["-n", "1"] } })];
    await stack.sync(files);
    await patch(stack.placed(files[0]), { spec: { selector: { app: "other" } } }, ROLLOUTS);
    const args = { op: "replace", path: "/spec/template/spec/containers/0/args", value: ["-n", "2", "-v"] };
    await patch(stack.placed(files[1]), [args], ROLLOUTS);
    expect(guardsIn(await stack.plan(files))).toEqual(mode === "merge" ? ["conflict", "conflict"] : []);
    await stack.sync(files, { forceConflicts: true });
    const [{ spec }, web] = await Promise.all(files.map(stack.live));
    expect([spec.selector, mainOf(web).args]).toEqual([{ app: "web" }, ["-n", "1"]]);
  });

  test("co-owned-variable: set removes what the file used to state, and merge says who keeps it", async () => {
    const stack = await newStack({ mode });
    const [v1, v2] = ["v1", "v2"].map((file) => read("co-owned-variable", file));
    await stack.sync(v1);
    await apply(stack.placed({ ...v1, metadata: { name: "web", labels: { theirs: "1" } } }), {
      manager: "sleeper",
    });
    const made = await stack.sync(v2);
    const path = "spec.template.spec.containers[main].env[OLD]";
    const { env } = mainOf(await stack.live(v2));
    const kept = (each) => [{ fields: [{ path: each, manager: "sleeper" }] }];
    if (mode === "set") {
      expect([pathsIn(made), env.length]).toEqual([[path], 1]);
      expect(made.kept).toMatchObject(kept("metadata.labels.theirs"));
    } else {
      expect([made.changes, env.length]).toEqual([[], 2]);
      expect(made.kept).toMatchObject(kept(path));
      const file = caseFile("co-owned-variable", "v2.yaml");
      const { stdout } = await trueup(["merge", "-f", file, "--stack", `${stack.namespace}/s`, "-y"]);
      expect(stdout).toMatch(/kept because another manager.*env\[OLD\].*sleeper/s);
    }
  });
});

test.concurrent("set removes a person's addition to an atomic map, and with exact an unknown manager's", async () => {
  const file = selecting({ app: "web" });
  const { stack, selector } = await promoted({}, file);
  await stack.sync(file, { exact: true });
  expect(await selector()).toEqual({ app: "web" });
  await patch(stack.placed(file), { spec: { selector: { hand: "1" } } }, { manager: "kubectl-edit" });
  expect((await stack.sync(file, { mode: "merge" })).changes).toEqual([]);
  expect(pathsIn(await stack.sync(file, { mode: "set" }))).toEqual(["spec.selector.hand"]);
});

test.concurrent("set drops a key from an atomic map that was applied twice, but not a shared keep marker", async () => {
  const stack = await newStack();
  const file = selecting({ app: "web", tier: "a" });
  file.metadata.annotations = { "trueup/keep": "true" };
  await stack.sync(file);
  await apply(stack.placed(file), { manager: "sleeper" });
  expect(pathsIn(await stack.sync(selecting({ app: "web" })))).toEqual(["spec.selector.tier"]);
});
