// A real mutating webhook on loopback, for one namespace.

import { once } from "node:events";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { api, create, eventually, patch, plane, remove, uniqueName } from "../../support/cluster.js";
import { execute } from "../../support/engine.js";
import { configMap, deployment, mainOf, object, secret } from "./shapes.js";
import { fieldsIn, MODES, newStack, pathsIn } from "./stack.js";

/** `mutate` edits the object that it is given. Records and probes of readiness are left alone. */
async function admit({ namespace }, operations, mutate) {
  let calls = 0;
  const server = createServer(plane().serving, async (request, response) => {
    const {
      apiVersion,
      kind,
      request: { uid, object },
    } = await json(request);
    calls++;
    if (object.metadata.name.startsWith("web")) mutate(object);
    const changes = ["metadata", "spec", "data"]
      .filter((key) => object[key])
      .map((key) => ({ op: "add", path: `/${key}`, value: object[key] }));
    const answer = {
      uid,
      allowed: true,
      patchType: "JSONPatch",
      patch: Buffer.from(JSON.stringify(changes)).toString("base64"),
    };
    response
      .setHeader("content-type", "application/json")
      .end(JSON.stringify({ apiVersion, kind, response: answer }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const webhook = {
    name: "mutate.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(plane().ca) },
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    rules: [
      {
        apiGroups: ["", "apps"],
        apiVersions: ["v1"],
        resources: ["deployments", "configmaps", "secrets"],
        operations,
      },
    ],
  };
  const configuration = await create(
    object(
      "admissionregistration.k8s.io/v1",
      "MutatingWebhookConfiguration",
      { webhooks: [webhook] },
      uniqueName(),
    ),
  );
  onTestFinished(async () => {
    await remove(configuration);
    server.close().closeAllConnections();
  });
  await eventually(async () => {
    const before = calls;
    await api("POST", `/api/v1/namespaces/${namespace}/configmaps?dryRun=All`, {
      metadata: { name: "ready" },
    });
    return calls > before;
  });
}

const ALWAYS = ["CREATE", "UPDATE"];
const web = (tag, container) =>
  deployment({ paused: true, container: { image: `web:${tag}`, ...container } });
const IMAGE = "spec.template.spec.containers[main].image";

function injectSidecar({ spec }) {
  const pod = spec?.template.spec;
  if (!pod || pod.containers.some(({ name }) => name === "proxy")) return;
  pod.containers.unshift({ name: "proxy", image: "proxy:1" });
  pod.volumes = [...(pod.volumes ?? []), { name: "proxy", emptyDir: {} }];
  const main = mainOf({ spec });
  main.env = [...(main.env ?? []), { name: "PROXY", value: "on" }];
  spec.template.metadata.annotations = { ...spec.template.metadata.annotations, injected: "yes" };
}

describe.each(MODES)("%s", (mode) => {
  test.each([
    ["every write", ALWAYS],
    ["a create only", ["CREATE"]],
  ])("a sidecar injected on %s is no change, and outlives one", async (_when, operations) => {
    const stack = await newStack({ mode, exact: mode === "set" });
    await admit(stack, operations, injectSidecar);
    const env = [{ name: "A", value: "1" }];
    await stack.sync(web(1, { env }));
    expect(pathsIn(await stack.sync(web(2, { env })))).toEqual([IMAGE]);
    expect(pathsIn(await stack.sync(web(2)))).toEqual(["spec.template.spec.containers[main].env[A]"]);
    const strategy = { type: "Recreate" };
    await stack.sync({ ...web(2), spec: { ...web(2).spec, strategy } });
    expect((await stack.live(web(2))).spec.template.spec.containers.map(({ name }) => name)).toEqual([
      "proxy",
      "main",
    ]);
  });

  test("a sidecar that a new webhook would inject is shown once", async () => {
    const stack = await newStack({ mode });
    await stack.sync(web(1));
    await admit(stack, ALWAYS, injectSidecar);
    expect(pathsIn(await stack.sync(web(2)))).toContain("spec.template.spec.containers[proxy]");
  });

  test("a webhook that rewrites a stated value is no change, and hides none", async () => {
    const stack = await newStack({ mode });
    await admit(stack, ALWAYS, (live) => {
      if (live.spec) mainOf(live).image = mainOf(live).image.replace(/^(mirror\/)?/, "mirror/");
    });
    await stack.sync(web(1));
    expect(fieldsIn(await stack.sync(web(2)))).toMatchObject([
      { before: "mirror/web:1", after: "mirror/web:2" },
    ]);
  });

  test("what a webhook changes during someone else's write is seen without a refresh", async () => {
    const stack = await newStack({ mode });
    await stack.sync(configMap({ a: "1" }));
    await admit(stack, ALWAYS, (live) => {
      if (live.metadata.labels?.poke)
        Object.assign(live, {
          data: { a: "2" },
          metadata: { ...live.metadata, labels: { ...live.metadata.labels, poke: undefined } },
        });
    });
    await patch(stack.placed(configMap()), { metadata: { labels: { poke: "1" } } });
    expect(pathsIn(await stack.sync(configMap({ a: "1" })))).toEqual(["data.a"]);
  });

  let counter = 0;
  let clock = 0;
  const annotate =
    (value) =>
    ({ metadata }) => {
      metadata.annotations = { ...metadata.annotations, stamp: value() };
    };
  const inEnv = (value) => (live) => {
    if (live.spec) mainOf(live).env = [{ name: "STAMP", value: value() }];
  };
  const time = () => new Date(clock * 1000).toISOString();
  const STAMPS = {
    "a counter in an annotation": annotate(() => `${++counter}`),
    "the time in an annotation": annotate(time),
    "a counter in a variable": inEnv(() => `${++counter}`),
    "the time in a variable": inEnv(time),
  };

  test.each(Object.keys(STAMPS))(
    "%s, stamped on every write, is no change and makes no plan stale",
    async (name) => {
      const stack = await newStack({ mode });
      await admit(stack, ALWAYS, STAMPS[name]);
      const version = (n) => [web(n), configMap({ n: `${n}` }), secret({ stringData: { n: `${n}` } })];
      await stack.sync(version(1));
      const shown = await stack.plan(version(2));
      clock++;
      expect((await stack.plan(version(1), { refresh: true })).changes).toEqual([]);
      expect((await execute(shown)).outcome).toBe("applied");
      expect(mainOf(await stack.live(web(2))).image).toBe("web:2");

      await patch(
        stack.placed(web(2)),
        { metadata: { labels: { by: "hand" } } },
        { manager: "kubectl-label" },
      );
      clock++;
      const fields = fieldsIn(await stack.sync(version(3))).filter(({ path }) => /stamp/i.test(path));
      expect(fields.length).toBeGreaterThan(0);
      expect(fields.filter((field) => "after" in field)).toEqual([]);
    },
  );
});
