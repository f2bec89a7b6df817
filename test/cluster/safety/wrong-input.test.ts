// Input that is not what the user meant must not prune.
import { renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { connect, plan, readManifests } from "../../../src/index.js";
import { caseFile, files, trueup } from "../../support/cli.js";
import { freshNamespace, get, plane } from "../../support/cluster.js";
import { blocks, configMap, reasons, Site } from "./support.js";

const [a, b, c] = ["a", "b", "c"].map((name) => configMap(name));

async function siteWith(objects, options = {}) {
  const site = await Site.fresh();
  await site.run(objects, options);
  return site;
}

describe.concurrent("an empty source", () => {
  test("blocks every delete, until it is allowed", async () => {
    const site = await siteWith([a, b, c]);
    const cwd = files({ "a.yaml": a, "none.yaml": "" });
    const args = [
      "set",
      "-f",
      "a.yaml",
      "-f",
      "-",
      "-f",
      "none.yaml",
      "--stack",
      site.stack,
      "-y",
      "-o",
      "json",
    ];
    const { code, json } = await trueup(args, { cwd, stdin: "" });
    expect([code, ...blocks(json)]).toEqual([3, "empty b", "empty c"]);
    expect(reasons(json)).toContain("stdin, none.yaml are empty");
    expect(await site.values()).toEqual({ a: "1", b: "1", c: "1" });
    expect((await trueup([...args, "--allow", "empty"], { cwd, stdin: "" })).code).toBe(0);
    expect(await site.values()).toEqual({ a: "1" });
  });

  test("blocks a program's plan too, but not one without deletes, nor for a file of comments", async () => {
    const { stack } = await siteWith([a, b]);
    const cwd = files({ "a.yaml": a, "b.yaml": configMap("b", "2"), "none.yaml": "", "off.yaml": "# off\n" });
    const connection = await connect({ kubeconfig: plane().kubeconfig });
    const planOf = async (...sources) =>
      plan(connection, [...(await readManifests(sources, { cwd })).manifests, c], { stack });
    const plans = await Promise.all([
      planOf("a.yaml", "none.yaml"),
      planOf("a.yaml", "b.yaml", "none.yaml"),
      planOf("a.yaml", "off.yaml"),
    ]).finally(() => connection.close());
    expect(plans.map((each) => [each.summary.create, ...blocks(each)])).toEqual([[1, "empty b"], [1], [1]]);
  });
});

test.concurrent("a folder that is moved and linked keeps its objects, and apply leaves it out as kubectl does", async () => {
  const site = await siteWith([a, b]);
  const cwd = files({ "k8s/a.yaml": a, "k8s/db/b.yaml": configMap("b", "2") });
  renameSync(join(cwd, "k8s/db"), join(cwd, "db"));
  symlinkSync("../db", join(cwd, "k8s/db"));
  const set = ["set", "-f", "k8s", "--stack", site.stack, "-y"];
  const [refused, applied] = await Promise.all([
    trueup(set, { cwd }),
    trueup(["apply", "-Rf", "k8s", "-n", site.namespace, "--dry-run=client", "-o", "name"], { cwd }),
  ]);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("add -R") });
  expect(applied.stdout).toBe("configmap/a\n");
  expect(await trueup([...set, "-R"], { cwd })).toMatchObject({ code: 0, stderr: "" });
  expect(await site.values()).toEqual({ a: "1", b: "2" });
});

describe.concurrent("mass-delete in a small stack", () => {
  test("blocks files that share no object with the stack, whatever --max-deletes says", async () => {
    const kept = configMap("kept", "1", { annotations: { "trueup/keep": "true" } });
    const site = await siteWith([a, b, kept]);
    const planned = await site.plan([c], { maxDeletes: 10 });
    expect(blocks(planned)).toEqual(["mass-delete a", "mass-delete b"]);
    expect(reasons(planned)).toContain("none of the stack's 3 members would remain");
    expect(blocks(await site.plan([a, c]))).toEqual([]);
    await site.run([c], { allow: ["mass-delete"] });
    expect(await site.values()).toEqual({ c: "1", kept: "1" });
  });

  test("passes the renaming of a stack's only member", async () => {
    expect(blocks(await (await siteWith([a])).plan([b]))).toEqual([]);
  });

  test("blocks a delete that follows from another default namespace, and not a move that the file states", async () => {
    const [site, other] = await Promise.all([Site.fresh(), freshNamespace()]);
    const stays = configMap("stays", "1", { namespace: site.namespace });
    await site.run([a]);
    const inOther = configMap("a", "1", { namespace: other });
    const changed = `the default namespace has changed from ${site.namespace} to ${other}`;
    expect(reasons(await site.plan([a], { namespace: other }))).toBe(changed);
    // As a chart renders it.
    expect(reasons(await site.plan([inOther], { namespace: other }))).toBe(changed);
    expect(blocks(await site.run([inOther, stays]))).toEqual([]);
    expect(reasons(await site.plan([a, stays]))).toContain(`from ${other} to ${site.namespace}`);
    await site.run([a, inOther, stays]);
    expect(blocks(await site.plan([a, stays]))).toEqual([]);
  });
});

test.concurrent("a file that gives a key twice with one value is applied", async () => {
  const site = await Site.fresh();
  const args = ["set", "-f", caseFile("key-twice", "v1.yaml"), "--stack", site.stack, "-y"];
  expect(await trueup(args)).toMatchObject({ code: 0, stderr: "" });
  expect((await get(site.at("login", "Secret"))).type).toBe("example.com/login");
});
