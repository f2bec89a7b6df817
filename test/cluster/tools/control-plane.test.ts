import { chmodSync, existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startControlPlane } from "../../../tools/control-plane/start.js";
import { fromRoot } from "../../../tools/paths.js";
import { start, succeed } from "../../../tools/run.js";
import { eventually, kubectl } from "../../support/cluster.js";
import { files } from "../../support/files.js";
import { isolated, programPath } from "../../support/programs.js";

const processes = () => succeed("ps", ["-A", "-ww", "-o", "args"]);

test("npm run cluster prints a working kubeconfig, and leaves nothing behind even when killed outright", async () => {
  const options = isolated({ cwd: fromRoot(""), env: { TRUEUP_BIN_DIR: programPath("") } });
  const { child, output } = start(process.execPath, ["--import", "tsx", "tools/cluster.ts"], options);
  onTestFinished(() => void child.kill());
  await eventually(() => expect(output.stdout, output.stderr).toContain("export PATH"), 150_000);
  const exported = (name) => output.stdout.match(`export ${name}='(.*)'`)[1];
  const { stdout } = await kubectl(["get", "serviceaccounts", "-o", "name"], {
    as: { kubeconfig: exported("KUBECONFIG") },
  });
  expect(stdout).toBe("serviceaccount/default\n");
  const plane = JSON.parse(readFileSync(exported("TRUEUP_TEST_PLANE"), "utf8"));
  expect(await processes()).toContain(plane.directory);

  child.kill("SIGKILL");
  await eventually(async () => expect(await processes()).not.toContain(plane.directory));
  expect(existsSync(plane.directory)).toBe(false);
});

test("a server that fails to start is reported with its log, and etcd and the folder go", async () => {
  const programs = files({ "kube-apiserver": '#!/bin/sh\necho "cannot start in $PWD"; exit 7\n' });
  chmodSync(join(programs, "kube-apiserver"), 0o755);
  symlinkSync(programPath("etcd"), join(programs, "etcd"));
  const { message } = await startControlPlane({ programs }).catch((error) => error);
  expect(message).toContain("kube-apiserver ended (exit code 7)");
  expect(existsSync(message.match(/cannot start in (.*)/)[1])).toBe(false);
  expect(await processes()).not.toContain(programs);
});
