// Installs the working tree as a stranger would. npm runs with this machine's own configuration and cache.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, inject, test } from "vitest";
import { fromRoot } from "../../../tools/paths.js";
import { start, succeed } from "../../../tools/run.js";
import { files } from "../../support/cli.js";
import { freshNamespace, get, kubeconfigFor, kubectl, plane } from "../../support/cluster.js";
import { isolated } from "../../support/programs.js";
import { commitAll, configMap } from "./support.js";

const read = (...path: string[]) => readFileSync(join(...path), "utf8");
const tool = (name: string) => fromRoot(`node_modules/.bin/${name}`);

const NPM_ENV = {
  ...process.env,
  // `npm test` adds the checkout's own programs, which would hide a missing one.
  PATH: process.env.PATH?.split(delimiter)
    .filter((folder) => !folder.includes("node_modules"))
    .join(delimiter),
  KUBECONFIG: undefined,
  TMPDIR: inject("scratch"),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_loglevel: "error",
};
const npm = (cwd: string, ...args: string[]) => succeed("npm", args, { cwd, env: NPM_ENV });

const NOT_FOR_BUILDING = [
  "@arethetypeswrong/cli",
  "@biomejs/biome",
  "fast-check",
  "publint",
  "selfsigned",
  "tsx",
  "vitest",
];

let gitUrl: string;
let tarball: string;
let packed: string[];

beforeAll(async () => {
  const tree = files();
  const listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", ":!test"];
  for (const path of (await succeed("git", listing, { cwd: fromRoot("") })).split("\0")) {
    if (path && existsSync(fromRoot(path))) cpSync(fromRoot(path), join(tree, path));
  }
  // npm installs every dev dependency to build from git. Unpacking the linters and test tools shows nothing.
  const manifest = JSON.parse(read(tree, "package.json"));
  for (const name of NOT_FOR_BUILDING) delete manifest.devDependencies[name];
  await commitAll(files({ "package.json": manifest }, tree));
  gitUrl = `git+${pathToFileURL(tree)}`;

  // Only the install from git starts without dependencies; here they would cost time and show nothing more.
  symlinkSync(fromRoot("node_modules"), join(tree, "node_modules"));
  const [report] = JSON.parse(await npm(tree, "pack", "--json"));
  tarball = join(tree, report.filename);
  packed = report.files.map(({ path }: { path: string }) => path);
});

/** Creates a stack through one command name, and changes and prunes it through the other. */
async function expectBothNamesToSync(bin: string) {
  const namespace = await freshNamespace();
  const cwd = files({ "k8s/all.yaml": [configMap("a"), configMap("b")] });
  const args = ["set", "-f", "k8s", "--stack", `${namespace}/web`, "--yes"];
  const options = { cwd, env: { PATH: bin + delimiter + NPM_ENV.PATH } };
  await succeed(join(bin, "trueup"), args, isolated(options));
  expect(await get({ kind: "ConfigMap", namespace, name: "b" })).toBeDefined();

  files({ "k8s/all.yaml": configMap("a", { key: "changed" }) }, cwd);
  await kubectl(["trueup", ...args], options);
  expect((await get({ kind: "ConfigMap", namespace, name: "a" })).data).toEqual({ key: "changed" });
  expect(await get({ kind: "ConfigMap", namespace, name: "b" })).toBeUndefined();
}

async function installGlobally(...what: string[]) {
  const prefix = files();
  await npm(files(), "install", "--global", "--prefix", prefix, ...what);
  return prefix;
}

async function installLocally(what: string) {
  const project = files({ "package.json": { private: true, type: "module" } });
  await npm(project, "install", what);
  return project;
}

test("a global install from git gives both command names and the types, and installs nothing else", async () => {
  const prefix = await installGlobally("--install-links", gitUrl);
  await expectBothNamesToSync(join(prefix, "bin"));
  expect(readdirSync(join(prefix, "lib/node_modules"))).toEqual(["trueup"]);
  expect(read(prefix, "lib/node_modules/trueup/dist/index.d.ts")).toContain("function plan(");
}, 400_000);

describe.concurrent("from npm pack", () => {
  let project: string;
  beforeAll(async () => {
    project = await installLocally(tarball);
  });

  test("a global install gives both command names", async () => {
    await expectBothNamesToSync(join(await installGlobally(tarball), "bin"));
  });

  test("a local install gives both command names", async () => {
    await expectBothNamesToSync(join(project, "node_modules/.bin"));
  });

  test("npx runs it", async () => {
    const npx = join((await npm(project, "config", "get", "cache")).trim(), "_npx");
    try {
      const version = await succeed("npx", ["--yes", `file:${tarball}`, "--version"], {
        cwd: files(),
        env: NPM_ENV,
      });
      expect(version.trim()).toBe(JSON.parse(read(fromRoot("package.json"))).version);
    } finally {
      // npx would keep a copy for every run of this test.
      for (const name of readdirSync(npx)) {
        const manifest = join(npx, name, "package.json");
        const ours = existsSync(manifest) && read(manifest).includes(basename(dirname(tarball)));
        if (ours) rmSync(join(npx, name), { recursive: true });
      }
    }
  });

  test("the package holds only what runs", () => {
    const others = packed.filter(
      (path) => !/^dist\/[\w-]+\.c?js$|^dist\/main-v[\w.-]+\.cache$|^README\.md$/.test(path),
    );
    expect(others.sort()).toEqual(["LICENSE", "dist/LICENSES.txt", "dist/index.d.ts", "package.json"]);
  });

  test("publint and attw find nothing", async () => {
    const [publint, attw] = await Promise.all([
      start(tool("publint"), ["run", tarball, "--strict"]).done,
      start(tool("attw"), [tarball, "--profile", "esm-only", "--no-definitely-typed"]).done,
    ]);
    expect(publint.code, publint.stdout).toBe(0);
    expect(attw.code, attw.stdout).toBe(0);
  });

  // To add to the pin on purpose, edit it or run this test with --update, and read the diff.
  test("the library's types are the pinned ones", async ({ expect }) => {
    const types = read(project, "node_modules/trueup/dist/index.d.ts");
    await expect(types.replace(/ *\/\*\*[\s\S]*?\*\/\n/g, "")).toMatchFileSnapshot("pins/types.txt");
  });

  test("the types need neither Node's nor the DOM's, and take objects as programs type them", async () => {
    const compilerOptions = { strict: true, noEmit: true, module: "NodeNext", lib: ["ES2020"], types: [] };
    const program = `
      import { connect, execute, plan, RunError } from "trueup";
      interface Made { readonly kind: string; readonly data?: Readonly<Record<string, string | undefined>> }
      declare const made: readonly Made[];
      const connection = await connect();
      await execute(await plan(connection, [...made, { kind: "List", items: [] } as const])).catch((error) =>
        error instanceof RunError ? error.plan.changes : undefined);
      // @ts-expect-error
      connection.send;
      // @ts-expect-error
      await plan(connection, made, { mode: "apply" });`;
    files({ "bare/program.ts": program, "bare/tsconfig.json": { compilerOptions } }, project);
    expect(await start(tool("tsc"), ["-p", "bare"], { cwd: project }).done).toMatchObject({
      code: 0,
      stdout: "",
    });
  });

  test("the example program type-checks, syncs, prints only its own lines and ends by itself", async () => {
    const compilerOptions = { strict: true, module: "NodeNext", target: "ES2022", types: [] };
    const example = read(fromRoot("examples/library/deploy.ts"));
    const leftOpen = 'process.getActiveResourcesInfo().filter((name) => !/Pipe/.test(name)).join(" ")';
    files(
      {
        "example/deploy.ts": example,
        "example/tsconfig.json": { compilerOptions },
        "example/k8s/a.yaml": configMap("a"),
        "example/run.js": `await import("./deploy.js");
          await new Promise((resolve) => setTimeout(resolve, 50));
          setImmediate(() => console.log("open:" + ${leftOpen}));`,
      },
      project,
    );
    const cwd = join(project, "example");
    await succeed(tool("tsc"), [], { cwd });

    const namespace = await freshNamespace();
    const as = { kubeconfig: kubeconfigFor(plane(), namespace) };
    const { code, stdout, stderr } = await start(process.execPath, ["run.js"], isolated({ cwd, as })).done;
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    expect(stdout.trim().split("\n").sort()).toEqual(
      ["create ConfigMap a", "create ConfigMap flags", `${namespace}/web: applied`, "open:"].sort(),
    );
    expect((await get({ kind: "ConfigMap", namespace, name: "flags" })).data).toEqual({ beta: "on" });
  });
});
