import { appendFileSync, copyFileSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { fromRoot } from "../../../tools/paths.js";
import { files, trueup } from "../../support/cli.js";
import { freshNamespace, get } from "../../support/cluster.js";
import type { Loose } from "../../support/objects.js";
import { install } from "../rbac/support.js";
import { startGitHub, useAction } from "./runner.js";
import { configMap, secret } from "./support.js";

const example = readFileSync(fromRoot("examples/pull-request/trueup.yml"), "utf8");
const { jobs } = load(example) as Loose;

/** The inputs that a job of the example gives to the action. */
function inputsOf(job: string, namespace: string) {
  const inputs = jobs[job].steps.find(({ uses }: Loose) => uses?.includes("/trueup@")).with;
  return { ...inputs, args: inputs.args.replace("shop/", `${namespace}/`) };
}

test("the example workflow's plan becomes a comment, and runs in another checkout once", async () => {
  const [namespace, github] = [await freshNamespace(), await startGitHub()];
  const checkout = () => files({ "k8s/all.yaml": [configMap("web"), secret("db", "not-for-comments")] });
  const [proposed, merged] = [checkout(), checkout()];
  const [planner, deployer] = await Promise.all(
    [...example.matchAll(/trueup (rbac .*)/g)].map(async ([, command]) => {
      const args = command.replace("shop/", `${namespace}/`).split(" ");
      return install((await trueup(args, { cwd: proposed })).stdout, onTestFinished);
    }),
  );

  const plan = await useAction(inputsOf("plan", namespace), {
    github,
    workspace: proposed,
    as: planner,
    pullRequest: true,
  });
  expect(plan.code, plan.log).toBe(0);
  expect(github.comments).toHaveLength(1);
  for (const text of [
    github.comments[0].body,
    plan.summary,
    plan.log,
    readFileSync(plan.output("plan"), "utf8"),
  ]) {
    expect(text).toContain("2 to create");
    expect(text).not.toContain("not-for-comments");
    expect(text).not.toContain(planner.credentials.token);
  }
  expect(readdirSync(plan.temporary, { recursive: true }).join()).not.toContain("kubeconfig");
  expect(await get({ kind: "ConfigMap", namespace, name: "web" })).toBeUndefined();

  const artifact = jobs.plan.steps.at(-1).with.path;
  copyFileSync(join(proposed, artifact), join(merged, artifact));
  const run = () => useAction(inputsOf("run", namespace), { github, workspace: merged, as: deployer });
  expect(await run()).toMatchObject({ code: 0 });
  expect((await get({ kind: "Secret", namespace, name: "db" })).data.password).toBe(btoa("not-for-comments"));
  const stale = await run();
  expect([stale.code, stale.output("exit-code")]).toEqual([3, "3"]);
});

test("the action syncs, comments on a blocked plan, and later updates that comment and no other", async () => {
  const [namespace, github] = [await freshNamespace(), await startGitHub()];
  const claim = {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { name: "data" },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  };
  const manifest = "deploy/a $(touch ran) *.yaml";
  const workspace = files({ [manifest]: [configMap("web"), claim] });
  const use = (command: string, more = "", inputs = {}, index = 0) => {
    const args = `-f 'a $(touch ran) *.yaml'\n--stack ${namespace}/web ${more}`;
    const given = { ...inputsOf("plan", namespace), command, args, "working-directory": "deploy", ...inputs };
    return useAction(given, { github, workspace, pullRequest: true, index });
  };

  const sync = await use("sync");
  expect(sync.code, sync.log).toBe(0);
  expect(await get({ kind: "ConfigMap", namespace, name: "web" })).toBeDefined();
  expect(existsSync(join(workspace, "deploy/ran"))).toBe(false);
  expect((await use("plan", "", { comment: "false" })).code).toBe(0);
  expect(github.comments).toEqual([]);

  files({ [manifest]: configMap("web") }, workspace);
  expect((await use("plan")).code).toBe(3);
  const [ours] = github.comments;
  expect(ours.body).toContain("--allow");
  const blocked = ours.body;
  const others = Array.from({ length: 100 }, (_, id) =>
    id % 2 ? { id, user: { type: "User" }, body: blocked } : { id, user: { type: "Bot" }, body: "Coverage" },
  );
  github.comments.unshift(...structuredClone(others));
  expect((await use("plan", "--allow data-loss")).code).toBe(0);
  expect(github.comments).toEqual([...others, ours]);
  expect(ours.body).not.toBe(blocked);
  // Another job of a matrix may plan for another cluster.
  await use("plan", "", {}, 1);
  expect(github.comments.slice(100).map(({ body }) => body)).toEqual([
    expect.not.stringContaining("--allow"),
    expect.stringContaining("--allow"),
  ]);

  const refused = await use("plan", "--allow data-loss", { "github-token": "read-only" });
  expect([refused.code, refused.log]).toEqual([1, expect.stringContaining("pull-requests: write")]);
});

test("the action refuses bad inputs and a damaged archive, and names the cause", async () => {
  const github = await startGitHub();
  const failure = async (inputs: object) => {
    const { code, log } = await useAction({ command: "plan", ...inputs }, { github, workspace: files() });
    expect(code).toBe(1);
    return log;
  };
  expect(await failure({ command: "delete" })).toContain("must be plan, run or sync");
  expect(await failure({ args: "-f 'k8s" })).toContain("open quote");
  expect(await failure({ comment: "no" })).toContain("must be true or false");
  expect(await failure({ "base-url": `${github.url}/elsewhere` })).toContain("Cannot download checksums.txt");
  appendFileSync(join(github.release, "trueup-linux-amd64.tar.gz"), "\0");
  expect(await failure({})).toContain("does not match its checksum");
});
