import { copyFileSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { fromRoot } from "../../../tools/paths.js";
import { start } from "../../../tools/run.js";
import { commandPath, files } from "../../support/cli.js";
import { freshNamespace, get, plane } from "../../support/cluster.js";
import type { Loose } from "../../support/objects.js";
import { isolated } from "../../support/programs.js";
import { configMap, secret } from "./support.js";

const { jobs } = load(readFileSync(fromRoot("examples/pull-request/trueup.yml"), "utf8")) as Loose;

/** Runs the step of a job that calls trueup, as a runner would. */
function runStep(job: string, namespace: string, cwd: string) {
  const script = jobs[job].steps.find(({ id }: Loose) => id === job).run.replace("shop/", `${namespace}/`);
  const temporary = files();
  symlinkSync(commandPath(), join(temporary, "trueup"));
  const env = {
    PATH: temporary + delimiter + process.env.PATH,
    RUNNER_TEMP: temporary,
    KUBECONFIG: undefined,
    KUBECONFIG_TEXT: readFileSync(plane().kubeconfig, "utf8"),
  };
  return start("bash", ["-e", "-c", script], isolated({ cwd, env })).done;
}

test("the example workflow's plan becomes a comment, and runs in another checkout once", async () => {
  const namespace = await freshNamespace();
  const checkout = () => files({ "k8s/all.yaml": [configMap("web"), secret("db", "not-for-comments")] });
  const [proposed, merged] = [checkout(), checkout()];

  expect(await runStep("plan", namespace, proposed)).toMatchObject({ code: 0 });
  const comment = readFileSync(join(proposed, "plan.md"), "utf8");
  expect(comment).toContain("2 to create");
  expect(comment).not.toContain("not-for-comments");
  expect(await get({ kind: "ConfigMap", namespace, name: "web" })).toBeUndefined();

  const artifact = jobs.plan.steps.at(-1).with.path;
  copyFileSync(join(proposed, artifact), join(merged, artifact));
  expect(await runStep("run", namespace, merged)).toMatchObject({ code: 0 });
  expect((await get({ kind: "Secret", namespace, name: "db" })).data.password).toBe(btoa("not-for-comments"));
  expect(await runStep("run", namespace, merged)).toMatchObject({ code: 3 });
});
