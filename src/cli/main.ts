#!/usr/bin/env node
import manifest from "../../package.json" with { type: "json" };

const words = process.argv.slice(2);

// Scripts ask for the version often, and it needs nothing loaded.
if (words.length === 1 && words[0] === "--version") {
  console.log(manifest.version);
} else {
  // A run that is left with nothing to wait for must not pass for a success.
  process.exitCode = 1;
  void import("./program.js").then(async ({ runProgram }) => {
    process.exitCode = await runProgram(words);
  });
}
