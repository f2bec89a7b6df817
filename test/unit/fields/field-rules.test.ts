import { expect, test } from "vitest";
import { checkRuleName, ruleMatcher } from "../../../src/core/fields/field-rules.js";
import { nearMisses, problemsWith } from "../../../src/core/fields/near-misses.js";
import { checkPath, parsePattern, rewriteByKey, valuesAt } from "../../../src/core/objects/pattern.js";
import { withhold } from "../../../src/core/objects/secrecy.js";

const resource = { plural: "configmaps", aliases: ["configmap", "cm"] };
const env = [
  { name: "DB_PASSWORD", value: "s1" },
  { name: "MODE", value: "X_PASSWORD" },
];
const object = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "app", namespace: "shop" },
  data: { "db.password": "s2", token: "s3", id: "open" },
  pods: [{ name: "web", env, args: ["--secret=s4", "-v"] }],
};

test.each([
  ["pods[*].env[*_PASSWORD].value", ["s1"]],
  ["pods[w*b].env[*PASS*].value", ["s1"]],
  ["pods.*.env.DB_PASSWORD.value", ["s1"]],
  ["data.db.password", ["s2"]],
  ["data.*.password", ["s2"]],
  ["data['db.password']", ["s2"]],
  ['.data.["db.password"]', ["s2"]],
  [String.raw`data.db\.password`, ["s2"]],
  ["$.data.token", ["s3"]],
  ["$['data'].*ok*", ["s3"]],
  ["pods[0].args[--secret=*]", ["--secret=s4"]],
  ["data.db", []],
  ["data.*_PASSWORD", []],
])("the path %s picks %j, and still does once that is emptied", (path, expected) => {
  checkPath(path);
  const patterns = [parsePattern(path)];
  expect(valuesAt(object, patterns)).toEqual(expected);
  const emptied = valuesAt(withhold(object, patterns), patterns);
  expect(emptied).toHaveLength(expected.length);
  expect(emptied.join()).not.toMatch(/s\d/);
});

test.each([
  ...[
    "env[?(@.name=='A')]",
    "env[name=A]",
    "env[0:2]",
    "env[-1]",
    "env[A,B]",
    "env[A|B]",
    "env['A]",
    "env[ A ]",
  ],
  ...[
    "/data/token",
    "data/token",
    "{.data.token}",
    "$..token",
    "**.token",
    "data.(a|b)",
    "data.'a'",
    "data.a ",
  ],
])("%j is another tool's syntax", (path) => {
  expect(() => checkPath(path)).toThrow("is not a field path");
});

test.each([
  ...["cm", "configmaps", "ConfigMap.core", "Config*"].map((kind) => [{ kind }, 1]),
  [{ name: "ap*", namespace: "*op" }, 1],
  [{ kind: "cm.apps" }, 0],
  [{ name: "ap" }, 0],
])("a rule with %j applies %i times", (rule, count) => {
  const ref = { group: "", kind: "ConfigMap", ...object.metadata };
  expect(ruleMatcher([{ path: "data", ...rule }])(ref, resource)).toHaveLength(count);
});

const slips = (rules, ...others) => {
  const candidates = [object, ...others].map((each) => ({ object: each, resource }));
  const found = nearMisses(rules, rules, candidates, (kind) => ["ConfigMap", "ConfigMop"].includes(kind));
  return problemsWith(found).map(({ message }) => /nearly matches (\S+)/.exec(message)[1]);
};

test.each([
  [{ path: "data.TOKEN" }, "data.token"],
  [{ path: "data.tokne" }, "data.token"],
  [{ path: "dta.tokens" }, "data.token"],
  [{ path: "data.db_pasword" }, 'data["db.password"]'],
  [{ path: "pods[*].env[*_pasword]" }, "pods[web].env[DB_PASSWORD]"],
  [{ path: "pods.env[DB_PASSWORD]" }, "pods[web].env[DB_PASSWORD]"],
  [{ path: "pods[*].args[--secert=*]" }, "pods[web].args[0]"],
  [{ path: "env[*_PASSWORD]" }, "pods[web].env[DB_PASSWORD]"],
  [{ path: "*password*" }, 'data["db.password"]'],
  [{ path: "data.token", kind: "ConfgMap" }, "data.token"],
  [{ path: "data.token", name: "App" }, "data.token"],
])("the mask %j narrowly misses %s", (rule, path) => {
  expect(slips([rule])).toEqual([path]);
});

const podSpec = { containers: [{ name: "web", env }], initContainers: [{ name: "init", env }] };
const workload = (kind, spec) => ({ apiVersion: "v1", kind, metadata: object.metadata, spec });
const deployment = workload("Deployment", { template: { spec: podSpec } });

test.each([
  workload("Pod", podSpec),
  deployment,
  workload("CronJob", { jobTemplate: { spec: deployment.spec } }),
])("a path that starts at env picks from each container of a $kind", (each) => {
  const rules = [{ path: "env[*_PASSWORD].value" }];
  const patterns = ruleMatcher(rules)({ group: "", kind: each.kind, ...each.metadata }, undefined);
  expect(valuesAt(each, patterns)).toEqual(["s1", "s1"]);
  expect(slips(rules, each)).toEqual([]);
  expect(slips([{ path: "env[db_password]", kind: each.kind }], each)).toHaveLength(1);
});

test("a mask that lacks its first steps is a slip, unless it is meant from the top", () => {
  expect(slips([{ path: "spec.containers[*].env[DB_*]" }], deployment)).toEqual([
    "spec.template.spec.containers[web].env[DB_PASSWORD]",
  ]);
  const holder = workload("ExternalSecret", { data: { key: "name" } });
  for (const path of ["$.spec.containers[*].env[DB_*]", "data.key"])
    expect(slips([{ path }], deployment, holder)).toEqual([]);
});

test("a rule's kind or name with a slash, which nothing can match, is refused", () => {
  for (const text of ["apps/v1/Deployment", "cm/app"]) expect(() => checkRuleName(text)).toThrow("slash");
  for (const text of ["Deployment.apps", "system:a*"]) checkRuleName(text);
});

test("a mask that is for other objects, matches elsewhere or misses a hidden field is no slip", () => {
  for (const path of ["data.pw", "data.apiKey", "pods[*].env[*_KEY]", "spec.token"])
    expect(slips([{ path }])).toEqual([]);
  for (const rule of [{ name: "api" }, { kind: "ConfigMop" }, { kind: "Widget" }])
    expect(slips([{ path: "data.token", ...rule }])).toEqual([]);
  expect(slips([{ path: "data.tokens" }], { ...object, data: { tokens: "x" } })).toEqual([]);
  expect(slips([{ path: "data.tokens" }, { path: "data.token" }])).toEqual([]);
});

test.each([
  ["http", [80]],
  ["h*", [80]],
  ["81", [81]],
  ["81/TCP", [81]],
  ["1", [81]],
  ["TCP", []],
  ["other", []],
])("ignore takes [%s] for the ports %j", (step, expected) => {
  const ports = [
    { name: "http", port: 80, protocol: "TCP" },
    { name: "admin", port: 81, protocol: "TCP", appProtocol: "http", note: "other" },
  ];
  const fieldsV1 = { "f:ports": { 'k:{"port":80,"protocol":"TCP"}': { ".": {} } } };
  const live = { ...object, metadata: { name: "a", managedFields: [{ manager: "m", fieldsV1 }] }, ports };
  const left = rewriteByKey(live, [["ports", step]], () => undefined, live).ports;
  expect(ports.filter((each) => !left.includes(each)).map(({ port }) => port)).toEqual(expected);
});
