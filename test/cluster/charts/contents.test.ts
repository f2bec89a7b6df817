// What a chart holds besides its templates, and what `set` gives it. The engine runs in this process, for speed.

import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { describe, expect, test } from "vitest";
import { chartCluster } from "../../../src/commands/chart-cluster.js";
import { files } from "../../support/cli.js";
import { create, get, remove } from "../../support/cluster.js";
import { execute, plan } from "../../support/engine.js";
import { helm, helm3, isolated, programPath, withHelm } from "../../support/programs.js";
import { customKind } from "../../support/samples.js";
import { problem, read } from "../../unit/manifests/support.js";
import { actions, configMap, isMarked, Site } from "../safety/support.js";
import { chartOf, facts, HELMS } from "./releases.js";

const messages = ({ warnings }) => warnings.map(({ message }) => message).join("\n");

describe.concurrent.each(HELMS)("under Helm %i", (major) => {
  const render = (chart, more = {}, options = {}) =>
    read([{ helm: chart, release: "app", ...more }], "/", {
      env: isolated({ env: withHelm(major) }).env,
      ...options,
    });

  async function sync(site, chart, more = {}, options = {}) {
    const { namespace, stack } = site;
    const connection = await site.connection();
    const { manifests, warnings } = await render(chart, more, {
      namespace,
      cluster: chartCluster(connection, { stack }),
    });
    const done = await execute(await plan(connection, manifests, { stack, ...options }), {
      unattended: true,
    });
    return { ...done, warnings: [...warnings, ...done.warnings] };
  }

  test("an install runs no delete, rollback or test hook, and neither does piped output", async () => {
    const events = ["pre-install", "pre-delete", "post-delete", "pre-rollback", "post-rollback", "test"];
    const hooks = events.map((name) => configMap(name, "1", { annotations: { "helm.sh/hook": name } }));
    const chart = chartOf({ "templates/all.yaml": [configMap("a"), ...hooks] });
    const site = await Site.fresh();
    expect((await sync(site, chart)).hooks).toMatchObject([{ event: "pre-install", state: "done" }]);
    expect(await site.values()).toEqual({ a: "1", "pre-install": "1" });

    const { stdout } = await (major === 3 ? helm3 : helm)(["template", "app", chart]);
    const { manifests } = await read(["all.yaml"], files({ "all.yaml": stdout }));
    expect(manifests).toHaveLength(7);
    expect(actions(await site.plan(manifests.map(({ object }) => object)))).toEqual([]);
  });

  test("a CRD in crds/ is left to whoever installed it; the stack's own is upgraded, and never deleted", async ({
    onTestFinished,
  }) => {
    const [theirs, ours] = [customKind(), customKind()];
    const newer = { size: { type: "integer" }, color: { type: "string" } };
    const [theirName, ourName] = [theirs, ours].map((kind) => kind.definition().metadata.name);
    const before = await create(theirs.definition(newer));
    onTestFinished(
      async () => void (await Promise.all([theirs, ours].map((kind) => remove(kind.definition())))),
    );
    const chart = (properties) =>
      chartOf({
        "crds/all.yaml": [theirs.definition(), ours.definition(properties)],
        "charts/sub/Chart.yaml": { apiVersion: "v2", name: "sub", version: "1.0.0" },
        "charts/sub/crds/again.yaml": ours.definition(properties),
        "templates/a.yaml": configMap("a"),
      });
    const site = await Site.fresh();
    const first = await sync(site, chart(undefined));
    expect(actions(first)).toEqual(["create a", `create ${ourName}`]);
    const flag = `takeover=CustomResourceDefinition/${theirName}`;
    expect(messages(first)).toContain(`--allow ${flag}`);

    const upgraded = chart(newer);
    expect(actions(await sync(site, upgraded))).toEqual([`update ${ourName}`]);
    const { manifests } = await render(upgraded);
    const planWith = async (allow) => plan(await site.connection(), manifests, { stack: site.stack, allow });
    expect(actions(await planWith(["takeover"]))).toEqual([]);
    expect((await planWith([flag])).changes.map(({ name }) => name)).toEqual([theirName]);

    expect(actions(await site.delete())).toEqual(["delete a", `untrack ${ourName}`]);
    const [left, kept] = await Promise.all([get(before), get(ours.definition())]);
    expect([left.spec, left.metadata.annotations, isMarked(kept)]).toEqual([before.spec, undefined, false]);
  });

  test("a file in crds/ that helm template made is still from crds/, and a template's CRD is not", async () => {
    const [one, two, templated] = [0, 1, 2].map(() => dump(customKind().definition()));
    const bundle = [one, two].map((each) => `---\n# Source: app/templates/crds.yaml\n${each}`).join("");
    for (const file of [bundle, `${one}${bundle.slice(bundle.lastIndexOf("---"))}`]) {
      const { manifests } = await render(
        chartOf({ "crds/all.yaml": file, "templates/crds.yaml": templated }),
      );
      const marks = manifests.map(({ object }) => object.metadata.annotations?.["trueup/chart-crd"]);
      expect(marks).toEqual(["true", "true", undefined]);
    }
  });

  test("whole numbers in set are integers, and a credential stays off the command line", async () => {
    const chart = chartOf({
      "templates/a.yaml": facts("a", {
        tag: ".Values.image.tag",
        all: ".Values.all | toString",
        integer: "eq .Values.replicas 3",
        password: ".Values.password",
      }),
    });
    const all = { "a.b,c=d[0]\\": -7654321, list: [{ id: 2n ** 60n, name: "x" }, [0, 1000000], 1.5, "007"] };
    const folder = files();
    const script = `#!/bin/sh\necho "$@" >> ${folder}/args\nexec ${programPath(major === 3 ? "helm3" : "helm")} "$@"\n`;
    chmodSync(join(files({ helm: script }, folder), "helm"), 0o755);
    const set = { image: { tag: 1234567 }, replicas: 3, password: 87654321, all };
    const { manifests } = await render(chart, { set }, isolated({ env: { PATH: folder } }));
    expect(manifests[0].object.data).toEqual({
      tag: "1234567",
      all: "map[a.b,c=d[0]\\:-7654321 list:[map[id:1152921504606846976 name:x] [0 1000000] 1.5 007]]",
      integer: "true",
      password: "87654321",
    });
    const args = readFileSync(join(folder, "args"), "utf8");
    expect([args.includes("1234567"), args.includes("87654321")]).toEqual([true, false]);
  });

  test("a dotted key in set is an error that shows the nested form, unless it is meant as one key", async () => {
    const chart = chartOf({
      "values.yaml": { "grafana.ini": "a", web: { image: { tag: "1" } }, annotations: {} },
      "templates/a.yaml": facts("a", { ini: 'index .Values "grafana.ini"', notes: ".Values.annotations" }),
    });
    expect(await problem(render(chart, { set: { "image.tag": "x" } }))).toContain("set: {image: {tag: …}}");
    expect(await problem(render(chart, { set: { web: { "image.tag": "x" } } }))).toContain(
      "set: {web: {image: {tag: …}}}",
    );
    const { manifests } = await render(chart, {
      set: { "grafana.ini": "b", annotations: { "a.io/b": "c" } },
    });
    expect(manifests[0].object.data).toEqual({ ini: "b", notes: "map[a.io/b:c]" });
  });

  test("a label that is given twice is installed as Helm does, with a warning if the values differ", async () => {
    const labels = "  labels:\n    same: a\n    other: first\n    same: a\n    other: last\n";
    const chart = chartOf({
      "templates/a.yaml": `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n${labels}`,
    });
    const [site, other] = await Promise.all([Site.fresh(), Site.fresh()]);
    expect(messages(await sync(site, chart))).toBe(
      'duplicate key "other" with another value; the last is used',
    );
    await (major === 3 ? helm3 : helm)(["install", "app", chart, "-n", other.namespace]);
    for (const each of [site, other])
      expect((await get(each.at("a"))).metadata.labels).toMatchObject({ same: "a", other: "last" });
  });
});
