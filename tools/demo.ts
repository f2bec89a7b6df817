// Runs the built command on a copy of examples/shop, against a control plane of its own.
import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pc from "picocolors";
import { type PlaneInfo, startControlPlane } from "./control-plane/start.js";
import { main } from "./main.js";
import { BUILT_COMMAND, fromRoot } from "./paths.js";
import { PLANE_PACKAGES, programsFolder } from "./programs/folder.js";

function tour(plane: PlaneInfo, programs: string, command: string): void {
  const cwd = join(plane.directory, "demo");
  cpSync(fromRoot("examples/shop"), join(cwd, "shop"), { recursive: true });
  const env = { ...process.env, HOME: cwd, XDG_CACHE_HOME: undefined, KUBECONFIG: plane.kubeconfig };

  const step = (title: string): void => console.log(`\n${pc.bold(title)}`);
  const show = (line: string): void => console.log(pc.cyan(`$ ${line}`));
  const run = (line: string): void => {
    show(line);
    const [name, ...rest] = line.split(" ");
    const [file, args] =
      name === "trueup" ? [process.execPath, [command, ...rest]] : [join(programs, "kubectl"), rest];
    const { status } = spawnSync(file, args, { cwd, env, stdio: ["ignore", "inherit", "inherit"] });
    if (status !== 0) throw new Error(`The demo stopped: "${line}" failed.`);
  };
  const edit = (file: string, before: string, after: string): void => {
    show(`sed -i 's/${before}/${after}/' ${file}`);
    writeFileSync(join(cwd, file), readFileSync(join(cwd, file), "utf8").replace(before, after));
  };
  const sync = (): void => run("trueup set -f shop --stack shop/web --yes");

  step("1. The first sync creates everything, the namespace included.");
  sync();

  step("2. An edit shows field by field. A Secret's values stay hidden.");
  edit("shop/web.yaml", "nginx:1.27", "nginx:1.28");
  edit("shop/config.yaml", "example-only", "example-rotated");
  sync();

  step("3. A hand edit is undone.");
  run("kubectl -n shop set env deployment/web DEBUG=1");
  sync();

  step("4. What leaves the files is pruned.");
  show("rm shop/cache.yaml");
  rmSync(join(cwd, "shop/cache.yaml"));
  sync();

  step("5. With nothing to do, nothing is written.");
  sync();

  console.log(`\nTo try it yourself, ${pc.cyan("npm run cluster")} keeps a control plane running.`);
}

await main(async () => {
  const programs = await programsFolder(PLANE_PACKAGES);
  console.log("Starting etcd, kube-apiserver and kube-controller-manager on loopback.");
  const plane = await startControlPlane({ programs });
  try {
    tour(plane, programs, process.argv[2] ?? BUILT_COMMAND);
  } finally {
    await plane.stop();
  }
});
