// Runs `npm ci` if a dependency is missing or out of date. It may use nothing but Node.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const root = new URL("..", import.meta.url);
const read = (path) => JSON.parse(readFileSync(new URL(path, root), "utf8"));

const { packages } = read("package-lock.json");
const upToDate = Object.keys(packages[""].devDependencies).every((name) => {
  const manifest = `node_modules/${name}/package.json`;
  return (
    existsSync(new URL(manifest, root)) && read(manifest).version === packages[`node_modules/${name}`].version
  );
});

if (!upToDate) {
  // To stderr, so that the tool's own output stays clean.
  const args = ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
  process.exitCode = spawnSync("npm", args, { cwd: root, stdio: ["ignore", 2, 2] }).status ?? 1;
}
