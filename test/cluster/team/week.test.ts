import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { files, startTrueup, toYaml, trueup } from "../../support/cli.js";
import { eventually, freshNamespace, get, kubectl, list, patchStatus } from "../../support/cluster.js";
import { isolated } from "../../support/programs.js";
import { actions, configMap, deployment } from "../../support/samples.js";

function repository(contents: Record<string, object>) {
  const folder = files();
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], {
      cwd: folder,
      env: isolated().env,
      encoding: "utf8",
    }).trim();
  const commit = (changed: Record<string, object>) => {
    files(changed, folder);
    git("add", ".");
    git("commit", "-m", "change");
    return git("rev-parse", "HEAD");
  };
  git("init", "-b", "main");
  return { url: pathToFileURL(folder).href, first: commit(contents), commit };
}

const overlay = (greeting: string) => ({
  "overlay/kustomization.yaml": {
    resources: ["../base"],
    configMapGenerator: [{ name: "settings", literals: [`greeting=${greeting}`] }],
  },
});

const base = (pod: object = {}) => ({
  "base/kustomization.yaml": { resources: ["web.yaml"] },
  "base/web.yaml": deployment(
    "web",
    "example.invalid/web:1",
    {},
    { volumes: [{ name: "settings", configMap: { name: "settings" } }], ...pod },
  ),
});

test("a team's week: init, sync, a change, a hand edit, a stuck rollout and a rollback", async () => {
  const namespace = await freshNamespace();
  const platform = repository({ "shared/limits.yaml": configMap("limits", { rate: "10" }) });
  const cwd = files({
    ...base(),
    ...overlay("hello"),
    "chart/Chart.yaml": { apiVersion: "v2", name: "cache", version: "1.0.0" },
    "chart/templates/config.yaml": toYaml(configMap("cache", { size: "{{ .Values.size }}" })),
    "values.yaml": { size: "small" },
  });
  const command = (...args: string[]) => trueup([...args, "-o", "json"], { cwd });
  const settings = async () =>
    (await list({ kind: "ConfigMap", namespace })).flatMap(({ data }) => data.greeting ?? []).sort();

  /** Runs sync while standing in for the kubelet. */
  const sync = async () => {
    const running = startTrueup(["sync", "--yes", "-o", "json"], { cwd });
    await eventually(async () => {
      const waiting = (await list({ kind: "Pod", namespace })).filter(
        ({ status }) => status.phase === "Pending",
      );
      for (const pod of waiting)
        await patchStatus(pod, { phase: "Running", conditions: [{ type: "Ready", status: "True" }] });
      return running.child.exitCode !== null;
    });
    const { code, json } = await running.done;
    return { code, json: json.targets[0] };
  };

  // Monday: the first sync, from three kinds of source.
  expect((await trueup(["init", "-k", "overlay", "--stack", `${namespace}/web`], { cwd })).code).toBe(0);
  expect((await command("plan")).json.summary.create).toBe(2);
  const sources = [
    { kustomize: "overlay" },
    { helm: "chart", release: "cache", values: ["values.yaml"] },
    { git: platform.url, ref: "main", path: "shared" },
  ];
  const configure = (timeout: string) =>
    files(
      {
        "trueup.yaml": {
          version: 1,
          targets: { web: { stack: `${namespace}/web`, sources, wait: true, timeout } },
        },
      },
      cwd,
    );
  configure("2m");
  expect(await sync()).toMatchObject({ code: 0, json: { summary: { create: 4 } } });

  // Tuesday: each source changes, and the generated ConfigMap's predecessor is pruned.
  files({ ...overlay("hi"), "values.yaml": { size: "large" } }, cwd);
  const second = platform.commit({ "shared/limits.yaml": configMap("limits", { rate: "20" }) });
  expect((await sync()).json.summary).toMatchObject({ create: 1, update: 3, delete: 1 });
  expect(await settings()).toEqual(["hi"]);

  // Wednesday: someone debugs in production.
  expect((await command("status", "--detailed-exitcode")).code).toBe(0);
  await kubectl(["-n", namespace, "set", "env", "deploy/web", "DEBUG=1"]);
  const drift = await command("status", "--detailed-exitcode");
  expect(drift.code).toBe(2);
  expect(drift.json.changes).toMatchObject([
    {
      name: "web",
      fields: [{ path: "spec.template.spec.containers[main].env[DEBUG]", manager: "kubectl-set" }],
    },
  ]);
  expect(actions(await sync())).toEqual(["update Deployment web"]);

  // Thursday: a rollout that cannot start. The old pods still have their settings.
  files({ ...base({ serviceAccountName: "absent" }), ...overlay("hey") }, cwd);
  configure("4s");
  const stuck = await sync();
  expect(stuck.code).toBe(1);
  expect(stuck.json.errors[0].message).toMatch(/Deployment .*web .*serviceaccount "absent" not found/);
  expect(await settings()).toEqual(["hey", "hi"]);

  // Friday: back to Wednesday.
  expect((await command("rollback", "--yes", "--timeout", "2m")).json).toMatchObject({
    outcome: "applied",
    summary: { update: 1, delete: 1 },
  });
  expect(await settings()).toEqual(["hi"]);
  expect(
    (await get({ kind: "Deployment", namespace, name: "web" })).spec.template.spec.serviceAccountName,
  ).toBeUndefined();
  expect((await command("history")).json.revisions).toMatchObject([
    { outcome: "applied", commit: platform.first },
    { outcome: "applied", commit: second },
    { outcome: "applied" },
    { outcome: "failed" },
    { outcome: "applied", rollbackTo: 3 },
  ]);
});
