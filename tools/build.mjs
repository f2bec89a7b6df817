// Bundles the command and the library into dist/.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build } from "esbuild";

/** Every run needs these, so they are part of the command's bundle and its bytecode. */
const INLINED = ["@exodus/bytes", "commander", "js-yaml", "picocolors"];

const root = fileURLToPath(new URL("..", import.meta.url));
const dist = process.env.TRUEUP_DIST ?? join(root, "dist");
const shared = { absWorkingDir: root, bundle: true, platform: "node", target: "node20", logLevel: "warning" };

function licenceOf(name) {
  const folder = join(root, "node_modules", name);
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  return `${name}\n\n${readFileSync(join(folder, file), "utf8")}`;
}

async function buildMain() {
  const { dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const external = Object.keys(dependencies).filter((name) => !INLINED.includes(name));
  const options = { entryPoints: ["src/cli/main.ts"], format: "cjs", external, write: false };
  const { outputFiles } = await build({ ...shared, ...options });
  // Code from a cache cannot import, so src/cli/launch.ts does that for it.
  const code = outputFiles[0].text.replace(/\bimport(?=\("[\w:@/-]+"\))/g, "importOutside");
  const notices = `This file includes:\n\n${INLINED.map(licenceOf).join("\n")}`;
  const source = `(function (require, importOutside) {\n${code}});\n/*\n${notices}*/\n`;
  writeFileSync(join(dist, "main.cjs"), source);
  return source;
}

function writeBytecode(source) {
  setFlagsFromString("--no-lazy");
  const script = new Script(source);
  // V8 refuses a cache that was made under other flags.
  setFlagsFromString("--lazy");
  const name = `main-${process.version}-${process.platform}-${process.arch}.cache`;
  writeFileSync(join(dist, name), script.createCachedData());
}

rmSync(dist, { recursive: true, force: true });
mkdirSync(dist, { recursive: true });
await Promise.all([
  buildMain().then(writeBytecode),
  // Node 20 starts CommonJS much sooner than ES modules.
  build({ ...shared, entryPoints: ["src/cli/launch.ts"], outfile: join(dist, "trueup.cjs"), format: "cjs" }),
  build({
    ...shared,
    entryPoints: ["src/index.ts"],
    outdir: dist,
    format: "esm",
    splitting: true,
    packages: "external",
  }),
]);
