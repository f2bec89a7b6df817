import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { eventually, freshNamespace, kubectl, usePrivatePlane } from "../../support/cluster.js";
import { samples } from "./samples.js";
import { configMap } from "./shapes.js";
import { MODES, newStack } from "./stack.js";

usePrivatePlane();

const nameOf = ({ apiVersion, kind }) => `${apiVersion} ${kind}`;
const labelled = (object, labels) => ({ ...object, metadata: { ...object.metadata, labels } });

async function writableKinds() {
  const { stdout } = await kubectl(["api-resources", "--verbs=create,delete", "--no-headers"]);
  return stdout
    .trim()
    .split("\n")
    .map((line) => line.split(/\s+/))
    .map((cells) => `${cells.at(-3)} ${cells.at(-1)}`)
    .filter((name) => !name.includes("example.com"));
}

/** Controllers answer a new object with taints and annotations, which no plan can be held to. */
async function quiet(stack, objects) {
  const versions = async () =>
    (await Promise.all(objects.map(stack.live))).map((each) => each.metadata.resourceVersion);
  await eventually(async () => {
    const before = await versions();
    await sleep(300);
    expect(await versions()).toEqual(before);
  });
}

test.each(MODES)(
  "%s takes every writable built-in kind through create, no-op, change and prune",
  async (mode) => {
    const kinds = await writableKinds();
    const namespace = await freshNamespace();
    const stack = await newStack({ mode, namespace });
    const [first, second] = [1, 2].map((n) =>
      samples(n, namespace)
        .filter((each) => kinds.includes(nameOf(each)))
        .map((each) => labelled(each, { [`take${n}`]: "yes" })),
    );
    expect(first.map(nameOf).sort(), "a sample for each kind").toEqual(kinds.sort());

    expect((await stack.sync(first)).summary.create).toBe(kinds.length);
    await quiet(stack, first);
    expect((await stack.sync(first, { refresh: true })).summary.unchanged).toBe(kinds.length);

    const { changes } = await stack.sync(second);
    expect(changes.filter(({ action }) => action !== "update")).toEqual([]);
    expect(changes).toHaveLength(kinds.length);
    for (const live of await Promise.all(second.map(stack.live)))
      expect(
        Object.keys(live.metadata.labels).filter((key) => key.startsWith("take")),
        live.kind,
      ).toEqual(["take2"]);

    const rest = { ...configMap({}), metadata: { name: "rest" } };
    expect((await stack.sync(rest, { allow: ["mass-delete", "data-loss"] })).summary.delete).toBe(
      kinds.length,
    );
    expect((await Promise.all(second.map(stack.live))).filter(Boolean)).toEqual([]);
  },
);
