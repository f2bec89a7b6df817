// Each kubeconfig goes to real kubectl and to `connect`, and both must end up as the same user in the same namespace.
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { inspect } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { connect } from "../../src/cluster/connect.js";
import type { ConnectOptions } from "../../src/cluster/options.js";
import { clientCertificate, newAuthority } from "../../tools/control-plane/certificates.js";
import { freePort } from "../../tools/control-plane/loopback.js";
import { freshNamespace, grant, kubectl, limitedUser, plane } from "../support/cluster.js";
import { type Content, files, toYaml } from "../support/files.js";
import { startProxy } from "../support/proxy.js";

const { server, ca, authority } = plane();
const { token } = plane().credentials;
const namespace = await freshNamespace();
const robot = await limitedUser(namespace, []);
const robotToken = "token" in robot.credentials ? robot.credentials.token : "";
const ada = await clientCertificate(authority, "ada", ["system:masters"]);
const stranger = await newAuthority();
const WRONG = "wrong-7f3a9c";
const V1 = "client.authentication.k8s.io/v1";
const REVIEW = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };

beforeAll(() => grant(robot, [{ apiGroups: [""], resources: ["configmaps"], verbs: ["create"] }]));

interface Setting {
  readonly files?: Record<string, Content>;
  readonly kubeconfigs?: readonly string[];
  readonly flags?: ConnectOptions;
}

function config(user: object = { token }, cluster: object = {}, context: object = { namespace }) {
  return {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "dev",
    clusters: [{ name: "dev", cluster: { server, "certificate-authority-data": btoa(ca), ...cluster } }],
    users: [{ name: "dev", user }],
    contexts: [{ name: "dev", context: { cluster: "dev", user: "dev", ...context } }],
  };
}

/** A kubeconfig in a folder other than the working one, with files beside it. */
function one(content: Content, beside: Record<string, Content> = {}, flags?: ConnectOptions): Setting {
  const named = Object.entries({ config: content, ...beside }).map(([name, text]) => [`kube/${name}`, text]);
  return { files: Object.fromEntries(named), flags };
}

function plugin(status: object, exec: object = {}, user: object = {}, cluster: object = {}): Setting {
  const settings = { apiVersion: V1, command: "./login.sh", interactiveMode: "Never", ...exec };
  const answer = JSON.stringify({ apiVersion: settings.apiVersion, kind: "ExecCredential", status });
  return one(config({ exec: settings, ...user }, cluster), {
    "login.sh": `#!/bin/sh\nprintf '%s\\n' "$KUBERNETES_EXEC_INFO" "$REGION" "$@" > heard\ncat "$0.out"`,
    "login.sh.out": answer,
  });
}

function withFiles(setting: Setting, more: Record<string, Content>): Setting {
  return { ...setting, files: { ...setting.files, ...more } };
}

function prepare({ files: contents = {}, kubeconfigs = ["kube/config"], flags = {} }: Setting) {
  const cwd = files(contents);
  for (const name of Object.keys(contents)) if (name.endsWith(".sh")) chmodSync(join(cwd, name), 0o755);
  const PATH = [join(cwd, "kube"), process.env.PATH].join(delimiter);
  // Where a kubeconfig selects nothing, kubectl would otherwise try localhost:8080.
  return { cwd, flags, env: { PATH, KUBECONFIG: kubeconfigs.join(delimiter), KUBERNETES_MASTER: server } };
}

async function askKubectl({ cwd, env, flags }: ReturnType<typeof prepare>) {
  const given = Object.entries(flags).flatMap(([name, value]) =>
    [value].flat().map((each) => `--${name.replace(/[A-Z]/g, "-$&").toLowerCase()}=${each}`),
  );
  const stdin = toYaml([REVIEW, { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "probe" } }]);
  const create = ["create", "--dry-run=server", "--validate=false", "-f-", "-ojson", ...given];
  const { code, stdout } = await kubectl(create, { cwd, env, stdin, check: false });
  if (code !== 0) return undefined;
  const [review, probe] = stdout.split(/^(?=\{)/m).map((text) => JSON.parse(text));
  return { user: review.status.userInfo, namespace: probe.metadata.namespace };
}

async function askTrueup({ cwd, env, flags }: ReturnType<typeof prepare>, accountFolder?: string) {
  const connection = await connect(flags, { cwd, env, interactive: false, accountFolder });
  try {
    const { body } = await connection.send({
      method: "POST",
      path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
      contentType: "application/json",
      body: JSON.stringify(REVIEW),
    });
    return { user: JSON.parse(body).status.userInfo, namespace: connection.namespace };
  } finally {
    connection.close();
  }
}

async function expectSame(setting: Setting, username: string, inNamespace = namespace) {
  const prepared = prepare(setting);
  const ours = await askTrueup(prepared);
  expect(ours).toMatchObject({ user: { username }, namespace: inNamespace });
  expect(ours).toEqual(await askKubectl(prepared));
}

const adaData = { "client-certificate-data": btoa(ada.cert), "client-key-data": btoa(ada.key) };
const adaFiles = { "ada.crt": ada.cert, "ada.key": ada.key };
const noAuthority = { "certificate-authority-data": undefined };
const masters = ["system:masters"];
const yaml = toYaml(config());
const utf16 = Buffer.from(`\ufeff${yaml.replaceAll("\n", "\r\n")}`, "utf16le");
const other = {
  ...config(),
  "current-context": "other",
  users: [
    { name: "dev", user: adaData },
    { name: "robot", user: { token: robotToken } },
  ],
  contexts: [{ name: "other", context: { cluster: "dev", user: "robot", namespace } }],
};
const both = { a: config(), b: other };
const oidc = { "idp-issuer-url": server, "client-id": "trueup", "id-token": robotToken };

describe("kubectl and trueup log in alike", () => {
  test.each<[string, Setting, string, string?]>([
    ["a token", one(config()), "admin"],
    ["a context without a namespace", one(config({ token }, {}, {})), "admin", "default"],
    ["an embedded certificate", one(config(adaData)), "ada"],
    ["a certificate and a token", one(config({ ...adaData, token })), "ada"],
    [
      "paths relative to the kubeconfig",
      one(
        config(
          { "client-certificate": "ada.crt", "client-key": "../kube/ada.key" },
          { ...noAuthority, "certificate-authority": "tls/ca.crt" },
        ),
        { ...adaFiles, "tls/ca.crt": `${ada.cert}\n${ca}`.replaceAll("\n", "\r\n") },
      ),
      "ada",
    ],
    [
      "tokenFile, over a token",
      one(config({ token, tokenFile: "t" }), { t: `${robotToken}\r\n` }),
      robot.name,
    ],
    [
      "the oidc provider's token",
      one(config({ "auth-provider": { name: "oidc", config: oidc } })),
      robot.name,
    ],
    [
      "insecure-skip-tls-verify",
      one(config({ token }, { ...noAuthority, "insecure-skip-tls-verify": true })),
      "admin",
    ],
    ["tls-server-name", one(config({ token }, { "tls-server-name": "localhost" })), "admin"],
    [
      "impersonation in the file",
      one(
        config({
          token,
          as: "zoë",
          "as-uid": "7",
          "as-groups": [...masters, "a, b"],
          "as-user-extra": { "x.io/why": ["1", "2"] },
        }),
      ),
      "zoë",
    ],
    ["a list: the first file wins", { files: both, kubeconfigs: ["gone", "", "a", "b", "a"] }, "admin"],
    ["a list, the other way round", { files: both, kubeconfigs: ["b", "a"] }, robot.name],
    [
      "a list: an entry is never blended",
      { files: both, kubeconfigs: ["a", "b"], flags: { context: "other", user: "dev" } },
      "admin",
    ],
    [
      "a list: each file's paths are its own",
      {
        files: {
          empty: "",
          a: { ...config(), users: null },
          "b/b": config({ tokenFile: "t" }),
          "b/t": robotToken,
          t: token,
        },
        kubeconfigs: ["empty", "a", "b/b"],
      },
      robot.name,
    ],
    [
      "--kubeconfig, over the list",
      { files: both, kubeconfigs: ["a"], flags: { kubeconfig: "b" } },
      robot.name,
    ],
    ["--context", { files: both, kubeconfigs: ["b", "a"], flags: { context: "dev" } }, "ada"],
    ["--token", one(config(), {}, { token: robotToken }), robot.name],
    ["--as", one(config(), {}, { as: "bob", asGroup: [...masters, "ops"], asUid: "9" }), "bob"],
    [
      "--insecure-skip-tls-verify",
      one(
        config({ token }, { "certificate-authority-data": btoa(stranger.cert) }),
        {},
        { insecureSkipTlsVerify: true },
      ),
      "admin",
    ],
    [
      "--server, which drops tls-server-name",
      one(config({ token }, { "tls-server-name": "x.invalid" }), {}, { server }),
      "admin",
    ],
    [
      "flags alone, with paths relative to the working folder",
      {
        files: { ...adaFiles, ca },
        flags: { server, certificateAuthority: "ca", clientCertificate: "ada.crt", clientKey: "ada.key" },
      },
      "ada",
      "default",
    ],
    ["a plugin's token", plugin({ token: robotToken }), robot.name],
    ["a plugin's certificate", plugin({ clientCertificateData: ada.cert, clientKeyData: ada.key }), "ada"],
    [
      "a v1beta1 plugin in PATH",
      plugin({ token }, { apiVersion: `${V1}beta1`, command: "login.sh", interactiveMode: undefined }),
      "admin",
    ],
    [
      "a plugin that is given another PATH",
      plugin({ token }, { command: "login.sh", env: [{ name: "PATH", value: process.env.PATH }] }),
      "admin",
    ],
    ["a token, over a plugin", plugin({ token: robotToken }, {}, { token }), "admin"],
    [
      "a BOM, CRLF and trailing spaces",
      one(`\ufeff${yaml.replace(/(: [^>\n]+)\n/g, "$1  \n").replaceAll("\n", "\r\n")}`),
      "admin",
    ],
    ["UTF-16LE", one(utf16), "admin"],
    ["UTF-16BE", one(Buffer.from(utf16).swap16()), "admin"],
    ["JSON indented with tabs", one(JSON.stringify(config(), undefined, "\t")), "admin"],
    [
      "comments, markers and other scripts",
      one(`# 開発\n---\n${yaml.replaceAll(": dev\n", ":\tразработка # ü\n")}...\n`),
      "admin",
    ],
    [
      "an anchor and a merge",
      one(`x: &login {token: ${robotToken}}\n${yaml.replace(`token: ${token}`, "<<: *login")}`),
      robot.name,
    ],
  ])("%s", (_, setting, username, inNamespace) => expectSame(setting, username, inNamespace));

  test("a server URL with a path", async () => {
    const prefix = "/k8s/clusters/c-1";
    const proxy = await startProxy((request) => {
      if (!request.url.startsWith(`${prefix}/`)) return { status: 404 };
      Object.assign(request, { url: request.url.slice(prefix.length) });
    });
    await expectSame(one(config({ token }, { server: `${proxy.server}${prefix}/` })), "admin");
  });

  test("a plugin hears the same arguments, environment and cluster", async () => {
    const exec = {
      args: ["a b", "$HOME;"],
      env: [{ name: "REGION", value: "eu" }],
      provideClusterInfo: true,
    };
    const extensions = [
      { name: "client.authentication.k8s.io/exec", extension: { audience: "k8s", tries: 3 } },
    ];
    const prepared = prepare(plugin({ token }, exec, {}, { extensions, "tls-server-name": "localhost" }));
    const heard = () => {
      const [info, ...rest] = readFileSync(join(prepared.cwd, "heard"), "utf8").split(/\n+/);
      files({ heard: "" }, prepared.cwd);
      return [JSON.parse(info), ...rest];
    };
    await askTrueup(prepared);
    const ours = heard();
    await askKubectl(prepared);
    expect(ours).toEqual(heard());
    expect(ours).toMatchObject([
      { spec: { cluster: { server, config: { tries: 3 } } } },
      "eu",
      "a b",
      "$HOME;",
      "",
    ]);
  });
});

describe("kubectl and trueup both fail, and trueup says why without showing a credential", () => {
  async function expectRefused(setting: Setting, cause: string, at = server) {
    const prepared = prepare(setting);
    const error = await askTrueup(prepared).catch((reason) => reason);
    expect(error).toMatchObject({ code: "connection", message: expect.stringContaining(cause) });
    expect(error.message).toContain(`context "dev" (${at})`);
    for (const secret of [token, WRONG, ada.key.split("\n")[1], btoa(ada.key).slice(40, 80)]) {
      expect(inspect(error, { depth: null, showHidden: true })).not.toContain(secret);
    }
    expect(await askKubectl(prepared)).toBeUndefined();
  }
  const expired = `e30.${Buffer.from('{"exp":1000000000}').toString("base64url")}.${WRONG}`;
  const script = (text: string) =>
    withFiles(plugin({ token }, { args: [WRONG] }), { "kube/login.sh": `#!/bin/sh\n${text}` });

  test.each<[string, Setting, string]>([
    ["a wrong token", one(config({ token: WRONG })), "401 Unauthorized to the token"],
    ["an expired token", one(config({ token: expired })), "It expired at 2001-09-09"],
    ["a token in two lines", one(config({ token: `${WRONG}\n${WRONG}` })), "holds a line break"],
    [
      "a stranger's certificate",
      one(config({ "client-certificate-data": btoa(stranger.cert), "client-key-data": btoa(stranger.key) })),
      "401 Unauthorized to the client certificate",
    ],
    [
      "another certificate's key",
      one(config({ ...adaData, "client-certificate-data": btoa(stranger.cert) })),
      "not a pair",
    ],
    [
      "a certificate without a key",
      one(config({ ...adaData, "client-key-data": undefined })),
      "needs its key",
    ],
    [
      "a key where its path belongs",
      one(config({ ...adaData, "client-key-data": undefined, "client-key": btoa(ada.key) })),
      "client-key takes a file's path",
    ],
    ["a missing tokenFile", one(config({ tokenFile: "gone" })), "kube/gone (ENOENT)"],
    [
      "another authority",
      one(config({ token }, { "certificate-authority-data": btoa(stranger.cert) })),
      "unknown authority",
    ],
    ["no authority", one(config({ token }, noAuthority)), "unknown authority"],
    ["an authority twice", one(config({ token }, { "certificate-authority": "ca" }), { ca }), "remove one"],
    [
      "an authority and insecure-skip-tls-verify",
      one(config({ token }, { "insecure-skip-tls-verify": true })),
      "not both",
    ],
    ["another tls-server-name", one(config(), {}, { tlsServerName: "x.invalid" }), "is for another name"],
    ["groups without a user", one(config(), {}, { asGroup: masters }), "add --as"],
    ["the gcp provider", one(config({ "auth-provider": { name: "gcp" } })), "use an exec plugin"],
    [
      "a missing plugin",
      plugin({ token }, { command: "./gone", installHint: "Get it from IT." }),
      "Get it from IT.",
    ],
    ["a plugin that fails", script(`echo ${WRONG}; exit 7`), "failed with exit code 7"],
    ["a plugin that prints a bare token", script(`echo ${WRONG}`), "did not print an ExecCredential"],
    ["a plugin that gives nothing", plugin({}), "neither a token nor a certificate"],
    ["a v1alpha1 plugin", plugin({ token }, { apiVersion: `${V1}alpha1` }), "needs an apiVersion"],
    [
      "a v1 plugin without interactiveMode",
      plugin({ token }, { interactiveMode: undefined }),
      "needs an interactiveMode",
    ],
    ["a plugin that needs a terminal", plugin({ token }, { interactiveMode: "Always" }), "needs a terminal"],
  ])("%s", (_, setting, cause) => expectRefused(setting, cause));

  test("a closed port", async () => {
    const closed = `https://127.0.0.1:${await freePort()}`;
    await expectRefused(one(config({ token }, { server: closed })), "connection was refused", closed);
  });
});

describe("unlike kubectl", () => {
  test("--token beats a tokenFile", async () => {
    const prepared = prepare(one(config({ tokenFile: "t" }), { t: token }, { token: robotToken }));
    expect((await askTrueup(prepared)).user.username).toBe(robot.name);
    expect((await askKubectl(prepared))?.user.username).toBe("admin");
  });
});

describe("in a pod", () => {
  const account = files({ token: robotToken, "ca.crt": ca, namespace: "from-pod\n" });
  const { hostname, port } = new URL(server);
  function ask(setting: Setting) {
    const prepared = prepare(setting);
    const env = { ...prepared.env, KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
    return askTrueup({ ...prepared, env }, account);
  }

  test("the mounted account stands in for a kubeconfig", async () => {
    expect(await ask({})).toMatchObject({ user: { username: robot.name }, namespace: "from-pod" });
  });

  test("a kubeconfig beats the mounted account", async () => {
    expect(await ask(one(config()))).toMatchObject({ user: { username: "admin" }, namespace });
  });

  test("a context whose cluster is missing never falls back to the pod's cluster", async () => {
    await expect(ask(one({ ...config(), clusters: [] }))).rejects.toThrow('cluster "dev" is not in');
  });
});
