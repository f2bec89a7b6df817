import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { main } from "../main.js";
import { PLANE_PACKAGES, programsFolder } from "../programs/folder.js";
import { which } from "../programs/search.js";
import { succeed } from "../run.js";
import { compare } from "./compare.js";
import { TOOLS } from "./contenders.js";
import { fleet } from "./fleet.js";
import { parseOptions } from "./options.js";
import { project } from "./project.js";
import { startup } from "./startup.js";

async function printVersion(name: string, file: string, ...args: string[]): Promise<void> {
  console.log(
    `${name} ${(await succeed(file, args, { env: {} })).match(/\d+\.\d+\.\d+/)?.[0] ?? "of unknown version"}`,
  );
}

await main(async () => {
  const options = parseOptions();
  console.log(
    `${availableParallelism()} cores of ${cpus()[0]?.model}, ${process.platform}, Node ${process.versions.node}`,
  );
  if (options.executable && options.targets)
    throw new Error("With --targets, give the executable as --command.");
  if (options.values && !options.project) throw new Error("--values needs --project.");
  if (options.startup) return startup(options);

  const folder = await programsFolder([...PLANE_PACKAGES, "helm"]);
  await printVersion("Kubernetes and kubectl", join(folder, "kube-apiserver"), "--version");
  await printVersion("etcd", join(folder, "etcd"), "--version");
  if (options.targets) return fleet(options.targets, options);

  const kapp = which("kapp");
  const tools =
    options.tools ??
    TOOLS.filter((tool) => (tool !== "kapp" || kapp) && (tool !== "executable" || options.executable));
  if (tools.includes("executable") !== Boolean(options.executable))
    throw new Error("The tool executable and --executable need each other.");
  if (tools.includes("kapp") && !kapp)
    throw new Error("kapp is not on PATH. Install it, or leave it out of --tools.");
  const programs = {
    trueup: options.command,
    executable: options.executable ?? "",
    kubectl: join(folder, "kubectl"),
    helm: join(folder, "helm"),
    kapp: kapp ?? "kapp",
  };
  for (const peer of ["helm", "kapp"] as const) {
    if (tools.includes(peer)) await printVersion(peer, programs[peer], "version");
  }
  await (options.project ? project(options.project, options, programs) : compare(tools, options, programs));
});
