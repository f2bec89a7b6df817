// Stacks and strangers share one namespace and a few names. The model knows whose each object is from who made it.
import fc from "fast-check";
import { expect, test } from "vitest";
import { TrueupError } from "../../../src/core/errors.js";
import { create, get, type Loose, list, patch, remove } from "../../support/cluster.js";
import { type FaultProxy, startProxy } from "../../support/proxy.js";
import { configMap, connectAs, Site } from "./support.js";

const NAMES = ["a", "b", "c", "d", "e"];
const name = fc.constantFrom(...NAMES);
const stack = fc.constantFrom("one", "two", "three");
const fault = fc.option(
  fc.record({ at: fc.nat(5), how: fc.constantFrom("before", "after", "lost", "refused") }),
  {
    freq: 2,
  },
);
const run = fc.record({
  op: fc.constant("run"),
  stack,
  /** Without any, the stack is deleted. */
  names: fc.subarray(NAMES, { maxLength: 3 }),
  mode: fc.constantFrom("set", "merge"),
  takeover: fc.boolean(),
  fault,
});
const operation = fc.oneof(
  { arbitrary: run, weight: 6 },
  { arbitrary: fc.record({ op: fc.constant("stranger"), name, marksFrom: name }), weight: 3 },
  { arbitrary: fc.record({ op: fc.constant("forge"), stack }), weight: 2 },
  { arbitrary: fc.record({ op: fc.constant("keep"), name }), weight: 1 },
);
type Run = typeof run extends fc.Arbitrary<infer T> ? T : never;

class World {
  /** By UID, the stack whose run last wrote the object. */
  readonly owners = new Map<string, string>();
  readonly home: Site;
  readonly proxy: FaultProxy;
  deletions = 0;
  version = 0;

  constructor(home: Site, proxy: FaultProxy) {
    this.home = home;
    this.proxy = proxy;
  }

  async objects(): Promise<Loose[]> {
    const all = await list({ kind: "ConfigMap", namespace: this.home.namespace });
    return all.filter(({ metadata }) => NAMES.includes(metadata.name));
  }

  /** Someone makes an object of their own under a name, with the labels and annotations of another. */
  async stranger(name: string, marksFrom: string): Promise<void> {
    const { labels, annotations = {} } = (await get(this.home.at(marksFrom)))?.metadata ?? {};
    // With a mark that names this very object, it would be a member that was restored from a backup.
    const copied = annotations["trueup/member"]?.endsWith(`/${name}`) ? {} : annotations;
    if (await get(this.home.at(name))) await remove(this.home.at(name));
    await create(configMap(name, "theirs", { namespace: this.home.namespace, labels, annotations: copied }));
  }

  /** Someone edits a record to list every name. */
  async forge(stack: string): Promise<void> {
    const { namespace } = this.home;
    const site = new Site(namespace, stack);
    const members = NAMES.map((name) => ({ group: "", kind: "ConfigMap", namespace, name }));
    if (await get(site.record)) await site.editIndex((index) => ({ ...index, members }));
  }

  async keep(name: string): Promise<void> {
    const target = this.home.at(name);
    if (await get(target)) await patch(target, { metadata: { annotations: { "trueup/keep": "true" } } });
  }

  async run({ stack, names, mode, takeover, fault }: Run): Promise<void> {
    const before = await this.objects();
    const connection = await connectAs(this.proxy, 1);
    const site = new Site(this.home.namespace, stack, connection);
    let writes = 0;
    this.proxy.hook = ({ write }) => {
      if (!write || writes++ !== fault?.at) return "pass";
      if (fault.how === "before") connection.close();
      const after = { after: () => connection.close() };
      return ({ before: "cut-before", after, lost: "cut-after", refused: { status: 500 } } as const)[
        fault.how
      ];
    };
    const value = `v${this.version++}`;
    const options = { mode, forceConflicts: true, allow: takeover ? ["takeover"] : [] };
    const objects = names.map((each) => configMap(each, value));
    const error = await (names.length > 0 ? site.run(objects, options) : site.delete()).then(
      () => undefined,
      (thrown) => thrown,
    );
    connection.close();
    await site.ageLock();
    if (error) expect(error).toBeInstanceOf(TrueupError);
    if (error && !fault) expect(error.code).toBe("blocked");

    const after = await this.objects();
    for (const old of before) {
      const { uid, name, annotations } = old.metadata;
      const owner = this.owners.get(uid);
      const now = after.find(({ metadata }) => metadata.uid === uid);
      const isMember = owner === stack;
      const mayTake = names.includes(name) && (takeover || owner === undefined);
      if (!isMember && !mayTake) expect(now).toEqual(old);
      if (now) continue;
      expect([isMember, names.includes(name), annotations?.["trueup/keep"]]).toEqual([
        true,
        false,
        undefined,
      ]);
      this.deletions++;
    }
    for (const { metadata, data } of after) {
      if (data.value === value) this.owners.set(metadata.uid, stack);
      const untracked = metadata.annotations?.["trueup/keep"] && !metadata.annotations["trueup/member"];
      if (untracked) this.owners.delete(metadata.uid);
    }
    const owned = after.filter(({ metadata }) => this.owners.get(metadata.uid) === stack);
    if (!error) expect(owned.map(({ metadata }) => metadata.name)).toEqual(names);
  }
}

test("nothing but a member is ever deleted, and a run that succeeds owns exactly its files", async () => {
  const seed = Number(process.env.TRUEUP_SEED ?? 1);
  const histories = fc.sample(fc.array(operation, { minLength: 30, maxLength: 30 }), { seed, numRuns: 4 });
  const deletions = await Promise.all(
    histories.map(async (history) => {
      const world = new World(await Site.fresh(), await startProxy());
      for (const [index, step] of history.entries()) {
        try {
          if (step.op === "run") await world.run(step);
          if (step.op === "stranger") await world.stranger(step.name, step.marksFrom);
          if (step.op === "forge") await world.forge(step.stack);
          if (step.op === "keep") await world.keep(step.name);
        } catch (cause) {
          throw new Error(`Seed ${seed}, after ${JSON.stringify(history.slice(0, index + 1))}`, { cause });
        }
      }
      return world.deletions;
    }),
  );
  expect(deletions.reduce((sum, count) => sum + count)).toBeGreaterThan(5);
});
