import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { auditedTrueup, caseFile, files, trueup } from "../../support/cli.js";
import { eventually, freshNamespace, get, kubectl, uniqueName } from "../../support/cluster.js";
import { actions, freshStack } from "../../support/samples.js";

/** The case's file with its cluster-wide names replaced, since tests share a cluster. */
function renamed(name: string, file: string, names: Record<string, string>) {
  const text = readFileSync(caseFile(name, file), "utf8").replace(/[\w-]+/g, (word) => names[word] ?? word);
  return `${files({ [file]: text })}/${file}`;
}

describe.concurrent.each(["set", "merge"])("%s", (verb) => {
  test("any-kind: prunes a quota, an account, a role and a custom resource", async () => {
    const { run, namespace } = await freshStack();
    const kinds = uniqueName();
    const file = (name) => renamed("any-kind", name, { kinds });
    await kubectl(["apply", "-f", file("crd.yaml")]);
    // `kubectl wait` fails on a CRD that has no conditions yet.
    await eventually(() => kubectl(["wait", "--for=condition=Established", "-f", file("crd.yaml")]));
    expect((await run(verb, file("v1.yaml"))).json.summary.create).toBe(5);

    const pruned = await run(verb, file("v2.yaml"));
    expect(actions(pruned).sort()).toEqual([
      "delete Gadget g",
      "delete ResourceQuota cap",
      "delete Role reader",
      "delete ServiceAccount bot",
    ]);
    const left = await kubectl([
      "get",
      "-n",
      namespace,
      "-f",
      file("v1.yaml"),
      "--ignore-not-found",
      "-o",
      "name",
    ]);
    expect(left.stdout).toBe("configmap/keep\n");
  });

  test("last-in-namespace: prunes in a namespace that the files no longer name", async () => {
    const { run, namespace } = await freshStack();
    const other = await freshNamespace();
    const file = (name) => renamed("last-in-namespace", name, { shop: namespace, "shop-b": other });
    await run(verb, file("v1.yaml"));
    expect(await get({ kind: "ConfigMap", namespace: other, name: "second" })).toBeDefined();
    expect(actions(await run(verb, file("v2.yaml")))).toEqual(["delete ConfigMap second"]);
    expect(await get({ kind: "ConfigMap", namespace: other, name: "second" })).toBeUndefined();
  });

  test("crd-with-instance: plans, and installs in one run", async () => {
    const { run, namespace } = await freshStack();
    const shop = uniqueName();
    const file = renamed("crd-with-instance", "v1.yaml", { shop });
    const planned = await run("plan", file, ["--mode", verb]);
    expect(planned.json.changes).toMatchObject([
      { kind: "CustomResourceDefinition" },
      { kind: "Gadget", unverified: "needs its CRD first" },
    ]);
    expect((await run(verb, file)).code).toBe(0);
    expect(
      await get({ apiVersion: `${shop}.example.com/v1`, kind: "Gadget", namespace, name: "g" }),
    ).toBeDefined();
    expect((await run("plan", file, ["--refresh"])).json.changes).toEqual([]);
  });

  test("namespace-last: plans, and installs in one run, with the record in the new namespace", async () => {
    const shop = uniqueName();
    const args = [
      "-f",
      renamed("namespace-last", "reversed.yaml", { shop }),
      "--stack",
      `${shop}/s`,
      "-o",
      "json",
    ];
    expect(actions(await trueup(["plan", ...args]))).toEqual([
      `create Namespace ${shop}`,
      "create ConfigMap conf",
    ]);
    expect(await get({ kind: "Namespace", name: shop })).toBeUndefined();
    expect((await trueup([verb, ...args, "--yes"])).code).toBe(0);
    expect((await get({ kind: "ConfigMap", namespace: shop, name: "conf" })).data).toEqual({ k: "v" });
    expect((await trueup(["plan", ...args, "--refresh"])).json.summary.unchanged).toBe(2);
  });

  test("copied-labels: never touches the Endpoints that inherit a Service's labels", async () => {
    const { run, namespace } = await freshStack();
    const endpoints = { kind: "Endpoints", namespace, name: "web" };
    await run(verb, caseFile("copied-labels", "v1.yaml"));
    await eventually(async () =>
      expect((await get(endpoints)).metadata.labels).toHaveProperty(["applyset.kubernetes.io/part-of"]),
    );
    const before = await get(endpoints);
    expect(actions(await run(verb, caseFile("copied-labels", "v2.yaml")))).toEqual([
      "create Endpoints manual",
    ]);
    expect(actions(await run(verb, caseFile("copied-labels", "v2.yaml")))).toEqual([]);
    expect(await get(endpoints)).toEqual(before);
  });

  test("broken-input: names the file and line, and writes nothing", async () => {
    const { run, argsFor, names } = await freshStack();
    await run(verb, caseFile("broken-input", "v1.yaml"));
    for (const [file, line] of [
      ["no-separator.yaml", 6],
      ["syntax-error.yaml", 7],
    ] as const) {
      const { code, json, writes } = await auditedTrueup(argsFor(verb, caseFile("broken-input", file)));
      expect({ code, writes }).toEqual({ code: 1, writes: [] });
      expect(json.errors[0].source).toEqual({ file: caseFile("broken-input", file), line });
    }
    expect(await names()).toEqual(["one", "two"]);
  });

  test("false-change: values that the server normalises are unchanged, and nothing is written", async () => {
    const { run, argsFor } = await freshStack();
    const file = caseFile("false-change", "v1.yaml");
    await run(verb, file);
    for (const flags of [[], ["--refresh"]]) {
      const { json, writes } = await auditedTrueup(argsFor(verb, file, flags));
      expect({ changes: json.changes, unchanged: json.summary.unchanged, writes }).toEqual({
        changes: [],
        unchanged: 3,
        writes: [],
      });
    }
  });
});
