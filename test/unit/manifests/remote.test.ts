import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { downloadAgents } from "../../../src/cluster/connect.js";
import { commitOf } from "../../../src/manifests/read.js";
import { parseSource, redactUrl } from "../../../src/manifests/source.js";
import { newAuthority, servingCertificate } from "../../../tools/control-plane/certificates.js";
import { files } from "../../support/files.js";
import { isolated } from "../../support/programs.js";
import { CANARY, configMap, places, problem, read } from "./support.js";

test.each([
  ["k8s/a.git", { path: "k8s/a.git" }],
  ["https://example.com/a.git/raw/b.yaml", { url: "https://example.com/a.git/raw/b.yaml" }],
  ["https://example.com/a.git", { git: "https://example.com/a.git" }],
  [
    "https://example.com/a.git//k8s/prod?ref=v1",
    { git: "https://example.com/a.git", path: "k8s/prod", ref: "v1" },
  ],
  ["git::https://example.com/a?ref=fix/b", { git: "https://example.com/a", ref: "fix/b" }],
  ["git+ssh://git@example.com/a//k8s", { git: "ssh://git@example.com/a", path: "k8s" }],
  ["git@example.com:org/a.git//k8s", { git: "git@example.com:org/a.git", path: "k8s" }],
  ["git::file:///srv/a//k8s", { git: "file:///srv/a", path: "k8s" }],
])("%s names its source", (text, source) => {
  expect(parseSource(text)).toEqual(source);
});

test.each([
  ["https://user:pass@example.com/a", "https://example.com/a"],
  ["https://token@example.com/a@v1/b", "https://example.com/a@v1/b"],
  ["https://user:p@ss@example.com/a", "https://example.com/a"],
  ["https://user:pa/s?s@example.com/a", "https://example.com/a"],
  ["https://example.com:8443/a@v1/b", "https://example.com:8443/a@v1/b"],
  ["https://example.com/a?sig=b&ref=c&d", "https://example.com/a?sig=(hidden)&ref=c&(hidden)"],
  ["git@example.com:a.git?ref=v1&sshkey=b", "git@example.com:a.git?ref=v1&sshkey=(hidden)"],
  ["ssh://git:pass@example.com/a", "ssh://git@example.com/a"],
])("%s is stored as %s", (address, stored) => {
  expect(redactUrl(address)).toBe(stored);
});

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `127.0.0.1:${server.address().port}`;
}

describe("a URL", () => {
  let secure = "";
  let plain = "";
  let options = {};

  function answer(request, response) {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    const authorized = request.headers.authorization === `Basic ${btoa(`me:${CANARY}`)}`;
    if (pathname === "/go") response.writeHead(302, { location: searchParams.get("to") ?? "/go" }).end();
    else if (pathname === "/private" && !authorized) response.writeHead(401).end();
    else if (pathname === "/page") response.end("<!DOCTYPE html>\n<html>");
    else if (pathname === "/cut") response.write(configMap("a"), () => response.destroy());
    else if (pathname !== "/silent") response.end(configMap("a"));
  }

  beforeAll(async () => {
    const authority = await newAuthority();
    const servers = [
      https.createServer(await servingCertificate(authority), answer),
      http.createServer(answer),
    ];
    [secure, plain] = await Promise.all(servers.map(listen));
    options = { env: { SSL_CERT_FILE: join(files({ "ca.pem": authority.cert }), "ca.pem") } };
    return () => {
      for (const server of servers) server.close().closeAllConnections();
    };
  });

  test("is read over https and http, through redirects", async () => {
    const sources = [`https://${secure}/go?to=/a.yaml`, { url: `http://${plain}/a.yaml` }];
    expect(await places(read(sources, "/", options))).toEqual([
      `a https://${secure}/go?to=(hidden):1`,
      `a http://${plain}/a.yaml:1`,
    ]);
  });

  test("is read through the proxy that the environment names", async () => {
    const asked = [];
    const proxy = http.createServer().on("connect", (request, socket) => {
      asked.push(request.url);
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(connect(Number(plain.split(":")[1]), "127.0.0.1")).pipe(socket);
    });
    const agentFor = downloadAgents({ HTTP_PROXY: `http://${await listen(proxy)}` });
    const { manifests } = await read(["http://manifests.invalid/a.yaml"], "/", { agentFor });
    proxy.close().closeAllConnections();
    expect([asked, manifests.length]).toEqual([["manifests.invalid:80"], 1]);
  });

  test.each(["http", "socks5"])("hangs up on a silent %s proxy when it is stopped", async (scheme) => {
    const proxy = createServer().listen(0, "127.0.0.1");
    await once(proxy, "listening");
    const agentFor = downloadAgents({ HTTP_PROXY: `${scheme}://127.0.0.1:${proxy.address().port}` });
    const stop = new AbortController();
    const reading = read(["http://manifests.invalid/a.yaml"], "/", { agentFor, signal: stop.signal });
    const stopped = expect(reading).rejects.toThrow();
    const [socket] = await once(proxy, "connection");
    await once(socket, "data");
    stop.abort();
    await Promise.all([stopped, once(socket, "close", { signal: AbortSignal.timeout(10_000) })]);
    proxy.close();
  });

  test("has its credentials sent to its own origin only, and never kept", async () => {
    const result = await read(
      [`https://me:${CANARY}@${secure}/go?to=https://${secure}/private&token=${CANARY}`],
      "/",
      options,
    );
    expect(result.manifests).toHaveLength(1);
    expect(JSON.stringify(result)).not.toContain(CANARY);
    const elsewhere = await problem(
      read([`http://me:${CANARY}@${plain}/go?to=https://${secure}/private`], "/", options),
    );
    expect(elsewhere).toBe(
      `cannot read http://${plain}/go?to=(hidden): the server answered 401 Unauthorized`,
    );
    const malformed = await problem(read([`https://me:a/${CANARY}@${secure}/`], "/", options));
    expect(malformed).toMatch(/^cannot read https:\/\/127[\d.:]+\/: .*percent-encoded/);
  });

  test("is refused on a downgrade, a loop, a web page, a cut answer or an unknown authority", async () => {
    const why = (path, given = options) => problem(read([`https://${secure}${path}`], "/", given));
    expect(await why(`/go?to=http://${plain}/a`)).toContain("from https to plain http");
    expect(await why("/go")).toContain("more than 10 times");
    expect(await why("/page")).toContain("it is a web page");
    expect(await why("/cut")).toContain("cut before the end");
    expect(await why("/a", { env: {} })).toContain("certificate is not trusted");
  });

  test("that never answers can be interrupted", async () => {
    const reading = read([`http://${plain}/silent`], "/", { signal: AbortSignal.timeout(30) });
    await expect(reading).rejects.toMatchObject({ code: "interrupted" });
  });

  test("of a git repository fails without showing its credentials", async () => {
    const said = await problem(read([`git::http://${CANARY}:${CANARY}@${plain}/go`], "/"));
    expect(said).toContain(`cannot read HEAD of http://${plain}/go: `);
    expect(said).not.toContain(CANARY);
  });
});

describe("a git source", () => {
  let repo = "";
  let first = "";
  let second = "";
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], {
      cwd: repo,
      env: isolated().env,
      encoding: "utf8",
    }).trim();
  const commit = () => {
    git("commit", "-qm", "change");
    return git("rev-parse", "HEAD");
  };

  beforeAll(() => {
    repo = files({ "k8s/a.yaml": configMap("old"), "bad/README": "" });
    git("init", "-qb", "main");
    git("add", ".");
    first = commit();
    git("tag", "-am", "one", "v1");
    files({ "k8s/a.yaml": configMap("new"), "k8s/sub/b.yaml": configMap("b") }, repo);
    const outside = files({ "x.yaml": configMap("outside") });
    symlinkSync(join(outside, "x.yaml"), join(repo, "bad/x.yaml"));
    symlinkSync(outside, join(repo, "out"));
    git("add", ".");
    git("update-index", "--add", "--cacheinfo", `160000,${first},vendor/module`);
    second = commit();
    files({ "k8s/a.yaml": configMap("uncommitted") }, repo);
  });

  test("is read at its default branch, a tag or a commit, and tells the commit", async () => {
    const head = read([`git::file://${repo}//k8s`], "/", { recursive: true });
    expect(await places(head)).toEqual([
      `new file://${repo}//k8s/a.yaml:1`,
      `b file://${repo}//k8s/sub/b.yaml:1`,
    ]);
    expect((await head).commit).toBe(second);
    for (const ref of ["v1", first, first.slice(0, 8)]) {
      const { manifests, commit } = await read([{ git: ".", ref, path: "/k8s/" }], repo);
      expect([manifests[0].object.metadata.name, commit]).toEqual(["old", first]);
    }
  });

  test.each([
    [{ ref: "nope" }, "couldn't find remote ref nope"],
    [{ ref: "abcdef12" }, "there is no such commit"],
    [{ ref: "--depth=2" }, "is not a branch, tag or commit"],
    [{ ref: "" }, "is not a branch, tag or commit"],
    [{ ref: "v1&token=canary" }, "takes no parameter but ref"],
    [{ git: "--version" }, "is neither a path nor an address"],
    [{ path: "nope" }, "no such file or folder"],
    [{ path: "k8s/../../git" }, "leads out of the repository"],
    [{ path: "bad" }, "bad/x.yaml leads out of the repository"],
    [{ path: "out" }, "out leads out of the repository"],
    [{ path: "vendor", recursive: true }, "vendor/module is a submodule"],
    [{ path: "k8s" }, "add -R"],
  ])("is refused with %j", async (fields, message) => {
    expect(await problem(read([{ git: repo, ...fields }], "/", { pruning: true }))).toContain(message);
  });

  test("leaves the user's repository alone when run from a git hook", async () => {
    const index = join(repo, ".git/index");
    const before = readFileSync(index);
    const { env } = isolated({ env: { GIT_DIR: join(repo, ".git"), GIT_INDEX_FILE: index } });
    await read([{ git: repo, ref: "v1", path: "k8s" }], "/", { env });
    expect(readFileSync(index)).toEqual(before);
    expect(existsSync(join(repo, ".git/shallow"))).toBe(false);
  });

  test("a local file's commit is its repository's HEAD, if it has one", async () => {
    expect(await commitOf(join(repo, "k8s/a.yaml"), isolated().env)).toBe(second);
    expect(await commitOf(files(), isolated().env)).toBeUndefined();
    expect(await commitOf(repo, { PATH: files() })).toBeUndefined();
  });
});
