import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { auditedTrueup, caseFile, toYaml, trueup } from "../../support/cli.js";
import { freshNamespace, get, kubectl, uniqueName } from "../../support/cluster.js";
import { actions, configMap, isMarked, Site } from "./support.js";

describe.for(["set", "merge"])("%s", (verb) => {
  /** The case's cluster-wide name is swapped for one that no other test uses. */
  const runner = (name: string, [fixed, unique] = ["", ""]) => {
    const text = (file: string) => readFileSync(caseFile(name, file), "utf8").replaceAll(fixed, unique);
    const run = (file: string, stack: string, ...more: string[]) =>
      auditedTrueup([verb, "-f", "-", "--stack", stack, "-y", ...more], { stdin: text(file) });
    return { text, run };
  };

  test.concurrent("namespace-dropped: the namespace is untracked and its contents live", async () => {
    const [stack, namespace] = [`${await freshNamespace()}/s`, uniqueName("shop")];
    const { run } = runner("namespace-dropped", ["shop", namespace]);
    expect((await run("v1.yaml", stack)).code).toBe(0);
    const { code, json } = await run("v2.yaml", stack, "-o", "json");
    expect([code, actions(json)]).toEqual([0, [`untrack ${namespace}`]]);
    const live = await get({ kind: "Namespace", name: namespace });
    expect([live.status.phase, isMarked(live)]).toEqual(["Active", false]);
    const store = await get({ kind: "PersistentVolumeClaim", namespace, name: "store" });
    expect(store.metadata.deletionTimestamp).toBeUndefined();
  });

  test.concurrent("crd-dropped: blocked by cascade with the instance named, until the printed flag is given", async () => {
    const [namespace, group] = [await freshNamespace(), `${uniqueName("cascade")}.example.com`];
    const { run, text } = runner("crd-dropped", ["cascade.example.com", group]);
    const crd = { kind: "CustomResourceDefinition", name: `gadgets.${group}` };
    expect((await run("v1.yaml", `${namespace}/s`)).code).toBe(0);
    await kubectl(["create", "-n", namespace, "--validate=false", "-f", "-"], {
      stdin: text("foreign.yaml"),
    });

    const { code, stdout, writes } = await run("v2.yaml", `${namespace}/s`);
    expect([code, writes]).toEqual([3, []]);
    expect(stdout).toContain(`Gadget ${namespace}/someone-elses`);
    const flag = /--allow cascade=\S+/.exec(stdout)?.[0].split(" ") ?? [];
    expect((await run("v2.yaml", `${namespace}/s`, ...flag)).code).toBe(0);
    expect(await get(crd)).toBeUndefined();
  });

  test.concurrent("two-stacks: blocked by takeover with the other stack named", async () => {
    const site = await Site.fresh();
    const [a, b] = [`${site.namespace}/a`, `${site.namespace}/b`];
    const { run } = runner("two-stacks");
    expect((await run("a.yaml", a)).code).toBe(0);
    const before = await get(site.at("shared"));
    const { code, json, writes } = await run("b1.yaml", b, "-o", "json");
    expect([code, json.outcome, writes]).toEqual([3, "stopped", []]);
    expect(json.changes.flatMap(({ blockedBy }: { blockedBy: object[] }) => blockedBy)).toEqual([
      { guard: "takeover", reason: `it belongs to stack ${a}`, allow: "--allow takeover=ConfigMap/shared" },
    ]);
    expect((await run("b2.yaml", b)).code).toBe(0);
    expect(await get(site.at("shared"))).toEqual(before);
  });
});

test.concurrent("a pipe that was cut short, or is empty, deletes nothing, and --yes lifts no guard", async () => {
  const site = await Site.fresh();
  const objects = [..."abcdefgh"].map((name) => configMap(name));
  await site.run(objects);
  for (const [stdin, flag] of [
    [toYaml(objects.slice(0, 2)), "--allow mass-delete"],
    ["# nothing\n", "--allow empty"],
  ]) {
    const { code, stdout, writes } = await auditedTrueup(["set", "-f", "-", "--stack", site.stack, "-y"], {
      stdin,
    });
    expect([code, writes]).toEqual([3, []]);
    expect(stdout).toContain(flag);
  }
});

test.concurrent("an unknown guard, and input past a limit, are errors that write nothing", async () => {
  const site = await Site.fresh();
  const unknown = await trueup(site.args([configMap("a")], "--allow", "dataloss"));
  expect([unknown.code, unknown.stderr]).toEqual([1, expect.stringContaining("data-loss")]);

  const levels = Array.from({ length: 12 }, (_, i) => `a${i + 1}: &a${i + 1} [${Array(9).fill(`*a${i}`)}]`);
  const bomb = `${toYaml(configMap("a"))}a0: &a0 lol\n${levels.join("\n")}\n`;
  const deep = `${toYaml(configMap("a"))}deep: ${"[".repeat(5000)}${"]".repeat(5000)}\n`;
  for (const stdin of [bomb, deep]) {
    const { code, stderr } = await trueup(["set", "-f", "-", "--stack", site.stack, "-y"], { stdin });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/:\d+: .*limit/)]);
  }
  expect([await site.values(), await site.secrets()]).toEqual([{}, []]);
});

test.concurrent("control characters are escaped in the output, and __proto__ is a key like any other", async () => {
  const site = await Site.fresh();
  const version = (value: string) => ({
    ...configMap("a"),
    data: JSON.parse(`{"__proto__":${JSON.stringify(value)}}`),
  });
  await site.run([version("plain")]);
  const { code, stdout, stderr } = await trueup(site.args([version("\u001b[2J\u009b\r")]));
  expect([code, stdout]).toEqual([0, expect.stringContaining("data.__proto__")]);
  expect((stdout + stderr).replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
  expect(Object.entries((await get(site.at("a"))).data)).toEqual([["__proto__", "\u001b[2J\u009b\r"]]);
});
