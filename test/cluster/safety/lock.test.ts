import { expect, test, vi } from "vitest";
import { mapPool } from "../../../src/core/collections.js";
import { startTrueup, trueup } from "../../support/cli.js";
import { eventually, get, patchStatus } from "../../support/cluster.js";
import { execute, plan } from "../../support/engine.js";
import { gate, startProxy } from "../../support/proxy.js";
import { configMap, connectAs, failure, manifestsOf, Site, service } from "./support.js";

// A run with these files holds the lock, half done, until the test gives the balancer an address.
const LATER = { annotations: { "argocd.argoproj.io/sync-wave": "1" } };
const halting = [
  configMap("early"),
  service("balancer", {}, { type: "LoadBalancer", allocateLoadBalancerNodePorts: false }),
  configMap("late", "1", LATER),
];
const letOn = (site: Site) =>
  patchStatus(site.at("balancer", "Service"), { loadBalancer: { ingress: [{ hostname: "lb.invalid" }] } });
const halted = (site: Site) =>
  eventually(async () =>
    Boolean((await get(site.at("balancer", "Service"))) && (await get(site.at("early")))),
  );

async function haltedCommand() {
  const site = await Site.fresh();
  await site.run([configMap("old")]);
  const run = startTrueup(site.args(halting, "-o", "json"));
  await halted(site);
  return { site, run };
}

test.concurrent("the lock names its holder and is renewed; a second run exits 3, or waits its turn", async () => {
  const { site, run } = await haltedCommand();
  const { expires } = await site.lock();
  const refused = await trueup(site.args([configMap("next")]));
  expect([refused.code, refused.stderr]).toEqual([3, expect.stringContaining(`pid ${run.child.pid}`)]);
  expect((await failure(site.plan([configMap("next")], {}, 300))).code).toBe("locked");

  const waiting = trueup(site.args([configMap("next")], "--lock-timeout", "2m", "--allow", "mass-delete"));
  await eventually(async () => (await site.lock()).expires > expires);
  await letOn(site);
  expect([(await run.done).code, (await waiting).code]).toEqual([0, 0]);
  expect([await site.values(), await site.lock()]).toEqual([{ next: "1" }, undefined]);
});

test.concurrent.for(["SIGINT", "SIGTERM"] as const)(
  "%s stops a run, which reports what it did and frees the lock",
  async (signal) => {
    const { site, run } = await haltedCommand();
    run.child.kill(signal);
    const { code, json } = await run.done;
    const states = Object.fromEntries(
      json.changes.map(({ name, state }: Record<string, string>) => [name, state]),
    );
    expect([code, json.errors[0].code]).toEqual([1, "interrupted"]);
    expect(states).toEqual({ early: "done", balancer: "done", late: "skipped", old: "skipped" });
    expect([await site.lock(), await site.members()]).toEqual([undefined, ["balancer", "early", "old"]]);
  },
);

test.concurrent("after kill -9 the lock expires within 20 s, and the next run leaves no orphan", async () => {
  const { site, run } = await haltedCommand();
  run.child.kill("SIGKILL");
  await run.done;
  expect(Date.parse((await site.lock()).expires) - Date.now()).toBeLessThan(20_000);
  expect(
    (await trueup(site.args([configMap("next")], "--lock-timeout", "2m", "--allow", "mass-delete"))).code,
  ).toBe(0);
  expect([await site.values(), await get(site.at("balancer", "Service"))]).toEqual([
    { next: "1" },
    undefined,
  ]);
});

test.concurrent.for(["another run has had the stack", "nobody has taken it"])(
  "a run that is paused past its lock's expiry stops when it resumes, and %s",
  async (meanwhile, { onTestFinished }) => {
    const { site, run } = await haltedCommand();
    onTestFinished(() => void run.child.kill("SIGKILL"));
    run.child.kill("SIGSTOP");
    const waited = await site.plan([...halting.slice(0, 2), configMap("old")], {}, 120_000);
    const overtaken = meanwhile.startsWith("another");
    if (overtaken) await execute(waited, { unattended: true });
    const record = await get(site.record);
    await letOn(site);
    run.child.kill("SIGCONT");
    const { code, stderr } = await run.done;
    expect([code, stderr]).toEqual([1, expect.stringContaining("lost the lock")]);
    expect([await site.values(), await site.lock()]).toEqual([{ early: "1", old: "1" }, undefined]);
    if (overtaken) expect(await get(site.record)).toEqual(record);
  },
);

test("a run that finds its lock taken leaves the new holder's record alone", async ({ onTestFinished }) => {
  // With both clocks stopped the lock cannot lapse, so only the refused renewal can stop the run.
  vi.spyOn(performance, "now").mockReturnValue(performance.now());
  vi.spyOn(Date, "now").mockReturnValue(Date.now());
  onTestFinished(() => void vi.restoreAllMocks());
  const site = await Site.fresh();
  const proxy = await startProxy();
  const outcome = failure(site.over(await connectAs(proxy)).run(halting));
  await halted(site);
  const renewal = gate();
  proxy.hook = ({ write, path }) => (write && path.endsWith("trueup.s") ? renewal.hold() : "pass");
  await renewal.reached;
  await site.ageLock();
  await site.run([...halting.slice(0, 2), configMap("next")]);
  const record = await get(site.record);
  const seen = proxy.requests.length;
  renewal.open();
  // The run reads the record once its renewal is refused.
  const hasRead = () =>
    proxy.requests.slice(seen).some(({ path, status }) => path.endsWith("trueup.s") && status === 200);
  await eventually(hasRead);
  await letOn(site);
  expect((await outcome).message).toContain("lost the lock");
  expect(await site.values()).toEqual({ early: "1", next: "1" });
  expect(await get(site.record)).toEqual(record);
});

test("a plan that was made while another run held the lock cannot take it", async () => {
  const site = await Site.fresh();
  const held = gate();
  const proxy = await startProxy(({ write, path }) =>
    write && path.includes("configmaps") ? held.hold() : "pass",
  );
  const holder = site.over(await connectAs(proxy)).run([configMap("a")]);
  await held.reached;
  const planned = await plan(await site.connection(), manifestsOf([configMap("b")]), { stack: site.stack });
  expect(planned.warnings).toMatchObject([{ message: expect.stringContaining("is being changed") }]);
  expect((await failure(execute(planned, { unattended: true }))).code).toBe("locked");
  held.open();
  await holder;
  expect(await site.values()).toEqual({ a: "1" });
});

test("the lock expires on the server's clock, however wrong the local one is", async ({ onTestFinished }) => {
  const site = await Site.fresh();
  const now = Date.now();
  const proxy = await startProxy();
  vi.useFakeTimers({ toFake: ["Date"], now: now - 3_600_000 });
  onTestFinished(() => void vi.useRealTimers());
  await site.over(await connectAs(proxy)).run([configMap("a")]);
  const { metadata } = JSON.parse(proxy.requests.find(({ write }) => write)?.body ?? "");
  expect(Date.parse(JSON.parse(metadata.annotations["trueup/lock"]).expires)).toBeGreaterThan(now);
});

test("in 50 races of two runs with different files, the cluster ends as exactly one of them", async () => {
  const sides = ["a", "b"];
  let refusals = 0;
  await mapPool([0, 1, 2, 3, 4], 5, async () => {
    const site = await Site.fresh();
    for (let round = 0; round < 10; round++) {
      const wish = (side: string) => ({ shared: side + round, [`${side}${round}`]: "1", [side]: "1" });
      const outcomes = await Promise.allSettled(
        sides.map(async (side) => {
          const objects = Object.entries(wish(side)).map(([name, value]) => configMap(name, value));
          // In every other round the loser waits, plans again and runs too.
          return execute(await site.plan(objects, {}, round % 2 ? 60_000 : 0), { unattended: true });
        }),
      );
      const winners = sides.filter((_, index) => outcomes[index]?.status === "fulfilled");
      const values = await site.values();
      expect(winners.map(wish)).toContainEqual(values);
      expect(await site.members()).toEqual(Object.keys(values).sort());
      for (const lost of outcomes.filter((each) => each.status === "rejected")) {
        expect([round % 2, lost.reason.code, lost.reason.plan?.outcome ?? "stopped"]).toEqual([
          0,
          "locked",
          "stopped",
        ]);
        refusals++;
      }
    }
  });
  expect(refusals).toBeGreaterThan(0);
});
