import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { healthDuring, healthOf, whyLingering } from "../../src/core/rules/readiness.js";

const of =
  (apiVersion, kind, base = {}) =>
  (spec = {}, status = {}, metadata = {}) => ({
    apiVersion,
    kind,
    metadata: { name: "x", generation: 2, ...metadata },
    spec,
    status: { ...base, ...status },
  });
const seen = { observedGeneration: 2 };
const deployment = of("apps/v1", "Deployment", seen);
const statefulSet = of("apps/v1", "StatefulSet", seen);
const daemonSet = of("apps/v1", "DaemonSet", seen);
const replicaSet = of("apps/v1", "ReplicaSet", seen);
const job = of("batch/v1", "Job");
const pod = of("v1", "Pod");
const service = of("v1", "Service");
const claim = of("v1", "PersistentVolumeClaim");
const budget = of("policy/v1", "PodDisruptionBudget");
const crd = of("apiextensions.k8s.io/v1", "CustomResourceDefinition");
const apiService = of("apiregistration.k8s.io/v1", "APIService");
const widget = of("example.com/v1", "Widget");

const is = (type, status, more = {}) => ({ conditions: [{ type, status, ...more }] });
const pods = (replicas, updatedReplicas, availableReplicas) => ({
  replicas,
  updatedReplicas,
  availableReplicas,
});
const nodes = (updatedNumberScheduled, numberAvailable) => ({
  desiredNumberScheduled: 3,
  updatedNumberScheduled,
  numberAvailable,
});
const waiting = (reason, more = {}) => ({
  containerStatuses: [{ name: "app", image: "A", state: { waiting: { reason } }, ...more }],
});
const three = { replicas: 3 };
const overdue = is("Progressing", "False", { reason: "ProgressDeadlineExceeded", lastUpdateTime: "1" });
const deleting = { deletionTimestamp: "2026-01-01T00:00:00Z" };
const onDelete = { ...three, updateStrategy: { type: "OnDelete" } };
const partitioned = { ...three, updateStrategy: { rollingUpdate: { partition: 2 } } };
const taken = is("NamesAccepted", "False", { message: '"wd" is already in use' });
const balancer = { type: "LoadBalancer" };

describe("ready", () => {
  test.each([
    ["a rolled-out Deployment", deployment(three, pods(3, 3, 3))],
    ["a Deployment scaled to zero", deployment({ replicas: 0 })],
    ["a paused Deployment", deployment({ ...three, paused: true }, pods(3, 0, 3))],
    ["a Deployment that recovered after its deadline", deployment(three, { ...pods(3, 3, 3), ...overdue })],
    ["an OnDelete StatefulSet with old pods", statefulSet(onDelete, pods(3, 0, 3))],
    ["a StatefulSet updated down to its partition", statefulSet(partitioned, pods(3, 1, 3))],
    ["a DaemonSet that no node matches", daemonSet()],
    ["an OnDelete DaemonSet with old pods", daemonSet(onDelete, nodes(0, 3))],
    ["a complete Job", job({}, is("Complete", "True"))],
    ["a complete Job that its TTL is removing", job({}, is("Complete", "True"), deleting)],
    ["a suspended Job", job({ suspend: true })],
    ["a Pod that succeeded", pod({}, { phase: "Succeeded" })],
    ["a Pod that is Ready", pod({}, { phase: "Running", ...is("Ready", "True") })],
    ["a ClusterIP Service", service()],
    [
      "a LoadBalancer with a host name",
      service(balancer, { loadBalancer: { ingress: [{ hostname: "a" }] } }),
    ],
    ["a bound claim", claim({}, { phase: "Bound" })],
    ["a budget that was computed", budget({}, seen)],
    ["an established CRD", crd({}, is("Established", "True"))],
    ["an available APIService", apiService({}, is("Available", "True"))],
    ["a custom resource with no status", widget()],
    ["a custom resource that is Ready", widget({}, is("Ready", "True", seen))],
    ["another group's kind that is called Job", of("example.com/v1", "Job")()],
  ])("%s", (_name, object) => {
    expect(healthOf(object).state).toBe("ready");
  });
});

describe("progressing", () => {
  const old = { observedGeneration: 1 };
  test.each([
    ["a Deployment that no controller has seen", of("apps/v1", "Deployment")({ replicas: 0 }), "not seen"],
    ["a Deployment with a stale status", deployment(three, { ...pods(3, 3, 3), ...old }), "not seen"],
    ["a deadline of an earlier generation", deployment(three, { ...overdue, ...old }), "not seen"],
    ["a Deployment in mid-rollout", deployment(three, pods(4, 1, 3)), "1 of 3 pods updated"],
    ["a Deployment whose old pod makes up the count", deployment(three, pods(4, 3, 3)), "1 old pod"],
    ["a Deployment short of pods", deployment(three, pods(3, 3, 2)), "2 of 3 pods available"],
    ["a StatefulSet with old pods", statefulSet(three, pods(3, 2, 3)), "2 of 3 pods updated"],
    ["a StatefulSet above its partition", statefulSet(partitioned, pods(3, 0, 3)), "0 of 1 pods updated"],
    ["an OnDelete StatefulSet short of pods", statefulSet(onDelete, pods(3, 0, 1)), "1 of 3 pods available"],
    ["a DaemonSet with old pods", daemonSet({}, nodes(1, 3)), "1 of 3 pods updated"],
    ["a DaemonSet short of pods", daemonSet({}, nodes(3, 2)), "2 of 3 pods available"],
    ["a ReplicaSet short of pods", replicaSet(three, pods(3, 0, 0)), "0 of 3 pods available"],
    ["a running Job", job({}, { startTime: "now", active: 1 }), "1 active"],
    [
      "a resumed Job with its old condition",
      job({ suspend: false }, is("Suspended", "True")),
      "not complete",
    ],
    ["an unschedulable Pod", pod({}, is("PodScheduled", "False", { message: "no room" })), "no room"],
    ["a Pod whose image cannot be pulled", pod({}, waiting("ImagePullBackOff")), "ImagePullBackOff"],
    ["a Pod in a crash loop", pod({}, waiting("CrashLoopBackOff")), "crash loop"],
    [
      "a Pod whose bad image was corrected",
      pod({ containers: [{ image: "a" }] }, waiting("InvalidImageName")),
      "",
    ],
    ["a LoadBalancer with only a cluster IP", service({ ...balancer, clusterIP: "10.0.0.1" }), "no address"],
    ["an unbound claim", claim({}, { phase: "Pending" }), "not bound"],
    ["a budget that was not computed", budget({}, { observedGeneration: 0 }), "not seen"],
    ["a new CRD", crd(), "not established"],
    ["a CRD that gave up a contested name", crd({ names: { shortNames: ["wg"] } }, taken), "in use"],
    ["an APIService with no backend", apiService({}, is("Available", "False", { reason: "Gone" })), "Gone"],
    ["a custom resource that is not Ready", widget({}, is("Ready", "Unknown")), "Ready is Unknown"],
    ["a Ready condition of an earlier generation", widget({}, is("Ready", "True", old)), "not seen"],
    ["a Stalled condition of an earlier generation", widget({}, is("Stalled", "True", old)), "not seen"],
    [
      "a custom resource that is Reconciling",
      widget({}, is("Reconciling", "True", { reason: "Busy" })),
      "Busy",
    ],
  ])("%s", (_name, object, reason) => {
    expect(healthOf(object)).toEqual({ state: "progressing", reason: expect.stringContaining(reason) });
  });
});

describe("failed", () => {
  test.each([
    ["a Deployment past its deadline", deployment(three, overdue), "progress deadline"],
    ["a failed Job", job({}, is("Failed", "True", { reason: "BackoffLimitExceeded" })), "BackoffLimit"],
    ["a Job that is bound to fail", job({}, is("FailureTarget", "True", { reason: "Deadline" })), "Deadline"],
    ["an evicted Pod", pod({}, { phase: "Failed", reason: "Evicted", message: "disk" }), "Evicted: disk"],
    ["a Pod that stopped because it was deleted", pod({}, { phase: "Succeeded" }, deleting), "being deleted"],
    ["an invalid image name", pod({ containers: [{ image: "A" }] }, waiting("InvalidImageName")), "Invalid"],
    ["a claim that lost its volume", claim({}, { phase: "Lost" }), "lost"],
    ["a CRD whose name is taken", crd({ names: { shortNames: ["wd"] } }, taken), "in use"],
    ["a custom resource that is Stalled", widget({}, is("Stalled", "True", { reason: "Bad" })), "Bad"],
    ["anything that is being deleted", widget({}, {}, deleting), "being deleted"],
  ])("%s", (_name, object, reason) => {
    expect(healthOf(object)).toEqual({ state: "failed", reason: expect.stringContaining(reason) });
  });
});

test("a deadline left from the last rollout is not final, but a new one is", () => {
  const start = deployment(three, { ...overdue, observedGeneration: 1 });
  expect(healthDuring(deployment(three, overdue), { start }).state).toBe("progressing");
  const again = { conditions: [{ ...overdue.conditions[0], lastUpdateTime: "2" }] };
  expect(healthDuring(deployment(three, again), { start }).state).toBe("failed");
  const unchanged = deployment(three, overdue);
  expect(healthDuring(unchanged, { start: unchanged }).state).toBe("failed");
});

test("a stall with no generation is final only if it arose during the wait", () => {
  const stalled = widget({}, is("Stalled", "True"));
  expect(healthDuring(stalled, { start: stalled }).state).toBe("progressing");
  expect(healthDuring(stalled, { start: widget() }).state).toBe("failed");
});

test("between waves an unbound claim passes and a suspended Job does not", () => {
  expect(healthDuring(claim({}, { phase: "Pending" }), { betweenWaves: true }).state).toBe("ready");
  expect(healthDuring(job({ suspend: true }), { betweenWaves: true }).state).toBe("progressing");
});

test("a crash is told by its exit code, never by what the program wrote", () => {
  const lastState = { terminated: { exitCode: 137, reason: "OOMKilled", message: "password=hunter2" } };
  expect(healthOf(pod({}, waiting("CrashLoopBackOff", { restartCount: 4, lastState }))).reason).toBe(
    "container app is in a crash loop (CrashLoopBackOff, restarts: 4) and last exited with code 137 (OOMKilled)",
  );
});

test("a lingering object is explained by all its finalizers", () => {
  expect(whyLingering(widget({}, {}, { finalizers: ["a/b", "c/d"] }))).toBe(
    "held by the finalizers a/b, c/d",
  );
});

test("a status of any shape gets a verdict with a reason on one line", () => {
  const type = fc.constantFrom("Ready", "Stalled", "Failed", "Established", "NamesAccepted", "PodScheduled");
  const message = fc.oneof(fc.jsonValue(), fc.constant("two\nlines"));
  const condition = fc.record({ type, status: fc.constantFrom("True", "False", true), message });
  const status = fc.oneof(
    fc.jsonValue(),
    fc.record({ conditions: fc.array(fc.oneof(condition, fc.jsonValue())) }),
  );
  const kind = fc.constantFrom(deployment, statefulSet, daemonSet, job, pod, service, claim, crd, widget);
  fc.assert(
    fc.property(kind, status, (make, status) => {
      expect(healthOf({ ...make(), status }).reason).toMatch(/^.+$/);
    }),
    { seed: 1, numRuns: 300 },
  );
});
