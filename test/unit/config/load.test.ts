import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { chooseTargets } from "../../../src/config/choose.js";
import { parseDuration } from "../../../src/config/duration.js";
import { findConfig } from "../../../src/config/find.js";
import { parseConfig } from "../../../src/config/load.js";
import { files } from "../../support/files.js";

const version1 = readFileSync(new URL("../../fixtures/formats/config-v1.yaml", import.meta.url), "utf8");
const parse = (text, encoding = "utf8") =>
  parseConfig(Buffer.from(text, encoding), "trueup.yaml", "/repo").config;
const withTarget = (lines) =>
  `version: 1\ntargets:\n  web:\n    stack: a/b\n    sources:\n      - k8s\n${lines}\n`;

test("a file of format version 1 is read in full", () => {
  const { parallel, targets } = parse(version1);
  expect(parallel).toBe(2);
  expect(targets).toEqual([
    {
      name: "staging",
      stack: "shop/web",
      sources: [{ path: "k8s" }],
      context: "staging",
      wait: true,
      timeout: 600_000,
    },
    {
      ...{ name: "prod", stack: "web", namespace: "shop", context: "prod", wave: 1, mode: "merge" },
      ...{ recursive: true, selector: "tier=web", prune: false, maxDeletes: 3, forceConflicts: true },
      ...{ exact: true, wait: false, timeout: 600_000, lockTimeout: 90_000, concurrency: 8 },
      kubeconfig: resolve("/repo/access/prod.yaml"),
      cluster: "0b6c1b0e-6a53-4b5e-9d55-3f3a1c1f7a10",
      allow: ["recreate", "data-loss=PersistentVolumeClaim/cache"],
      ignore: [{ path: "spec.replicas", kind: "Deployment.apps", namespace: "shop", name: "web" }],
      mask: [{ path: "spec.template.spec.containers[*].env[TOKEN]" }],
      managers: { people: ["deploy-script"], controllers: ["mesh-*"] },
      sources: [
        { path: "base" },
        { git: "https://example.com/platform.git", path: "crds", ref: "v2" },
        { path: "extra", recursive: false },
        { url: "https://example.com/operator.yaml" },
        { git: "https://example.com/shop.git", ref: "main", path: "k8s", recursive: true },
        { kustomize: "overlays/prod" },
        {
          ...{ helm: "redis", release: "cache", namespace: "shop", repo: "https://charts.example.com" },
          ...{ version: "1.2", values: ["redis.yaml"], set: { auth: { enabled: false } }, hooks: "skip" },
        },
      ],
    },
  ]);
});

test("a BOM, CRLF, UTF-16 and a leading separator change nothing", () => {
  const saved = `\ufeff---\n${version1}`.replaceAll("\n", "\r\n");
  expect(parse(saved)).toEqual(parse(version1));
  expect(parse(saved, "utf16le")).toEqual(parse(version1));
});

test.each([
  ["    contxt: prod", ':7: targets.web.contxt is not a known key. Did you mean "context"?'],
  ["    max-deletes: 3", 'Did you mean "maxDeletes"?'],
  ["    banana: 3", "Choose from: stack, sources,"],
  ["paralel: 3", ':7: paralel is not a known key. Did you mean "parallel"?'],
  [
    "      - kustomise: a",
    ':7: targets.web.sources[1].kustomise is not a known key. Did you mean "kustomize"?',
  ],
  [
    "      - helm: a\n        release: r\n        vaules: []",
    ':9: targets.web.sources[1].vaules is not a known key. Did you mean "values"?',
  ],
  ["      - helm: a", ":7: targets.web.sources[1].release is missing"],
  ["      - git: a\n        ref: 1.10", ":8: targets.web.sources[1].ref must be text; put it in quotes"],
  ["      - '-'", "standard input is for -f only"],
  ["      - ''", "must not be empty"],
  ["      -", "must be text, or a map with one of git, path"],
  ["    mode: apply", ":7: targets.web.mode must be set or merge"],
  ["    context:", ":7: targets.web.context must be text"],
  ["    prune: never", "must be true or false"],
  ["    maxDeletes: -1", "must be at least 0"],
  ["    timeout: soon", '"soon" is not a duration'],
  ["    allow: [dataloss]", '"dataloss" is not a guard'],
  ["    selector: a in b", "invalid label selector"],
  ["    readiness: [{kind: W, ready: Running}]", "write condition=TYPE[=STATUS] or jsonpath="],
  ["    readiness: [{kind: W}]", "needs ready or failed"],
  [
    "    readiness: [{kind: W, ready: condition=A}, {kind: w, failed: condition=B}]",
    "two rules for one kind",
  ],
  ["    mask: [{path: a..b}]", "is not a field path"],
  ["  2024: {stack: c, sources: [d]}", "is not a target name"],
  ["  other: {sources: [d]}", ":7: targets.other needs a stack"],
  ["  other: {stack: Shop, sources: [d]}", "is not a stack name"],
  ["  web: {}", "trueup.yaml:7"],
  ["---\nversion: 1", "a second document"],
])("%j is refused with its cause", (lines, message) => {
  expect(() => parse(withTarget(lines))).toThrow(message);
});

test.each([
  ["```yaml\nversion: 1\ntargets: {}\n```\n", ":1: this is a Markdown code fence"],
  ["version:\u00a0 1\ntargets:\n  web: {}\n", ":1: a no-break space"],
  ['version: "1"\n', ":1: version must be a number; remove the quotes"],
])("the pasted config %j is refused with its cause", (text, message) => {
  expect(() => parse(text)).toThrow(message);
});

test("all problems are reported together, in the file's order", () => {
  expect(() => parse(withTarget("    wiat: true\n    mode: x"))).toThrow(/:7: .*wiat.*\n.*:8: .*mode/);
});

test("the version is needed, and a newer one asks for an upgrade and nothing else", () => {
  for (const text of ["", "# nothing\n", "targets: {}", "[]"])
    expect(() => parse(text)).toThrow('"version: 1"');
  expect(() => parse("version: 2\nfleets: {}")).toThrow(
    /^trueup.yaml:1: version 2 is newer.*upgrade trueup$/,
  );
  expect(() => parse("version: 1\ntargets: {}")).toThrow("must hold a target");
});

test("the nearest config above the working folder is found", () => {
  const root = files({ "trueup.yaml": "", "a/trueup.yml": "", "a/b/c/x": "", "d/x": "" });
  expect(findConfig(join(root, "a/b/c"))).toBe(join(root, "a/trueup.yml"));
  expect(findConfig(join(root, "d"))).toBe(join(root, "trueup.yaml"));
  expect(() => findConfig(files({ "trueup.yml": "" }, root))).toThrow("remove one");
});

test("of several targets, --stack and --context pick and never redirect", () => {
  const config = parse(`
version: 1
defaults: { sources: [k8s] }
targets:
  web-eu: { stack: shop/web, context: eu }
  web-us: { stack: shop/web, context: us }
  db-eu: { stack: db, namespace: data, context: eu }
`);
  const chosen = (names, flags = {}) => chooseTargets(config, names, flags).map(({ name }) => name);
  expect(chosen(["db-eu", "web-eu", "db-eu"])).toEqual(["web-eu", "db-eu"]);
  expect(chosen([], { stack: "web" })).toEqual(["web-eu", "web-us"]);
  expect(chosen([], { stack: "data/db" })).toEqual(["db-eu"]);
  expect(chosen([], { stack: "other/db" })).toEqual([]);
  expect(chosen([], { context: "eu" })).toEqual(["web-eu", "db-eu"]);
  expect(chosen(["web-us"], { context: "lab", stack: "x" })).toEqual(["web-us"]);
  expect(() => chosen([], { context: "lab" })).toThrow("one target at a time");
  expect(() => chosen(["web-eu", "web-us"], { context: "eu" })).toThrow("one target at a time");
  expect(() => chosen(["wbe-us"])).toThrow('Did you mean "web-us"?');
});

test("no flag sends targets of different clusters to one", () => {
  const config = parse(`
version: 1
defaults: { sources: [k8s] }
targets:
  dev: { stack: shop/dev }
  prod: { stack: live/prod, context: prod, kubeconfig: prod.yaml }
`);
  expect(chooseTargets(config, [], { context: "prod" }).map(({ name }) => name)).toEqual(["prod"]);
  expect(() => chooseTargets(config, [], { context: "" })).toThrow("--context is empty");
  for (const flag of ["context", "kubeconfig", "cluster", "server", "namespace"])
    expect(() => chooseTargets(config, [], { [flag]: "other" })).toThrow("one target");
});

test("durations are read as Go writes them", () => {
  expect(["0", "30", "250ms", "1.5s", "1h30m"].map(parseDuration)).toEqual([0, 30_000, 250, 1500, 5_400_000]);
  for (const text of ["", "-1s", "5 m", "1d", "m", "5m3", "999h"])
    expect(() => parseDuration(text)).toThrow("not a duration");
});
