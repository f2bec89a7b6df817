import { expect, test } from "vitest";
import { trueup } from "../support/cli.js";
import { get, remove } from "../support/cluster.js";
import { startProxy } from "../support/proxy.js";
import { configMap, Site } from "./safety/support.js";

test("deleting a stack whose members are gone needs consent, since its history goes", async () => {
  const site = await Site.fresh();
  await site.run([configMap("a")]);
  await remove(site.at("a"));
  const args = ["delete", "--stack", site.stack];
  expect(await trueup(args)).toMatchObject({
    code: 3,
    stdout: expect.stringContaining("record and history are to be deleted"),
    stderr: expect.stringContaining("add --yes"),
  });
  expect(await get(site.record)).toBeDefined();
  expect(await trueup([...args, "--yes"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Done"),
  });
  expect(await site.secrets()).toEqual([]);
  expect(await trueup(args)).toMatchObject({ code: 0, stdout: expect.stringContaining("nothing to do") });
});

test("a run that another beats to the lock shows the plan that it carries out instead", async () => {
  const site = await Site.fresh();
  await site.run([configMap("a")]);
  let rival: Promise<unknown> | undefined;
  const as = await startProxy(async ({ write }) => {
    if (write) rival ??= site.run([configMap("a"), configMap("b")]);
    await rival;
  });
  const { code, stdout } = await trueup(site.args([configMap("a", "2")], "--lock-timeout", "1m"), { as });
  const [first, again] = stdout.split("The stack changed while this run waited for its lock.\n");
  expect(first).toMatch(/\n1 to update\.\n$/);
  expect(again).toMatch(/- ConfigMap \S+\/b .*1 to update, 1 to delete\.\nDone: 1 updated, 1 deleted\./s);
  expect([code, await site.values()]).toEqual([0, { a: "2" }]);
});
