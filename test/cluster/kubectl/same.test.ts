import { describe, expect, test } from "vitest";
import { create, eventually, freshNamespace, get, patch, uniqueName } from "../../support/cluster.js";
import {
  amended,
  configMap,
  deployment,
  LAST_APPLIED,
  namesIn,
  object,
  secret,
  service,
  underBoth,
} from "./support.js";

/** The script gives the same stdout, exit codes and cluster under both tools. `codes` shows that it did what it meant to. */
function same(name, codes, script) {
  test.concurrent(name, async () => {
    const [theirs, ours] = await underBoth(script);
    expect(ours.seen, ours.stderr + theirs.stderr).toEqual(theirs.seen);
    expect(ours.seen.runs.map(({ code }) => code).join(""), ours.stderr).toBe(codes);
  });
}

const APPLY = "apply -n NS";
const PRUNE = "apply -n NS --prune -l set=NS";
const SERVER = "apply -n NS --server-side";
const [a, b, c] = ["a", "b", "c"].map((name) => configMap(name));
const target = ({ namespace }, name = "a", kind = "ConfigMap") => ({ kind, namespace, name });
const edit = (side, data) => patch(target(side), { data }, { manager: "kubectl-edit" });
const role = object("rbac.authorization.k8s.io/v1", "Role", "reader", {
  rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
});
const base64 = (text) => Buffer.from(text).toString("base64");

describe("apply", () => {
  same("creates, leaves unchanged and configures, in the files' order", "000", async ({ run }) => {
    await run(APPLY, [deployment("web"), service("web"), role, a]);
    await run(APPLY, [deployment("web"), service("web"), role, a]);
    await run(APPLY, [
      deployment("web", { image: "web:2" }),
      service("web"),
      role,
      configMap("a", { a: "2" }),
    ]);
  });
  same("writes kubectl's annotation byte for byte", "0", ({ run }) =>
    run(APPLY, [
      configMap("a", { 10: "<&>", 9: "é\u2028😀", B: 'say "x"\n\t' }, { annotations: { z: "1" } }),
    ]),
  );
  same("removes a dropped field, edited or not, and keeps a hand-made one", "00", async (side) => {
    await side.run(APPLY, [configMap("a", { a: "1", b: "2", c: "3" })]);
    await edit(side, { c: "edited", hand: "made" });
    await side.run(APPLY, [a]);
  });
  same("overwrites a hand edit, but not with --overwrite=false", "010", async (side) => {
    await side.run(APPLY, [a]);
    await edit(side, { a: "edited" });
    await side.run(`${APPLY} --overwrite=false`, [configMap("a", { a: "2" })]);
    await side.run(APPLY, [a]);
  });
  same("takes over an object that was created without the annotation", "0", async (side) => {
    await create(configMap("a", { old: "1" }, { namespace: side.namespace }), { manager: "kubectl-create" });
    await side.run(APPLY, [a]);
  });
  same("removes nothing from an object that was applied server-side", "00", async ({ run }) => {
    await run(SERVER, [configMap("a", { b: "2" })]);
    await run(APPLY, [a]);
  });
  same("removes a field that is null", "0", async (side) => {
    await create(configMap("a", { a: "1", old: "1" }, { namespace: side.namespace }));
    await side.run(APPLY, [configMap("a", { a: "1", old: null })]);
  });
  same(
    "merges list items with someone else's, and clears defaults that a new strategy rules out",
    "00",
    async (side) => {
      const env = (...names) => ({ env: names.map((name) => ({ name, value: "1" })) });
      await side.run(APPLY, [deployment("web", env("A", "B"))]);
      const added = [
        { op: "add", path: "/spec/template/spec/containers/0/env/-", value: env("HAND").env[0] },
      ];
      await patch(target(side, "web", "Deployment"), added, { manager: "kubectl-set" });
      await side.run(APPLY, [deployment("web", env("A"), { strategy: { type: "Recreate" } })]);
    },
  );
  same("accepts a variable that is listed twice", "0", async ({ run }) => {
    await run(APPLY, [
      deployment("web", {
        env: [
          { name: "A", value: "1" },
          { name: "A", value: "2" },
        ],
      }),
    ]);
  });
  same("reads folders, with -R their subfolders, and lists of files", "00", async ({ run }) => {
    const folder = { "k/b.yaml": b, "k/a.json": a, "k/sub/c.yml": c, "k/notes.txt": "not a manifest" };
    await run(`${APPLY} -f k`, undefined, { folder });
    await run(`${APPLY} -R -f d.yaml,k`, undefined, { folder: { ...folder, "d.yaml": role } });
  });
  same("builds a kustomization", "0", async ({ run }) => {
    const folder = { "k/a.yaml": a, "k/kustomization.yaml": { resources: ["a.yaml"], namePrefix: "x-" } };
    await run(`${APPLY} -k k`, undefined, { folder });
  });
  same("applies the items of a List, with flags before the command", "0", async ({ run }) => {
    await run("--namespace=NS -v=0 apply", [{ apiVersion: "v1", kind: "List", items: [a, b] }]);
  });
  same("applies only what -l selects, and fails when that is nothing", "01", async ({ run, labelled }) => {
    await run(`${APPLY} -l set=NS`, [...labelled(a), b]);
    await run(`${APPLY} -l set=other`, [...labelled(a), b]);
  });
  same("ignores waves and dependencies", "0", async ({ run }) => {
    const annotations = { "config.kubernetes.io/depends-on": "/namespaces/NS/ConfigMap/missing" };
    await run(APPLY, [
      deployment("web", {}, { replicas: 1 }),
      amended(a, { annotations: { ...annotations, "argocd.argoproj.io/sync-wave": "1" } }),
    ]);
  });
  same("writes an object that Helm claims", "0", async (side) => {
    const annotations = { "meta.helm.sh/release-name": "web" };
    await create(configMap("a", { a: "0" }, { namespace: side.namespace, annotations }), { manager: "helm" });
    await side.run(APPLY, [a]);
  });
  same("names the field manager", "0", async (side) => {
    await side.run(`${APPLY} --field-manager=ci`, [a]);
    expect((await get(target(side))).metadata.managedFields).toMatchObject([{ manager: "ci" }]);
  });
  same("refuses an unknown field unless --validate allows it", "100", async ({ run }) => {
    await run(APPLY, [{ ...a, bogus: 1 }]);
    await run(`${APPLY} --validate=false`, [{ ...a, bogus: 1 }]);
    await run(`${APPLY} --validate=warn`, [{ ...configMap("a", { a: "2" }), bogus: 1 }]);
  });
  same("changes an immutable object only with --force", "010", async (side) => {
    await side.run(APPLY, [{ ...a, immutable: true }]);
    const before = await get(target(side));
    const changed = [{ ...configMap("a", { a: "2" }), immutable: true }];
    await side.run(APPLY, changed);
    await side.run(`${APPLY} --force --grace-period=0 --timeout=30s`, changed);
    expect((await get(target(side))).metadata.uid).not.toBe(before.metadata.uid);
  });
  same(
    "fails on a namespace that contradicts -n or is missing, and on an empty input",
    "111",
    async ({ run }) => {
      await run(APPLY, [amended(a, { namespace: "other" })]);
      await run("apply -n NS-missing", [a]);
      await run(APPLY, []);
    },
  );
});

describe("apply -o", () => {
  same("yaml, for several objects", "0", ({ run }) => run(`${APPLY} -o yaml`, [a, service("web")]));
  same("json, for several objects", "0", ({ run }) =>
    run(`${APPLY} -ojson`, [configMap("a", { 10: "<", 9: ">" }), role]),
  );
  same("yaml of a dry-run", "00", async ({ run }) => {
    await run(`${APPLY} --dry-run=client -o yaml`, [deployment("web")]);
    await run(`${APPLY} --dry-run=server -o yaml`, [deployment("web")]);
  });
  same("jsonpath", "001", async ({ run }) => {
    const template = [
      '{range .items[*]}{.metadata.name}{"\\t"}{.data}{"\\n"}{end}',
      "{.items[?(@.kind=='Role')].rules[0].verbs} {.items[-1:].kind} {.items[0,1]['kind','apiVersion']}",
      "{..verbs[*]} {.items[0].data.x\\.y}{.missing} {.items[?(@.data)].metadata.name} {$.kind}",
    ].join("|");
    const objects = [configMap("a", { "x.y": "<1>" }), b, role];
    await run(["apply", "-n", "NS", "-o", `jsonpath=${template}`], objects);
    await run(`${APPLY} -o jsonpath-as-json={.items[*].data}`, objects);
    await run(`${APPLY} -o jsonpath --template={.missing} --allow-missing-template-keys=false`, [b]).then(
      (result) => {
        result.stdout = "";
      },
    );
  });
});

describe("apply --server-side", () => {
  same("stops at a conflict until it is forced, and removes dropped fields", "010", async (side) => {
    await side.run(SERVER, [configMap("a", { a: "1", b: "2" }), b]);
    await edit(side, { a: "edited" });
    await side.run(SERVER, [a]);
    await side.run(`${SERVER} --force-conflicts`, [a, b]);
  });
  same("takes over from client-side apply, and keeps its annotation current", "00", async (side) => {
    await side.kubectl(APPLY, [configMap("a", { a: "1", b: "2" })]);
    await side.run(SERVER, [configMap("a", { a: "2" })]);
    // The server writes this one in a layout of its own.
    const { annotations } = (await get(target(side))).metadata;
    expect(JSON.parse(annotations[LAST_APPLIED]).data).toEqual({ a: "2" });
    await patch(target(side), { metadata: { annotations: null } });
  });
  same("under another name leaves the fields of kubectl's", "00", async (side) => {
    await side.kubectl(SERVER, [a]);
    await side.run(`${SERVER} --field-manager=other`, [configMap("a", { b: "2" })]);
  });
  same("shares a field, which then outlives its first manager", "000", async ({ run }) => {
    await run(`${SERVER} --field-manager=one`, [a]);
    await run(`${SERVER} --field-manager=two`, [a]);
    await run(`${SERVER} --field-manager=one`, [configMap("a", { b: "2" })]);
  });
});

describe("apply --prune", () => {
  same("prunes without -n in the namespace that the file names", "00", async ({ run, labelled }) => {
    const [foo, bar] = labelled(
      ...["foo", "bar"].map((name) => configMap(name, undefined, { namespace: "NS" })),
    );
    await run("apply -l set=NS --prune", [foo, bar]);
    const { stdout } = await run("apply -l set=NS --prune", [bar]);
    expect(stdout).toBe("configmap/bar unchanged\nconfigmap/foo pruned\n");
  });
  same("prunes most of a set, in every namespace that the files name", "00", async ({ run, labelled }) => {
    const other = await freshNamespace();
    const [here, there] = ["NS", other].map(
      (namespace) => (name) => configMap(name, undefined, { namespace }),
    );
    await run("apply", labelled(here("a"), ...[..."abcdefg"].map(there)));
    await run("apply -l set=NS --prune -o name", labelled(here("a"), there("a")));
    expect(await namesIn(other)).toEqual(["a"]);
  });
  same(
    "writes and prunes nothing in a dry-run, which is the client's unless it says server",
    "000",
    async ({ run, labelled }) => {
      await run(APPLY, labelled(a, b, configMap("old")));
      const line = `${PRUNE} --prune-allowlist=core/v1/ConfigMap --dry-run`;
      for (const how of ["=server", ""]) await run(line + how, labelled(a, configMap("b", { a: "2" }), c));
    },
  );
  same("--all with an allowlist prunes exactly those kinds", "00", async ({ run }) => {
    await run(APPLY, [a, b, role]);
    await run(`${APPLY} --prune --all --prune-allowlist=rbac.authorization.k8s.io/v1/Role`, [a]);
  });
  same("needs -l or --all", "1", ({ run }) => run(`${APPLY} --prune`, [a]));
  same("prunes the default kinds, if they have the label and the annotation", "00", async (side) => {
    const labels = { set: side.namespace };
    await create(configMap("unapplied", {}, { namespace: side.namespace, labels }));
    await side.run(APPLY, [c, ...side.labelled(deployment("web"), service("web"), role, a, b)]);
    await side.run(PRUNE, side.labelled(a));
  });
  same("prunes a listed cluster-scoped kind, with -n too", "00", async ({ run, labelled, namespace }) => {
    const line = `${PRUNE} --prune-allowlist=rbac.authorization.k8s.io/v1/ClusterRole`;
    await run(line, labelled(a, object("rbac.authorization.k8s.io/v1", "ClusterRole", "NS")));
    await run(line, labelled(a));
    expect(await get({ kind: "ClusterRole", name: namespace })).toBeUndefined();
  });
  same("prunes a listed custom kind", "00", async ({ run, labelled }) => {
    const group = await widgets();
    const [one, two] = labelled(...["one", "two"].map((name) => object(`${group}/v1`, "Widget", name)));
    await run(PRUNE, [one, two]);
    await run(`${PRUNE} --prune-allowlist=${group}/v1/Widget`, [one]);
  });
  same("--cascade=orphan leaves dependents", "00", async (side) => {
    await side.run(PRUNE, side.labelled(a, b));
    const { uid } = (await get(target(side, "b"))).metadata;
    const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "b", uid }];
    await create(amended(c, { namespace: side.namespace, ownerReferences }));
    await side.run(`${PRUNE} --cascade=orphan`, side.labelled(a));
    await eventually(async () => expect(await namesIn(side.namespace)).toEqual(["a", "c"]));
  });
  same("keeps an ApplySet, and prunes a kind that the files have lost", "000", async ({ run }) => {
    await run(`${APPLY} --prune --applyset=s`, [a, role]);
    await run(`${APPLY} --prune --applyset=s --dry-run=server`, [a]);
    await run(`${APPLY} --prune --applyset=s`, [a]);
  });
  same("refuses an ApplySet parent that is something else", "1", async ({ run, namespace }) => {
    await create(amended(b, { namespace }));
    await run(`${APPLY} --prune --applyset=configmaps/b`, [a]);
  });
});

describe("going back and forth", () => {
  const v1 = [
    configMap("a", { a: "1", b: "2" }),
    b,
    secret("s", { data: { a: base64("1"), b: base64("2") } }),
  ];
  const v2 = [configMap("a", { a: "2" }), secret("s", { data: { a: base64("1") } })];
  same("kubectl removes and prunes what was applied before it", "00", async (side) => {
    await side.run(PRUNE, side.labelled(...v1));
    await edit(side, { hand: "made" });
    await side.kubectl(PRUNE, side.labelled(...v2));
  });
  same("what kubectl applied is unchanged, then removed and pruned", "000", async (side) => {
    await side.kubectl(PRUNE, side.labelled(...v1, deployment("web")));
    await side.run(PRUNE, side.labelled(v1[0], b, deployment("web")));
    await side.run(PRUNE, side.labelled(v2[0], deployment("web", { image: "web:2" })));
  });
  same("kubectl keeps others' keys in a Secret that came from stringData", "00", async (side) => {
    await side.run(APPLY, [secret("s", { stringData: { a: "1" } })]);
    await patch(target(side, "s", "Secret"), { data: { theirs: base64("2") } });
    await side.kubectl(APPLY, [secret("s", { stringData: { a: "3" } })]);
  });
  same("kubectl --server-side changes a field without a conflict", "00", async (side) => {
    await side.run(APPLY, [a]);
    await side.kubectl(SERVER, [configMap("a", { a: "2" })]);
  });
  same("an ApplySet passes to kubectl and back", "000", async (side) => {
    const line = `${APPLY} --prune --applyset=configmaps/s --server-side`;
    await side.run(line, [a, b, c]);
    await side.kubectl(line, [a, b]);
    await side.run(line, [a]);
  });
});

describe("diff", () => {
  same("shows a new object, nothing, and then a change", "1001", async ({ run }) => {
    await run("diff -n NS", [a, role]);
    await run(APPLY, [a, service("web")]);
    await run("diff -n NS", [a, service("web")]);
    await run("diff -n NS", [
      configMap("a", { b: "two\nlines\n" }),
      service("web", { ports: [{ port: 81 }] }),
    ]);
  });
  same("masks a Secret's values", "1", async ({ run, namespace }) => {
    const [one, two] = [base64("one"), base64("two")];
    await create(amended(secret("s", { data: { same: one, changed: one } }), { namespace }));
    await run("diff -n NS", [secret("s", { data: { same: one, changed: two, added: two } })]);
  });
  same("--server-side fails at a conflict until it is forced", "21", async ({ run, namespace }) => {
    await create(configMap("a", { a: "0" }, { namespace }));
    await run("diff -n NS --server-side", [a]);
    await run("diff -n NS --server-side --force-conflicts", [a]);
  });
  same("--prune shows what would go", "01", async (side) => {
    await side.kubectl(APPLY, side.labelled(a, b));
    await side.run("diff -n NS --prune -l set=NS --show-managed-fields", side.labelled(a));
  });
  same("runs KUBECTL_EXTERNAL_DIFF", "12", async ({ run }) => {
    await run("diff -n NS", [a], { env: { KUBECTL_EXTERNAL_DIFF: "diff -N --brief" } });
    await run("diff -n NS", [a], { env: { KUBECTL_EXTERNAL_DIFF: "no-such-program" } });
  });
  same(
    "exits 2 on an invalid object, an immutable field or an unknown flag",
    "222",
    async ({ run, namespace }) => {
      await create({ ...configMap("a", { a: "0" }, { namespace }), immutable: true });
      await run("diff -n NS", [configMap("Not_A_Name")]);
      await run("diff -n NS", [a]);
      await run("diff -n NS --bogus", [a]);
    },
  );
});

let defined: Promise<string> | undefined;

/** One custom kind for both sides, so that they print the same. */
function widgets() {
  defined ??= (async () => {
    const group = `${uniqueName()}.example.com`;
    const schema = { openAPIV3Schema: { type: "object" } };
    await create(
      object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `widgets.${group}`, {
        spec: {
          group,
          scope: "Namespaced",
          names: { kind: "Widget", plural: "widgets" },
          versions: [{ name: "v1", served: true, storage: true, schema }],
        },
      }),
    );
    await eventually(() =>
      get({ apiVersion: `${group}/v1`, kind: "Widget", namespace: "default", name: "none" }).then(() => true),
    );
    return group;
  })();
  return defined;
}
