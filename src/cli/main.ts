import { setFlagsFromString } from "node:v8";
import { runProgram } from "./program.js";

// A run is too short for most optimized code to repay its compiling, so only the hottest gets it.
// The flag is that of Node 20's V8, and an unknown one prints an error.
if (process.versions.v8.startsWith("11.3.")) setFlagsFromString("--interrupt-budget=2000000");

// A run that is left with nothing to wait for must not pass for a success.
process.exitCode = 1;
void runProgram(process.argv.slice(2)).then((code) => {
  process.exitCode = code;
});
