import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { connect, contextNames } from "../../../src/cluster/connect.js";
import { parseKubeconfig } from "../../../src/cluster/kubeconfig/parse.js";
import type { ConnectOptions } from "../../../src/cluster/options.js";
import { TrueupError } from "../../../src/core/errors.js";

// Nothing here sends a request: `connect` opens no socket.
const cwd = mkdtempSync(join(tmpdir(), "trueup-kubeconfig-"));
afterAll(() => rmSync(cwd, { recursive: true }));

const CANARY = "canary-7f3a9c";
const CONFIG = `apiVersion: v1
kind: Config
current-context: dev
clusters:
- name: dev
  cluster:
    server: https://dev.invalid:6443
contexts:
- name: dev
  context: {cluster: dev, user: dev, namespace: shop}
- name: 007
  context: {cluster: dev}
users:
- name: dev
  user:
    token: ${CANARY}
`;

function open(content: string | Buffer, options: ConnectOptions = {}) {
  writeFileSync(join(cwd, "config"), content);
  return connect(options, { env: { KUBECONFIG: "config" }, cwd, interactive: false });
}

async function refusal(work: Promise<unknown>) {
  const error = await work.then(
    () => expect.unreachable("it was accepted"),
    (reason) => reason,
  );
  expect(error).toBeInstanceOf(TrueupError);
  expect(inspect(error, { depth: null, showHidden: true })).not.toContain(CANARY);
  return error.message;
}

describe("a kubeconfig that cannot be used", () => {
  const server = "https://dev.invalid:6443";
  const token = `token: ${CANARY}`;

  test.each([
    ["an unclosed quote", token, `token: "${CANARY}`, /config:\d+ is not valid YAML/],
    ["a token that reads as an alias", token, `token: *${CANARY}`, "config:16 is not valid YAML"],
    ["a token that reads as a tag", token, `token: !${CANARY} x`, "config:16 is not valid YAML"],
    ["tabs", `    ${token}`, `\t${token}`, "config:16 is not valid YAML: indent with spaces, not tabs"],
    ["no-break spaces", `    ${token}`, `\u00a0\u00a0${token}`, "config:16 has a no-break space"],
    ["a Markdown fence", "apiVersion", "```yaml\napiVersion", "config:1 has a Markdown fence"],
    ["a token in a list", token, `token: [${CANARY}]`, "users[0].user.token must be text"],
    ["a token without its key", token, CANARY, "users[0].user must be a map"],
    ["a name twice", "name: 007", "name: dev", 'contexts[1] repeats the name "dev"'],
    ["another kind", "kind: Config", "kind: Secret", "kind must be Config"],
    ["a lost context", "current-context: dev", "current-context: qa", "Its contexts are: 007, dev"],
    ["a lost cluster", "{cluster: dev, user", "{cluster: qa, user", 'cluster "qa" is not in the kubeconfig'],
    ["no current context", "current-context: dev", "", "no cluster is selected"],
    ["no server", `server: ${server}`, "{}", 'context "dev" names no server'],
    ["a slash in the server's password", server, `https://me:1/${CANARY}@dev.invalid`, "is not a URL"],
    ["another scheme", server, `ftp://me:${CANARY}@dev.invalid`, "is not a URL"],
    ["a bad proxy", server, `${server}\n    proxy-url: socks5://me:${CANARY}%@p.invalid`, "percent-encoded"],
    ["a password too", token, `${token}\n    password: ${CANARY}`, `"dev" (${server}): give a token or`],
    ["a header in a name", token, `${token}\n    as: "a\\r\\nb: c"`, "holds a control character"],
  ])("is refused with the cause and without its credentials: %s", async (_, from, to, cause) => {
    expect(await refusal(open(CONFIG.replace(from, to)))).toMatch(cause);
  });

  test.each([
    ["latin1", "café", "config:10: not valid UTF-8"],
    ["utf16le", "cafe", "config:1 is not valid text: save it as UTF-8"],
  ] as const)("is not guessed at when it is %s without a BOM", async (encoding, word, message) => {
    const bytes = Buffer.from(CONFIG.replace("shop", word), encoding);
    expect(await refusal(open(bytes))).toContain(message);
  });

  test.each([
    ["YAML", CONFIG],
    ["YAML on one line", CONFIG.replaceAll("\n", " ")],
    ["JSON", JSON.stringify({ users: [{ user: { token: CANARY } }] })],
    ["base64", `${Buffer.from(CONFIG).toString("base64")}${CANARY}`],
  ])("is not shown when KUBECONFIG holds it as %s", async (_, KUBECONFIG) => {
    const work = connect({}, { env: { KUBECONFIG }, cwd, interactive: false });
    expect(await refusal(work)).toContain("take a file's path, not its content");
  });

  test("is named when --kubeconfig points at nothing, or at a folder", async () => {
    expect(await refusal(open(CONFIG, { kubeconfig: "gone" }))).toContain(`${cwd}/gone does not exist`);
    expect(await refusal(open(CONFIG, { kubeconfig: "." }))).toContain(`${cwd} cannot be read`);
  });

  test("never shows its token, wherever a stray character lands", () => {
    const strays = fc.constantFrom(...`\t\n "'[]{}*&!|>%@:,-#?\0`, "\n  ", ": ", "<<: ");
    const edits = fc.array(fc.tuple(fc.nat(CONFIG.length), strays), { minLength: 1, maxLength: 4 });
    let refused = 0;
    fc.assert(
      fc.property(edits, (inserts) => {
        const text = inserts.reduce((all, [at, stray]) => all.slice(0, at) + stray + all.slice(at), CONFIG);
        try {
          parseKubeconfig(text, "/config");
        } catch (error) {
          refused++;
          expect(error).toBeInstanceOf(TrueupError);
          expect(inspect(error, { depth: null })).not.toMatch(/canary|7f3a9c/);
        }
      }),
      { seed: 1, numRuns: 500 },
    );
    expect(refused).toBeGreaterThan(100);
  });
});

test("a connection shows no credentials, even those in the server's URL", async () => {
  const connection = await open(CONFIG.replace("https://", `https://me:${CANARY}@`));
  expect(connection.server).toBe("https://dev.invalid:6443");
  expect(inspect(connection, { depth: null, showHidden: true })).not.toContain(CANARY);
});

test("without KUBECONFIG, the file in the home folder is read, and names stay as typed", async () => {
  mkdirSync(join(cwd, ".kube"));
  writeFileSync(join(cwd, ".kube/config"), CONFIG);
  const host = { env: { HOME: cwd }, cwd, interactive: false };
  expect(await contextNames({}, host)).toEqual(["007", "dev"]);
  expect(await connect({ context: "007" }, host)).toMatchObject({ context: "007", namespace: "default" });
});
