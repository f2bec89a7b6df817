#!/usr/bin/env node
// The command's file. It runs the bundle of main.ts from the bytecode that the build left, if that was this Node.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import manifest from "../../package.json" with { type: "json" };

if (process.argv.length === 3 && process.argv[2] === "--version") {
  console.log(manifest.version);
} else {
  const filename = join(__dirname, "main.cjs");
  const cache = join(__dirname, `main-${process.version}-${process.platform}-${process.arch}.cache`);
  const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
  const main = new Script(readFileSync(filename, "utf8"), { filename, cachedData }).runInThisContext();
  tuneV8();
  main(require);
}

/** The flags are those of Node 20's V8, and an unknown one prints an error. */
function tuneV8(): void {
  if (!process.versions.v8.startsWith("11.3.")) return;
  // Once a flag is set, V8 refuses the bytecode of Node's own modules, which then take three times as long to load.
  for (const name of [
    "https",
    "zlib",
    "crypto",
    "child_process",
    "os",
    "tty",
    "fs/promises",
    "timers/promises",
  ])
    require(`node:${name}`);
  // A run is too short for most optimized code to repay its compiling, so only the hottest gets it.
  setFlagsFromString("--interrupt-budget=2000000");
}
