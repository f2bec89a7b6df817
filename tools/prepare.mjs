// Builds all that the package holds. npm runs this to pack it, and to install it from git.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const TOOLS = ["esbuild", "typescript", "@microsoft/api-extractor"];

// A global install gives the clone no dev dependencies, and passes its own settings on to any npm that we start.
if (!TOOLS.every((name) => existsSync(join(root, "node_modules", name)))) {
  const here = ["--global=false", "--location=project", "--prefix", ".", "--dry-run=false"];
  const args = ["ci", ...here, "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
  execFileSync(process.execPath, [process.env.npm_execpath, ...args], { cwd: root, stdio: ["ignore", 2, 2] });
}

await import("./build.mjs");
await import("./build-types.mjs");
