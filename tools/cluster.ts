// Keeps a local control plane running until it is interrupted.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startControlPlane } from "./control-plane/start.js";
import { main } from "./main.js";
import { PLANE_PACKAGES, programsFolder } from "./programs/folder.js";

const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

await main(async () => {
  const programs = await programsFolder(PLANE_PACKAGES);
  const plane = await startControlPlane({ programs });
  const description = join(plane.directory, "plane.json");
  writeFileSync(description, JSON.stringify(plane), { mode: 0o600 });

  console.error(`A control plane is running at ${plane.server}. Ctrl-C removes it. In another terminal:\n`);
  console.log(`export KUBECONFIG=${quoted(plane.kubeconfig)}`);
  console.log(`export TRUEUP_TEST_PLANE=${quoted(description)}`);
  console.log(`export PATH=${quoted(programs)}:"$PATH"`);

  await Promise.race(["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => once(process, signal)));
  await plane.stop();
});
