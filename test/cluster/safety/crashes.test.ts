import { describe, expect, test } from "vitest";
import { mapPool } from "../../../src/core/collections.js";
import type { Plan } from "../../../src/core/plan/plan.js";
import { create, get, type Loose, patch, remove } from "../../support/cluster.js";
import { type ProxiedRequest, startProxy, type Verdict } from "../../support/proxy.js";
import { argoHook, generated, helmHook } from "../hooks/support.js";
import {
  claimsOf,
  database,
  managersOf,
  podsOf,
  runningDatabase,
  sizeOf,
  untilAdopted,
} from "./databases.js";
import { configMap, connectAs, frozen, isMarked, Site, workload } from "./support.js";

const first = [
  configMap("updated"),
  configMap("pruned"),
  configMap("kept", "1", { annotations: { "trueup/keep": "true" } }),
  frozen("recreated", "1"),
];
const second = [configMap("created", "2"), configMap("updated", "2"), frozen("recreated", "2")];
const third = [configMap("updated", "3"), configMap("last", "3")];
const hooks = [
  configMap("replaced", "1", helmHook("pre-install,pre-upgrade")),
  generated(configMap("temporary-", "1", argoHook("PostSync", { "hook-delete-policy": "HookSucceeded" }))),
  configMap("farewell", "1", helmHook("post-delete")),
];
const upgradeWithHooks = ({ site }: Victim) => site.run([configMap("updated", "2"), ...hooks]);
const allow = ["recreate"];

/** The edit makes `set` replace the object, which takes a second write for its managed fields. */
async function withHandEdit(site: Site): Promise<void> {
  await site.run(first);
  await patch(site.at("updated"), { metadata: { labels: { by: "hand" } } }, { manager: "kubectl-edit" });
}

interface Victim {
  readonly site: Site;
  readonly signal: AbortSignal;
}

interface Means {
  /** Nothing more leaves the run, as if its process had died. */
  kill(): void;
  interrupt(): void;
}

const killBefore = ({ kill }: Means): Verdict => (kill() ?? "cut-before") as Verdict;
const killAfter = ({ kill }: Means): Verdict => ({ after: kill });

/** Strikes each write of the scenario in turn, each time in a new stack, and returns the writes that there were. */
async function sweep(
  before: readonly Loose[] | ((site: Site) => Promise<void>),
  scenario: (victim: Victim) => Promise<Plan>,
  strike: (means: Means) => Verdict,
  check: (site: Site, outcome: Plan | Error) => Promise<void>,
  isStruck = (_writes: readonly ProxiedRequest[], _index: number) => true,
): Promise<ProxiedRequest[]> {
  const round = async (target: number): Promise<ProxiedRequest[]> => {
    const site = await Site.fresh();
    if (typeof before === "function") await before(site);
    else if (before.length > 0) await site.run(before);
    const foreign = await create(configMap("foreign", "theirs", { namespace: site.namespace }));
    const abort = new AbortController();
    const writes: ProxiedRequest[] = [];
    const proxy = await startProxy((request) => {
      const isRenewal = request.body.includes("trueup/lock") && !request.body.includes('"data"');
      if (!request.write || isRenewal || writes.push(request) !== target + 1) return "pass";
      return strike({ kill: () => connection.close(), interrupt: () => abort.abort() });
    });
    // One request at a time, so that none is still on its way when the run dies.
    const connection = await connectAs(proxy, 1);
    const outcome = await scenario({ site: site.over(connection), signal: abort.signal }).catch(
      (error) => error,
    );
    connection.close();
    await check(site, outcome).catch((error) => {
      error.message = `At ${writes[target]?.method} ${writes[target]?.path}: ${error.message}`;
      throw error;
    });
    expect(await get(foreign)).toEqual(foreign);
    return writes;
  };
  const writes = await round(-1);
  await mapPool(
    [...writes.keys()].filter((index) => isStruck(writes, index)),
    4,
    round,
  );
  return writes;
}

/** A run with other files ends with exactly its own objects, and with no Secret that the record does not use. */
async function recovers(site: Site): Promise<void> {
  await site.run(third, { allow: ["mass-delete"] });
  const { kept, ...values } = await site.values();
  expect(values).toEqual({ updated: "3", last: "3", foreign: "theirs" });
  if (kept) expect(isMarked(await get(site.at("kept")))).toBe(false);
  expect(await site.members()).toEqual(["last", "updated"]);
  const stored = (await site.index()).revisions.filter(({ content }: Loose) => content);
  expect(await site.secrets()).toHaveLength(1 + stored.length);
}

const recoversFromDeath = async (site: Site): Promise<void> => site.ageLock().then(() => recovers(site));

function kindsOf(writes: readonly ProxiedRequest[]): string[] {
  const what = ({ method, path, body }: ProxiedRequest): string => {
    const name = method === "POST" ? JSON.parse(body).metadata.name : path.split("/").at(-1);
    return `${method} ${name.replace(/^trueup-data.*/, "history").replace("trueup.s", "record")}`;
  };
  return [...new Set(writes.map(what))].sort();
}

describe.for([
  ["before", killBefore],
  ["after", killAfter],
] as const)("a run that dies just %s the server sees a write", ([, strike]) => {
  test("leaves no orphan in an existing stack", async () => {
    const writes = await sweep(
      withHandEdit,
      ({ site }) => site.run(second, { allow }),
      strike,
      async (site) => {
        await recoversFromDeath(site);
        expect(await get(site.at("kept"))).toBeDefined();
      },
    );
    expect(kindsOf(writes)).toEqual([
      "DELETE pruned",
      "DELETE recreated",
      "PATCH created",
      "PATCH kept",
      "PATCH record",
      "PATCH recreated",
      "PATCH updated",
      "POST history",
      "PUT updated",
    ]);
  });

  test("leaves no orphan in a new stack", async () => {
    const writes = await sweep([], ({ site }) => site.run(second.slice(0, 1)), strike, recoversFromDeath);
    expect(kindsOf(writes)).toContain("POST record");
  });

  test("can be repeated if it was deleting the stack", async () => {
    const writes = await sweep(
      [configMap("pruned"), hooks[0], hooks[2]],
      ({ site }) => site.delete(),
      strike,
      async (site) => {
        await site.ageLock();
        await site.delete();
        expect([await site.values(), await site.secrets()]).toEqual([{ foreign: "theirs" }, []]);
      },
    );
    expect(kindsOf(writes)).toEqual([
      ...["DELETE farewell", "DELETE history", "DELETE pruned", "DELETE record", "DELETE replaced"],
      ...["PATCH farewell", "PATCH record"],
    ]);
  });
});

// With one request at a time, to die before a write is to die after the one before it.
describe("a run that dies after any write of", () => {
  test("an undo leaves no orphan, and loses no adopted object", async () => {
    const scenario = async ({ site }: Victim) => {
      await create(configMap("adopted", "theirs", { namespace: site.namespace }));
      const objects = [...second, configMap("adopted", "2"), workload("Deployment", "stuck")];
      return site.run(objects, { allow, rollbackOnFailure: true }, { timeoutMs: 0 });
    };
    const check = async (site: Site): Promise<void> => {
      // An adopted object is a member until it is restored, and a member may be pruned.
      const adopted = await get(site.at("adopted"));
      expect(adopted.data.value).toBe(isMarked(adopted) ? "2" : "theirs");
      if (!isMarked(adopted)) await remove(adopted);
      await recoversFromDeath(site);
      expect(await get(site.at("stuck", "Deployment"))).toBeUndefined();
    };
    const isUndo = (writes: readonly ProxiedRequest[], index: number): boolean =>
      index > writes.findLastIndex(({ method, path }) => method === "PATCH" && path.endsWith("/stuck"));
    const writes = await sweep(first, scenario, killAfter, check, isUndo);
    expect(kindsOf(writes.filter((_, index) => isUndo(writes, index)))).toEqual([
      ...["DELETE created", "DELETE recreated", "DELETE stuck"],
      ...["PATCH adopted", "PATCH record", "PATCH recreated", "PATCH updated"],
      ...["POST history", "POST recreated", "PUT adopted", "PUT updated"],
    ]);
  });

  test("a growth restarts no pod and loses no claim", async () => {
    const policy = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } };
    const running = new Map<string, Loose>();
    const prepare = async (site: Site): Promise<void> => {
      const { className, set } = await runningDatabase(policy, site);
      running.set(site.stack, {
        className,
        old: await get(set),
        pods: await podsOf(site),
        claims: await claimsOf(site),
      });
    };
    const grow = (site: Site) => site.run([database(running.get(site.stack).className, "2Gi", policy)]);
    const writes = await sweep(
      prepare,
      ({ site }) => grow(site),
      killAfter,
      async (site) => {
        const { old, pods, claims } = running.get(site.stack);
        await site.ageLock();
        await grow(site);
        const now = await untilAdopted(site);
        expect([sizeOf(now), { ...now.spec, volumeClaimTemplates: [] }, managersOf(now)]).toEqual([
          "2Gi",
          { ...old.spec, volumeClaimTemplates: [] },
          managersOf(old),
        ]);
        expect([await podsOf(site), await claimsOf(site)]).toEqual([
          pods,
          claims.map((each) => ({ ...each, size: "2Gi" })),
        ]);
        expect(await get(site.at("trueup-statefulset.db", "Secret"))).toBeUndefined();
      },
    );
    expect(kindsOf(writes)).toEqual([
      ...[
        "DELETE db",
        "DELETE history",
        "DELETE trueup-statefulset.db",
        "PATCH data-db-0",
        "PATCH data-db-1",
        "PATCH db",
      ],
      ...["PATCH record", "PATCH trueup-statefulset.db", "POST db", "POST history"],
    ]);
  });
});

test("a run that dies at any write leaves no orphan of a hook, and the retry runs the hooks again", async () => {
  const writes = await sweep([configMap("updated"), ...hooks], upgradeWithHooks, killAfter, async (site) => {
    await site.ageLock();
    const { unfinished } = await site.index();
    const retry = await site.run([configMap("updated", "2"), ...hooks]);
    if (unfinished) expect(retry.hooks).toMatchObject([{ state: "done" }, { state: "done" }]);
    expect(await site.values()).toEqual({ updated: "2", replaced: "1", foreign: "theirs" });
  });
  expect(
    kindsOf(writes)
      .filter((each) => /replaced|temporary/.test(each))
      .map((each) => each.split("-")[0]),
  ).toEqual(["DELETE replaced", "DELETE temporary", "PATCH replaced", "PATCH temporary"]);
});

test("a run that is interrupted while a write has no answer frees the lock and leaves no orphan", async () => {
  const scenario = ({ site, signal }: Victim) => site.run(second, { allow }, { signal });
  const strike = ({ interrupt }: Means): Verdict => (interrupt() ?? "cut-after") as Verdict;
  await sweep(first, scenario, strike, async (site) => {
    // An interrupt does not come between the two halves of a recreate.
    expect(await get(site.at("recreated"))).toBeDefined();
    await recovers(site);
  });
});

describe("a run whose answer to one write is lost succeeds all the same", () => {
  const lose = (): Verdict => "cut-after";
  const succeeded = (values: object, revisions: number) => async (site: Site, outcome: Loose) => {
    expect(outcome).toMatchObject({ outcome: "applied", warnings: [], revision: revisions });
    expect(await site.values()).toEqual({ ...values, foreign: "theirs" });
    expect([await site.lock(), (await site.secrets()).length]).toEqual([undefined, 1 + revisions]);
  };

  test("with set", async () => {
    await sweep(
      withHandEdit,
      ({ site }) => site.run(second, { allow }),
      lose,
      async (site, outcome) => {
        await succeeded({ created: "2", updated: "2", recreated: "2", kept: "1" }, 2)(site, outcome);
        expect(await site.members()).toEqual(["created", "recreated", "updated"]);
        expect((await get(site.at("updated"))).metadata.managedFields).toMatchObject([
          { operation: "Apply" },
        ]);
      },
    );
  });

  test("with hooks", async () => {
    await sweep(
      [configMap("updated"), ...hooks],
      upgradeWithHooks,
      lose,
      succeeded({ updated: "2", replaced: "1" }, 2),
    );
  });

  test("with merge", async () => {
    const scenario = ({ site }: Victim) => site.run([configMap("updated", "2")], { mode: "merge" });
    await sweep([configMap("updated")], scenario, lose, succeeded({ updated: "2" }, 2));
  });

  test("in a new stack", async () => {
    await sweep([], ({ site }) => site.run([configMap("a")]), lose, succeeded({ a: "1" }, 1));
  });

  test("with delete", async () => {
    await sweep(
      [configMap("a")],
      ({ site }) => site.delete(),
      lose,
      async (site, outcome) => {
        expect(outcome).toMatchObject({ outcome: "applied", warnings: [] });
        expect([await site.values(), await site.secrets()]).toEqual([{ foreign: "theirs" }, []]);
      },
    );
  });
});

test("an object that is edited after a write without an answer stays in the record", async () => {
  const site = await Site.fresh();
  const proxy = await startProxy(async ({ write, path }) => {
    if (!write || !path.endsWith("/a")) return "pass";
    if (!(await get(site.at("a")))) return "cut-after";
    await patch(site.at("a"), { data: { value: "edited" } });
    return "pass";
  });
  await expect(site.over(await connectAs(proxy)).run([configMap("a")])).rejects.toMatchObject({
    code: "stale",
  });
  await site.run([configMap("b")]);
  expect(await site.values()).toEqual({ b: "1" });
});
