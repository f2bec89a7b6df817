import { createHash } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../../tools/control-plane/loopback.js";
import { programsFolder } from "../../../tools/programs/folder.js";
import { pinnedPackages } from "../../../tools/programs/packages.js";
import { succeed } from "../../../tools/run.js";
import { files } from "../../support/files.js";

/** A folder of shell scripts. */
function scripts(bodies) {
  const folder = files(
    Object.fromEntries(Object.entries(bodies).map(([name, body]) => [name, `#!/bin/sh\n${body}\n`])),
  );
  for (const name of Object.keys(bodies)) chmodSync(join(folder, name), 0o755);
  return folder;
}

const kubernetes = (version, client = version) =>
  scripts({
    "kube-apiserver": `echo Kubernetes v${version}`,
    "kube-controller-manager": `echo Kubernetes v${version}`,
    kubectl: `echo Client Version: v${client}`,
  });

/** A machine whose downloads come from a local server with a release of each package. */
async function machine(env = {}, names = []) {
  const served = new Map();
  const local = (url) => url.slice("https:/".length);
  for (const desired of pinnedPackages().filter(({ name }) => names.includes(name))) {
    for (const { url, checksums, program, member } of desired.downloads?.("linux", "amd64") ?? []) {
      const folder = scripts({ [member ?? program]: `echo downloaded ${program}` });
      if (member) await succeed("tar", ["-czf", "archive", member], { cwd: folder });
      const bytes = readFileSync(join(folder, member ? "archive" : program));
      const sum = createHash("sha256").update(bytes).digest("hex");
      served.set(local(url), bytes);
      served.set(local(checksums), member ? `${"0".repeat(64)}  other.zip\n${sum}  ${basename(url)}\n` : sum);
    }
  }
  const server = createServer(({ url }, response) =>
    response.writeHead(served.has(url) ? 200 : 404).end(served.get(url)),
  );
  onTestFinished(() => server.close().closeAllConnections());
  const TRUEUP_DOWNLOAD_MIRROR = `http://127.0.0.1:${await listen(server)}`;
  return {
    served,
    env: { PATH: "", XDG_CACHE_HOME: files(), TRUEUP_DOWNLOAD_MIRROR, ...env },
    platform: "linux",
    arch: "x64",
    stderr: { write() {} },
  };
}

test("with nothing installed, every program comes from its maker's release, and only once", async () => {
  const bare = await machine(
    {},
    pinnedPackages().map(({ name }) => name),
  );
  const folder = await programsFolder(undefined, bare);
  const programs = [
    "actionlint",
    "etcd",
    "helm",
    "helm3",
    "kube-apiserver",
    "kube-controller-manager",
    "kubectl",
    "kustomize",
    "sops",
  ];
  expect(readdirSync(folder).sort()).toEqual(programs);
  for (const program of programs)
    expect(await succeed(join(folder, program), [])).toBe(`downloaded ${program.replace(/3$/, "")}\n`);
  bare.served.clear();
  expect(await programsFolder(undefined, bare)).toBe(folder);
});

test.each([
  ["has been altered", /kubectl$/, "something else"],
  ["has no checksum", /kubectl\.sha256$/, ""],
])("a download that %s is refused and leaves nothing behind", async (_, pattern, content) => {
  const bare = await machine({}, ["kubernetes"]);
  bare.served.set(
    [...bare.served.keys()].find((path) => pattern.test(path)),
    content,
  );
  await expect(programsFolder(["kubernetes"], bare)).rejects.toThrow("kubectl does not match its checksum");
  expect(readdirSync(join(bare.env.XDG_CACHE_HOME, "trueup-tools"))).toEqual([]);
});

test("where nothing works, the error gives each reason and says what to install", async () => {
  await expect(programsFolder(["kubernetes"], { ...(await machine()), platform: "darwin" })).rejects.toThrow(
    /not on PATH\n.*none to use on darwin x64\nInstall micromamba.*kube-apiserver/,
  );
  await expect(programsFolder(["helm"], await machine())).rejects.toThrow("HTTP 404");
  await expect(programsFolder(["age"], await machine())).rejects.toThrow(
    /none with a checksum\n.*age-keygen/,
  );
});

test("conda-forge comes before downloads, which take over when it fails", async () => {
  const working = scripts({ mamba: `/bin/mkdir -p "$5/bin"; echo "$@" > "$5/bin/helm"` });
  const fromConda = await programsFolder(["helm"], await machine({ PATH: working }, ["helm"]));
  expect(readFileSync(join(fromConda, "helm"), "utf8")).toMatch(
    /--override-channels -c conda-forge kubernetes-helm=4/,
  );

  const failing = scripts({ conda: `/bin/mkdir -p "$5/bin"; exit 1` });
  const downloaded = await programsFolder(["helm"], await machine({ PATH: failing }, ["helm"]));
  expect(await succeed(join(downloaded, "helm"), [])).toBe("downloaded helm\n");
});

test("only the wanted version is taken from PATH, and a lone kubectl is not even run", async () => {
  const ran = join(files(), "ran");
  const wrapper = scripts({ kubectl: `echo > ${ran}; echo Client Version: v1.29.4` });
  const right = kubernetes("1.29.4");
  const PATH = [wrapper, kubernetes("1.29.40"), kubernetes("1.29.4", "1.29.4-dispatcher"), right].join(":");
  const folder = await programsFolder(
    ["kubernetes"],
    await machine({ PATH, TRUEUP_KUBERNETES_VERSION: "1.29.4" }),
  );
  expect(realpathSync(join(folder, "kubectl"))).toBe(join(right, "kubectl"));
  expect(existsSync(ran)).toBe(false);
});

test("TRUEUP_BIN_DIR is used in any version, and what it lacks is named", async () => {
  const TRUEUP_BIN_DIR = kubernetes("1.31.0");
  expect(await programsFolder(["kubernetes"], await machine({ TRUEUP_BIN_DIR }))).toBe(TRUEUP_BIN_DIR);
  await expect(programsFolder(["etcd", "kubernetes"], await machine({ TRUEUP_BIN_DIR }))).rejects.toThrow(
    "lacks etcd.",
  );
});
