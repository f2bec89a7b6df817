// The cases in test/fixtures/cases, through the built command.
import { readFileSync } from "node:fs";
import { loadAll } from "js-yaml";
import { describe, expect, test } from "vitest";
import { caseFile, files, trueup } from "../../support/cli.js";
import {
  create,
  eventually,
  freshNamespace,
  get,
  kubectl,
  patch,
  uniqueName,
} from "../../support/cluster.js";
import { mainOf } from "./shapes.js";
import { actionsIn, fieldsIn, guardsIn, MODES, pathsIn } from "./stack.js";

const GUARDS = ["empty", "mass-delete", "data-loss", "cascade", "recreate", "takeover"];

describe.each(MODES)("%s", (mode) => {
  async function open(name) {
    const namespace = await freshNamespace("case");
    const file = (version) => caseFile(name, `${version}.yaml`);
    const runOn = (paths, ...flags) =>
      trueup([
        mode,
        ...paths.flatMap((path) => ["-f", path]),
        "--stack",
        `${namespace}/s`,
        "-y",
        "-o",
        "json",
        ...flags,
      ]);
    return {
      namespace,
      file,
      runOn,
      run: (versions, ...flags) => runOn(versions.split(" ").map(file), ...flags),
      read: (version) => loadAll(readFileSync(file(version), "utf8")),
      live: (kind, name = "web") => get({ kind, namespace, name }),
    };
  }

  test("from-kubectl: the plan shows the dropped key going, and last-applied goes", async () => {
    const { namespace, file, run, live } = await open("from-kubectl");
    await kubectl(["apply", "-n", namespace, "-f", file("v1")]);
    const { code, json } = await run("v2");
    expect(code).toBe(0);
    expect(fieldsIn(json)).toContainEqual(expect.objectContaining({ path: "data.drop", before: "b" }));
    const { data, metadata } = await live("ConfigMap", "conf");
    expect(data).toEqual({ keep: "a" });
    expect(Object.keys(metadata.annotations)).toEqual(["trueup/member"]);
  });

  test("null-limit: there is no limit", async () => {
    const { run, live } = await open("null-limit");
    await run("v1");
    expect(mainOf(await live("Deployment")).resources).toEqual({});
    expect((await run("v1", "--refresh")).json.changes).toEqual([]);
  });

  test("string-data: the old key is gone, and no value is shown", async () => {
    const { run, live } = await open("string-data");
    await run("v1");
    const { json, stdout, stderr } = await run("v2");
    expect(pathsIn(json).sort()).toEqual(["data.new", "data.old"]);
    expect(stdout + stderr).not.toMatch(/fake-|ZmFrZS/);
    expect((await live("Secret", "login")).data).toEqual({ new: btoa("fake-one"), same: btoa("fake-two") });
  });

  test("assigned-fields: UIDs, addresses and the binding stay", async () => {
    const { read, run, runOn, live, namespace } = await open("assigned-fields");
    const [volume] = read("pv");
    // Reserved, or another test's claim could take it.
    const spec = { ...volume.spec, claimRef: { namespace, name: "store" } };
    await create({ ...volume, metadata: { name: uniqueName("pv") }, spec });
    await run("v1");
    await eventually(async () => (await live("PersistentVolumeClaim", "store")).status.phase === "Bound");
    const state = async () =>
      (await Promise.all(read("v1").map(({ kind, metadata }) => live(kind, metadata.name)))).map(
        ({ metadata, spec }) => ({ uid: metadata.uid, finalizers: metadata.finalizers, spec }),
      );
    const before = await state();
    const labelled = read("v1").map((each) => ({
      ...each,
      metadata: { ...each.metadata, labels: { a: "b" } },
    }));
    const { code, json } = await runOn([files({ "v2.yaml": labelled })]);
    expect(code).toBe(0);
    expect(pathsIn(json)).toEqual(Array(3).fill("metadata.labels.a"));
    expect(await state()).toEqual(before);
  });

  test("immutable-selector: blocked by recreate, and recreated once allowed", async () => {
    const { run, live } = await open("immutable-selector");
    await run("v1");
    const { uid } = (await live("Deployment")).metadata;
    const blocked = await run("v2");
    expect([blocked.code, guardsIn(blocked.json)]).toEqual([3, ["recreate"]]);
    expect((await live("Deployment")).metadata.uid).toBe(uid);
    const allowed = await run("v2", ...blocked.json.changes[0].blockedBy[0].allow.split(" "));
    expect([allowed.code, actionsIn(allowed.json)]).toEqual([0, ["recreate Deployment"]]);
    const { metadata, spec } = await live("Deployment");
    expect(metadata.uid).not.toBe(uid);
    expect(spec.selector.matchLabels).toEqual({ app: "web2" });
  });

  test("forced-invalid: an error, and nothing is deleted with every guard allowed", async () => {
    const { file, runOn } = await open("forced-invalid");
    const name = uniqueName("victim");
    const own = (version) => [
      files({ "ns.yaml": readFileSync(file(version), "utf8").replace("force-victim", name) }),
    ];
    await runOn(own("v1"));
    const before = await get({ kind: "Namespace", name });
    const { code, json } = await runOn(
      own("v2"),
      "--force-conflicts",
      ...GUARDS.flatMap((guard) => ["--allow", guard]),
    );
    expect([code, json.errors[0].message]).toEqual([1, expect.stringContaining("not a valid key")]);
    expect(await get({ kind: "Namespace", name })).toEqual(before);
  });

  test("edited-port: one TCP port, which merge has to be forced to", async () => {
    const { run, live } = await open("edited-port");
    await run("v1");
    const edit = [{ op: "replace", path: "/spec/ports/0/protocol", value: "UDP" }];
    await patch(await live("Service"), edit, { manager: "kubectl-patch" });
    const { code, json } = await run("v1");
    expect(code).toBe(mode === "set" ? 0 : 3);
    expect(fieldsIn(json)).toContainEqual(
      expect.objectContaining({ path: "spec.ports[80/UDP]", manager: "kubectl-patch" }),
    );
    if (mode === "merge") expect((await run("v1", "--force-conflicts")).code).toBe(0);
    expect((await live("Service")).spec.ports).toEqual([{ port: 80, protocol: "TCP", targetPort: 80 }]);
  });

  test("autoscaled: the count stays, with a warning about replicas", async () => {
    const { namespace, run, live } = await open("autoscaled");
    await run("v1 hpa");
    await kubectl(["scale", "-n", namespace, "deploy/web", "--replicas=4"]);
    const again = await run("v1 hpa");
    expect([again.code, again.json.changes]).toEqual([0, []]);
    expect(again.stderr).toMatch(/replicas stays at 4, because HorizontalPodAutoscaler/);
    expect((await run("v2 hpa")).code).toBe(0);
    expect((await live("Deployment")).spec.replicas).toBe(4);
  });

  test.each(["v2", "v3"])("strategy-recreate: the strategy is Recreate (%s)", async (version) => {
    const { run, live } = await open("strategy-recreate");
    await run("v1");
    const { code, json } = await run(version);
    expect([code, actionsIn(json)]).toEqual([0, ["update Deployment"]]);
    expect((await live("Deployment")).spec.strategy).toEqual({ type: "Recreate" });
  });
});
