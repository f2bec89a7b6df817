// Valid changes that the server refuses as long as something in the live object is taken as it is.

import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { keptSections } from "../../../src/render/changes.js";
import { caseFile } from "../../support/cli.js";
import {
  apply,
  create,
  eventually,
  get,
  list,
  patch,
  plane,
  remove,
  uniqueName,
} from "../../support/cluster.js";
import { customKind, definition, deployment, mainOf, object } from "./shapes.js";
import { actionsIn, fieldsIn, guardsIn, MODES, newStack, pathsIn } from "./stack.js";

const [string, integer] = [{ type: "string" }, { type: "integer" }];
const map = (properties, more) => ({ type: "object", properties, ...more });
const rule = (text) => ({ "x-kubernetes-validations": [{ rule: text }] });
const keptIn = ({ kept }) => kept.flatMap(({ fields }) => fields);
const managersOf = ({ metadata }) => metadata.managedFields.map(({ manager }) => manager).sort();

const clusterWide = [];
const removedAfterwards = (target) => clusterWide[clusterWide.push(target) - 1];
afterAll(() => Promise.all(clusterWide.map(remove)));

/** The case's CRD under a group of its own, with one more field in each version. */
async function things() {
  const group = `${uniqueName("moves")}.example.com`;
  const read = (file) =>
    load(
      readFileSync(caseFile("crd-version-moves", `${file}.yaml`), "utf8").replaceAll("example.com", group),
    );
  const crd = read("crd");
  for (const { schema } of crd.spec.versions) schema.openAPIV3Schema.properties.spec.properties.b = string;
  await apply(removedAfterwards(crd));
  await eventually(() => list(read("v1")));
  const dropV1 = async () => {
    await patch(crd, [{ op: "remove", path: "/spec/versions/1" }]);
    await eventually(async () => !(await list(read("v1")).catch(() => undefined)));
  };
  return { crd, read, dropV1, thing: (spec) => ({ ...read("v2"), spec }) };
}

let unchanging: Awaited<ReturnType<typeof things>>;
let widget: Awaited<ReturnType<typeof customKind>>;
beforeAll(async () => {
  const spec = map({
    size: { ...integer, minimum: 1, ...rule("self >= oldSelf") },
    fixed: { ...string, ...rule("self == oldSelf") },
    note: string,
    quota: integer,
    backup: map({ target: string, token: string }),
  });
  [unchanging, widget] = await Promise.all([things(), customKind({ spec })]);
});

describe.concurrent.each(MODES)("%s", (mode) => {
  test("crd-version-moves: an object moves to a version with a new default, and still drops fields", async () => {
    const [stack, { read, thing }] = [await newStack({ mode }), unchanging];
    for (const file of ["v1", "v2", "v3"]) await stack.sync(read(file));
    const live = await stack.live(read("v3"));
    expect([live.spec, managersOf(live)]).toEqual([{ a: "2", mode: "strict" }, ["trueup"]]);
    expect(pathsIn(await stack.sync(thing({})))).toEqual(["spec.a"]);
    await expect(stack.plan(thing({ typo: "1" }))).rejects.toThrow(/typo/);
  });

  test.each(["served", "gone"])(
    "a manager that wrote through a version that is %s keeps its field",
    async (v1) => {
      const [stack, { read, thing, dropV1 }] = await Promise.all([
        newStack({ mode }),
        v1 === "gone" ? things() : unchanging,
      ]);
      await stack.sync(thing({ a: "1" }));
      await patch(stack.placed(read("v1")), { spec: { b: "theirs" } }, { manager: "operator" });
      if (v1 === "gone") await dropV1();
      expect(guardsIn(await stack.plan(thing({ a: "1", b: "ours" })))).toEqual(
        mode === "merge" ? ["conflict"] : [],
      );
      await expect(stack.plan(thing({ typo: "1" }))).rejects.toThrow(/typo/);
      for (const a of ["2", "3"]) await stack.sync(thing({ a, mode: "lax" }));
      const live = await stack.live(thing());
      expect([live.spec, managersOf(live)]).toEqual([
        { a: "3", b: "theirs", mode: "lax" },
        ["operator", "trueup"],
      ]);
    },
  );

  test("an object changes in the run that takes its old version from the CRD", async () => {
    const [stack, { crd, read, thing }] = await Promise.all([newStack({ mode }), things()]);
    await stack.sync([crd, read("v1")], { forceConflicts: true });
    const next = { ...crd, spec: { ...crd.spec, versions: crd.spec.versions.slice(0, 1) } };
    await stack.sync([next, thing({ b: "1" })], { forceConflicts: true });
    expect((await stack.live(thing())).spec).toEqual({ b: "1", mode: "strict" });
  });

  test("an injected bundle goes with a CRD's conversion webhook, and not before, ignored or not", async () => {
    const ignore = [{ path: "spec.conversion.webhook.clientConfig.caBundle" }];
    const stack = await newStack({ mode });
    const plain = removedAfterwards(definition({ group: `${uniqueName("convert")}.example.com` }));
    const version = (url) => {
      const webhook = { conversionReviewVersions: ["v1"], clientConfig: { url } };
      return { ...plain, spec: { ...plain.spec, conversion: { strategy: "Webhook", webhook } } };
    };
    await stack.sync(version("https://127.0.0.1:1/a"));
    const caBundle = btoa(plane().ca);
    const injected = { spec: { conversion: { webhook: { clientConfig: { caBundle } } } } };
    await patch(plain, injected, { manager: "cainjector" });
    expect(pathsIn(await stack.sync(version("https://127.0.0.1:1/b")))).toEqual([
      "spec.conversion.webhook.clientConfig.url",
    ]);
    expect(pathsIn(await stack.plan(plain, { ignore }))).toContain(ignore[0].path);
    expect(fieldsIn(await stack.sync(plain))).toContainEqual(
      expect.objectContaining({ before: caBundle, manager: "cainjector" }),
    );
    expect((await stack.live(plain)).spec.conversion).toEqual({ strategy: "None" });
  });

  test("another manager's value goes with a dropped section only if it is invalid alone", async () => {
    const stack = await newStack({ mode });
    const limits = (cpu) => ({ limits: { cpu } });
    const container = { livenessProbe: { tcpSocket: { port: 80 } }, resources: limits("1") };
    await stack.sync(deployment({ paused: true, container }));
    const add = (path, value) => ({ op: "add", path: `/spec/template/spec/containers/0/${path}`, value });
    const edits = [add("livenessProbe/timeoutSeconds", 9), add("resources/limits/memory", "1Gi")];
    await patch(stack.placed(deployment()), edits, { manager: "tuner" });
    await stack.sync(deployment({ paused: true }));
    const { livenessProbe, resources } = mainOf(await stack.live(deployment()));
    expect([livenessProbe, resources]).toEqual([undefined, { limits: { memory: "1Gi" } }]);
  });

  test("a claim that a resizer has grown keeps its size, and one that the file shrinks needs a recreate", async () => {
    const stack = await newStack({ mode });
    const name = uniqueName("grows");
    const disk = { accessModes: ["ReadWriteOnce"], storageClassName: name };
    const claimRef = { namespace: stack.namespace, name: "web" };
    const volume = { ...disk, claimRef, capacity: { storage: "1Gi" }, hostPath: { path: "/nonexistent" } };
    await create(
      removedAfterwards(
        object(
          "storage.k8s.io/v1",
          "StorageClass",
          { provisioner: "a.b/c", allowVolumeExpansion: true },
          name,
        ),
      ),
    );
    await create(object("v1", "PersistentVolume", { spec: volume }, name));
    const size = (storage) => ({ resources: { requests: { storage } } });
    const claim = (storage, labels) =>
      object("v1", "PersistentVolumeClaim", {
        metadata: { labels },
        spec: { ...disk, volumeName: name, ...size(storage) },
      });
    await eventually(
      async () => (await get({ kind: "PersistentVolume", name })).status.phase === "Available",
    );
    await stack.sync(claim("1Gi"));
    await eventually(async () => (await stack.live(claim())).status.phase === "Bound");
    await patch(stack.placed(claim()), { spec: size("10Gi") }, { manager: "resizer" });

    const kept = [{ path: "spec.resources.requests.storage", manager: "resizer", keptAs: "one-way" }];
    const made = await stack.sync(claim("2Gi", { a: "1" }));
    expect(pathsIn(made)).toEqual(["metadata.labels.a"]);
    expect(keptSections(made, 0)).toMatchObject([{ heading: expect.stringContaining("cannot go back") }]);
    for (const options of [{}, { refresh: true }, { dryRun: "client" }]) {
      const again = await stack.plan(claim("2Gi", { a: "1" }), options);
      expect([again.changes, keptIn(again)]).toMatchObject([[], kept]);
    }
    await stack.sync(claim("20Gi"), { forceConflicts: true });
    expect((await stack.live(claim())).spec).toMatchObject(size("20Gi"));
    expect(guardsIn(await stack.plan(claim("1Gi")))).toContain("recreate");
  });

  test("a value that the schema lets go only one way stays, and other edits do not", async () => {
    const stack = await newStack({ mode });
    const file = widget({ size: 1, note: "ours" });
    await stack.sync(file);
    await patch(
      stack.placed(file),
      { spec: { size: 5, note: "theirs", fixed: "a" } },
      { manager: "operator" },
    );
    expect(guardsIn(await stack.plan(file))).toEqual(mode === "merge" ? ["conflict"] : []);
    const made = await stack.sync(file, { forceConflicts: true });
    expect((await stack.live(file)).spec).toEqual({ size: 5, note: "ours", fixed: "a" });
    for (const each of [made, await stack.plan(file)])
      expect(keptIn(each).filter(({ keptAs }) => keptAs)).toMatchObject([
        { path: "spec.size", manager: "operator" },
      ]);
    await expect(stack.plan(widget({ size: 0 }))).rejects.toThrow(/spec.size/);
    expect(actionsIn(await stack.plan(widget({ size: 1, fixed: "b" })))).toEqual(["recreate Widget"]);
  });

  test("a denial by admission is got past for a dropped section or a grown value, and for nothing else", async () => {
    const stack = await newStack({ mode, forceConflicts: true });
    const file = widget({ quota: 1, note: "ours", backup: { target: "a" } });
    await stack.sync(file);
    const theirs = { quota: 5, note: "theirs", backup: { token: "b" } };
    await patch(stack.placed(file), { spec: theirs }, { manager: "operator" });
    const name = uniqueName("denies");
    const validations = [
      "!has(object.spec.backup) || has(object.spec.backup.target)",
      "object.spec.quota >= oldObject.spec.quota",
      "object.spec.note == oldObject.spec.note",
    ].map((expression) => ({ expression, reason: "Forbidden" }));
    const matchConstraints = {
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": stack.namespace } },
      resourceRules: [
        { apiGroups: ["*"], apiVersions: ["*"], resources: ["widgets"], operations: ["UPDATE"] },
      ],
    };
    const admission = (kind, spec) =>
      create(
        removedAfterwards(
          object("admissionregistration.k8s.io/v1", `ValidatingAdmission${kind}`, { spec }, name),
        ),
      );
    await admission("Policy", { matchConstraints, validations });
    await admission("PolicyBinding", { policyName: name, validationActions: ["Deny"] });
    await eventually(() =>
      stack.plan(file).then(
        () => false,
        (error) => expect(error.message).toMatch(/denied/),
      ),
    );

    await stack.sync(widget({ quota: 1, note: "theirs" }), { forceConflicts: false });
    expect((await stack.live(file)).spec).toEqual({ quota: 5, note: "theirs" });
  });

  test("a field that leaves the file, and that a controller also set, is listed as kept", async () => {
    const stack = await newStack({ mode, managers: { controllers: ["operator"] } });
    const version = (data) => object("v1", "ConfigMap", { data });
    await stack.sync(version({ a: "1", b: "2" }));
    await apply(stack.placed(version({ b: "2", c: "3" })), { manager: "operator" });
    for (const made of [await stack.sync(version({ a: "1" })), await stack.plan(version({ a: "1" }))]) {
      expect([made.changes, keptIn(made)]).toMatchObject([[], [{ path: "data.b", manager: "operator" }]]);
      expect(keptSections(made, 0)[0].heading).toMatch(/^No longer in the files/);
    }
  });
});
