// Bundles the command and the library into dist/, with every library that they use. The package then has no
// dependencies, which a global install from git would unpack twice at once into one folder, and at times fail.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build } from "esbuild";

/** Most runs need none of these, so each is a file of its own that is read on demand. */
const ON_DEMAND = ["diff", "https-proxy-agent", "socks", "zod"];

const root = fileURLToPath(new URL("..", import.meta.url));
const dist = process.env.TRUEUP_DIST ?? join(root, "dist");

const bundle = (options) =>
  build({
    absWorkingDir: root,
    bundle: true,
    platform: "node",
    target: "node20",
    logLevel: "warning",
    metafile: true,
    ...options,
  });

const onDemand = {
  name: "on-demand",
  setup: ({ onResolve }) =>
    onResolve({ filter: new RegExp(`^(${ON_DEMAND.join("|")})$`) }, ({ path }) => ({
      path: `./${path}.cjs`,
      external: true,
    })),
};

/** A function of `require`, which src/cli/launch.ts calls. Code from a cache cannot import. */
const buildMain = () =>
  bundle({
    entryPoints: ["src/cli/main.ts"],
    outfile: join(dist, "main.cjs"),
    format: "cjs",
    plugins: [onDemand],
    supported: { "dynamic-import": false },
    banner: { js: "(function (require) {" },
    footer: { js: "});" },
  });

const buildLibrary = () =>
  bundle({
    entryPoints: ["src/index.ts"],
    outdir: dist,
    format: "esm",
    splitting: true,
    // Some of the libraries are CommonJS, and require Node's own modules.
    banner: {
      js: 'import { createRequire } from "node:module";\nconst require = createRequire(import.meta.url);',
    },
  });

function writeBytecode() {
  setFlagsFromString("--no-lazy");
  const script = new Script(readFileSync(join(dist, "main.cjs"), "utf8"), {
    filename: "trueup/dist/main.cjs",
  });
  // V8 refuses a cache that was made under other flags.
  setFlagsFromString("--lazy");
  const name = `main-${process.version}-${process.platform}-${process.arch}.cache`;
  writeFileSync(join(dist, name), script.createCachedData());
}

function writeLicences(results) {
  const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const folders = new Set(
    inputs.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
  );
  const texts = [...folders].sort().map((path) => {
    const read = (name) => readFileSync(join(root, path, name), "utf8");
    const { name, version, license } = JSON.parse(read("package.json"));
    const file = readdirSync(join(root, path)).find((each) => /^licen[cs]e/i.test(each));
    return `${name} ${version}\n\n${file ? read(file) : license}`;
  });
  writeFileSync(join(dist, "LICENSES.txt"), texts.join("\n\n"));
}

rmSync(dist, { recursive: true, force: true });
mkdirSync(dist, { recursive: true });
const results = await Promise.all([
  buildMain(),
  buildLibrary(),
  // Node 20 starts CommonJS much sooner than ES modules.
  bundle({ entryPoints: ["src/cli/launch.ts"], outfile: join(dist, "trueup.cjs"), format: "cjs" }),
  ...ON_DEMAND.map((name) =>
    bundle({ entryPoints: [name], outfile: join(dist, `${name}.cjs`), format: "cjs" }),
  ),
]);
writeBytecode();
writeLicences(results);
