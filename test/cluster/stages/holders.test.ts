// A member that the run deletes or updates holds what another one needs.

import { readFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { caseFile, startTrueup, trueup } from "../../support/cli.js";
import { api, create, eventually, get, list, patchStatus } from "../../support/cluster.js";
import { gate, startProxy } from "../../support/proxy.js";
import { blocks, claim, configMap, connectAs, failure, service } from "../safety/support.js";
import { exposed, ingress, MODES, order, Stack, unverified } from "./support.js";

const FIRST = { allow: ["delete-first"] };
const stays = configMap("stays");
// The server chooses its own node ports from 30086 up.
let nextPort = 30001;

vi.setConfig({ maxConcurrency: 12 });

/** A quota `q` that the namespace's objects use up. The controller's first count may miss those that are new. */
async function fullQuota(namespace, hard, more) {
  const metadata = { name: "q", namespace };
  const quota = await create({ apiVersion: "v1", kind: "ResourceQuota", metadata, spec: { hard } });
  await eventually(async () => Boolean((await get(quota)).status.used));
  await patchStatus(quota, { used: hard });
  const path = `/api/v1/namespaces/${namespace}/${more.kind.toLowerCase()}s?dryRun=All`;
  await eventually(() => expect(api("POST", path, more)).rejects.toThrow("exceeded quota"));
}

describe.concurrent.each(MODES)("%s", (mode) => {
  test.concurrent("node-port-moves: blocked by delete-first, and one run once allowed, also from a saved plan", async ({
    onTestFinished,
  }) => {
    const { site } = await Stack.fresh(mode, onTestFinished);
    const port = `${nextPort++}`;
    const run = (file, ...args) =>
      trueup([...args, "-f", "-", "--stack", site.stack], {
        stdin: readFileSync(caseFile("node-port-moves", file), "utf8").replace("30080", port),
      });
    await site.run([stays, exposed("old", Number(port))], { mode });
    const blocked = await run("v2.yaml", mode, "-y");
    expect(blocked.code).toBe(3);
    expect(blocked.stdout).toContain("--allow delete-first=Service/old");
    const saved = `${site.namespace}.json`;
    await run("v2.yaml", "plan", "--allow", "delete-first=Service/old", "--out", saved);
    const { code, json } = await trueup(["run", saved, "-y", "-o", "json"]);
    expect([code, order(json)]).toEqual([0, ["update stays", "delete old", "create new"]]);
    expect(await site.members()).toEqual(["new", "stays"]);
  });

  test.concurrent("a port of someone else's, a schema error and an unrelated prune are no reason to delete first", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const [ours, theirs, free] = [nextPort++, nextPort++, nextPort++];
    const foreign = exposed("theirs", theirs);
    await create({ ...foreign, metadata: { name: "theirs", namespace: stack.namespace } });
    await stack.run([stays, exposed("old", ours)]);
    expect((await failure(stack.run([stays, exposed("new", theirs)], FIRST))).message).toContain(
      "already allocated",
    );
    const invalid = exposed("new", ours, { sessionAffinity: "Sometimes" });
    expect((await failure(stack.run([stays, invalid], FIRST))).message).toContain("sessionAffinity");
    const twice = stack.run([stays, exposed("new", ours), exposed("newer", ours)], FIRST);
    expect((await failure(twice)).message).toContain("already allocated");
    expect(await stack.names("Service")).toEqual(["old", "theirs"]);
    expect(order(await stack.run([stays, exposed("new", free)]))).toEqual(["create new", "delete old"]);
  });

  test.concurrent("a port moves between members that stay, two swap theirs, and an address moves", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const [one, two, three] = [nextPort++, nextPort++, nextPort++];
    const ports = async () =>
      (await list({ kind: "Service", namespace: stack.namespace })).map(({ spec }) => spec.ports[0].nodePort);
    await stack.run([exposed("a", one), exposed("b", two)]);
    expect(order(await stack.run([exposed("a", two), exposed("b", three)]))).toEqual([
      "update b",
      "update a",
    ]);
    const swapped = [exposed("a", three), exposed("b", two)];
    expect(blocks(await stack.plan(swapped))).toEqual(["delete-first a", "recreate a"]);
    await stack.run(swapped, { allow: ["delete-first", "recreate"] });
    expect(await ports()).toEqual([three, two]);

    const { clusterIP } = (await stack.get("a", "Service")).spec;
    const moved = [service("c", {}, { clusterIP }), exposed("b", two)];
    expect(order(await stack.run(moved, FIRST))).toEqual(["delete a", "create c"]);
  });

  test.concurrent.for([
    ["names the holder", undefined],
    ["says only no", () => "no"],
  ])("a host moves to another Ingress past a webhook that %s", async ([, words], { onTestFinished }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    await stack.uniqueHosts(words);
    await stack.run([stays, ingress("old", "a.example.com"), ingress("other", "b.example.com")]);
    const refused = ingress("new", "a.example.com", { labels: { refuse: "always" } });
    expect((await failure(stack.plan([stays, refused], FIRST))).message).toContain(
      "the label is not allowed",
    );

    const renamed = [stays, ingress("new", "a.example.com")];
    const shown = await stack.plan(renamed);
    expect([blocks(shown), unverified(shown)]).toEqual([["delete-first old"], ["new"]]);
    expect(order(await stack.run(renamed, FIRST))).toEqual(["delete old", "create new", "delete other"]);
  });

  test.concurrent("the old object is put back, with its managers, when the write fails", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    await stack.uniqueHosts();
    const before = [stays, ingress("old", "a.example.com")];
    await stack.run(before);
    const old = await stack.get("old", "Ingress");
    const error = await failure(
      stack.run([stays, ingress("new", "a.example.com", { labels: { refuse: "real" } })], FIRST),
    );
    expect(error.message).toMatch(
      /the label is not allowed.*\n.*old was deleted first, and has been put back/,
    );
    const { spec, metadata } = await stack.get("old", "Ingress");
    expect([spec, metadata.managedFields]).toEqual([old.spec, old.metadata.managedFields]);
    expect((await stack.plan(before)).changes).toEqual([]);
    expect(order(await stack.run([stays]))).toEqual(["delete old"]);
  });

  test.concurrent("an interrupt after the delete puts the old object back", async ({ onTestFinished }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const port = nextPort++;
    await stack.run([stays, exposed("old", port)]);
    const abort = new AbortController();
    const hook = ({ method, write }) =>
      method === "DELETE" && write ? { after: () => abort.abort() } : "pass";
    const site = stack.site.over(await connectAs(await startProxy(hook, { onTestFinished })));
    const error = await failure(site.run([stays, exposed("new", port)], FIRST, { signal: abort.signal }));
    expect([error.code, await stack.names("Service")]).toEqual(["interrupted", ["old"]]);
  });

  test.concurrent("a rename in a full quota deletes first, and one object more is an error", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    await stack.run([stays, service("old")]);
    const metadata = { name: "q", namespace: stack.namespace };
    await fullQuota(stack.namespace, { services: "1" }, service("more"));
    const more = stack.plan([stays, service("new"), service("newer")], FIRST);
    expect((await failure(more)).message).toContain("exceeded quota");
    const raised = { apiVersion: "v1", kind: "ResourceQuota", metadata, spec: { hard: { services: "2" } } };
    expect(blocks(await stack.plan([stays, raised, service("new")], { forceConflicts: true }))).toEqual([]);
    expect(order(await stack.run([stays, service("new")], FIRST))).toEqual(["delete old", "create new"]);
  });

  test.concurrent("only as many claims go first as make room, and none if all would not", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const sized = (name, storage) => claim(name, {}, { resources: { requests: { storage } } });
    await stack.run([stays, sized("large", "5Gi"), sized("a-small", "1Gi")]);
    await fullQuota(stack.namespace, { "requests.storage": "6Gi" }, sized("more", "1"));
    const first = async (...claims) =>
      blocks(await stack.plan([stays, ...claims])).filter((each) => each.startsWith("delete-first"));
    expect(await first(sized("new", "5Gi"))).toEqual(["delete-first large"]);
    expect(await first(sized("one", "2Gi"), sized("two", "3072Mi"))).toEqual(["delete-first large"]);
    expect(await first(sized("new", "6Gi"))).toEqual(["delete-first a-small", "delete-first large"]);
    for (const claims of [[sized("new", "7Gi")], [sized("one", "4Gi"), sized("two", "4Gi")]])
      expect((await failure(first(...claims))).message).toContain("exceeded quota");
  });

  test.concurrent("a run that is killed after the delete is finished by the next", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const port = nextPort++;
    await stack.run([stays, exposed("old", port)]);
    const next = [stays, exposed("new", port)];
    const held = gate();
    const hook = ({ write, path }) => (write && path.endsWith("/services/new") ? held.hold() : "pass");
    const as = await startProxy(hook, { onTestFinished });
    const { child, done } = startTrueup(stack.site.args(next, "--allow", "delete-first").with(0, mode), {
      as,
    });
    await held.reached;
    child.kill("SIGKILL");
    await done;
    await stack.site.ageLock();
    expect(order(await stack.run(next))).toEqual(["create new"]);
    expect(await stack.site.members()).toEqual(["new", "stays"]);
  });
});

test.concurrent("a raised quota is waited for while its controller has yet to copy the limit", async ({
  onTestFinished,
}) => {
  const { site } = await Stack.fresh("set", onTestFinished);
  const quota = (services) => ({
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "q" },
    spec: { hard: { services } },
  });
  await site.run([quota("0")]);
  let raised = Infinity;
  const hook = ({ write, method, path }) => {
    if (write && path.endsWith("/q")) raised = Math.min(raised, Date.now());
    const isBehind = method !== "GET" && path.endsWith("/new") && Date.now() < raised + 6000;
    const message = "exceeded quota: q, requested: services=1, used: services=0, limited: services=0";
    return isBehind ? { status: 403, body: { kind: "Status", reason: "Forbidden", message } } : "pass";
  };
  const slow = site.over(await connectAs(await startProxy(hook, { onTestFinished })));
  expect(order(await slow.run([quota("1"), service("new")]))).toEqual(["update q", "create new"]);
});
