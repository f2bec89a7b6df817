// Runs a control plane's programs, and ends them and removes their folder when its parent lets go.
// It is a process of its own because a parent that is killed outright cannot clean up.
import { spawn } from "node:child_process";
import { openSync, rmSync } from "node:fs";

const directory = process.argv[2];
const running = new Map();

async function cleanUp() {
  // The state is thrown away, so there is nothing for a graceful shutdown to save.
  for (const child of running.keys()) child.kill("SIGKILL");
  await Promise.all(running.values());
  rmSync(directory, { recursive: true, force: true });
  process.exit();
}

process.on("message", ({ name, file, args, env, log }) => {
  const output = openSync(log, "w");
  const child = spawn(file, args, { cwd: directory, env, stdio: ["ignore", output, output] });
  const ended = new Promise((resolve) => {
    child.on("error", (error) => resolve(error.message));
    child.on("exit", (code, signal) => resolve(signal ?? `exit code ${code}`));
  });
  running.set(child, ended);
  ended.then((cause) => process.send({ name, cause }, () => {}));
});
for (const event of ["disconnect", "SIGINT", "SIGTERM", "SIGHUP"]) process.on(event, cleanUp);
if (!process.connected) await cleanUp();
