// Changes that the server can judge only once an earlier write of the same run is made.

import { describe, expect, test } from "vitest";
import { patch, uniqueName } from "../../support/cluster.js";
import { execute } from "../../support/engine.js";
import { configMap, definition, object } from "./shapes.js";
import { MODES, newStack } from "./stack.js";

const limits = object("v1", "LimitRange", { spec: { limits: [{ type: "Pod", max: { cpu: "1" } }] } });
const BY_HAND = { manager: "kubectl-edit" };

/** Plans a LimitRange and a change to `data.x`, and runs that after `edit`. */
async function runAfter(edit, options) {
  const stack = await newStack(options);
  await stack.sync(configMap({ x: "1", z: "1" }));
  const made = await stack.plan([limits, configMap({ x: "2", z: "1" })]);
  expect(made.changes[1]).toMatchObject({ unverified: expect.any(String), fields: [{ path: "data.x" }] });
  await patch(stack.placed(configMap()), edit, BY_HAND);
  const error = await execute(made, { unattended: true }).then(
    () => undefined,
    ({ code }) => code,
  );
  return { error, data: (await stack.live(configMap())).data };
}

describe.concurrent("an unverified update", () => {
  test.each([
    ["set", "a changed field", { z: "hand" }, { x: "1", z: "hand" }],
    ["set", "a removed field", { z: null }, { x: "1" }],
    ["set", "an added field", { y: "hand" }, { x: "1", y: "hand", z: "1" }],
    ["merge", "the field that it changes", { x: "hand" }, { x: "hand", z: "1" }],
  ])("%s stops at an edit of %s", async (mode, _what, data, left) => {
    expect(await runAfter({ data }, { mode, forceConflicts: true })).toEqual({ error: "stale", data: left });
  });

  test("goes on after an edit that it leaves alone", async () => {
    expect(await runAfter({ data: { y: "hand" } }, { mode: "merge" })).toEqual({
      data: { x: "2", y: "hand", z: "1" },
    });
  });

  test.each(MODES)(
    "%s does what was shown, also at a new version, and stops at an edit there",
    async (mode) => {
      const stack = await newStack({ mode, forceConflicts: true });
      const group = `${uniqueName("unverified")}.example.com`;
      const version = (versions, spec) => [
        definition({ group, versions }),
        object(`${group}/${versions.at(-1)}`, "Widget", { spec }),
      ];
      const run = (made) => execute(made, { unattended: true });
      const [, widget] = version(["v1"]);
      await run(await stack.plan(version(["v1"], { size: 1, note: "a" })));

      const second = await stack.plan(version(["v1", "v2"], { size: 2, note: "a" }));
      await patch(
        stack.placed(widget),
        { metadata: { labels: { seen: "yes" } } },
        { manager: "some-operator" },
      );
      await run(second);
      expect((await stack.live(widget)).spec).toEqual({ size: 2, note: "a" });

      const third = await stack.plan(version(["v1", "v2", "v3"], { size: 3, note: "a" }));
      await patch(stack.placed(widget), { spec: { note: "hand" } }, BY_HAND);
      await expect(run(third)).rejects.toMatchObject({ code: "stale" });
      expect((await stack.live(widget)).spec).toEqual({ size: 2, note: "hand" });
    },
  );
});
