import { expect, test } from "vitest";
import { openPlan } from "../../../src/commands/plan-file.js";
import { status } from "../../../src/commands/status.js";
import { caseFile, startTrueup, trueup } from "../../support/cli.js";
import { eventually, get, list, patchStatus, uniqueName } from "../../support/cluster.js";
import { execute, plan, resumePlan, savePlan } from "../../support/engine.js";
import { startProxy } from "../../support/proxy.js";
import { read } from "../../unit/manifests/support.js";
import { chartOf } from "../charts/releases.js";
import {
  actions,
  configMap,
  connectAs,
  customKind,
  failure,
  manifestsOf,
  namespaceNamed,
  Site,
  secret,
  workload,
} from "../safety/support.js";
import { argoHook, generated, helmHook, hooksOf, job, jobsIn, runJobs } from "./support.js";

const podIn = (namespace: string) =>
  eventually(async () => (await list({ kind: "Pod", namespace }))[0] ?? false);

test.concurrent("presync-job: the Job finishes first, whatever the waves say", async () => {
  const site = await Site.fresh();
  const { done } = startTrueup([
    "set",
    "-f",
    caseFile("presync-job", "v1.yaml"),
    "--stack",
    site.stack,
    "--yes",
  ]);
  const pod = await podIn(site.namespace);
  const web = { apiVersion: "apps/v1", ...site.at("web", "Deployment") };
  expect([pod.metadata.labels["job-name"], await get(web)]).toEqual(["migrate", undefined]);
  await patchStatus(pod, { phase: "Succeeded" });
  const { code, stdout } = await done;
  expect(stdout).toMatch(
    /> PreSync hook Job \S+migrate\n {2}\+ Deployment.*1 to create; 1 hook to run\..*1 hook ran/s,
  );
  expect([code, await site.members()]).toEqual([0, ["web"]]);
});

test.concurrent("a failed install is retried as one, and hooks run only for a change or after a failure", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  let healthy = false;
  const jobs = runJobs(site.namespace, onTestFinished, (each) => {
    if (!healthy) each.spec.template.spec.containers[0].image = "fails";
  });
  const files = (image = "a", uninstaller = "a") => [
    configMap("app"),
    job("init", helmHook("pre-install", { "delete-policy": "hook-failed" })),
    job("migrate", helmHook("pre-upgrade,post-install"), image),
    job("drain", helmHook("pre-delete"), uninstaller),
  ];
  const error = await failure(site.run(files()));
  expect(error.message).toMatch(/^pre-install hook Job \S+init failed/);
  expect([error.plan.outcome, hooksOf(error.plan)]).toEqual([
    "failed",
    ["pre-install init failed", "post-install migrate skipped"],
  ]);
  expect([await site.values(), await jobsIn(site.namespace)]).toEqual([{}, []]);

  healthy = true;
  await site.run(files());
  expect(jobs.take()).toEqual(["init", "init", "migrate"]);
  const record = await get(site.record);
  expect(await site.run(files())).toMatchObject({ hooks: [], changes: [] });
  expect(await get(site.record)).toEqual(record);
  expect(await status(await site.connection(), { stack: site.stack })).toMatchObject({
    changes: [],
    members: [{ name: "app" }],
  });

  // A new uninstaller is stored, and is no reason to migrate.
  expect((await site.run(files("a", "fails"))).hooks).toEqual([]);
  healthy = false;
  expect(hooksOf((await failure(site.run(files("b", "fails")))).plan)).toEqual([
    "pre-upgrade migrate failed",
  ]);
  healthy = true;
  expect(await site.run(files("b", "fails"))).toMatchObject({ revision: 4, hooks: [{ state: "done" }] });
  expect((await site.index()).revisions.map(({ outcome }) => outcome)).toEqual([
    "failed",
    "applied",
    "failed",
    "applied",
  ]);

  expect(hooksOf((await failure(site.delete())).plan)).toEqual(["pre-delete drain failed"]);
  expect([await site.values(), hooksOf(await site.plan(files("b")))]).toEqual([
    { app: "1" },
    ["pre-upgrade migrate"],
  ]);
  await site.delete({ hooks: false });
  expect([await jobsIn(site.namespace), await site.secrets()]).toEqual([[], []]);
});

test.concurrent("Argo CD's hooks run by phase and wave, and SyncFail only after a failure", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const saw: Record<string, string[]> = {};
  runJobs(site.namespace, onTestFinished, async ({ metadata }) => {
    saw[metadata.generateName ?? metadata.name] = Object.keys(await site.values());
  });
  const wave = (number: string) => ({ annotations: { "argocd.argoproj.io/sync-wave": number } });
  const files = (image: string) => [
    ...[configMap("early", image), configMap("late", image, wave("2"))],
    configMap("script", "1", argoHook("PreSync", { "hook-delete-policy": "HookSucceeded" })),
    generated(job("between-", argoHook("Sync", { "sync-wave": "1" }))),
    job("smoke", argoHook("PostSync", { "hook-delete-policy": "HookFailed" }), image),
    job("alarm", argoHook("SyncFail")),
  ];
  expect((await site.plan(files("a"))).hooks[1]).toEqual({
    event: "Sync",
    kind: "Job",
    namespace: site.namespace,
    name: "between-",
  });
  const { hooks } = await site.run(files("a"));
  expect(saw).toEqual({ "between-": ["early", "script"], smoke: ["early", "late", "script"] });
  expect([await site.values(), await jobsIn(site.namespace)]).toEqual([
    { early: "a", late: "a" },
    [hooks[1].name, "smoke"],
  ]);

  const { plan } = await failure(site.run(files("fails")));
  expect(hooksOf(plan).slice(2)).toEqual(["PostSync smoke failed", "SyncFail alarm done"]);
  expect(await jobsIn(site.namespace)).toEqual(["alarm", hooks[1].name, plan.hooks[1].name].sort());

  // Three Jobs and a ConfigMap go, of a stack with two members, and no guard takes that for an accident.
  expect(
    actions(await site.run(files("a").slice(0, 2))).filter((each) => each.startsWith("delete")),
  ).toHaveLength(4);
  await site.run(files("b").slice(0, 2));
  expect((await get(site.record)).metadata.annotations["trueup/format"]).toBe("1");
});

test.concurrent("a post hook waits for readiness without --wait", async () => {
  const site = await Site.fresh();
  const objects = [workload("Deployment", "web"), configMap("after", "1", helmHook("post-install"))];
  const { code, plan } = await failure(site.run(objects, {}, { timeoutMs: 200 }));
  expect([code, hooksOf(plan), await site.values()]).toEqual([
    "not-ready",
    ["post-install after skipped"],
    {},
  ]);
});

test.concurrent("hooks are dry-run, and get the Namespace and the CRD that they need first", async () => {
  const site = await Site.fresh();
  const invalid = await failure(
    site.run([configMap("a"), job("bad", helmHook("pre-install"), ""), job("bad", helmHook("post-install"))]),
  );
  expect([invalid.message, await site.secrets()]).toEqual([expect.stringMatching(/Job \S+bad.*image/), []]);

  const [namespace, made] = [uniqueName(), uniqueName()];
  const { crd, gadget } = customKind();
  const objects = [
    ...[namespaceNamed(namespace), crd, gadget("g", { namespace, ...helmHook("pre-install") })],
    ...[
      namespaceNamed(made, helmHook("pre-install,pre-upgrade")),
      configMap("inside", "1", { namespace: made }),
    ],
  ];
  expect(hooksOf(await site.run(objects))).toEqual(["pre-install g done", `pre-install ${made} done`]);
  // Helm would delete the Namespace before it creates it again.
  const inside = await get(objects[4]);
  await site.run([...objects, configMap("new")]);
  expect(await get(objects[4])).toEqual(inside);
  const removal = await site.delete({ dryRun: "server" }).catch((error) => error.plan);
  expect([removal.summary.delete, removal.summary.blocked]).toEqual([6, 0]);
});

test.concurrent("a chart that joins a stack is installed, and its random values make no changed hook", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const jobs = runJobs(site.namespace, onTestFinished);
  await site.run([configMap("old")]);
  const random = job(
    "NAME",
    helmHook("pre-install,pre-upgrade", { "delete-policy": "hook-succeeded" }),
    "IMAGE",
  );
  const chart = chartOf({
    "templates/all.yaml": [configMap("app"), job("init", helmHook("pre-install"))],
    "templates/random.yaml": JSON.stringify(random).replace(/NAME|IMAGE/g, "m-{{ randAlpha 8 | lower }}"),
  });
  const sync = async () => {
    const { manifests } = await read([{ helm: chart, release: "app" }], chart);
    const all = [...manifestsOf([configMap("old")]), ...manifests];
    return execute(await plan(await site.connection(), all, { stack: site.stack }), { unattended: true });
  };
  await sync();
  expect(jobs.take()).toEqual(["init", expect.stringMatching(/^m-/)]);
  expect(await sync()).toMatchObject({ changes: [], hooks: [] });
});

test.concurrent("a saved plan runs its hooks and holds none of their secret values; so does a run without a stack", async () => {
  const site = await Site.fresh();
  const objects = [
    configMap("a"),
    generated(secret("token-", { value: "a long token" }, argoHook("PreSync"))),
    configMap("named", "1", helmHook("post-install,post-upgrade")),
  ];
  const text = await savePlan(await site.plan(objects), { sources: [] });
  expect(text).not.toContain(btoa("a long token"));
  const saved = openPlan(text, "plan.json");
  const { hooks } = await execute(
    await resumePlan(await site.connection(), saved, async () => manifestsOf(objects)),
  );
  expect([saved.formatVersion, (await get(site.at(hooks[0].name, "Secret"))).data.value]).toEqual([
    2,
    btoa("a long token"),
  ]);

  const loose = await Site.fresh();
  const run = async (value: string) =>
    hooksOf(
      await loose.run([configMap("a", value), objects[2]], { stack: undefined, namespace: loose.namespace }),
    );
  expect([await run("1"), await run("1"), await run("2")]).toEqual([
    ["post-install named done"],
    [],
    ["post-upgrade named done"],
  ]);
});

test.concurrent("logs come from a hook's pod and from a crashing container, without sensitive values", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const body = "password=correct horse\nthe first line\nthe second line\nbye\n";
  // No kubelet runs here, so the proxy answers for one.
  const proxy = await startProxy(({ path }) => (path.endsWith("/log") ? { status: 200, body } : "pass"), {
    onTestFinished,
  });
  const pod = (name: string, metadata = {}) => ({
    ...{ apiVersion: "v1", kind: "Pod", metadata: { name, ...metadata } },
    spec: { restartPolicy: "Never", containers: [{ name: "main", image: "none" }] },
  });
  const values = secret("db", { password: "correct horse", file: "the first line\nthe second line\n" });
  const lines: string[] = [];
  const onEvent = (event) =>
    event.type === "log" && lines.push(`${event.pod}/${event.container} ${event.line}`);
  const run = site
    .over(await connectAs(proxy))
    .run([values, pod("app"), pod("hook", helmHook("pre-install"))], {}, { logs: true, wait: true, onEvent });
  const failed = failure(run);
  const setStatus = async (name: string, phase: string, state: object) => {
    const target = await eventually(async () => (await get(site.at(name, "Pod"))) ?? false);
    const containerStatuses = [
      { name: "main", image: "none", imageID: "", ready: false, restartCount: 0, state },
    ];
    await patchStatus(target, {
      phase,
      containerStatuses,
      conditions: [{ type: "Ready", status: phase === "Running" ? "True" : "False" }],
    });
  };
  await setStatus("hook", "Running", { running: {} });
  await eventually(() => lines.length === 4);
  expect(await get(site.at("app", "Pod"))).toBeUndefined();
  await setStatus("hook", "Succeeded", { terminated: { exitCode: 0 } });
  await setStatus("app", "Failed", { terminated: { exitCode: 2 } });
  expect((await failed).code).toBe("not-ready");
  const hidden = ["password=(hidden)", "(hidden)", "(hidden)", "bye"];
  expect(lines).toEqual(["hook", "app"].flatMap((name) => hidden.map((line) => `${name}/main ${line}`)));
  expect(
    proxy.requests.filter(({ path }) => path.endsWith("/log")).map(({ query }) => String(query)),
  ).toEqual(["follow=true&container=main", "tailLines=20&previous=false&container=main"]);
});

test.concurrent("a post hook that fails is undone with the run, which names it beforehand", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const jobs = runJobs(site.namespace, onTestFinished);
  const files = (value: string) => [
    configMap("app", value),
    job("smoke", argoHook("PostSync"), value),
    job("alarm", argoHook("SyncFail")),
  ];
  await site.run(files("passes"));
  const { plan } = await failure(site.run(files("fails"), { rollbackOnFailure: true }));
  expect(plan).toMatchObject({
    hooks: [{ state: "failed", irreversible: expect.any(String) }, { state: "done" }],
  });
  expect([await site.values(), jobs.take()]).toEqual([{ app: "passes" }, ["smoke", "smoke", "alarm"]]);
  await site.delete();
  expect(await jobsIn(site.namespace)).toEqual([]);
});

test.concurrent("a stack may consist of hooks alone, and --no-hooks starts none", async () => {
  const site = await Site.fresh();
  expect((await trueup(site.args([job("skipped", argoHook("Sync"))], "--no-hooks"))).code).toBe(0);
  expect(await jobsIn(site.namespace)).toEqual([]);
  await failure(site.run([job("old", argoHook("Sync"))], {}, { timeoutMs: 0 }));
  const next = await site.plan([job("new", argoHook("Sync"))]);
  expect([next.outcome, actions(next), hooksOf(next)]).toEqual(["planned", ["delete old"], ["Sync new"]]);
});
