import { expect, test } from "vitest";
import { eventually, get } from "../../support/cluster.js";
import { configMap, namesIn, object, sideFor, underBoth } from "./support.js";

test.concurrent("an object that is applied outside its ApplySet leaves it, as under kubectl", async () => {
  const [a, b] = [configMap("a"), configMap("b")];
  const [theirs, ours] = await underBoth(async ({ run }) => {
    await run("apply -n NS --applyset s --prune", [a, b]);
    await run("apply -n NS", [b]);
    await run("apply -n NS --applyset s --prune", [a]);
  });
  expect(ours.seen).toEqual(theirs.seen);
  expect(await namesIn(ours.side.namespace)).toEqual(["a", "b"]);
});

test.concurrent.each(["--server-side", "--server-side=false"])(
  "apply %s adds to a stack's member",
  async (flag) => {
    const { run, namespace } = await sideFor("trueup");
    await run("set --stack NS/s --yes", [configMap("a", { a: "1", b: "2" })]);
    expect((await run(`apply -n NS ${flag}`, [configMap("a", { c: "3" })])).code).toBe(0);
    expect((await get({ kind: "ConfigMap", namespace, name: "a" })).data).toEqual({ a: "1", b: "2", c: "3" });
    await run("merge --stack NS/s --yes", [configMap("a", { a: "1", c: "3" })]);
    expect((await get({ kind: "ConfigMap", namespace, name: "a" })).data).toEqual({ a: "1", c: "3" });
  },
);

test.concurrent("a finished Job is not run again without --force, as under kubectl", async () => {
  const job = (image) => {
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image }] } };
    return object("batch/v1", "Job", "once", { spec: { completions: 0, template } });
  };
  const [theirs, ours] = await underBoth(async ({ run, namespace }) => {
    await run("apply -n NS", [job("one")]);
    await eventually(async () =>
      Boolean((await get({ kind: "Job", namespace, name: "once" })).status.completionTime),
    );
    await run("apply -n NS", [job("two")]);
  });
  expect(ours.seen).toEqual(theirs.seen);
  expect(ours.seen.runs.map(({ code }) => code)).toEqual([0, 1]);
});
