// What a trueup.yaml protects, also from commands that do not run all of it.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { files, trueup } from "../../support/cli.js";
import { freshNamespace, get, kubeconfigFor, plane } from "../../support/cluster.js";
import { configMap, Site } from "./support.js";

const ELSEWHERE = "00000000-0000-0000-0000-000000000000";
const here = async () => (await get({ kind: "Namespace", name: "kube-system" })).metadata.uid;
const codes = (results) => results.map(({ code }) => code);

function project(stack, targets) {
  return files({
    "trueup.yaml": { version: 1, defaults: { stack, sources: ["k8s"] }, targets },
    "k8s/a.yaml": configMap("a", "2"),
  });
}

describe.concurrent("two targets with one stack", () => {
  test("are refused when only one is chosen, however the other spells the stack and the cluster", async () => {
    const site = await Site.fresh();
    await site.run([configMap("a"), configMap("b")]);
    const twins = [
      {},
      { stack: site.name, kubeconfig: kubeconfigFor(plane(), site.namespace) },
      { context: "unknown-here", cluster: await here() },
    ];
    const results = await Promise.all([
      ...twins.map((two) => trueup(["sync", "one", "-y"], { cwd: project(site.stack, { one: {}, two }) })),
      trueup(["delete", "--target", "one", "-y"], { cwd: project(site.stack, { one: {}, two: {} }) }),
    ]);
    for (const { code, stderr } of results)
      expect([code, stderr]).toEqual([1, expect.stringContaining("one and two are both the stack")]);
    expect(await site.values()).toEqual({ a: "1", b: "1" });
  });

  test("pass in another namespace, on another server, or pinned apart behind one URL", async () => {
    const site = await Site.fresh();
    const cwd = project(site.stack, {
      one: {},
      namesake: { stack: site.name, namespace: await freshNamespace() },
      far: { kubeconfig: kubeconfigFor({ ...plane(), server: `${plane().server}/other` }) },
      unknown: { context: "unknown-here" },
      pinned: { cluster: ELSEWHERE },
    });
    expect(await trueup(["sync", "one", "-y"], { cwd })).toMatchObject({ code: 0, stderr: "" });
    expect(await site.values()).toEqual({ a: "2" });
  });
});

describe.concurrent("a stack that the config pins to another cluster", () => {
  test("is left alone by commands that take flags, until --no-config", async () => {
    const site = await Site.fresh();
    await site.run([configMap("a")]);
    const cwd = project(site.stack, { prod: { cluster: ELSEWHERE } });
    const stack = ["--stack", site.stack, "-y"];
    const results = await Promise.all([
      trueup(["set", "-f", "k8s", ...stack], { cwd }),
      trueup(["merge", "-f", join(cwd, "k8s"), ...stack]),
      trueup(["plan", "-f", "k8s", "--stack", site.name, "-n", site.namespace], { cwd }),
      trueup(["delete", ...stack], { cwd: join(cwd, "k8s") }),
    ]);
    for (const { code, stderr } of results)
      expect([code, stderr]).toEqual([3, expect.stringMatching(/trueup.yaml pins stack .* add --no-config/)]);
    expect(await site.values()).toEqual({ a: "1" });
    expect((await trueup(["set", "-f", "k8s", "--no-config", ...stack], { cwd })).code).toBe(0);
    expect(await site.values()).toEqual({ a: "2" });
  });

  test("passes if one of its targets is pinned here or nowhere, and does not hold for other stacks", async () => {
    const { stack } = await Site.fresh();
    const prod = { cluster: ELSEWHERE };
    const configs = [
      { prod, dev: { cluster: await here() } },
      { prod, dev: {} },
      { prod: { ...prod, stack: "shop/s" } },
    ];
    const results = await Promise.all(
      configs.map((targets) =>
        trueup(["set", "-f", "k8s", "--stack", stack, "--dry-run"], { cwd: project(stack, targets) }),
      ),
    );
    expect(codes(results)).toEqual([0, 0, 0]);
  });

  test("is not assumed to be free when the config is damaged", async () => {
    const { stack } = await Site.fresh();
    const [pinned, plain] = await Promise.all(
      [{ cluster: ELSEWHERE }, {}].map((prod) =>
        trueup(["set", "-f", "k8s", "--stack", stack, "--dry-run"], {
          cwd: project(stack, { prod: { ...prod, wiat: true } }),
        }),
      ),
    );
    expect(codes([pinned, plain])).toEqual([1, 0]);
    expect(pinned.stderr).toMatch(/wiat.*--no-config/s);
  });
});
