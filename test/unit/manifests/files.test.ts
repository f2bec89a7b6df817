import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { describe, expect, test } from "vitest";
import { succeed } from "../../../tools/run.js";
import { files } from "../../support/files.js";
import { isolated } from "../../support/programs.js";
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

test("a run that prunes refuses **, which would leave out the files at other depths", async () => {
  const cwd = files({ "k8s/a.yaml": configMap("a"), "k8s/db/b.yaml": configMap("b") });
  expect(await problem(read(["k8s/**/*.yaml"], cwd, { pruning: true }))).toContain("one level only");
  expect(await places(read(["k8s/*/*.yaml"], cwd, { pruning: true }))).toEqual(["b k8s/db/b.yaml:1"]);
  expect(await places(read(["k8s/**/*.yaml"], cwd))).toEqual(["b k8s/db/b.yaml:1"]);
});

describe("a link to a folder", () => {
  function linked(links) {
    const cwd = files({
      "k8s/a.yaml": configMap("a"),
      "k8s/z.yaml": configMap("z"),
      "else/db/b.yaml": configMap("b"),
      "else/db/deep/c.yaml": configMap("c"),
      "docs/a.md": "",
      "staging/s.yaml": configMap("s"),
    });
    for (const [name, target] of Object.entries(links)) symlinkSync(target, join(cwd, name));
    return cwd;
  }
  const pruning = true;

  test("is a subfolder: refused until -R is stated, and read in its place with it", async () => {
    const cwd = linked({ "k8s/db": "../else/db" });
    expect(await problem(read(["k8s"], cwd, { pruning }))).toMatch(/^k8s\/db\/b.yaml is in a subfolder/);
    expect((await read(["k8s"], cwd)).warnings[0].message).toMatch(/^k8s\/db\/b.yaml .* add -R/);
    expect(await places(read(["k8s"], cwd, { pruning, recursive: true }))).toEqual([
      "a k8s/a.yaml:1",
      "b k8s/db/b.yaml:1",
      "c k8s/db/deep/c.yaml:1",
      "z k8s/z.yaml:1",
    ]);
    expect(await places(read(["k8s"], cwd, { pruning, recursive: false }))).toHaveLength(2);
  });

  test("needs no flag if it holds no manifests, or another source reads them", async () => {
    const cwd = linked({ "k8s/docs": "../docs", "k8s/deep": "../else/db/deep", "k8s/NOTES.md": "gone" });
    expect(await places(read(["k8s", "else/db/deep"], cwd, { pruning }))).toHaveLength(3);
  });

  test("ends where it loops, reads nothing twice, and brings in no folder from above", async () => {
    const cwd = linked({
      "k8s/self": ".",
      "k8s/up": "..",
      "k8s/knot": "knot",
      "k8s/db": "../else/db",
      "k8s/twin": "../else/db/deep",
      "else/db/back": "../../k8s",
      "else/db/deep/again": "..",
    });
    const { manifests, warnings } = await read(["k8s"], cwd, { pruning, recursive: true });
    expect([manifests.map(({ object }) => object.metadata.name).join(""), warnings]).toEqual(["abcz", []]);
  });

  test("that leads nowhere stops a run that prunes", async () => {
    const cwd = linked({ "k8s/db": "../unmounted" });
    for (const recursive of [true, undefined])
      expect(await problem(read(["k8s"], cwd, { pruning, recursive }))).toMatch(
        /^k8s\/db is a link that leads nowhere/,
      );
    expect(await places(read(["k8s"], cwd, { pruning, recursive: false }))).toHaveLength(2);
    expect((await read(["k8s"], cwd, { recursive: true })).warnings).toHaveLength(1);
  });

  test("is followed within a git repository, and never out of it", async () => {
    const cwd = linked({ "k8s/db": "../else/db", "staging/out": files({ "x.yaml": configMap("x") }) });
    const git = (...args) =>
      succeed("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], isolated({ cwd }));
    for (const args of [["init"], ["add", "."], ["commit", "-m", "all"]]) await git(...args);
    const from = (path) => read([{ git: cwd, path, recursive: true }], cwd, { pruning });
    expect(await places(from("k8s"))).toHaveLength(4);
    expect(await problem(from("staging"))).toContain("staging/out leads out of the repository");
  });

  test("is left out with a warning where kubectl's behaviour is asked for", async () => {
    const options = { recursive: true, skipLinkedFolders: true };
    const { manifests, warnings } = await read(["k8s"], linked({ "k8s/db": "../else/db" }), options);
    expect(manifests).toHaveLength(2);
    expect(warnings).toEqual([{ message: expect.stringContaining("k8s/db links to a folder") }]);
  });
});

test("a source that gives no text is warned of and named on every manifest, and one of comments is neither", async () => {
  const cwd = files({
    "k8s/a.yaml": configMap("a"),
    "k8s/blank.yaml": "\uFEFF \r\n",
    "k8s/none.yaml": "",
    "k8s/off.yaml": "# switched off",
    "k8s/parts.yaml": "---\n",
    "out/.keep": "",
  });
  const { manifests, warnings } = await read(["k8s", "out", "-"], cwd, { stdin: Readable.from([]) });
  expect(manifests[0].emptySources).toEqual(["k8s/blank.yaml", "k8s/none.yaml", "out", "stdin"]);
  expect(warnings.map(({ message }) => message.split(";")[0])).toEqual([
    "k8s/blank.yaml is empty",
    "k8s/none.yaml is empty",
    "out holds no .yaml, .yml or .json file",
    "stdin is empty",
  ]);
  const parent = await read([".", "k8s"], files({ "k8s/a.yaml": configMap("a") }), { pruning: true });
  expect(parent.manifests[0].emptySources).toBeUndefined();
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
