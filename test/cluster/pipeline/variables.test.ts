import { chmodSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { files, trueup } from "../../support/cli.js";
import { freshNamespace, get, list, patch } from "../../support/cluster.js";
import { isolated, programPath } from "../../support/programs.js";
import { AGE_KEY, encrypted } from "../../support/sops.js";

const ref = (name) => `\${${name}}`;
const object = (kind, name, rest) => ({ apiVersion: "v1", kind, metadata: { name }, ...rest });
const deployment = (container, replicas = 0) => ({
  ...object("Deployment", "web"),
  apiVersion: "apps/v1",
  spec: {
    replicas,
    selector: { matchLabels: { app: "web" } },
    template: {
      metadata: { labels: { app: "web" } },
      spec: { containers: [{ name: "web", image: "example.com/web:1", ...container }] },
    },
  },
});
const containerIn = async (namespace) =>
  (await get({ apiVersion: "apps/v1", kind: "Deployment", namespace, name: "web" })).spec.template.spec
    .containers[0];

/** Programs that note their arguments, and what the temporary folder holds as they start and end. */
function watched(log) {
  const script = (name) =>
    `#!/bin/sh\nnote() { find "$TMPDIR" -type f -exec cat {} + >>${log} 2>/dev/null; }\necho ${name} "$@" >>${log}\nnote\n${programPath(name)} "$@"\ncode=$?\nnote\nexit $code\n`;
  const folder = files({ helm: script("helm"), sops: script("sops") });
  for (const name of ["helm", "sops"]) chmodSync(join(folder, name), 0o755);
  return folder;
}

test.concurrent("no canary shows in any output, plan file, annotation, command line or temporary file", async () => {
  const namespace = await freshNamespace();
  const secrets = async (version) => ({
    "k8s/settings.yaml": await encrypted(
      `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {mode: clear-${version}, pin: "Q${version}Z", key: canary-file-${version}}\n`,
      "^(pin|key)$",
    ),
    "values.yaml": await encrypted(`password: canary-chart-${version}\naccount: 73915528${version}\n`),
  });
  const env = [{ name: "TOKEN", value: ref("TOKEN") }];
  const cwd = files({
    ...(await secrets(1)),
    "k8s/web.yaml": deployment({ env, args: ["-v", `--token=${ref("TOKEN")}`] }),
    "c/Chart.yaml": { apiVersion: "v2", name: "c", version: "1.0.0" },
    "c/templates/a.yaml": `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: chart}\ndata:\n  url: db://{{ .Values.password }}@db\n  encoded: {{ .Values.password | b64enc }}\n  token: {{ .Values.token }}\n  account: "{{ int64 .Values.account }}"\n`,
    "trueup.yaml": {
      version: 1,
      targets: {
        t: {
          stack: `${namespace}/web`,
          sources: [
            "k8s",
            { helm: "c", release: "c", values: ["values.yaml"], set: { token: ref("TOKEN") } },
          ],
          variables: { TOKEN: { sensitive: true } },
        },
      },
    },
  });
  const [TMPDIR, log] = [files(), join(files(), "log")];
  const PATH = watched(log) + delimiter + isolated().env.PATH;
  const seen = [];
  const run = async (version, ...args) => {
    const own = version && { ...AGE_KEY, TRUEUP_VAR_TOKEN: `canary-token-${version}` };
    const result = await trueup(args, { cwd, env: { TMPDIR, PATH, ...own } });
    seen.push(result.stdout, result.stderr);
    expect(result.code, result.stderr).toBe(0);
    return result.stdout;
  };
  const data = async (name) => (await get({ kind: "ConfigMap", namespace, name })).data;

  await run(1, "sync", "-y", "-v");
  files(await secrets(2), cwd);
  expect(await run(2, "plan", "--out", "saved.plan")).toContain("clear-1 → clear-2");
  seen.push(readFileSync(join(cwd, "saved.plan"), "utf8"));
  await run(2, "run", "saved.plan", "-o", "json");
  expect(await data("settings")).toEqual({ mode: "clear-2", pin: "Q2Z", key: "canary-file-2" });
  expect(await data("chart")).toMatchObject({ url: "db://canary-chart-2@db", token: "canary-token-2" });

  // From here on, no run has the key or the token.
  await patch(
    { kind: "ConfigMap", namespace, name: "settings" },
    { data: { pin: "Q3Z" } },
    { manager: "kubectl-edit" },
  );
  const plain = files({
    "a.yaml": [deployment({ args: ["-v"] }), object("ConfigMap", "chart"), object("ConfigMap", "settings")],
  });
  const [status, dropped, owners] = await Promise.all([
    run(0, "status"),
    run(0, "plan", "-f", plain, "--stack", `${namespace}/web`, "-o", "json"),
    run(0, "owners", "cm/settings", "-n", namespace, "-o", "json"),
    run(0, "owners", "deploy/web", "-n", namespace, "-o", "json"),
  ]);
  expect(status).toContain("data.pin");
  expect(dropped).toContain("data.url");
  expect(owners).toContain("clear-2");
  await run(0, "rollback", "-y");
  expect(await data("settings")).toEqual({ mode: "clear-1", pin: "Q1Z", key: "canary-file-1" });
  expect((await containerIn(namespace)).env).toEqual([{ name: "TOKEN", value: "canary-token-1" }]);

  const kinds = [{ kind: "ConfigMap" }, { kind: "Secret" }, { apiVersion: "apps/v1", kind: "Deployment" }];
  const live = (await Promise.all(kinds.map((kind) => list({ ...kind, namespace })))).flat();
  const noted = readFileSync(log, "utf8");
  expect(noted).toMatch(/^sops --decrypt.*ENC\[.*^helm template/ms);
  seen.push(
    JSON.stringify(live.map(({ metadata }) => metadata)),
    noted.replace(/ENC\[.*|^ *[\w+/=]{20,}$/gm, ""),
  );
  expect(seen.join("\n").match(/.*(?:canary-|Y2FuYXJ5|\bQ\dZ\b|73915528).*/g)).toBeNull();
  expect(readdirSync(TMPDIR).filter((name) => name.startsWith("trueup-sops"))).toEqual([]);
});

test.concurrent("a saved plan keeps its variables and images, and asks again only for what it hides", async () => {
  const namespace = await freshNamespace();
  const variables = { NS: {}, N: { default: 0 }, PASSWORD: { default: "unsafe" } };
  const cwd = files({
    "all.yaml": [
      deployment({}, ref("N")),
      object("Secret", "db", { stringData: { a: `${ref("PASSWORD")}@${ref("NS")}` } }),
    ],
    "trueup.yaml": {
      version: 1,
      targets: { t: { stack: `${ref("NS")}/web`, sources: [{ exec: ["cat", "all.yaml"] }], variables } },
    },
  });
  const run = (...args) => trueup(args, { cwd });
  const given = [
    "--var",
    `NS=${namespace}`,
    "--var",
    "N=2",
    "--var",
    "PASSWORD=web",
    "--image",
    "example.com/web:2",
  ];
  expect((await run("plan", ...given, "--enable-exec", "--out", "p")).code).toBe(0);
  expect(JSON.parse(readFileSync(join(cwd, "p"), "utf8"))).toMatchObject({ formatVersion: 2 });
  expect(JSON.parse(readFileSync(join(cwd, "p"), "utf8")).origin).toEqual({
    sources: [{ exec: ["cat", "(hidden)"] }],
    variables: { NS: { value: namespace }, N: { value: "2" }, PASSWORD: {} },
    images: ["example.com/web:2"],
  });
  const again = ["--var", "PASSWORD=web", "--enable-exec"];
  const refusals = await Promise.all([
    run("run", "p", "--enable-exec"),
    trueup(["run", join(cwd, "p"), ...again]),
  ]);
  expect(refusals.map(({ stderr }) => stderr)).toEqual([
    expect.stringContaining("the variable PASSWORD is required"),
    expect.stringContaining("a program is run only if trueup.yaml names it"),
  ]);
  expect((await run("run", "p", ...again)).code).toBe(0);
  expect((await get({ kind: "Secret", namespace, name: "db" })).data.a).toBe(btoa(`web@${namespace}`));
  expect((await containerIn(namespace)).image).toBe("example.com/web:2");
  rmSync(join(cwd, "all.yaml"));
  expect((await run("status", "--var", `NS=${namespace}`, "-o", "json")).json).toMatchObject({
    changes: [],
    errors: [],
  });
});

test.concurrent("a flag must fit one of the chosen targets, or nothing is written", async () => {
  const namespace = await freshNamespace();
  const cwd = files({
    "web.yaml": deployment({}),
    "db.yaml": object("ConfigMap", "db", { data: { a: ref("A") } }),
    "trueup.yaml": {
      version: 1,
      targets: {
        web: {
          stack: `${namespace}/web`,
          sources: ["web.yaml"],
          images: ["example.com/web=example.com/new:1"],
        },
        db: { stack: `${namespace}/db`, sources: ["db.yaml"], variables: { A: {}, IDLE: { default: "" } } },
        preview: { stack: `pr-${ref("PR")}/web`, sources: ["web.yaml"], variables: { PR: {} } },
      },
    },
  });
  const sync = (...args) => trueup(["sync", "web", "db", "-y", "--var", "A=1", ...args], { cwd });
  const [idle, undeclared, all] = await Promise.all([
    sync("--var", "IDLE=1", "--image", "example.com/wbe:2"),
    sync("--var", "PR=1"),
    trueup(["status"], { cwd }),
  ]);
  expect(idle.stderr).toMatch(/nothing uses --var IDLE.*example.com\/wbe:2 matches nothing/s);
  expect(undeclared.stderr).toContain("nothing uses --var PR: no chosen target declares it");
  expect(all.stderr).toContain("target preview: the variable PR is required");
  expect([idle.code, undeclared.code, all.code]).toEqual([1, 1, 1]);
  expect(await list({ kind: "Secret", namespace })).toEqual([]);
  expect((await sync("--image", "example.com/new:2")).code).toBe(0);
  expect((await containerIn(namespace)).image).toBe("example.com/new:2");
});
