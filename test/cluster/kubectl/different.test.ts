// Each row of "Differences from kubectl" in docs/migrating.md.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { succeed } from "../../../tools/run.js";
import { commandPath, commandRunner, files, startTrueup, trueup } from "../../support/cli.js";
import { create, eventually, get, limitedUser, patch, remove } from "../../support/cluster.js";
import { isolated } from "../../support/programs.js";
import { startProxy } from "../../support/proxy.js";
import {
  amended,
  claim,
  configMap,
  deployment,
  LAST_APPLIED,
  namesIn,
  object,
  secret,
  service,
  sideFor,
  underBoth,
} from "./support.js";

const APPLY = "apply -n NS";
const PRUNE = "apply -n NS --prune -l set=NS";
const [a, b, c] = ["a", "b", "c"].map((name) => configMap(name));
const target = ({ namespace }, name = "a", kind = "ConfigMap") => ({ kind, namespace, name });
const VALUE = "hunter2-hunter2";
const LEAK = new RegExp(`${VALUE}|${Buffer.from(VALUE).toString("base64")}`);

/** The script is told which tool runs it, and asserts what each does. */
function differs(name, script) {
  test.concurrent(name, async () => {
    await underBoth((side) => script(side, (theirs, ours) => (side.tool === "kubectl" ? theirs : ours)));
  });
}

function ours(name, script) {
  test(name, async () => script(await sideFor("trueup")));
}

describe("writing", () => {
  differs(
    "one bad object, or one that is there twice, stops all writes",
    async ({ run, namespace }, either) => {
      expect((await run(APPLY, [a, configMap("Bad_Name")])).code).toBe(1);
      expect((await run(APPLY, [b, b])).code).toBe(either(0, 1));
      expect(await namesIn(namespace)).toEqual(either(["a", "b"], []));
    },
  );
  differs("a Namespace may come after its contents", async ({ run }, either) => {
    const { code } = await run("apply", [
      amended(a, { namespace: "NS-new" }),
      object("v1", "Namespace", "NS-new"),
    ]);
    expect(code).toBe(either(1, 0));
  });
  differs("an object that stays the same is unchanged", async ({ run }, either) => {
    const objects = [secret("s", { stringData: { a: "1" } })];
    await run(APPLY, objects);
    expect((await run(APPLY, objects)).stdout).toBe(`secret/s ${either("configured", "unchanged")}\n`);
  });
  differs("a key dropped from stringData goes", async (side, either) => {
    await side.run(APPLY, [secret("s", { stringData: { a: "1", b: "2" } })]);
    await side.run(APPLY, [secret("s", { stringData: { a: "1" } })]);
    expect(Object.keys((await get(target(side, "s", "Secret"))).data)).toEqual(either(["a", "b"], ["a"]));
  });
  differs("dropping replicas does not scale down, and an autoscaler's count stays", async (side, either) => {
    const replicas = async (name) => (await get(target(side, name, "Deployment"))).spec.replicas;
    const spec = {
      maxReplicas: 5,
      scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "scaled" },
    };
    const autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "h", { spec });
    const both = (plain, scaled) => [
      deployment("plain", {}, { replicas: plain }),
      deployment("scaled", {}, { replicas: scaled }),
      autoscaler,
    ];
    await side.run(APPLY, both(2, 2));
    await side.run(APPLY, both(undefined, 1));
    expect([await replicas("plain"), await replicas("scaled")]).toEqual(either([1, 1], [2, 2]));
  });
  differs("--force deletes nothing for an invalid object", async (side, either) => {
    await side.run(APPLY, [a]);
    const { uid } = (await get(target(side))).metadata;
    expect((await side.run(`${APPLY} --force`, [amended(a, { annotations: { "bad key": "" } })])).code).toBe(
      1,
    );
    expect((await get(target(side)))?.metadata.uid === uid).toBe(either(false, true));
  });
  differs(
    "a client dry-run prints an existing object with its changes",
    async ({ run, namespace }, either) => {
      await create(configMap("a", { a: "0" }, { namespace }));
      expect((await run(`${APPLY} --dry-run=client -o jsonpath={.data.a}`, [a])).stdout).toBe(
        either("0", "1"),
      );
    },
  );
  differs("--force works in a server dry-run", async (side, either) => {
    const live = await create({
      ...configMap("a", { a: "0" }, { namespace: side.namespace }),
      immutable: true,
    });
    const { stdout } = await side.run(`${APPLY} --force --dry-run=server`, [a]);
    expect(stdout).toBe(either("", "configmap/a configured (server dry run)\n"));
    expect(await get(live)).toEqual(live);
  });
  differs("an object that is being deleted is waited for", async (side, either) => {
    await remove(await create(amended(a, { namespace: side.namespace, finalizers: ["example.com/hold"] })));
    expect((await side.run(`${APPLY} --timeout=1s`, [a])).code).toBe(either(0, 1));
  });
  differs("the manager is trueup, which kubectl --server-side can go on as", async (side, either) => {
    await side.run(`${APPLY} --server-side`, [configMap("a", { a: "1", b: "2" })]);
    const [{ manager }] = (await get(target(side))).metadata.managedFields;
    expect(manager).toBe(either("kubectl", "trueup"));
    await side.kubectl(`${APPLY} --server-side --field-manager=${manager}`, [configMap("a", { a: "2" })]);
    expect((await get(target(side))).data).toEqual({ a: "2" });
  });
  differs(
    "an object too large for the annotation is applied, and kubectl can prune it",
    async (side, either) => {
      const { code } = await side.run(PRUNE, side.labelled(configMap("big", { a: "x".repeat(300_000) })));
      expect(code).toBe(either(1, 0));
      if (code !== 0) return;
      const { annotations } = (await get(target(side, "big"))).metadata;
      expect(JSON.parse(annotations[LAST_APPLIED]).data).toBeUndefined();
      expect((await side.kubectl(PRUNE, side.labelled(a))).stdout).toContain("configmap/big pruned");
    },
  );
  // kubectl 1.29 has no such flag to compare with.
  ours("--subresource writes status, and nothing else", async ({ run, namespace }) => {
    const spec = { type: "LoadBalancer", allocateLoadBalancerNodePorts: false };
    const live = await create(amended(service("web", spec), { namespace }));
    const status = { loadBalancer: { ingress: [{ hostname: "lb.example" }] } };
    const objects = [{ ...service("web", { ...spec, selector: { app: "other" } }), status }];
    const { stdout } = await run(`${APPLY} --server-side --subresource=status`, objects);
    expect(stdout).toBe("service/web serverside-applied\n");
    expect(await get(live)).toMatchObject({ spec: live.spec, status });
  });
  ours("kubectl --server-side under its own name leaves the fields that were dropped", async (side) => {
    await side.run(APPLY, [configMap("a", { a: "1", b: "2" })]);
    await side.kubectl(`${APPLY} --server-side`, [configMap("a", { a: "2" })]);
    expect((await get(target(side))).data).toEqual({ a: "2", b: "2" });
  });
  ours("a run that fails half-way prints what it did", async ({ run, namespace }) => {
    const as = await startProxy(({ write, path }) =>
      write && path.includes("deployments") ? { status: 403 } : "pass",
    );
    expect(await run(APPLY, [deployment("web"), a], { as })).toMatchObject({
      code: 1,
      stdout: "configmap/a created\n",
    });
    expect(await namesIn(namespace)).toEqual(["a"]);
  });
});

describe("secrets", () => {
  const s = secret("s", { stringData: { password: VALUE } });
  differs("the annotation and -o hold no value", async (side, either) => {
    expect(LEAK.test((await side.run(`${APPLY} -o yaml`, [s])).stdout)).toBe(either(true, false));
    const { metadata } = await get(target(side, "s", "Secret"));
    expect(LEAK.test(JSON.stringify(metadata))).toBe(either(true, false));
  });
  ours("no format shows a value, of an applied, sensitive or pruned object", async (side) => {
    await side.kubectl(APPLY, side.labelled(s, amended(s, { name: "old" })));
    const sensitive = amended(deployment("web", { env: [{ name: VALUE, value: VALUE }] }), {
      annotations: { "trueup/sensitive": "true" },
    });
    for (const flags of [
      "--dry-run=client -o json",
      "--dry-run=server -o jsonpath={..}",
      "-o yaml --show-managed-fields",
    ]) {
      const { stdout, stderr } = await side.run(`${PRUNE} ${flags}`, side.labelled(s, sensitive));
      expect(stdout, stderr).toMatch(/password.*old/s);
      expect(stdout + stderr).not.toMatch(LEAK);
    }
    expect(JSON.stringify((await get(target(side, "web", "Deployment"))).metadata.annotations)).not.toMatch(
      LEAK,
    );
  });
  differs("diff hands no value to the external program", async (side, either) => {
    await side.kubectl(APPLY, side.labelled(s, amended(s, { name: "old" })));
    const changed = side.labelled(secret("s", { stringData: { password: `${VALUE}!` } }));
    const env = { KUBECTL_EXTERNAL_DIFF: "diff -N -U999" };
    const { stdout } = await side.run("diff -n NS --prune -l set=NS", changed, { env });
    expect(stdout).toMatch(/name: old.*\*\*\* \(after\)/s);
    expect(LEAK.test(stdout)).toBe(either(true, false));
  });
  ours("--field-manager=kubectl never has the server write a value into the annotation", async (side) => {
    await side.run(APPLY, [s]);
    expect((await side.run(`${APPLY} --field-manager=kubectl`, [s])).code).toBe(1);
    expect((await side.run(`${APPLY} --field-manager=kubectl --server-side`, [s])).code).toBe(0);
    expect((await get(target(side, "s", "Secret"))).metadata.annotations).toBeUndefined();
  });
});

describe("pruning", () => {
  const spare = object("v1", "Namespace", "NS-spare");
  const isGoing = async (name) => (await get({ kind: "Namespace", name }))?.status.phase !== "Active";

  differs(
    "with -n a Namespace stays, and only that is warned about",
    async ({ run, labelled, namespace }, either) => {
      expect((await run(PRUNE, labelled(a, spare))).stderr === "").toBe(either(false, true));
      const { stderr } = await run(PRUNE, labelled(a));
      expect(await isGoing(`${namespace}-spare`)).toBe(either(true, false));
      expect(stderr).toMatch(
        either(/Deprecated/, /Namespace .*-spare is not pruned.*--prune-allowlist core\/v1\/Namespace/),
      );
    },
  );
  ours("a user who is confined to a namespace can prune", async ({ run, labelled, namespace }) => {
    const as = await limitedUser(namespace);
    await run(PRUNE, labelled(a, b), { as });
    expect(await run(PRUNE, labelled(a), { as })).toMatchObject({ code: 0, stderr: "" });
    expect(await namesIn(namespace)).toEqual(["a"]);
  });
  differs("a listed version that is not served stands for the kind", async ({ run, labelled }, either) => {
    await run(APPLY, labelled(deployment("web")));
    const { stdout } = await run(`${PRUNE} --prune-allowlist=apps/v1beta1/Deployment`, labelled(a));
    expect(stdout).toBe(either("", "configmap/a created\ndeployment.apps/web pruned\n"));
  });
  ours(
    "a listed Namespace is pruned without a warning, unless it holds others' objects",
    async ({ run, labelled, namespace }) => {
      const line = `${PRUNE} --prune-whitelist=core/v1/Namespace`;
      await run(line, labelled(a, spare));
      const stranger = await create(amended(b, { namespace: `${namespace}-spare` }));
      expect(await run(line, labelled(a))).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("--allow cascade="),
      });
      await remove(stranger);
      expect(await run(line, labelled(a))).toMatchObject({ code: 0, stderr: "" });
      expect(await isGoing(`${namespace}-spare`)).toBe(true);
    },
  );
  differs("a volume claim goes only with --allow", async ({ run, labelled }, either) => {
    await run(PRUNE, labelled(a, claim("data")));
    const { code, stdout, stderr } = await run(PRUNE, labelled(a));
    expect([code, stdout.includes("pruned")]).toEqual(either([0, true], [1, false]));
    if (code === 0) return;
    const [flag] = /--allow \S+/.exec(stderr);
    expect(await run("diff -n NS --prune -l set=NS", labelled(a))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(flag),
    });
    expect((await run(`${PRUNE} ${flag}`, labelled(a))).stdout).toContain(
      "persistentvolumeclaim/data pruned",
    );
  });
  ours("an empty input prunes only with --allow empty", async ({ run, labelled, namespace }) => {
    await run(PRUNE, labelled(a));
    expect(await run(PRUNE, [b])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--allow empty"),
    });
    expect(await namesIn(namespace)).toEqual(["a"]);
    expect((await run(`${PRUNE} --allow empty`, [])).stdout).toBe("configmap/a pruned\n");
  });
  differs("what is in the files, kept, claimed or a copy is not pruned", async (side, either) => {
    const kept = configMap("kept", {}, { annotations: { "helm.sh/resource-policy": "keep" } });
    const claimed = configMap("claimed", {}, { annotations: { "argocd.argoproj.io/tracking-id": "app" } });
    await side.kubectl(APPLY, side.labelled(a, b, kept, claimed));
    const { labels, annotations, namespace } = (await get(target(side))).metadata;
    await create(configMap("copy", {}, { labels, annotations, namespace }));
    const { stderr } = await side.run(PRUNE, [...side.labelled(a), b]);
    expect(await namesIn(namespace)).toEqual(either(["a"], ["a", "b", "claimed", "copy", "kept"]));
    expect(/kept is left by --prune: marked with/.test(stderr)).toBe(either(false, true));
  });
  ours(
    "an ApplySet's Service is pruned although its Endpoints carry the label",
    async ({ run, namespace }) => {
      const command = "apply -n NS --prune --applyset set";
      const external = object("v1", "Endpoints", "external");
      await run(command, [a, external, service("web")]);
      await eventually(async () => !!(await get(target({ namespace }, "web", "Endpoints"))));
      expect((await run(command, [a, external])).stdout).toContain("service/web pruned");
    },
  );
  ours(
    "a stack's members and record are never pruned, and writing a member warns",
    async ({ run, namespace }) => {
      await run("set --stack NS/s -y", [a, b]);
      expect((await run(APPLY, [a])).stderr).toContain(`it belongs to stack ${namespace}/s`);
      const secrets = await namesIn(namespace, "Secret");
      const kinds = "--prune-allowlist=core/v1/ConfigMap --prune-allowlist=core/v1/Secret";
      expect((await run(`${APPLY} --prune --all ${kinds}`, [c])).stdout).toBe("configmap/c created\n");
      expect([await namesIn(namespace), await namesIn(namespace, "Secret")]).toEqual([
        ["a", "b", "c"],
        secrets,
      ]);
    },
  );
  differs(
    "a listing that fails stops the run before any write",
    async ({ run, labelled, namespace }, either) => {
      const as = await limitedUser(namespace, [{ apiGroups: [""], resources: ["configmaps"], verbs: ["*"] }]);
      expect((await run(PRUNE, labelled(a), { as })).code).toBe(1);
      expect(await namesIn(namespace)).toEqual(either(["a"], []));
    },
  );
  differs("--wait waits for a finalizer", async (side, either) => {
    await side.run(APPLY, side.labelled(amended(b, { finalizers: ["example.com/hold"] })));
    const line = `${PRUNE} --prune-allowlist=core/v1/ConfigMap --wait --timeout=1s`;
    expect((await side.run(line, side.labelled(a))).code).toBe(either(0, 1));
  });
  ours("--wait ends once a pruned object is gone", async ({ run, labelled, namespace }) => {
    await run(PRUNE, labelled(a, amended(b, { finalizers: ["example.com/hold"] })));
    const args = `${PRUNE} --wait -f .`.replaceAll("NS", namespace).split(" ");
    const { child, done } = startTrueup(args, {
      cwd: files({ "a.yaml": amended(a, { labels: { set: namespace } }) }),
    });
    await eventually(async () =>
      expect((await get(target({ namespace }, "b"))).metadata.deletionTimestamp).toBeDefined(),
    );
    expect(child.exitCode).toBeNull();
    await patch(target({ namespace }, "b"), { metadata: { finalizers: null } });
    expect(await done).toMatchObject({ code: 0, stdout: "configmap/a unchanged\nconfigmap/b pruned\n" });
  });
  ours(
    "an ApplySet run that fails half-way leaves nothing that the next one misses",
    async ({ run, namespace }) => {
      const line = `${APPLY} --prune --applyset=s`;
      const as = await startProxy(({ write, path }) =>
        write && path.includes("deployments") ? { status: 403 } : "pass",
      );
      expect((await run(line, [a, deployment("web")], { as })).code).toBe(1);
      await run(line, [secret("other", {})]);
      expect(await namesIn(namespace)).toEqual([]);
    },
  );
});

describe("flags", () => {
  ours("one without effect is warned about, and --warnings-as-errors then fails", async ({ run }) => {
    const { code, stdout, stderr } = await run(`${APPLY} --wait --all --warnings-as-errors`, [a]);
    expect([code, stdout]).toEqual([1, "configmap/a created\n"]);
    expect(stderr).toMatch(/--all has no effect.*--wait has no effect/s);
  });
  ours(
    "--interactive lists the changes, and writes only after a yes",
    async ({ run, labelled, namespace }) => {
      await run(PRUNE, labelled(a, b));
      const changed = [configMap("a", { a: "2" }), c].map((each) =>
        amended(each, { labels: { set: namespace } }),
      );
      const cwd = files({ "k.yaml": changed });
      const line = `${PRUNE} --interactive -f k.yaml`.replaceAll("NS", namespace);
      const { code, stderr } = await trueup(line.split(" "), { cwd });
      expect(stderr).toMatch(
        /~ ConfigMap \S+\/a.*\+ ConfigMap \S+\/c.*- ConfigMap \S+\/b.*needs a terminal/s,
      );
      expect([code, await namesIn(namespace)]).toEqual([1, ["a", "b"]]);

      const env = { NODE: commandRunner(), COMMAND: commandPath() };
      const script = `"$NODE" "$COMMAND" ${line} > out; echo "exit $?" >> out`;
      const tmux = (...args) =>
        succeed("tmux", ["-S", "./socket", "-f", "/dev/null", ...args], isolated({ cwd, env }));
      await tmux("new-session", "-d", "-c", cwd, "sh", "-c", script);
      await eventually(async () => expect(await tmux("capture-pane", "-p")).toContain("[y/N]"));
      await tmux("send-keys", "y", "Enter");
      const lines = "configmap/a configured\nconfigmap/c created\nconfigmap/b pruned\nexit 0\n";
      await eventually(() => expect(readFileSync(join(cwd, "out"), "utf8")).toBe(lines));
    },
  );
});
