import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { expect, test } from "vitest";
import { files } from "../../support/files.js";
import { configMap, places, problem, problems, read } from "./support.js";

const tree = () =>
  files({
    "k8s/b.YML": configMap("b"),
    "k8s/a.json": { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } },
    "k8s/README.md": "# not read",
    "k8s/trueup.yaml": "version: 1",
    "k8s/app/deep/c.yaml": configMap("c"),
    "k8s/.git/x.json": "{}",
    "other.txt": configMap("d"),
  });

test("a folder gives its manifests by name, and its subfolders only when recursive", async () => {
  const cwd = tree();
  expect(await places(read(["k8s"], cwd))).toEqual(["a k8s/a.json:1", "b k8s/b.YML:1"]);
  const all = ["a k8s/a.json:1", "c k8s/app/deep/c.yaml:1", "b k8s/b.YML:1"];
  expect(await places(read(["k8s"], cwd, { recursive: true }))).toEqual(all);
  expect(await places(read([{ path: "k8s", recursive: true }], cwd, { recursive: false }))).toEqual(all);
});

test("a run that prunes must say whether subfolders with manifests count", async () => {
  const cwd = tree();
  expect(await problem(read(["k8s"], cwd, { pruning: true }))).toMatch(
    /k8s\/app\/deep\/c.yaml .* -R .* --recursive=false/,
  );
  expect(await places(read(["k8s"], cwd, { pruning: true, recursive: false }))).toHaveLength(2);
  const nearMiss = files({ "a.yaml": configMap("a"), "docs/a.md": "", ".git/a.json": "" });
  expect(await places(read(["."], nearMiss, { pruning: true }))).toHaveLength(1);
});

test("a run that does not prune warns of a subfolder that it leaves out", async () => {
  const warnings = async (options) =>
    (await read(["k8s/app"], tree(), options)).warnings
      .map(({ message }) => message)
      .filter((text) => text.includes("subfolder"));
  expect(await warnings()).toEqual([expect.stringMatching(/deep\/c.yaml .* add -R/)]);
  expect(await warnings({ recursive: false })).toEqual([]);
});

test("a subfolder that another source reads needs no flag", async () => {
  expect(await places(read(["k8s", "k8s/app/deep"], tree(), { pruning: true }))).toHaveLength(3);
});

test("what is given twice is read once, and a named file may have any extension", async () => {
  const cwd = tree();
  symlinkSync("b.YML", join(cwd, "k8s/link.yaml"));
  const stdin = Readable.from([Buffer.from(configMap("e"))]);
  const found = await places(read(["k8s", "./k8s/a.json", "other.txt", "-", "-"], cwd, { stdin }));
  expect(found).toEqual(["a k8s/a.json:1", "b k8s/b.YML:1", "d other.txt:1", "e stdin:1"]);
});

test("a pattern is expanded, unless a file has that name", async () => {
  const cwd = files({
    "x/a1.yaml": configMap("a"),
    "y/a2.yaml": configMap("b"),
    "y/a3.yaml": configMap("c"),
    "[z].yaml": configMap("d"),
  });
  expect(await places(read(["*/?[1-2].yaml", "[z].yaml"], cwd))).toEqual([
    "a x/a1.yaml:1",
    "b y/a2.yaml:1",
    "d [z].yaml:1",
  ]);
  expect(await problem(read(["*.json"], cwd))).toBe("cannot read *.json: no such file or folder");
});

test("links to folders are not followed, and one that leads elsewhere is warned of", async () => {
  const cwd = files({ "k8s/a.yaml": configMap("a"), "else/b.yaml": configMap("b") });
  symlinkSync(".", join(cwd, "k8s/self"));
  symlinkSync("../else", join(cwd, "k8s/more"));
  const { manifests, warnings } = await read(["k8s"], cwd, { recursive: true });
  expect(manifests).toHaveLength(1);
  expect(warnings).toEqual([{ message: expect.stringContaining("k8s/more links to a folder") }]);
});

test("an empty file, or a folder without manifests, is warned of", async () => {
  const { warnings } = await read(["."], files({ "a.yaml": "\n", "b.yaml": "# switched off" }));
  expect(warnings).toEqual([{ message: expect.stringContaining("a.yaml is empty") }]);
  expect((await read(["."], files())).warnings).toEqual([
    { message: ". holds no .yaml, .yml or .json file" },
  ]);
});

test("the problems of all sources come together, and strays are called what they are", async () => {
  const cwd = files({
    "k/Chart.yaml": "apiVersion: v2\nname: a\n",
    "k/flux/kustomization.yaml":
      "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}",
    "k/kustomization.yaml": "resources: [a.yaml]",
    "k/values-prod.yaml": "replicas: 2",
    "trueup.yaml": "version: 1",
  });
  symlinkSync("nowhere", join(cwd, "k/dangling.yaml"));
  symlinkSync("loop.yaml", join(cwd, "k/loop.yaml"));
  expect(await problems(read(["missing", "", "k", "trueup.yaml"], cwd, { recursive: true }))).toEqual(
    [
      "cannot read missing: no such file or folder",
      "path is empty",
      "k/Chart.yaml:1: this describes a Helm chart",
      "cannot read k/dangling.yaml: no such file",
      "k/kustomization.yaml:1: this is a kustomization",
      "cannot read k/loop.yaml: its symbolic links form a loop",
      "k/values-prod.yaml:1: this looks like a Helm values file",
      "trueup.yaml:1: this is trueup's config",
    ].map((text) => expect.stringContaining(text)),
  );
});

test("an interrupt ends the wait for a silent pipe", async () => {
  const reading = read(["-"], "/", { stdin: new PassThrough(), signal: AbortSignal.timeout(10) });
  await expect(reading).rejects.toMatchObject({ code: "interrupted" });
});
