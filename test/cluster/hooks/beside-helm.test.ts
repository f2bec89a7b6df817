import { expect, test } from "vitest";
import { freshNamespace, helm } from "../../support/cluster.js";
import { execute, planRollback } from "../../support/engine.js";
import { helm3 } from "../../support/programs.js";
import { read } from "../../unit/manifests/support.js";
import { chartOf } from "../charts/releases.js";
import { configMap, Site } from "../safety/support.js";
import { helmHook, job, jobsIn, runJobs } from "./support.js";

const succeeded = "before-hook-creation,hook-succeeded";
const chartAt = (version: string, image = "passes") =>
  chartOf({
    "templates/all.yaml": [
      configMap("app", version),
      job("z-first", helmHook("pre-install,pre-upgrade", { weight: "-10", "delete-policy": succeeded })),
      job("b-migrate", helmHook("pre-install, PRE-UPGRADE", { weight: "2" }), image),
      job("a-tenth", helmHook("pre-install,pre-upgrade,pre-rollback", { weight: "10" })),
      job("c-odd-weight", helmHook("pre-install,post-upgrade", { weight: "soon" })),
      job("seed", helmHook("post-install", { "delete-policy": "hook-succeeded" })),
      job(`undo-${version}`, helmHook("pre-rollback,post-rollback")),
      job("drain", helmHook("pre-delete")),
      job("sweep", helmHook("post-delete")),
      job("check", helmHook("test")),
      job("unknown", helmHook("pre-install,pre-flight")),
    ],
  });

test("Helm 3, Helm 4 and trueup run the same Jobs in the same order, and leave the same ones", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const byUs = runJobs(site.namespace, onTestFinished);
  const helms = await Promise.all(
    [helm3, helm].map(async (program) => {
      const namespace = await freshNamespace();
      const run = async (args: string[]) =>
        (await program([...args, "-n", namespace], { check: false })).code === 0;
      return { namespace, run, ...runJobs(namespace, onTestFinished) };
    }),
  );
  const sync = async (chart: string) =>
    site.run((await read([{ helm: chart, release: "app" }], chart)).manifests.map(({ object }) => object));
  const compare = async (args: string[], ours: () => Promise<unknown>, succeeds = true) => {
    const outcomes = await Promise.all([
      ...helms.map(({ run }) => run(args)),
      ours().then(
        () => true,
        () => false,
      ),
    ]);
    const jobs = byUs.take();
    expect(outcomes).toEqual([succeeds, succeeds, succeeds]);
    for (const { namespace, take } of helms) {
      expect(jobs).toEqual(take());
      if (args[0] !== "uninstall") expect(await jobsIn(site.namespace)).toEqual(await jobsIn(namespace));
    }
    return jobs;
  };
  const [one, two, broken] = [chartAt("1"), chartAt("2"), chartAt("3", "fails")];

  expect(await compare(["install", "app", one], () => sync(one))).toEqual([
    ...["z-first", "c-odd-weight", "b-migrate", "a-tenth", "seed"],
  ]);
  expect(await sync(one)).toMatchObject({ changes: [], hooks: [] });
  expect(await compare(["upgrade", "app", two], () => sync(two))).toHaveLength(4);
  expect(await compare(["upgrade", "app", broken], () => sync(broken), false)).toEqual([
    "z-first",
    "b-migrate",
  ]);
  expect(await site.values()).toEqual({ app: "2" });

  const back = async () =>
    execute(
      await planRollback(await site.connection(), { stack: site.stack, revision: 1, unattended: true }),
    );
  expect(await compare(["rollback", "app", "1"], back)).toEqual(["undo-1", "a-tenth", "undo-1"]);
  expect(await compare(["uninstall", "app"], () => site.delete())).toEqual(["drain", "sweep"]);
  expect([await jobsIn(site.namespace), await site.values(), await site.secrets()]).toEqual([[], {}, []]);
});
