import { runProgram } from "./program.js";

// A run that is left with nothing to wait for must not pass for a success.
process.exitCode = 1;
void runProgram(process.argv.slice(2)).then((code) => {
  process.exitCode = code;
});
