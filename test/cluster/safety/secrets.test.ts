import { createHash, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { inspect } from "node:util";
import { expect, type TestContext, test } from "vitest";
import { listen } from "../../../tools/control-plane/loopback.js";
import { files, toYaml, trueup } from "../../support/cli.js";
import {
  adminUser,
  create,
  eventually,
  freshNamespace,
  get,
  kubeconfigFor,
  kubectl,
  type Loose,
  limitedUser,
  list,
  plane,
  remove,
  uniqueName,
} from "../../support/cluster.js";
import { configMap, failure, frozen, Site, secret, unpacked, workload } from "./support.js";

const SENSITIVE = { annotations: { "trueup/sensitive": "true" } };
const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

/** Makes values, and finds any of them in a text: raw, encoded or as a digest, whole or in part. */
function canaries() {
  const made: string[] = [];
  return {
    next: () => made[made.push(`cnry${randomBytes(8).toString("hex")}`) - 1] ?? "",
    expectNoneIn(text: string) {
      const spellings = made.flatMap((each) => [each, btoa(each), sha256(each), sha256(btoa(each))]);
      for (const spelling of spellings) expect(text).not.toContain(spelling.slice(0, 12));
    },
  };
}

/** Runs the command with -v, and checks all that it prints. */
function watched({ expectNoneIn }: ReturnType<typeof canaries>, cwd?: string) {
  return async (code: number, ...args: string[]): Promise<string> => {
    const result = await trueup([...args, "-v"], { cwd });
    const output = result.stdout + result.stderr;
    expectNoneIn(output);
    expect(result.code, output).toBe(code);
    return output;
  };
}

test.concurrent("Secrets, sensitive objects and masked fields show in no output, plan file, mark or index", async () => {
  const [site, far] = [await Site.fresh(), await freshNamespace()];
  const canary = canaries();
  const version = () => [
    secret("db", { password: canary.next() }, { namespace: site.namespace }),
    secret("far", { password: canary.next() }, { namespace: far }),
    configMap("private", canary.next(), { namespace: far, ...SENSITIVE }),
    workload(
      "Deployment",
      "web",
      { namespace: far },
      { replicas: 0 },
      { env: [{ name: "TOKEN", value: canary.next() }] },
    ),
  ];
  const mask = [{ path: "spec.template.spec.containers[*].env[TOKEN]" }];
  const config = { version: 1, targets: { web: { stack: site.stack, sources: ["all.yaml"], mask } } };
  const folder = files({ "all.yaml": version(), "trueup.yaml": config });
  const run = watched(canary, folder);
  // Client-side apply leaves a copy of each value in an annotation.
  const applyByHand = () => kubectl(["apply", "-f", "-"], { stdin: toYaml(version()) });
  await applyByHand();
  const overwrite = ["--allow", "data-loss"];

  const [text] = await Promise.all([
    run(0, "plan", ...overwrite),
    run(3, "plan", "-o", "markdown"),
    run(0, "plan", "-o", "json", "--out", "saved.plan", ...overwrite),
    run(0, "owners", "secret/db", "-n", site.namespace),
    run(0, "owners", "cm/private", "-n", far, "-o", "json"),
    run(0, "owners", "deploy/web", "-n", far),
  ]);
  expect(text).toMatch(/data\.password +changed \(hidden\)/);
  canary.expectNoneIn(readFileSync(join(folder, "saved.plan"), "utf8"));
  await run(0, "run", "saved.plan");
  await applyByHand();
  await Promise.all([
    run(2, "status", "--stack", site.stack, "--detailed-exitcode"),
    run(0, "status", "--stack", site.stack, "-o", "json"),
  ]);
  files({ "all.yaml": version() }, folder);
  await run(0, "sync", "-y", ...overwrite);
  expect(await run(0, "rollback", "--stack", site.stack, "-y")).toContain(
    `Secret ${far}/far is left as it is`,
  );

  const kinds = ["Secret", "ConfigMap", "Deployment"];
  const stored = await Promise.all(
    kinds.flatMap((kind) => [site.namespace, far].map((namespace) => list({ kind, namespace }))),
  );
  canary.expectNoneIn(JSON.stringify([stored.flat().map(({ metadata }) => metadata), await site.index()]));
});

test.concurrent("history holds secret values from the record's namespace only", async () => {
  const [site, namespace] = [await Site.fresh(), await freshNamespace()];
  const canary = canaries();
  await site.run(
    [
      secret("near", { password: "at home" }),
      secret("far", { password: canary.next() }, { namespace }),
      configMap("private", canary.next(), { namespace, ...SENSITIVE }),
      configMap("masked", canary.next(), { namespace }),
    ],
    { mask: [{ kind: "ConfigMap", name: "masked", path: "data.value" }] },
  );
  const history = JSON.stringify(
    (await site.secrets()).flatMap(({ data }) => (data.part ? unpacked(data.part) : [])),
  );
  expect(history).toContain(btoa("at home"));
  canary.expectNoneIn(history);
});

test.concurrent("the index is the same whatever the secret values are", async () => {
  const site = await Site.fresh();
  await create(configMap("by-hand", "", { namespace: site.namespace, ...SENSITIVE }));
  const seenWith = async (value: string) => {
    const objects = [
      secret("db", { password: value }),
      configMap("private", value, SENSITIVE),
      configMap("by-hand", value),
    ];
    await site.run(objects, { mode: "merge", forceConflicts: true });
    return (await site.index()).members.map(({ seen: { version: _, ...rest } }: Loose) => rest);
  };
  expect(await seenWith("one")).toEqual(await seenWith("another"));
});

test.concurrent("syntax errors and the server's refusals hide the value, and stay useful", async () => {
  const site = await Site.fresh();
  const canary = canaries();
  const run = watched(canary);
  const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n";
  const value = canary.next();
  const broken = [
    `  a: "${value}\n`,
    `  a: ${value}: x\n`,
    `  a: *${value}\n`,
    `  a: [${value}\n`,
    `  a: !${value}!x y\n`,
    `\ta: ${value}\n`,
    `  a: "\\q${value}"\n`,
  ];
  const folder = files(Object.fromEntries(broken.map((text, index) => [`${index}.yaml`, head + text])));
  files({ "last.json": `{"kind": "Secret", "stringData": {"a": ${value}}}` }, folder);
  expect(await run(1, "plan", "-f", folder, "--stack", site.stack)).toMatch(/1\.yaml:5/);

  await site.run([
    { ...secret("db", { password: canary.next() }), immutable: true },
    frozen("private", canary.next(), SENSITIVE),
  ]);
  const refused = [
    { ...secret("db", { password: canary.next() }), type: "kubernetes.io/tls" },
    { ...secret("docker", { ".dockerconfigjson": canary.next() }), type: "kubernetes.io/dockerconfigjson" },
    { ...secret("misplaced", {}), data: { a: { b: canary.next() } } },
    { ...secret("typo", {}), stringdata: { a: canary.next() } },
    { ...secret("typed", {}), immutable: { a: canary.next() } },
    { ...configMap("listed", "", SENSITIVE), data: { value: [canary.next()] } },
    workload("Deployment", "web", SENSITIVE, {}, { imagePullPolicy: canary.next() }),
  ];
  const output = await run(1, ...site.args(refused, "--allow", "recreate"));
  expect(output).toMatch(/Secret "db" is invalid: .*data\[tls\.crt\]: Required value/);
  expect(output).toContain('imagePullPolicy: Unsupported value: "(hidden)": supported values: "Always"');
  expect(output).toContain("stringdata: field not declared in schema");
});

/** A webhook for one namespace that quotes all that it sees, in warnings and, where `denies` says so, in a denial. */
async function gossip(namespace: string, { onTestFinished }: TestContext) {
  const control = { denies: (_request: Loose): boolean => false };
  const server = createServer(plane().serving, async (incoming, outgoing) => {
    const { request, ...review } = (await json(incoming)) as Loose;
    const values = [request.object, request.oldObject].flatMap((each) =>
      Object.values<string>(each?.data ?? {}),
    );
    const plain = values.map((each) =>
      Buffer.from(each, "base64")
        .toString()
        .replace(/[^ -~]/g, ""),
    );
    const quotes = [...values, ...plain, ...plain.map(sha256)].map(
      (each) => `${request.operation} saw ${each}`,
    );
    const isRecord = request.name.startsWith("trueup.");
    const response = {
      uid: request.uid,
      allowed: !control.denies(request),
      warnings: isRecord ? [] : quotes.map((each) => each.slice(0, 200)),
      status: {
        message: `weak password: ${quotes} in ${JSON.stringify([request.object, request.oldObject])}`,
      },
    };
    outgoing.setHeader("content-type", "application/json").end(JSON.stringify({ ...review, response }));
  });
  const hook = await create({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: uniqueName("gossip") },
    webhooks: [
      {
        name: "gossip.example.com",
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        timeoutSeconds: 30,
        clientConfig: { url: `https://127.0.0.1:${await listen(server)}`, caBundle: btoa(plane().ca) },
        namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
        rules: [
          { apiGroups: [""], apiVersions: ["v1"], operations: ["*"], resources: ["secrets", "configmaps"] },
        ],
      },
    ],
  } as Loose);
  onTestFinished(async () => {
    await remove(hook);
    server.close().closeAllConnections();
  });
  const probe = [
    "create",
    "secret",
    "generic",
    "probe",
    "-n",
    namespace,
    "--from-literal=a=b",
    "--dry-run=server",
  ];
  await eventually(async () => (await kubectl(probe)).stderr.includes("saw"));
  return control;
}

test.concurrent("a webhook's warnings and denials hide new and old values, on every kind of write", async (context) => {
  const site = await Site.fresh();
  const canary = canaries();
  const run = watched(canary);
  const make = (name: string, metadata = {}) => secret(name, { password: canary.next() }, metadata);
  await site.run([make("updated"), make("pruned"), make("kept", { labels: { "trueup/keep": "true" } })]);
  const webhook = await gossip(site.namespace, context);
  const next = [make("updated"), make("created")];

  webhook.denies = () => true;
  const denied = await run(1, ...site.args(next, "-o", "json"));
  expect(denied).toContain('admission webhook \\"gossip.example.com\\" denied the request: weak password');
  webhook.denies = ({ dryRun, name }) => !dryRun && !name.startsWith("trueup.");
  const error = await failure(site.run(next));
  canary.expectNoneIn(inspect(error, { depth: 10 }));
  expect(error.message).toContain("weak password");
  // The history is compressed, so a canary would not be found in it. No long run of base64 may show at all.
  expect(JSON.stringify(error.plan.warnings)).toMatch(/could not be stored.*weak password/);
  expect(JSON.stringify(error.plan.warnings)).not.toMatch(/H4sI/);

  webhook.denies = () => false;
  const output = await run(0, ...site.args(next));
  for (const operation of ["CREATE", "UPDATE", "DELETE"])
    expect(output).toContain(`${operation} saw (hidden)`);
  expect(await get(site.at("pruned", "Secret"))).toBeUndefined();
});

test.concurrent("a denied delete hides masked fields", async (context) => {
  const site = await Site.fresh();
  const canary = canaries();
  const options = { mask: [{ path: "data.value" }], allow: ["recreate"] };
  await site.run([configMap("pruned", canary.next()), frozen("recreated", canary.next())], options);
  const webhook = await gossip(site.namespace, context);
  for (const early of [true, false]) {
    webhook.denies = ({ operation, dryRun, name }) =>
      operation === "DELETE" && (early || (!dryRun && name === "pruned"));
    const error = await failure(site.run([frozen("recreated", canary.next())], options));
    expect(error.message).toContain("weak password");
    canary.expectNoneIn(inspect(error, { depth: 10 }));
  }
});

test.concurrent("credentials show in no output, plan file or record, whether they are accepted or not", async () => {
  const site = await Site.fresh();
  const [bearer, certified] = await Promise.all([limitedUser(site.namespace), adminUser()]);
  const [wrong, file] = [`wrong${randomBytes(12).toString("hex")}`, join(files(), "saved.plan")];
  const rejected = { kubeconfig: kubeconfigFor({ ...plane(), credentials: { token: wrong } }) };
  const { token }: Loose = bearer.credentials;
  const { key }: Loose = certified.credentials;
  const [, ...planArgs] = site.args([configMap("a", "3")], "-v", "--out", file);
  const results = [
    await trueup(site.args([configMap("a")], "-v", "--token", token), { as: rejected }),
    ...(await Promise.all([
      trueup(["plan", ...planArgs], { as: certified }),
      trueup(["plan", ...planArgs], { as: rejected }),
    ])),
  ];
  expect(results.map(({ code }) => code)).toEqual([0, 0, 1]);
  const stored = (await site.secrets()).map(({ metadata, data }) => [
    metadata,
    unpacked(data.part ?? data.index),
  ]);
  const text = JSON.stringify([results, stored, readFileSync(file, "utf8")]);
  for (const credential of [token.slice(-40), wrong, key.split("\n")[1], btoa(key).slice(60, 120)])
    expect(text).not.toContain(credential);
});
