import { expect, test } from "vitest";
import { create, freshNamespace, get, uniqueName } from "../../support/cluster.js";
import { execute, planDelete, planEject } from "../../support/engine.js";
import { startProxy } from "../../support/proxy.js";
import {
  actions,
  claim,
  configMap,
  connectAs,
  customKind,
  failure,
  isMarked,
  namespaceNamed,
  Site,
  secret,
  unpacked,
} from "../safety/support.js";
import { argoHook, generated, helmHook, hooksOf, job, jobsIn, runJobs } from "./support.js";

const guardsOf = ({ hooks }) =>
  hooks.flatMap(({ name, blockedBy = [] }) => blockedBy.map(({ guard }) => `${guard} ${name}`));
const always = helmHook("pre-install,pre-upgrade");

test.concurrent("a hook replaces no object that is not ours", async () => {
  const site = await Site.fresh();
  const { namespace } = site;
  await create(configMap("theirs", "0", { namespace }));
  await create(configMap("leftover", "0", { namespace, ...always }));
  const objects = [configMap("a"), configMap("theirs", "1", always), configMap("leftover", "1", always)];
  const { plan, code } = await failure(site.run(objects));
  expect([code, plan.outcome, guardsOf(plan)]).toEqual([
    "blocked",
    "stopped",
    ["takeover leftover", "takeover theirs"],
  ]);
  expect(guardsOf(await site.plan(objects, { allow: ["takeover"] }))).toEqual(["takeover theirs"]);
  expect(await site.values()).toEqual({ theirs: "0", leftover: "0" });

  const allow = plan.hooks.map(({ blockedBy }) => blockedBy[0].allow);
  const late = await site.plan([...objects, configMap("appears", "1", always)], { allow });
  await create(configMap("appears", "0", { namespace }));
  expect((await failure(execute(late, { unattended: true }))).code).toBe("stale");
  await site.run(objects, { allow });
  await site.delete();
  expect(await site.values()).toEqual({ appears: "0" });
});

test.concurrent("a hook's deletes pass the guards and keep markers", async () => {
  const site = await Site.fresh();
  const kept = { annotations: { ...always.annotations, "helm.sh/resource-policy": "keep" } };
  const hooks = (value: string) => [
    claim("scratch", always),
    claim("once", helmHook("pre-install")),
    configMap("kept", value, kept),
  ];
  await site.run([configMap("a"), ...hooks("1")]);
  const { uid } = (await get(site.at("kept"))).metadata;
  expect(guardsOf(await site.plan([configMap("a", "2"), ...hooks("1")]))).toEqual(["data-loss scratch"]);
  await site.run([configMap("a"), hooks("2")[2]]);
  expect(await get(site.at("kept"))).toMatchObject({ metadata: { uid }, data: { value: "2" } });
  const { plan } = await failure(site.delete());
  expect([plan.summary.blocked, actions(plan)]).toEqual([
    2,
    ["delete a", "delete once", "delete scratch", "untrack kept"],
  ]);
});

test.concurrent("a delete removes the CRD that its hooks made, and leaves a new claim whatever it allows", async () => {
  const site = await Site.fresh();
  const { crd } = customKind();
  const last = helmHook("pre-delete");
  await site.run([configMap("a"), claim("backup", last), { ...crd, metadata: { ...crd.metadata, ...last } }]);
  const { warnings } = await site.delete({ allow: ["history", "data-loss"] });
  expect(warnings).toMatchObject([{ message: expect.stringMatching(/backup stays: its stored data/) }]);
  const backup = await get(site.at("backup", "PersistentVolumeClaim"));
  expect([await get(crd), backup.metadata.deletionTimestamp, isMarked(backup)]).toEqual([
    undefined,
    undefined,
    false,
  ]);
});

test.concurrent("a generated hook that is still running goes before the next starts, and one that has ended stays", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const objects = (value: string) => [configMap("a", value), generated(job("migrate-", always))];
  await failure(site.run(objects("1"), {}, { timeoutMs: 0 }));
  const [running] = await jobsIn(site.namespace);
  const beside: string[][] = [];
  const proxy = await startProxy(
    async ({ write, method, path }) => {
      if (write && method === "PATCH" && path.includes("/jobs/") && beside.push(await jobsIn(site.namespace)))
        runJobs(site.namespace, onTestFinished);
    },
    { onTestFinished },
  );
  expect(actions(await site.over(await connectAs(proxy)).run(objects("1")))).toEqual([
    "create a",
    `delete ${running}`,
  ]);
  expect([beside, actions(await site.plan(objects("2")))]).toEqual([[[]], ["update a"]]);
});

test.concurrent("a failed PreSync hook leaves the Namespace of a Sync hook unwritten", async () => {
  const [site, namespace] = [await Site.fresh(), uniqueName()];
  const hooks = [
    job("first", argoHook("PreSync")),
    configMap("among", "1", { namespace, ...argoHook("Sync") }),
  ];
  const { plan } = await failure(site.run([namespaceNamed(namespace), ...hooks], {}, { timeoutMs: 0 }));
  expect([plan.outcome, await get(namespaceNamed(namespace))]).toEqual(["failed", undefined]);
});

test.concurrent("a member that becomes a hook stays, and a hook can become a member", async () => {
  const site = await Site.fresh();
  await site.run([configMap("a"), configMap("b"), configMap("c")]);
  const before = await get(site.at("b"));
  const objects = [
    configMap("a"),
    configMap("b", "2", helmHook("pre-install")),
    configMap("c", "2", helmHook("pre-delete")),
  ];
  expect(await site.run(objects)).toMatchObject({ changes: [], hooks: [] });
  // A chart may render such a hook on install alone, and go on using it.
  expect(await site.run(objects.slice(0, 1))).toMatchObject({ changes: [] });
  expect([await get(site.at("b")), await site.members()]).toEqual([before, ["a"]]);

  await site.run([configMap("a"), configMap("c", "3")]);
  expect((await site.index()).hooks.objects.map(({ name }) => name)).toEqual(["b"]);
  await execute(await planEject(await site.connection(), { stack: site.stack }));
  expect([await site.values(), (await get(site.at("b"))).metadata.annotations?.["trueup/member"]]).toEqual([
    { a: "1", b: "1", c: "3" },
    undefined,
  ]);
});

test.concurrent("stored hooks fall under the history guard, and history holds no secret value from elsewhere", async () => {
  const [site, namespace] = await Promise.all([Site.fresh(), freshNamespace()]);
  const far = { namespace, ...helmHook("pre-delete") };
  await site.run([
    configMap("a"),
    configMap("near", "1", helmHook("pre-delete")),
    configMap("far", "1", far),
  ]);
  const removal = async (unattended: boolean) =>
    planDelete(await site.connection(), { stack: site.stack, unattended });
  expect([guardsOf(await removal(true)), guardsOf(await removal(false))]).toEqual([["history far"], []]);

  await site.run([configMap("a"), secret("key", { value: "far away" }, far)]);
  const history = (await site.secrets()).flatMap(({ data }) => (data.part ? unpacked(data.part) : []));
  expect(history.flatMap(({ hooks }) => hooks.map(({ object }) => object.metadata.name))).toContain("key");
  expect(JSON.stringify(history)).not.toContain(btoa("far away"));
  expect((await failure(removal(false))).message).toMatch(/Secret \S+key cannot run.*--no-hooks/);
});

test.concurrent("a delete that has removed members does not run its first hooks again", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const hooks = ["pre-delete", "post-delete"].map((name) => configMap(name, "1", helmHook(name)));
  await site.run([configMap("a"), ...hooks]);
  const proxy = await startProxy(
    ({ write, path }) => (write && path.endsWith("/post-delete") ? { status: 422 } : "pass"),
    { onTestFinished },
  );
  await failure(site.over(await connectAs(proxy)).delete());
  expect(isMarked(await get(site.at("pre-delete")))).toBe(true);
  expect([hooksOf(await site.delete()), await site.values()]).toEqual([["post-delete post-delete done"], {}]);
});
