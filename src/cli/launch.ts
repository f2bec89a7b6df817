#!/usr/bin/env node
// The command's file. It runs the bundle of main.ts from the bytecode that the build left, if that was this Node.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Script } from "node:vm";
import manifest from "../../package.json" with { type: "json" };

if (process.argv.length === 3 && process.argv[2] === "--version") {
  console.log(manifest.version);
} else {
  const filename = join(__dirname, "main.cjs");
  const cache = join(__dirname, `main-${process.version}-${process.platform}-${process.arch}.cache`);
  const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
  const main = new Script(readFileSync(filename, "utf8"), { filename, cachedData }).runInThisContext();
  main(require);
}
