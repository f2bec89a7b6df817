// Whose fields `apply` takes over or leaves, beside a real kubectl.
import { describe, expect, test } from "vitest";
import { get, patch } from "../../support/cluster.js";
import { configMap, LAST_APPLIED, secret, service, underBoth } from "./support.js";

const APPLY = "apply -n NS";
const SERVER = "apply -n NS --server-side";
const NAMED = `${SERVER} --field-manager=ci`;
const target = ({ namespace }, kind = "ConfigMap") => ({ kind, namespace, name: "a" });
const map = (data) => [configMap("a", data)];

/** The script gives the same stdout, exit codes and cluster under both tools. Resolves to that cluster. */
async function same(codes, script) {
  const [theirs, ours] = await underBoth(script);
  expect(ours.seen, ours.stderr + theirs.stderr).toEqual(theirs.seen);
  expect(ours.seen.runs.map(({ code }) => code).join(""), ours.stderr).toBe(codes);
  return ours.seen.cluster;
}

describe.concurrent("apply --server-side under a manager's name", () => {
  test.each([
    ["kubectl", APPLY],
    ["kubectl", `${APPLY} --field-manager=old`],
    ["run", APPLY],
    ["run", `${APPLY} --field-manager=ci`],
  ])("takes over from a client-side apply (%s %s)", async (tool, line) => {
    const [live] = await same("0100", async (side) => {
      await side[tool](line, map({ a: "1", b: "1", c: "1" }));
      await patch(target(side), { data: { hand: "1" } }, { manager: "kubectl-edit" });
      await side.run(NAMED, map({ a: "2", b: "1" }));
      await side.run(NAMED, map({ a: "1", b: "1" }));
      await side.run(NAMED, map({ a: "2" }));
    });
    expect([live.data, live.metadata.annotations]).toEqual([{ a: "2", hand: "1" }, {}]);
  });

  test("is compared by diff as by kubectl, and leaves nothing for a client-side prune", async () => {
    const cluster = await same("00010", async ({ run, kubectl, labelled }) => {
      const diff = (data) =>
        run("diff -n NS --server-side --field-manager=ci", labelled(...map(data)), {
          env: { KUBECTL_EXTERNAL_DIFF: "diff -q" },
        });
      await kubectl(APPLY, labelled(...map({ a: "1", b: "1" })));
      await diff({ a: "1", b: "1" });
      await run(NAMED, labelled(...map({ a: "1", b: "1" })));
      await diff({ a: "1" });
      await run(`${APPLY} --prune -l set=NS --prune-allowlist=core/v1/ConfigMap`, labelled(configMap("b")));
    });
    expect(cluster).toHaveLength(2);
  });

  test.each(["kubectl", "run"])(
    "takes nothing once the move has been made without a name (%s)",
    async (tool) => {
      const [live] = await same("000", async (side) => {
        const file = [configMap("a", { a: "1" }, { annotations: { note: "1" } })];
        await side[tool](APPLY, file);
        await side[tool](SERVER, file);
        await side.run(NAMED, map({ b: "1" }));
      });
      expect(live).toMatchObject({
        data: { a: "1", b: "1" },
        metadata: { annotations: { [LAST_APPLIED]: expect.any(String) } },
      });
    },
  );
});

test.concurrent("diff --server-side finds no change after kubectl's move, and apply writes the server's annotation", () =>
  same("0000", async ({ run, kubectl }) => {
    const files = [...map({ a: "1" }), secret("s", { data: { a: btoa("fake") } })];
    await kubectl(APPLY, files);
    await kubectl(SERVER, files);
    await run("diff -n NS --server-side", files);
    await run(SERVER, map({ a: "2" }));
  }));

test.concurrent("selector-key: apply merges an atomic map by key, and replaces a list without keys", async () => {
  const [live] = await same("0000", async (side) => {
    const version = (selector) => [service("a", { selector, externalIPs: ["192.0.2.1"] })];
    const by = (spec) => patch(target(side, "Service"), { spec }, { manager: "rollouts-controller" });
    await side.run(APPLY, version({ app: "a", tier: "a" }));
    await by({ selector: { hash: "abc" } });
    await side.run(APPLY, version({ app: "a", tier: "a" }));
    await by({ externalIPs: ["192.0.2.1", "192.0.2.2"] });
    await side.run(APPLY, version({ app: "b" }));
    await side.run(APPLY, version({ app: "b" }));
    expect((await get(target(side, "Service"))).spec.externalIPs).toHaveLength(1);
  });
  expect(live.spec.selector).toEqual({ app: "b", hash: "abc" });
});
