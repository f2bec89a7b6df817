import { expect, test } from "vitest";
import { parseConfig } from "../../../src/config/load.js";
import { mayHaveStack } from "../../../src/config/target.js";
import { placed, resolveVariables } from "../../../src/config/variables.js";
import { readManifests } from "../../../src/index.js";
import { parseImageRule } from "../../../src/manifests/substitute/images.js";
import { succeed } from "../../../tools/run.js";
import { files } from "../../support/files.js";
import { isolated } from "../../support/programs.js";
import { CANARY, configMap, problem, problems } from "./support.js";

const ref = (name) => `\${${name}}`;
const DIGEST = `sha256:${"a".repeat(64)}`;
const read = (content, options, sources = ["a.yaml"]) =>
  readManifests(sources, { cwd: files({ "a.yaml": content }), env: isolated().env, ...options });
const objects = async (...args) => (await read(...args)).manifests.map(({ object }) => object);
const object = (kind, rest, name = "a") => ({ apiVersion: "v1", kind, metadata: { name }, ...rest });

test("only declared names are replaced, once, and a value adds no YAML", async () => {
  const data = {
    tag: ref("TAG"),
    script: `echo ${ref("x")} $${ref("x")} $${ref("TAG")} $TAG`,
    nested: ref("NESTED"),
    [ref("TAG")]: "key",
  };
  const variables = { TAG: "1.10", NESTED: `$& ${ref("TAG")}\n---\nkind: Role` };
  expect(await objects(object("ConfigMap", { data }), { variables })).toEqual([
    object("ConfigMap", {
      data: {
        ...data,
        tag: "1.10",
        script: `echo ${ref("x")} $${ref("x")} ${ref("TAG")} $TAG`,
        nested: variables.NESTED,
      },
    }),
  ]);
  expect(await objects(object("ConfigMap", { data }), {})).toEqual([object("ConfigMap", { data })]);
});

test("a lone reference has its variable's type, except where the API takes only text", async () => {
  const shape = (typed, text, flag) =>
    object("Deployment", {
      spec: {
        replicas: typed,
        paused: flag,
        template: {
          metadata: { labels: { n: text } },
          spec: { containers: [{ args: [text, `-n=${text}`], env: [{ name: "N", value: text }] }] },
        },
      },
    });
  const found = await objects(
    [shape(ref("N"), ref("N"), ref("B")), object("ConfigMap", { data: { n: ref("N") } })],
    { variables: { N: 3, B: false } },
  );
  expect(found).toEqual([shape(3, "3", false), object("ConfigMap", { data: { n: "3" } })]);
});

test("a reference is replaced within a Secret's base64, and as its whole encoded value", async () => {
  const data = { url: btoa(`db://${ref("P")}@x`), raw: ref("E"), binary: "//4=" };
  const [secret] = await objects(object("Secret", { data }), { variables: { P: "pw", E: "aGk=" } });
  expect(secret.data).toEqual({ url: btoa("db://pw@x"), raw: "aGk=", binary: "//4=" });
});

test("a value cannot make a name that leads elsewhere, and a sensitive one is in no name", async () => {
  const named = configMap(`a-${ref("X")}`);
  expect(await problem(read(named, { variables: { X: "../b" } }))).toMatch(/^a.yaml:1: metadata.name cannot/);
  const variables = { X: { value: CANARY, sensitive: true } };
  expect(await problem(read(named, { variables }))).toBe(
    "a.yaml:1: X is sensitive, so it cannot stand in metadata.name, which every plan shows",
  );
  expect(await problem(read("", { variables }, [{ git: "nowhere", ref: ref("X") }]))).toBe(
    "X is sensitive, so it cannot stand in a source's ref, which is shown",
  );
  expect(await problem(read(configMap("a"), { variables }))).toBe("nothing uses the variable X");
});

test("an object names the fields that got a sensitive value, in paths that do not hold it", async () => {
  const container = { name: "web", args: ["-v", ref("S")], env: [{ name: "T", value: `x${ref("S")}` }] };
  const spec = { containers: [container], rules: [{ host: ref("S") }], routes: [{ to: { url: ref("S") } }] };
  const { manifests } = await read(
    [object("Pod", { spec }), object("Secret", { stringData: { a: ref("S") } })],
    {
      variables: { S: { value: "7", sensitive: true } },
    },
  );
  expect(
    manifests.map(({ object }) => object.metadata.annotations?.["trueup/sensitive-fields"].split("\n")),
  ).toEqual([
    ["spec.containers[web].args", "spec.containers[web].env[T].value", "spec.routes[*].to.url", "spec.rules"],
    undefined,
  ]);
  expect(manifests[1].sensitiveValues).toEqual(["7"]);
});

test("an image is set wherever a container uses its repository, and nowhere else", async () => {
  const pod = (web, init, other, volume) => ({
    initContainers: [{ image: init }],
    containers: [web, other, "example.com:5000/web-ui:1", "example.com/web:1"].map((image) => ({ image })),
    volumes: [{ image: { reference: volume } }],
  });
  const all = (spec) => [
    object("CronJob", { spec: { jobTemplate: { spec: { template: { spec } } } } }),
    object("Rollout", { spec: { template: { spec } } }),
    object("ConfigMap", { data: { image: "nginx:1" } }),
  ];
  const before = pod(`example.com:5000/web:1@${DIGEST}`, "docker.io/library/nginx", "tool:1", "nginx:1");
  const images = ["example.com:5000/web:1.10", `nginx@${DIGEST}`, "tool=example.com/tool:2"];
  expect(await objects(all(before), { images })).toEqual(
    all(pod("example.com:5000/web:1.10", `nginx@${DIGEST}`, "example.com/tool:2", `nginx@${DIGEST}`)),
  );
  expect(await problem(read(all(before), { images: ["web:2"] }))).toMatch(/^the image web:2 matches nothing/);
  expect(await problem(read(all(before), { images: ["tool:2", "docker.io/tool:3"] }))).toMatch(/give one$/);
});

test.each(["web", "web:", "host:5000/web", "web@", "web@sha256:", "a:1=b:2", "a=b", "=b:1", "web:1 "])(
  "the image %j is refused",
  (text) => expect(() => parseImageRule(text)).toThrow("sets no image"),
);

test("a value comes from the flag, the environment or the default, and has the default's type", () => {
  const declared = {
    A: {},
    B: { default: 1 },
    C: { default: true },
    D: { default: "d" },
    E: {},
    F: {},
    G: { default: 1 },
  };
  const env = { TRUEUP_VAR_A: "env", TRUEUP_VAR_B: "1.10", TRUEUP_VAR_C: "False", TRUEUP_VAR_E: "" };
  const { variables, faults } = resolveVariables(
    declared,
    new Map(Object.entries({ A: "1.10", G: CANARY })),
    env,
  );
  expect([...variables].map(([name, { text, value }]) => [name, text, value])).toEqual([
    ["A", "1.10", "1.10"],
    ["B", "1.10", 1.1],
    ["C", "False", false],
    ["D", "d", "d"],
  ]);
  expect([...faults.values()]).toEqual([
    "the variable E is empty; give --var E=VALUE, or set TRUEUP_VAR_E",
    "the variable F is required; give --var F=VALUE, or set TRUEUP_VAR_F",
    "the variable G must be a number, as its default is",
  ]);
});

const config = (...lines) =>
  parseConfig(
    Buffer.from(`version: 1\ntargets:\n  t:\n    ${["sources: [k8s]", ...lines].join("\n    ")}\n`),
    "c",
    "/",
  );

test.each([
  [[`stack: pr-${ref("PR")}/web`], "c:5: targets.t.stack uses PR, which is not among the target's variables"],
  [[`stack: a-${ref("S")}`, "variables: {S: {sensitive: true}}"], "cannot use the sensitive S"],
  [
    ["stack: a", "variables: {V: {default: 1.10}}"],
    "c:6: targets.t.variables.V.default would be the number 1.1",
  ],
  [["stack: a", "variables: {V: {default: [1]}}"], "default must be text, a number, true or false"],
  [
    ["stack: a", "variables: {V: {default: 1, sensitive: true}}"],
    "must be text, as the variable is sensitive",
  ],
  [["stack: a", "variables: {a-b: {}}"], "is not a variable's name"],
  [["stack: a", "images: [web]"], "sets no image"],
])("the target %j is refused", (lines, message) => expect(() => config(...lines)).toThrow(message));

test("a variable cannot move a stack to another namespace, or empty the target's", () => {
  const variables = "variables: {PR: {}, N: {default: 0.5} , NS: {default: a}} # 1.10";
  const [target] = config(`stack: web-${ref("PR")}`, `namespace: ${ref("NS")}`, variables).config.targets;
  const given = (values) => placed(target, new Map(Object.entries(values)), {});
  expect(given({ PR: "44" })).toMatchObject({ stack: "web-44", namespace: "a" });
  expect(() => given({ PR: "a/b" })).toThrow("cannot hold a /");
  expect(() => given({ PR: "1", NS: "" })).toThrow("the namespace of target t is empty");
});

test("a target with variables pins the stacks that it can have, and no others", () => {
  const [target] = config(`stack: pr-${ref("PR")}/web.app`, "variables: {PR: {}}").config.targets;
  const stacks = ["pr-44/web.app", "web.app", "shop/web.app", "pr-44/web-app"];
  expect(stacks.map((stack) => mayHaveStack(target, stack))).toEqual([true, true, false, false]);
});

test("a git source's ref can be a variable", async () => {
  const cwd = files({ "a.yaml": configMap("tagged") });
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  for (const args of [["init"], ["add", "."], ["commit", "-m", "a"], ["tag", "v1.10"]])
    await succeed("git", [...identity, ...args], isolated({ cwd }));
  const [found] = await objects("", { variables: { V: "1.10" } }, [{ git: cwd, ref: `v${ref("V")}` }]);
  expect(found.metadata.name).toBe("tagged");
});

test("a generator runs only when enabled, without a shell, and must print objects", async () => {
  const run = (exec, enableExec = true) => read(configMap("a"), { enableExec }, [{ exec }]);
  expect(await problem(run(["cat", "a.yaml"], false))).toContain("--enable-exec");
  expect((await run(["cat", "a.yaml"])).manifests[0].source).toEqual({ file: "cat (output)", line: 1 });
  const list = [object("ConfigMap", { data: { a: "$HOME; *" } }), object("ConfigMap", {}, "b")];
  expect((await run(["echo", JSON.stringify(list)])).manifests.map((each) => each.object)).toEqual(list);
  const failures = [
    ["sh", "-c", `cat a.yaml; echo ${CANARY} >&2; exit 4`],
    ["true"],
    ["echo", "[]"],
    ["cat a.yaml"],
  ];
  expect(
    await problems(
      read(
        configMap("a"),
        { enableExec: true },
        failures.map((exec) => ({ exec })),
      ),
    ),
  ).toEqual([
    "sh failed with exit code 4. Its message may hold Secret values; to see it, run it yourself",
    "true printed no object; a generator that gives nothing has failed",
    "echo printed no object; a generator that gives nothing has failed",
    "cannot run cat a.yaml: there is no such program; there is no shell, so make each argument an item of the list",
  ]);
});
