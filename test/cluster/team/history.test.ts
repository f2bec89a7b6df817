import { describe, expect, test } from "vitest";
import { auditedTrueup } from "../../support/cli.js";
import { create, freshNamespace, get, kubectl, limitedUser, patch, remove } from "../../support/cluster.js";
import { actions, configMap, deployment, freshStack } from "../../support/samples.js";

const secret = (name: string, value: string, namespace?: string) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, namespace },
  stringData: { pw: value },
});
const password = async (namespace: string, name: string) =>
  atob((await get({ kind: "Secret", namespace, name })).data.pw);

describe.concurrent("history", () => {
  test("holds the time, user, outcome and counts of each run that changed something", async () => {
    const { run, ask, namespace } = await freshStack();
    const as = await limitedUser(namespace);
    await run("set", [configMap("a"), configMap("b")], [], { as });
    await run("set", [configMap("a"), configMap("b")]);
    await run("merge", [configMap("a", { k: "new" })]);
    expect((await ask(["history"])).json.revisions).toMatchObject([
      {
        revision: 1,
        mode: "set",
        outcome: "applied",
        user: expect.stringContaining(`serviceaccount:${namespace}`),
        summary: { create: 2 },
      },
      {
        revision: 2,
        mode: "merge",
        time: expect.stringMatching(/^\d{4}-.*Z$/),
        summary: { update: 1, delete: 1 },
      },
    ]);
  });

  test("keeps ten revisions, and no Secret of an older one", async () => {
    const { run, ask, names } = await freshStack();
    for (let count = 1; count <= 12; count++) await run("set", [configMap("a", { k: String(count) })]);
    expect((await ask(["history"])).json.revisions.map(({ revision }) => revision)).toEqual([
      3, 4, 5, 6, 7, 8, 9, 10, 11, 12,
    ]);
    expect(await names("Secret")).toHaveLength(11);
    expect((await ask(["rollback", "2", "--yes"])).json.errors[0].message).toMatch(/no revision 2.*3, 4/);
  });
});

describe.concurrent("rollback", () => {
  test("returns to the previous revision: it restores, updates and prunes, and is a revision itself", async () => {
    const { run, ask, namespace, names } = await freshStack();
    await run("set", [configMap("a"), configMap("old"), secret("db", "one")]);
    await run("set", [configMap("a", { k: "new" }), configMap("added"), secret("db", "two")]);
    expect(actions(await ask(["rollback", "--yes"])).sort()).toEqual([
      "create ConfigMap old",
      "delete ConfigMap added",
      "update ConfigMap a",
      "update Secret db",
    ]);
    expect([await names(), await password(namespace, "db")]).toEqual([["a", "old"], "one"]);
    expect((await ask(["history"])).json.revisions.at(-1)).toMatchObject({ revision: 3, rollbackTo: 1 });
  });

  test("a revision made with -l or --no-prune holds the whole stack", async () => {
    const { run, ask, namespace, names } = await freshStack();
    const web = (value: string) => configMap("web", { k: value }, { labels: { tier: "web" } });
    await run("set", [web("1"), configMap("db", { k: "1" })]);
    await run("set", [web("2"), configMap("db", { k: "passed over" })], ["-l", "tier=web"]);
    await run("set", [web("3")], ["--no-prune"]);
    for (const revision of ["2", "3"]) {
      await run("set", [web("4")]);
      await ask(["rollback", revision, "--yes"]);
      expect(await names()).toEqual(["db", "web"]);
      expect((await get({ kind: "ConfigMap", namespace, name: "db" })).data).toEqual({ k: "1" });
    }
  });

  test("untracks what a later revision adopted", async () => {
    const { run, ask, namespace, names } = await freshStack();
    await create(configMap("theirs", { k: "v" }, { namespace }));
    await run("set", [configMap("a")]);
    await run("set", [configMap("a"), configMap("theirs")]);
    expect(actions(await ask(["rollback", "--yes"]))).toEqual(["untrack ConfigMap theirs"]);
    expect(await names()).toEqual(["a", "theirs"]);
  });

  test("leaves a Secret of another namespace as it is, and says so", async () => {
    const { run, ask } = await freshStack();
    const other = await freshNamespace();
    await run("set", [configMap("a"), secret("db", "one", other)]);
    await run("set", [configMap("a", { k: "new" }), secret("db", "two", other)]);
    const result = await ask(["rollback", "--yes"]);
    expect([actions(result), result.stderr]).toEqual([
      ["update ConfigMap a"],
      expect.stringContaining(`Secret ${other}/db is left as it is`),
    ]);
    expect(await password(other, "db")).toBe("two");
    expect((await ask(["status"])).json.changes).toEqual([]);
  });

  test("the history guard blocks RBAC and other namespaces under --yes until allowed, and nothing else", async () => {
    const { run, ask } = await freshStack();
    const namespace = await freshNamespace();
    const version = (verb: string) => [
      configMap("home", { verb }),
      configMap("away", { verb }, { namespace }),
      {
        apiVersion: "rbac.authorization.k8s.io/v1",
        kind: "Role",
        metadata: { name: "r" },
        rules: [{ apiGroups: [""], resources: ["pods"], verbs: [verb] }],
      },
    ];
    await run("set", version("get"));
    await run("set", version("list"));
    const { code, json } = await ask(["rollback", "--yes"]);
    expect(code).toBe(3);
    expect(json.changes.map(({ name, blockedBy }) => [name, blockedBy[0]?.allow])).toEqual([
      ["home", undefined],
      ["away", "--allow history=ConfigMap/away"],
      ["r", "--allow history=Role/r"],
    ]);
    expect((await ask(["rollback", "--dry-run"])).json.summary).toMatchObject({ update: 3, blocked: 0 });
    expect((await ask(["rollback", "--yes", "--allow", "history"])).json.outcome).toBe("applied");
  });
});

describe.concurrent("status", () => {
  test("finds drift with the field and who changed it, writes nothing, and can be an alarm", async () => {
    const { run, ask, namespace, stack } = await freshStack();
    await run("set", [configMap("a"), configMap("b"), deployment("web")]);
    expect((await ask(["status", "--detailed-exitcode"])).code).toBe(0);
    await kubectl(["-n", namespace, "set", "image", "deploy/web", "main=web:hotfix"]);
    await remove({ kind: "ConfigMap", namespace, name: "b" });
    const { code, json, writes } = await auditedTrueup([
      "status",
      "--stack",
      stack,
      "--detailed-exitcode",
      "-o",
      "json",
    ]);
    expect([code, writes]).toEqual([2, []]);
    expect(json.members.map(({ name, health, drifted }) => [name, health, drifted])).toEqual([
      ["a", "ready", false],
      ["b", "missing", true],
      ["web", "progressing", true],
    ]);
    expect(json.changes.at(-1).fields).toMatchObject([
      { path: "spec.template.spec.containers[main].image", before: "web:hotfix", manager: "kubectl-set" },
    ]);
  });

  test("measures drift in the last run's mode", async () => {
    const { run, ask, namespace } = await freshStack();
    await run("merge", [configMap("a")]);
    await kubectl(["-n", namespace, "label", "configmap", "a", "by=hand"]);
    expect(actions(await ask(["status"]))).toEqual([]);
    await patch(
      { kind: "ConfigMap", namespace, name: "a" },
      { data: { k: "edited" } },
      { manager: "kubectl-edit" },
    );
    expect((await ask(["status"])).json.changes).toMatchObject([
      { fields: [{ path: "data.k", manager: "kubectl-edit" }], blockedBy: [] },
    ]);
  });

  test("a hand edit that the files then take on is no longer drift, and makes no revision", async () => {
    const { run, ask, namespace } = await freshStack();
    await run("set", [configMap("a")]);
    await patch(
      { kind: "ConfigMap", namespace, name: "a" },
      { data: { k: "edited" } },
      { manager: "kubectl-edit" },
    );
    expect(actions(await run("set", [configMap("a", { k: "edited" })]))).toEqual([]);
    expect((await ask(["status"])).json).toMatchObject({ changes: [], last: { revision: 1 } });
  });

  test("finds an edit to a Secret whose value history does not hold", async () => {
    const { run, ask } = await freshStack();
    const namespace = await freshNamespace();
    await run("set", [secret("db", "one", namespace)]);
    expect(actions(await ask(["status"]))).toEqual([]);
    await patch(
      { kind: "Secret", namespace, name: "db" },
      { stringData: { pw: "two" } },
      { manager: "kubectl-edit" },
    );
    expect((await ask(["status"])).json.changes).toMatchObject([
      { fields: [{ path: "data.pw", sensitive: true, manager: "kubectl-edit" }] },
    ]);
  });

  test("works for a user who may only read", async () => {
    const { run, ask, namespace } = await freshStack();
    await run("set", [configMap("a"), configMap("b")]);
    await patch(
      { kind: "ConfigMap", namespace, name: "a" },
      { data: { k: "edited" } },
      { manager: "kubectl-edit" },
    );
    const as = await limitedUser(namespace, [
      { apiGroups: [""], resources: ["configmaps", "secrets"], verbs: ["get", "list"] },
    ]);
    expect(actions(await ask(["status"], { as }))).toEqual(["update ConfigMap a"]);
  });
});
