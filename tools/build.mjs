// Bundles the command and the library into dist/.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const dist = process.env.TRUEUP_DIST ?? join(root, "dist");
const shared = {
  absWorkingDir: root,
  bundle: true,
  packages: "external",
  platform: "node",
  target: "node20",
  logLevel: "warning",
};

rmSync(dist, { recursive: true, force: true });
await Promise.all([
  // Node 20 starts one CommonJS file much sooner than ES modules. A dynamic import in it still runs on demand.
  build({ ...shared, entryPoints: ["src/cli/main.ts"], outfile: join(dist, "trueup.cjs"), format: "cjs" }),
  build({ ...shared, entryPoints: ["src/index.ts"], outdir: dist, format: "esm", splitting: true }),
]);
