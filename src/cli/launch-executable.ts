// The start of the single executable, whose runtime is Bun.
import { isatty } from "node:tty";
import { runProgram } from "./program.js";

/** Under Bun only the end of a stream waits for a slow reader; the callback of an empty write does not. */
function flushed(stream: NodeJS.WriteStream): Promise<void> {
  return new Promise((done) => stream.on("error", done).end(done));
}

// Bun puts a path inside the file where Node has the command's own, whose name tells `kubectl trueup` from `trueup`.
process.argv[1] = process.argv0;

// A run that is left with nothing to wait for must not pass for a success.
process.exitCode = 1;
void runProgram(process.argv.slice(2)).then(async (code) => {
  process.exitCode = code;
  // With manifests on stdin, a question opens the terminal itself. Bun cannot cancel that read, and would wait for
  // one more line.
  if (isatty(0) || !isatty(2)) return;
  await Promise.all([process.stdout, process.stderr].map(flushed));
  process.exit();
});
