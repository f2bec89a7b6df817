import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import {
  connect,
  execute,
  plan,
  planDelete,
  RunError,
  type RunEvent,
  readManifests,
  TrueupError,
} from "../../../src/index.js";
import { files } from "../../support/cli.js";
import { freshNamespace, get, kubeconfigFor, list, patch, plane } from "../../support/cluster.js";
import type { Loose } from "../../support/objects.js";
import { gate, startProxy } from "../../support/proxy.js";
import { configMap, secret } from "./support.js";

async function open(kubeconfig?: string) {
  const namespace = await freshNamespace();
  const connection = await connect({ env: { KUBECONFIG: kubeconfig ?? kubeconfigFor(plane(), namespace) } });
  onTestFinished(() => connection.close());
  return { namespace, connection, stack: `${namespace}/web` };
}

async function failure(work: Promise<unknown>): Promise<Loose> {
  const error = await work.then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(TrueupError);
  return error;
}

test("read manifests and plain objects are synced, pruned and deleted, with events", async () => {
  const { namespace, connection, stack } = await open();
  const { manifests } = await readManifests(["k8s"], { cwd: files({ "k8s/a.yaml": configMap("a") }) });
  const made = Object.freeze({ ...configMap("b"), immutable: undefined });
  const planned = await plan(connection, [...manifests, made], { stack });
  expect(planned.changes.map(({ source }) => source)).toEqual([
    { file: "k8s/a.yaml", line: 1 },
    { file: "objects", line: 2 },
  ]);
  expect(await get({ kind: "ConfigMap", namespace, name: "a" })).toBeUndefined();

  const events: RunEvent[] = [];
  const done = await execute(planned, { onEvent: (event) => events.push(event) });
  expect(done).toMatchObject({ outcome: "applied", revision: 1, summary: { create: 2 } });
  const changed = events.flatMap((event) => (event.type === "change" ? event.change.name : []));
  expect(changed.sort()).toEqual(["a", "b"]);
  expect(events).toContainEqual(expect.objectContaining({ phase: "writing", done: 2, total: 2 }));

  await execute(await plan(connection, [made], { stack }));
  expect(await get({ kind: "ConfigMap", namespace, name: "a" })).toBeUndefined();
  await execute(await planDelete(connection, { stack }));
  expect(await get({ kind: "ConfigMap", namespace, name: "b" })).toBeUndefined();
  expect(await list({ kind: "Secret", namespace })).toEqual([]);
});

test("what is written is what was planned, whatever happens to the objects afterwards", async () => {
  const { namespace, connection } = await open();
  const object = configMap("a");
  const planned = await plan(connection, [object]);
  object.data.key = "later";
  await execute(planned);
  expect((await get({ kind: "ConfigMap", namespace, name: "a" })).data).toEqual({ key: "value" });
});

test("a blocked plan and a stale one are refused with their codes", async () => {
  const { namespace, connection, stack } = await open();
  const target = { kind: "ConfigMap", namespace, name: "a" };
  await execute(await plan(connection, [configMap("a")], { stack }));

  const empty = await plan(connection, [], { stack });
  expect(empty).toMatchObject({ outcome: "stopped", changes: [{ blockedBy: [{ guard: "empty" }] }] });
  const blocked = await failure(execute(empty));
  expect(blocked).toBeInstanceOf(RunError);
  expect(blocked.code).toBe("blocked");

  const planned = await plan(connection, [configMap("a", { key: "new" })], { stack });
  await patch(target, { data: { key: "edited" } }, { manager: "kubectl-edit" });
  expect(await failure(execute(planned))).toMatchObject({ code: "stale", plan: { outcome: "stopped" } });
  expect((await get(target)).data).toEqual({ key: "edited" });
});

test("an abort ends a run with the state of each change, and frees the lock", async () => {
  const held = gate();
  const proxy = await startProxy(({ write, path }) =>
    write && path.includes("/configmaps") ? held.hold() : "pass",
  );
  const { connection, stack } = await open(proxy.kubeconfig);
  const abort = new AbortController();
  const running = failure(
    execute(await plan(connection, [configMap("a")], { stack }), { signal: abort.signal }),
  );
  await Promise.race([held.reached, running]);
  abort.abort();
  held.open();
  expect(await running).toMatchObject({
    code: "interrupted",
    plan: { changes: [{ state: expect.any(String) }] },
  });
  expect((await execute(await plan(connection, [configMap("a")], { stack }))).outcome).toBe("applied");

  const { signal } = abort;
  expect((await failure(plan(connection, [configMap("a")], { signal }))).code).toBe("interrupted");
  expect((await failure(readManifests([files()], { signal }))).code).toBe("interrupted");
});

test("a connection shows four things, and is of no use once closed", async () => {
  const { namespace, connection } = await open();
  expect({ ...connection }).toEqual({
    context: expect.any(String),
    server: plane().server,
    namespace,
    close: expect.any(Function),
  });
  connection.close();
  expect((await failure(plan(connection, [configMap("a")]))).code).toBe("connection");
});

test("neither a plan nor an error holds a Secret's value, however deep one looks", async () => {
  const { connection, stack } = await open();
  const value = "correct-horse-battery";
  const planned = await plan(connection, [secret("db", value)], { stack });
  const refused = await failure(plan(connection, [{ ...secret("db", value), immutable: value }], { stack }));
  const shown = inspect([planned, await execute(planned), refused], { depth: null, showHidden: true });
  expect(shown).not.toContain(value);
  expect(shown).not.toContain(btoa(value));
});

test("a mistaken argument is named, not ignored", async () => {
  const { connection, stack } = await open();
  const one = [configMap("a")];
  const cwd = files({ "k8s/a.yaml": one, "k8s/more/b.yaml": configMap("b") });
  const { manifests } = await readManifests(["k8s/a.yaml"], { cwd });
  const edited = manifests.map((manifest) => ({
    ...manifest,
    object: { ...manifest.object, kind: undefined },
  }));
  const planned = await plan(connection, one);
  const loose = (value: unknown): Loose => value;
  const cases: [() => Promise<unknown>, string][] = [
    [
      () => connect(loose({ contxt: "prod", env: {} })),
      'options.contxt is not a known key. Did you mean "context"?',
    ],
    [() => plan(connection, one, loose({ stack, prune: "false" })), "options.prune must be true or false"],
    [() => plan(connection, one, loose({ mode: "apply" })), "options.mode must be set or merge"],
    [() => plan(connection, loose(undefined), { stack }), "objects is missing"],
    [() => plan(connection, loose({ manifests })), "objects must be a list"],
    [() => plan(connection, [{ ...one[0], data: new Map() }]), "objects:1: data is not a JSON value"],
    [() => plan(connection, edited), "k8s/a.yaml:1: kind is missing"],
    [() => plan({ ...connection }, one), "this is not a connection"],
    [() => planDelete(connection, loose({})), "name a stack"],
    [() => execute(planned, loose({ dryRun: true })), "options.dryRun is not a known key"],
    [() => execute({ ...planned }), "this plan is a copy"],
    [() => readManifests(loose("k8s"), { cwd }), "sources must be a list"],
    [() => readManifests([loose({ path: "k8s", recursve: true })], { cwd }), "sources.0.recursve is not"],
    [() => readManifests(["k8s"], { cwd }), "recursive"],
  ];
  for (const [call, message] of cases) {
    expect
      .soft(await failure(call()))
      .toMatchObject({ code: "input", message: expect.stringContaining(message) });
  }
});
