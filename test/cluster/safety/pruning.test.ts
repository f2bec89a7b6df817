import { describe, expect, test } from "vitest";
import { auditedTrueup, trueup } from "../../support/cli.js";
import {
  auditedRequests,
  create,
  eventually,
  freshNamespace,
  get,
  limitedUser,
  patch,
  remove,
  uniqueName,
} from "../../support/cluster.js";
import { execute } from "../../support/engine.js";
import {
  actions,
  claim,
  configMap,
  connectAs,
  customKind,
  failure,
  isMarked,
  namespaceNamed,
  ownedBy,
  Site,
  secret,
  service,
  workload,
} from "./support.js";

const stays = configMap("stays");
const KEEP = { annotations: { "trueup/keep": "true" } };

describe.concurrent("untracking", () => {
  test("each tool's keep marker leaves the object, without our marks", async () => {
    const markers = [
      KEEP,
      { labels: { "trueup/keep": "true" } },
      { annotations: { "helm.sh/resource-policy": "keep" } },
      { annotations: { "kustomize.toolkit.fluxcd.io/prune": "disabled" } },
      { labels: { "kustomize.toolkit.fluxcd.io/prune": "disabled" } },
      { annotations: { "argocd.argoproj.io/sync-options": "Validate=false, Prune=false" } },
      { annotations: { "argocd.argoproj.io/sync-options": "Delete=false" } },
      { annotations: { "kapp.k14s.io/delete-strategy": "orphan" } },
      { annotations: { "cli-utils.sigs.k8s.io/on-remove": "keep" } },
      { annotations: { "client.lifecycle.config.k8s.io/deletion": "detach" } },
    ];
    const misses = [{ "trueup/keep": "false" }, { "argocd.argoproj.io/sync-options": "PruneLast=false" }];
    const kept = markers.map((marker, index) => configMap(`kept${index}`, "1", marker));
    const site = await Site.fresh();
    await site.run([
      stays,
      ...kept,
      ...misses.map((annotations, index) => configMap(`miss${index}`, "1", { annotations })),
    ]);

    expect((await site.run([stays])).summary).toMatchObject({
      untrack: markers.length,
      delete: misses.length,
    });
    for (const { metadata } of kept) {
      const live = await get(site.at(metadata.name));
      expect([live.metadata, isMarked(live)]).toMatchObject([metadata, false]);
    }
    expect(await site.members()).toEqual(["stays"]);
  });

  test("a Namespace, CRD or owner stays for the sake of a desired or kept object, also on delete", async () => {
    const [ours, theirs, { crd, gadget }] = [uniqueName("ours"), uniqueName("theirs"), customKind()];
    const site = await Site.fresh();
    const holders = [namespaceNamed(ours), namespaceNamed(theirs), crd, configMap("owner")];
    await site.run([...holders, claim("kept", { namespace: ours, ...KEEP }), gadget("wanted"), stays]);
    await create(configMap("kept", "1", { namespace: theirs, ...KEEP }));
    await patch(site.at("stays"), { metadata: ownedBy(await get(site.at("owner"))) });

    const allow = ["cascade", "data-loss"];
    const plan = await site.plan([gadget("wanted"), stays], { allow });
    expect(plan.summary).toMatchObject({ untrack: 5, delete: 0 });
    const untracked = actions(await site.delete({ allow })).filter((each) => each.startsWith("untrack"));
    expect(untracked).toEqual(["untrack kept", `untrack ${ours}`, `untrack ${theirs}`]);
    for (const name of [ours, theirs]) expect((await get(namespaceNamed(name))).status.phase).toBe("Active");
  });

  test("a system namespace is never deleted", async () => {
    const site = await Site.fresh();
    await site.run([namespaceNamed("kube-node-lease")]);
    expect(actions(await site.delete({ allow: ["cascade"] }))).toEqual(["untrack kube-node-lease"]);
    expect(isMarked(await get(namespaceNamed("kube-node-lease")))).toBe(false);
  });
});

describe.concurrent("membership", () => {
  test("a new object under a member's name is not deleted, nor is one with copied marks", async () => {
    const site = await Site.fresh();
    const { namespace } = site;
    await site.run([stays, configMap("reused"), configMap("copied")]);
    const { labels, annotations } = (await get(site.at("stays"))).metadata;
    for (const name of ["reused", "copied"]) await remove(site.at(name));
    const foreign = [
      await create(configMap("reused", "theirs", { namespace })),
      await create(configMap("copied", "theirs", { namespace, labels, annotations })),
      await create(configMap("twin", "theirs", { namespace, labels, annotations })),
    ];
    await site.editIndex((index) => ({
      ...index,
      members: [...index.members, { group: "", kind: "ConfigMap", namespace, name: "twin" }],
    }));
    await site.delete();
    expect(await Promise.all(foreign.map(get))).toEqual(foreign);
  });

  test("a member and a record that were restored from a backup still count", async () => {
    const site = await Site.fresh();
    await site.run([stays, configMap("restored")]);
    for (const target of [site.at("restored"), site.record]) {
      const { metadata, ...backup } = await get(target);
      const { name, namespace, labels, annotations } = metadata;
      await remove(target);
      await create({ ...backup, metadata: { name, namespace, labels, annotations } }, { manager: "velero" });
    }
    expect(actions(await site.run([stays]))).toEqual(["delete restored"]);
    expect(await site.values()).toEqual({ stays: "1" });
  });

  test("nothing in the unfiltered input is pruned, nor what --no-prune leaves", async () => {
    const site = await Site.fresh();
    const tier = (name: string, value: string) => configMap(name, "1", { labels: { tier: value } });
    await site.run([tier("a", "web"), tier("moved", "web"), tier("gone", "web"), tier("other", "db")]);
    const input = [tier("a", "web"), tier("moved", "db")];
    expect(actions(await site.run(input, { selector: "tier=web", prune: false }))).toEqual([]);
    expect(actions(await site.run(input, { selector: "tier=web" }))).toEqual(["delete gone"]);
    expect(await site.members()).toEqual(["a", "moved", "other"]);
  });

  test("a cluster-scoped object is not pruned when its stray namespace changes", async () => {
    const site = await Site.fresh();
    const name = uniqueName("role");
    const role = (namespace?: string) => ({
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name, namespace },
    });
    await site.run([role("stray")]);
    await site.editIndex((index) => ({
      ...index,
      members: [...index.members, { ...index.members[0], namespace: "stray" }],
    }));
    expect(actions(await site.run([role()]))).toEqual([]);
    expect([await site.members(), isMarked(await get(role()))]).toEqual([[name], true]);
  });

  test("an object is not pruned when the files name it through another group", async () => {
    const site = await Site.fresh();
    const about = { kind: "ConfigMap", namespace: site.namespace, name: "stays" };
    const eventTime = "2030-01-01T00:00:00.000000Z";
    const common = {
      kind: "Event",
      metadata: { name: "e" },
      eventTime,
      action: "a",
      reason: "b",
      reportingInstance: "c",
    };
    await site.run([{ ...common, apiVersion: "v1", involvedObject: about, reportingComponent: "d" }]);
    const { uid } = (await get(site.at("e", "Event"))).metadata;
    const renamed = { ...common, apiVersion: "events.k8s.io/v1", regarding: about, reportingController: "d" };
    expect(actions(await site.run([renamed]))).toEqual(["update e"]);
    expect([(await get(site.at("e", "Event"))).metadata.uid, await site.members()]).toEqual([uid, ["e"]]);
  });

  test("an object that is replaced, kept or taken over after the plan is not deleted", async () => {
    for (const metadata of [undefined, KEEP, { labels: { "kapp.k14s.io/app": "1" } }]) {
      const site = await Site.fresh();
      await site.run([stays, configMap("old")]);
      const plan = await site.plan([stays]);
      if (metadata) {
        await patch(site.at("old"), { metadata });
        expect((await failure(execute(plan, { unattended: true }))).plan.outcome).toBe("stopped");
      } else {
        await remove(site.at("old"));
        await create(configMap("old", "1", { namespace: site.namespace }));
        await execute(plan, { unattended: true });
      }
      expect(await site.values()).toEqual({ stays: "1", old: "1" });
    }
  });

  test("nothing is pruned unless every write succeeded", async () => {
    const site = await Site.fresh();
    await site.run([stays, configMap("old")]);
    const plan = await site.plan([stays, configMap("new")]);
    await create(configMap("new", "theirs", { namespace: site.namespace }));
    expect((await failure(execute(plan, { unattended: true }))).code).toBe("stale");
    expect(await site.values()).toEqual({ stays: "1", old: "1", new: "theirs" });
    expect(await site.members()).toEqual(["old", "stays"]);
  });

  test("a delete that hangs names the finalizer, leaves it, and is taken up by the next run", async () => {
    const site = await Site.fresh();
    const finalizers = ["example.com/never"];
    await site.run([stays, configMap("stuck", "1", { finalizers })]);
    const { code, stderr } = await trueup(site.args([stays], "--timeout", "1s"));
    expect([code, stderr]).toEqual([1, expect.stringMatching(/stuck.*example\.com\/never/)]);
    expect((await get(site.at("stuck"))).metadata.finalizers).toEqual(finalizers);
    expect([await site.members(), await site.lock()]).toEqual([["stays", "stuck"], undefined]);
    await patch(site.at("stuck"), { metadata: { finalizers: null } });
    await site.run([stays]);
    expect(await site.members()).toEqual(["stays"]);
  });
});

describe.concurrent("the stack's own namespace", () => {
  test("may be a member that does not exist yet, and delete removes it last", async () => {
    const site = new Site(uniqueName("home"));
    const elsewhere = await freshNamespace();
    const objects = [stays, configMap("far", "1", { namespace: elsewhere }), namespaceNamed(site.namespace)];
    expect((await site.run(objects)).summary.create).toBe(3);
    expect((await site.plan(objects)).changes).toEqual([]);

    const { code, accepted } = await auditedTrueup(["delete", "--stack", site.stack, "-y"]);
    const deleted = accepted.filter(({ verb, resource }) => verb === "delete" && resource !== "secrets");
    expect([code, deleted.map(({ resource }) => resource)]).toEqual([
      0,
      ["configmaps", "configmaps", "namespaces"],
    ]);
    expect([await get(namespaceNamed(site.namespace)), await new Site(elsewhere).values()]).toEqual([
      undefined,
      {},
    ]);
  });

  test("is only untracked when it leaves the files", async () => {
    const site = new Site(uniqueName("home"));
    await site.run([namespaceNamed(site.namespace)]);
    const plan = await site.run([], { allow: ["empty", "cascade"] });
    expect(plan.changes).toMatchObject([{ action: "untrack", reason: "holds the stack's record" }]);
  });

  test("is waited for while it is being deleted, and made again", async () => {
    const site = new Site(uniqueName("home"));
    const far = configMap("far", "1", { namespace: await freshNamespace() });
    await site.run([namespaceNamed(site.namespace), stays, far]);
    await remove(namespaceNamed(site.namespace));
    await eventually(() => site.run([namespaceNamed(site.namespace), stays, far]));
    expect([await site.values(), await site.members()]).toEqual([
      { stays: "1" },
      ["far", site.namespace, "stays"],
    ]);
  });
});

describe.concurrent("rights", () => {
  test("edit in one namespace is enough for a stack's whole life", async () => {
    const home = await Site.fresh();
    const site = home.over(await connectAs(await limitedUser(home.namespace)));
    const objects = [
      workload("Deployment", "web", {}, { replicas: 0 }),
      service("web"),
      secret("db", { a: "b" }),
    ];
    const runs = [
      await site.run([...objects, stays]),
      await site.run([configMap("stays", "2")]),
      await site.delete(),
    ];
    expect(runs.map(({ outcome, warnings }) => [outcome, warnings])).toEqual(Array(3).fill(["applied", []]));
    expect([await site.values(), await site.secrets()]).toEqual([{}, []]);
  });

  test("a missing right to delete the record stops delete before its first write", async () => {
    const site = await Site.fresh();
    await site.run([stays]);
    const user = await limitedUser(site.namespace, [
      { apiGroups: [""], resources: ["configmaps"], verbs: ["*"] },
      { apiGroups: [""], resources: ["secrets"], verbs: ["get", "list", "create", "patch"] },
    ]);
    expect((await failure(site.over(await connectAs(user)).delete())).message).toContain("cannot delete");
    expect([await site.values(), await site.lock()]).toEqual([{ stays: "1" }, undefined]);
  });

  test("a missing right to delete stops the run before its first write", async () => {
    const site = await Site.fresh();
    await site.run([stays, configMap("old")]);
    const verbs = ["get", "list", "create", "update", "patch"];
    const user = await limitedUser(site.namespace, [{ apiGroups: [""], resources: ["*"], verbs }]);
    const error = await failure(site.over(await connectAs(user)).run([configMap("stays", "2")]));
    expect(error.message).toMatch(/old.*cannot delete/);
    expect((await auditedRequests(user)).filter(({ write }) => write)).toEqual([]);
  });
});
