import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Client } from "../../src/cluster/client.js";
import { connect } from "../../src/cluster/connect.js";
import { waitUntilGone, waitUntilReady } from "../../src/engine/wait/wait.js";
import {
  api,
  create,
  eventually,
  freshNamespace,
  get,
  kubeconfigFor,
  limitedUser,
  list,
  patch,
  patchStatus,
  plane,
  remove,
  uniqueName,
} from "../support/cluster.js";
import { gate, startProxy } from "../support/proxy.js";

/** Longer than a test may run, so a wait that passes with it did not need its deadline. */
const PATIENT = { timeoutMs: 600_000 };
const ONCE = { timeoutMs: 0 };

let namespace: string;
beforeAll(async () => {
  namespace = await freshNamespace();
});

async function clientFor({ kubeconfig } = { kubeconfig: kubeconfigFor(plane()) }, signal = undefined) {
  const connection = await connect({ kubeconfig }, { env: {}, cwd: "/", interactive: false });
  onTestFinished(() => connection.close());
  return new Client(connection, { signal });
}

const awaited = (...objects) =>
  objects.map((object) => {
    const { apiVersion, kind, metadata } = object;
    const resource = { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: !!metadata.namespace };
    return { resource, object };
  });

const make = (apiVersion, kind, spec, metadata = {}) =>
  create({ apiVersion, kind, metadata: { name: uniqueName(), namespace, ...metadata }, spec });
const containers = [{ name: "app", image: "app:1" }];
const balancer = (metadata = {}) =>
  make(
    "v1",
    "Service",
    { type: "LoadBalancer", allocateLoadBalancerNodePorts: false, ports: [{ port: 80 }] },
    metadata,
  );
const giveAddress = (service) => patchStatus(service, { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } });
const held = (metadata = {}) =>
  make("v1", "ConfigMap", undefined, { finalizers: ["example.com/hold"], ...metadata });
const release = (object) => patch(object, { metadata: { finalizers: null } });

function workload(kind, { pod = {}, metadata = {}, ...spec } = {}) {
  const labels = { app: uniqueName() };
  const template = { metadata: { labels }, spec: { containers, ...pod } };
  return make("apps/v1", kind, { selector: { matchLabels: labels }, template, ...spec }, metadata);
}

function job({ pod = {}, ...spec } = {}) {
  const metadata = { labels: { app: uniqueName() } };
  const template = { metadata, spec: { containers, restartPolicy: "Never", ...pod } };
  return make("batch/v1", "Job", { backoffLimit: 0, template, ...spec });
}

const podsOf = (owner, count = 1) =>
  eventually(async () => {
    const pods = await list({ kind: "Pod", namespace }, `app=${owner.spec.template.metadata.labels.app}`);
    return pods.length === count && pods;
  });
const container = (state, more = {}) => ({
  containerStatuses: [{ ...containers[0], imageID: "", ready: false, restartCount: 0, state, ...more }],
});
const RUNNING = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };

async function problemsOf(wait) {
  const error = await wait.then(
    () => expect.unreachable("the wait succeeded"),
    (error) => error,
  );
  expect(error).toMatchObject({ code: "not-ready" });
  return error.problems.map(({ message }) => message);
}

/** The one problem that a look reports, as soon as the controllers have made it match. */
const diagnosis = (client, object, pattern) =>
  eventually(async () => {
    const problems = await problemsOf(waitUntilReady(client, awaited(object), ONCE));
    expect(problems).toEqual([expect.stringMatching(pattern)]);
    return problems[0];
  });

const isWatch = (request) => request.query.has("watch");
const watching = (proxy, count = 1) =>
  eventually(() => proxy.requests.filter((request) => isWatch(request) && request.status).length >= count);

describe("waiting until ready", () => {
  test("objects that are ready as given cost no request", async () => {
    const proxy = await startProxy();
    const objects = awaited(await make("v1", "ConfigMap"), await giveAddress(await balancer()));
    await waitUntilReady(await clientFor(proxy), objects, PATIENT);
    expect(proxy.requests).toEqual([]);
  });

  test("a Deployment is awaited until its pod is ready, with progress", async () => {
    const web = await workload("Deployment");
    const reports = [];
    const wait = waitUntilReady(await clientFor(), awaited(web, await make("v1", "ConfigMap")), {
      ...PATIENT,
      onProgress: (progress) => reports.push(progress),
    });
    const pending = [
      { ref: expect.objectContaining({ kind: "Deployment" }), reason: "0 of 1 pods available" },
    ];
    await eventually(() => expect(reports.at(-1)).toEqual({ done: 1, total: 2, pending }));
    await patchStatus((await podsOf(web))[0], RUNNING);
    await wait;
    expect(reports.at(-1)).toEqual({ done: 2, total: 2, pending: [] });
  });

  test("a failed Job ends the wait at once, with its pod's exit code", async () => {
    const migrate = await job();
    const problems = problemsOf(
      waitUntilReady(await clientFor(), awaited(migrate, await balancer()), PATIENT),
    );
    const exit = container({ terminated: { exitCode: 3 } });
    await patchStatus((await podsOf(migrate))[0], { phase: "Failed", ...exit });
    expect(await problems).toEqual([
      expect.stringMatching(/^Job \S+ failed: BackoffLimitExceeded.*container app exited with code 3$/),
    ]);
  });

  test("a rollback is not failed by the deadline that the bad rollout missed", async () => {
    const client = await clientFor();
    const image = (image) => ({ spec: { template: { spec: { containers: [{ name: "app", image }] } } } });
    const web = await workload("Deployment", { progressDeadlineSeconds: 1 });
    const [first] = await podsOf(web);
    const bad = await patch(web, image("app:2"));
    expect(await problemsOf(waitUntilReady(client, awaited(bad), PATIENT))).toEqual([
      expect.stringContaining("failed: its progress deadline passed"),
    ]);
    // A pod that is counted late would pass for progress, and renew the condition.
    await eventually(async () => {
      const { replicas, conditions } = (await get(web)).status;
      return replicas === 2 && conditions.some(({ reason }) => reason === "ProgressDeadlineExceeded");
    });
    const back = await patch(web, { spec: { ...image("app:1").spec, progressDeadlineSeconds: 600 } });
    await diagnosis(client, back, /is not ready after 0s: (1 old pod|0 of 1)/);
    expect((await get(web)).status.conditions).toContainEqual(
      expect.objectContaining({ reason: "ProgressDeadlineExceeded" }),
    );
    await patchStatus(first, RUNNING);
    await waitUntilReady(client, awaited(back), PATIENT);
  });

  test("an object that is deleted during the wait fails it", async () => {
    const service = await balancer();
    await remove(service);
    expect(await problemsOf(waitUntilReady(await clientFor(), awaited(service), PATIENT))).toEqual([
      expect.stringContaining("failed: it was deleted during the wait"),
    ]);
  });

  test("a Job that its TTL removed unseen counts as complete only with proof", async () => {
    const [good, bad] = await Promise.all([1, 2].map(() => job({ ttlSecondsAfterFinished: 0 })));
    await patchStatus((await podsOf(good))[0], { phase: "Succeeded" });
    await patchStatus((await podsOf(bad))[0], { phase: "Failed" });
    await eventually(async () => !(await get(good)) && !(await get(bad)));
    const noEvents = await startProxy(({ path }) => (path.endsWith("/events") ? { status: 403 } : "pass"));
    const noWatch = await startProxy((request) => (isWatch(request) ? { status: 403 } : "pass"));
    const blind = await limitedUser(namespace, [
      { apiGroups: ["batch"], resources: ["jobs"], verbs: ["get"] },
    ]);
    const wait = async (as, object) => waitUntilReady(await clientFor(as), awaited(object), PATIENT);
    // The controller sends its events in the background.
    await eventually(() =>
      Promise.all([
        ...[noEvents, noWatch].flatMap((as) => [
          wait(as, good),
          expect(wait(as, bad)).rejects.toThrow("BackoffLimitExceeded"),
        ]),
        expect(wait(blind, good)).rejects.toThrow("raise its ttlSecondsAfterFinished"),
      ]),
    );
  });

  test("a claim is not awaited when only a pod or a later wave can bind it", async () => {
    const { metadata } = await create({
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name: uniqueName() },
      provisioner: "example.com/disks",
      volumeBindingMode: "WaitForFirstConsumer",
    });
    const claim = (storageClassName) =>
      make("v1", "PersistentVolumeClaim", {
        storageClassName,
        accessModes: ["ReadWriteOnce"],
        resources: { requests: { storage: "1Gi" } },
      });
    const [lazy, orphan] = [await claim(metadata.name), await claim("absent")];
    const client = await clientFor();
    await waitUntilReady(client, awaited(lazy), ONCE);
    await waitUntilReady(client, awaited(orphan), { ...ONCE, betweenWaves: true });
    await diagnosis(client, orphan, /not bound to a volume; .*"absent" not found/);
    // This user may not read storage classes, and learns the same from the claim's events.
    await waitUntilReady(await clientFor(await limitedUser(namespace)), awaited(lazy), PATIENT);
  });
});

describe("saying why", () => {
  test("a missing ServiceAccount is named, from a condition or from events", async () => {
    const pod = { serviceAccountName: "absent" };
    const client = await clientFor();
    for (const object of [await workload("Deployment", { pod }), await job({ pod })]) {
      await diagnosis(client, object, /serviceaccount "absent" not found/);
    }
  });

  test("a full quota is named", async () => {
    const metadata = { namespace: await freshNamespace() };
    const quota = await make("v1", "ResourceQuota", { hard: { pods: "0" } }, metadata);
    await eventually(async () => !!(await get(quota)).status.used);
    await diagnosis(await clientFor(), await workload("StatefulSet", { metadata }), /exceeded quota/);
  });

  test("a Deployment is explained by its current pods, and by its own status where those are hidden", async () => {
    const web = await workload("Deployment");
    const [old] = await podsOf(web);
    await patchStatus(old, container({ waiting: { reason: "CrashLoopBackOff" } }));
    const client = await clientFor();
    await diagnosis(client, web, /container app is in a crash loop/);
    const next = await patch(web, { spec: { template: { metadata: { annotations: { v: "2" } } } } });
    const current = (await podsOf(web, 2)).find((pod) => pod.metadata.uid !== old.metadata.uid);
    await patchStatus(current, container({ waiting: { reason: "ErrImagePull", message: "no such tag" } }));
    expect(await diagnosis(client, next, /ErrImagePull: no such tag/)).not.toContain("crash loop");
    const rights = [{ apiGroups: ["apps"], resources: ["deployments"], verbs: ["get"] }];
    await diagnosis(await clientFor(await limitedUser(namespace, rights)), next, /1 old pod still to stop$/);
  });

  test("pods with the same trouble are told once, and a StatefulSet's old pods not at all", async () => {
    const db = await workload("StatefulSet", { replicas: 2, podManagementPolicy: "Parallel" });
    const pulling = container({ waiting: { reason: "ImagePullBackOff" } });
    await Promise.all((await podsOf(db, 2)).map((pod) => patchStatus(pod, pulling)));
    const client = await clientFor();
    await diagnosis(
      client,
      db,
      /available; pod \S+ and 1 more: container app cannot start: ImagePullBackOff$/,
    );
    const template = { metadata: { annotations: { v: "2" } } };
    const next = await patch(db, { spec: { template, updateStrategy: { rollingUpdate: { partition: 2 } } } });
    await diagnosis(client, next, /0 of 2 pods available$/);
  });
});

describe("a watch that fails", () => {
  const expired = { type: "ERROR", object: { kind: "Status", code: 410, reason: "Expired" } };
  test.each([
    ["is forbidden", { status: 403 }],
    ["has expired", { status: 200, body: `${JSON.stringify(expired)}\n` }],
    ["ends in the middle of a line", { status: 200, body: '{"type":"MODI' }],
    ["meets a server error", { status: 500 }],
  ])("still ends in the right result when it %s", async (_name, verdict) => {
    const proxy = await startProxy((request) => (isWatch(request) ? verdict : "pass"));
    const [service, map] = [await balancer(), await held()];
    await remove(map);
    const client = await clientFor(proxy);
    const waits = [
      waitUntilReady(client, awaited(service), PATIENT),
      waitUntilGone(client, awaited(map), PATIENT),
    ];
    await watching(proxy, 2);
    await Promise.all([giveAddress(service), release(map)]);
    await expect(Promise.all(waits)).resolves.toHaveLength(2);
  });

  test("a change that falls into an outage is not missed", async () => {
    const proxy = await startProxy();
    const service = await balancer();
    const wait = waitUntilReady(await clientFor(proxy), awaited(service), PATIENT);
    await watching(proxy);
    proxy.hook = () => ({ status: 500 });
    proxy.cutAll();
    await giveAddress(service);
    await eventually(() => proxy.requests.some(({ status }) => status === 500));
    proxy.hook = () => "pass";
    await expect(wait).resolves.toBeUndefined();
  });

  test("a silent watch is replaced, and does not decide a timeout", async () => {
    const wait = async (limit) => {
      const service = await balancer();
      let given: Promise<unknown> | undefined;
      // The address comes right after the first look, however slow the machine is.
      const after = () => (given ??= giveAddress(service));
      const proxy = await startProxy((request) => (isWatch(request) ? gate().hold() : { after }));
      return waitUntilReady(await clientFor(proxy), awaited(service), limit);
    };
    // A busy machine may spend the short limit on the first look.
    const waits = [wait(PATIENT), eventually(() => wait({ timeoutMs: 1900 }))];
    await expect(Promise.all(waits)).resolves.toHaveLength(2);
  });

  test("the right to get is enough, and without it the wait says so", async () => {
    const services = [await balancer(), await balancer()];
    const user = await limitedUser(namespace, [{ apiGroups: [""], resources: ["services"], verbs: ["get"] }]);
    const proxy = await startProxy(undefined, { as: user });
    const client = await clientFor(proxy);
    const wait = waitUntilReady(client, awaited(...services), PATIENT);
    await eventually(() => proxy.requests.filter(({ status }) => status === 200).length >= 4);
    await Promise.all(services.map(giveAddress));
    await wait;
    await expect(waitUntilGone(client, awaited(await held()), PATIENT)).rejects.toThrow(
      /cannot be read.*forbidden/,
    );
  });

  test("a server that stays unreadable is named at the deadline", async () => {
    const client = await clientFor(await startProxy(() => ({ status: 500 })));
    await expect(waitUntilGone(client, awaited(await held()), ONCE)).rejects.toThrow(
      "it could not be read again: injected fault",
    );
  });

  test("an interrupt rejects with its reason and leaves no watch open", async () => {
    const proxy = await startProxy();
    const interrupt = new AbortController();
    const client = await clientFor(proxy, interrupt.signal);
    const { connection } = client;
    const lines = connection.lines.bind(connection);
    let open = 0;
    connection.lines = async function* (request) {
      open++;
      try {
        yield* lines(request);
      } finally {
        open--;
      }
    };
    const wait = waitUntilGone(client, awaited(await balancer(), await held()), PATIENT);
    await watching(proxy, 2);
    const reason = new Error("interrupted");
    interrupt.abort(reason);
    await expect(wait).rejects.toBe(reason);
    expect(open).toBe(0);
  });
});

describe("waiting until gone", () => {
  test("a timeout names the finalizer and what a Namespace still holds", async () => {
    const name = await freshNamespace();
    const map = await held({ namespace: name });
    const space = await get({ kind: "Namespace", name });
    await remove(map);
    const remaining = { reason: "SomeResourcesRemain", message: "configmaps. has 1 resource instances" };
    // The namespace controller waits five seconds before it writes this itself.
    await patchStatus(space, {
      conditions: [{ type: "NamespaceContentRemaining", status: "True", ...remaining }],
    });
    const command = `kubectl patch configmap ${map.metadata.name} -n ${name} --type=merge -p '{"metadata":{"finalizers":null}}'`;
    expect(
      await problemsOf(waitUntilGone(await clientFor(), awaited(map, space), { timeoutMs: 100 })),
    ).toEqual([
      `ConfigMap ${name}/${map.metadata.name} is not gone after 0.1s: held by the finalizer example.com/hold; if its controller is gone for good: ${command}`,
      `Namespace ${name} is not gone after 0.1s: SomeResourcesRemain: ${remaining.message}; ConfigMap ${name}/${map.metadata.name} is in the way, and if its controller is gone for good: ${command}`,
    ]);
  });

  test("a new object under the same name does not count", async () => {
    const map = await make("v1", "ConfigMap");
    await remove(map);
    await make("v1", "ConfigMap", undefined, { name: map.metadata.name });
    await expect(waitUntilGone(await clientFor(), awaited(map), ONCE)).resolves.toBeUndefined();
  });

  test("many objects share lists and watches, with no request for each", async () => {
    const maps = await Promise.all(Array.from({ length: 12 }, () => held()));
    await Promise.all(maps.map(remove));
    // Every list is answered with this one, so only a watch can bring the news.
    const body = await api("GET", `/api/v1/namespaces/${namespace}/configmaps`);
    const proxy = await startProxy((request) => (isWatch(request) ? "pass" : { status: 200, body }));
    const wait = waitUntilGone(await clientFor(proxy), awaited(...maps), PATIENT);
    await watching(proxy);
    await Promise.all(maps.map(release));
    await wait;
    expect(proxy.requests.filter(({ url }) => maps.some((map) => url.includes(map.metadata.name)))).toEqual(
      [],
    );
  });

  test("a crowd of foreign objects is not read, and losing a label is not being gone", async () => {
    const crowded = await freshNamespace();
    const some = (length, labels) =>
      Promise.all(
        Array.from({ length }, () => make("v1", "ConfigMap", undefined, { namespace: crowded, labels })),
      );
    await some(90);
    const [stays, ...others] = await some(9, { stack: "ours" });
    const proxy = await startProxy();
    const client = await clientFor(proxy);
    const reports = [];
    const waits = [
      waitUntilGone(client, awaited(stays, ...others), {
        ...PATIENT,
        onProgress: (now) => reports.push(now),
      }),
      waitUntilGone(client, awaited(...others.slice(0, 2)), PATIENT),
    ];
    await watching(proxy, 3);
    await patch(stays, { metadata: { labels: null } });
    await Promise.all(others.map(remove));
    await eventually(() => expect(reports.at(-1)).toMatchObject({ done: 8, total: 9 }));
    await remove(stays);
    await Promise.all(waits);
    const unselected = proxy.requests.filter(
      ({ path, url }) => path.endsWith("/configmaps") && !/Selector/.test(url),
    );
    expect(unselected.map(({ query }) => query.toString()).sort()).toEqual(["limit=58", "limit=86"]);
  });
});
