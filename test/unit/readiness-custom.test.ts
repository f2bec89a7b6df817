import { describe, expect, test } from "vitest";
import { refOf } from "../../src/core/objects/object.js";
import { checkCustomKinds, withCustomRules } from "../../src/core/rules/readiness/custom.js";
import { parseWaitFor } from "../../src/core/rules/readiness/wait-for.js";
import { healthDuring, healthOf } from "../../src/core/rules/readiness.js";

const of =
  (apiVersion, kind) =>
  (status, spec = {}, metadata = {}) => ({
    apiVersion,
    kind,
    metadata: { name: "x", namespace: "shop", generation: 2, ...metadata },
    spec,
    status,
  });
const is = (type, status = "True", more = {}) => ({ type, status, ...more });
const has = (...conditions) => ({ conditions });
const old = { observedGeneration: 1 };
const said = ({ state, reason }) => `${state}: ${reason}`;
const UNSEEN = "progressing: its controller has not seen";

describe("a user's rule", () => {
  const widget = of("example.com/v1", "Widget");
  const known = [{ ref: refOf(widget({})), resource: { plural: "widgets", aliases: ["wg"] } }];
  const judge = (rule, object, wait = {}) =>
    said(healthDuring(object, { ...wait, ruleOf: withCustomRules([{ kind: "Widget", ...rule }], known) }));
  const status = { phase: "Running", n: 3, on: true, map: {}, ...has(is("Up"), is("Down", "False")) };

  test.each([
    ["condition=Up", "ready"],
    ["condition=up=TRUE", "ready"],
    ["condition=Down=false", "ready"],
    ["condition=Down", "progressing: Down is False"],
    ["condition=Other=False", "progressing: it has no condition Other yet"],
    ["jsonpath={.status.phase}=Running", "ready"],
    ["jsonpath='{.status.phase}'='Running'", "ready"],
    ["jsonpath=status.phase=Running", "ready"],
    ["jsonpath={status.n}=3", "ready"],
    ["jsonpath=.status.on=true", "ready"],
    ["jsonpath={.status.map}", "ready"],
    ['jsonpath={.status.conditions[?(@.type=="Up")].status}=True', "ready"],
    ['jsonpath=.status.conditions[?(@.type!="Up")].status=False', "ready"],
    ["jsonpath={.status.phase}=running", "progressing: .status.phase is Running"],
    ["jsonpath={.status.address}", "progressing: .status.address is not set yet"],
    ["jsonpath={.status.conditions[2].type}=Up", "progressing"],
    ["jsonpath={.metadata.name}=y", "progressing: .metadata.name does not match"],
    ["jsonpath={.status.conditions[*].type}=Up", "failed: its readiness rule does not fit it"],
    ["jsonpath={.status.map}=x", "failed: its readiness rule does not fit it"],
  ])("ready: %s gives %s", (ready, expected) => {
    expect(judge({ ready }, widget(status))).toContain(expected);
  });

  test.each([
    "Ready",
    "delete",
    "condition=",
    "condition=Ready=",
    "jsonpath=",
    "jsonpath={}",
    "jsonpath={.status.phase}=",
    "jsonpath={.status.phase}==Running",
    "jsonpath={.status.phase=Running",
    "jsonpath={.a}{.b}",
    "jsonpath={.a[b]}",
  ])("%s is refused", (text) => {
    expect(() => parseWaitFor(text)).toThrow(`cannot read "${text}"`);
  });

  const rule = { ready: "jsonpath={.status.phase}=Running", failed: "condition=Broken" };
  const broken = (more = {}) =>
    widget({ phase: "Running", ...has(is("Broken", "True", { message: "no disk", ...more })) });

  test("a failure wins, unless it is from before our write", () => {
    expect(judge(rule, broken())).toBe("failed: no disk");
    expect(judge(rule, broken(), { start: broken() })).toBe("failed: no disk");
    const wait = { start: broken(), rewritten: true };
    expect(judge(rule, broken(), wait)).toBe("progressing: no disk");
    expect(judge(rule, broken({ message: "still none" }), wait)).toBe("failed: still none");
    const dated = broken({ observedGeneration: 2 });
    expect(judge(rule, dated, { ...wait, start: dated })).toBe("failed: no disk");
    expect(
      judge({ failed: "jsonpath={.status.phase}=Lost" }, widget({ phase: "Lost", message: "why" })),
    ).toBe("failed: .status.phase is Lost: why");
  });

  test("what describes an earlier generation counts neither way, and a condition's own generation comes first", () => {
    expect(judge(rule, widget({ ...broken().status, ...old }))).toContain(UNSEEN);
    expect(judge(rule, widget({ phase: "Running", observedGeneration: "1" }))).toContain(UNSEEN);
    expect(judge({ ready: "condition=Up" }, widget(has(is("Up", "True", old))))).toContain(UNSEEN);
    const current = widget({ ...old, ...has(is("Up", "True", { observedGeneration: 2 })) });
    expect(judge({ ready: "condition=Up" }, current)).toMatch(/^ready/);
  });

  test("what the rule leaves out is judged as usual", () => {
    expect(judge({ failed: rule.failed }, widget(has(is("Ready", "False"))))).toMatch(/^progressing/);
    expect(judge({ failed: rule.failed }, widget(has(is("Ready"))))).toMatch(/^ready/);
    expect(judge({ ready: rule.ready }, widget(has(is("Stalled"))))).toMatch(/^failed/);
    expect(judge(rule, widget(has(is("Stalled"))))).toMatch(/^progressing/);
  });

  test("kinds are spelled as in --allow, and a slip is an error", () => {
    for (const kind of ["widget", "widgets.example.com", "wg", "*.example.com"])
      expect(judge({ ...rule, kind }, widget({})), kind).toMatch(/^progressing/);
    expect(judge({ ...rule, kind: "Widget.other.io" }, widget({}))).toBe("ready: exists");
    const check =
      (kind, served = false) =>
      () =>
        checkCustomKinds([{ ...rule, kind }], known, () => served);
    expect(check("Widgit")).toThrow("Did you mean Widget.example.com?");
    for (const passes of [check("Widgit", true), check("Gadget"), check("WidgetSet"), check("wg")])
      expect(passes).not.toThrow();
  });
});

describe("other projects' kinds", () => {
  const rollout = of("argoproj.io/v1alpha1", "Rollout");
  const phase = (name, more = {}) => ({ observedGeneration: "2", phase: name, ...more });
  const [gateway, gatewayClass, httpRoute] = ["Gateway", "GatewayClass", "HTTPRoute"].map((kind) =>
    of("gateway.networking.k8s.io/v1", kind),
  );
  const programmed = has(is("Accepted"), is("Programmed"));
  const no = (type, reason, more = {}) => is(type, "False", { reason, ...more });
  const report = (name, ...conditions) => ({
    parentRef: { name, kind: "Gateway", namespace: "shop" },
    conditions,
  });
  const route = (...parents) =>
    httpRoute({ parents }, { parentRefs: [{ name: "a", sectionName: "https" }, { name: "b" }] });
  const a = report("a", is("Accepted"));
  const prometheus = of("monitoring.coreos.com/v1", "Prometheus");
  const [cluster, database, backup] = ["Cluster", "Database", "Backup"].map((kind) =>
    of("postgresql.cnpg.io/v1", kind),
  );
  const healthy = (readyInstances) => ({
    phase: "Cluster in healthy state",
    readyInstances,
    ...has(is("Ready")),
  });
  const asleep = { annotations: { "cnpg.io/hibernation": "on" } };
  const provider = of("pkg.crossplane.io/v1", "Provider");
  const definition = of("apiextensions.crossplane.io/v1", "CompositeResourceDefinition");
  const bucket = of("s3.aws.upbound.io/v1beta1", "Bucket");
  const synced = is("Synced", "True", { reason: "ReconcileSuccess" });

  test.each([
    [UNSEEN, rollout(undefined)],
    [UNSEEN, rollout(phase("Healthy", { observedGeneration: "1" }))],
    [UNSEEN, rollout(phase("Degraded", { observedGeneration: "1" }))],
    [
      UNSEEN,
      rollout(
        phase("Healthy", { workloadObservedGeneration: "4" }),
        { workloadRef: {} },
        { annotations: { "rollout.argoproj.io/workload-generation": "5" } },
      ),
    ],
    ["ready: healthy", rollout(phase("Healthy"))],
    ["ready: paused", rollout(phase("Paused"), { paused: true })],
    ["progressing: Paused: CanaryPauseStep", rollout(phase("Paused", { message: "CanaryPauseStep" }))],
    ["progressing: it is about to resume", rollout(phase("Paused", { controllerPause: true }))],
    [
      "progressing: Degraded",
      rollout(phase("Degraded", { message: 'InvalidSpec: service "web" not found' })),
    ],
    [
      "failed: Degraded: RolloutAborted",
      rollout(phase("Degraded", { message: "RolloutAborted: metric failed" })),
    ],

    ["progressing: Pending", gatewayClass(has(is("Accepted", "Unknown", { reason: "Pending" })))],
    ["ready", gatewayClass(has(is("Accepted")))],
    ["ready: programmed", gateway(programmed)],
    [UNSEEN, gateway(has(is("Accepted"), is("Programmed", "True", old)))],
    [UNSEEN, gateway(has(no("Accepted", "Invalid", old)))],
    ["progressing: AddressNotAssigned", gateway(has(is("Accepted"), no("Programmed", "AddressNotAssigned")))],
    [
      "progressing: listener tls: InvalidCertificateRef",
      gateway({
        ...programmed,
        listeners: [{ name: "tls", ...has(no("ResolvedRefs", "InvalidCertificateRef")) }],
      }),
    ],
    ["failed: UnsupportedAddress", gateway(has(no("Accepted", "UnsupportedAddress")))],
    ["ready: has no parent", httpRoute(undefined)],
    [
      "ready: accepted",
      route(a, report("b", is("Accepted")), report("gone", no("Accepted", "NoMatchingParent"))),
    ],
    ["ready: accepted", route(a, report("b", is("Accepted", "True", old)), report("b", is("Accepted")))],
    ["progressing: Gateway b has not accepted it yet", route(a)],
    [
      "progressing: Gateway b: its controller has not seen",
      route(a, report("b", is("Accepted", "True", old))),
    ],
    [
      "progressing: Gateway b: BackendNotFound",
      route(a, report("b", is("Accepted"), no("ResolvedRefs", "BackendNotFound"))),
    ],
    ["failed: Gateway b: UnsupportedValue", route(report("b", no("Accepted", "UnsupportedValue")))],

    ["ready: available", prometheus(has(is("Available"), is("Reconciled")))],
    ["ready: paused", prometheus(undefined, { paused: true })],
    [UNSEEN, prometheus(has(is("Available", "True", old), is("Reconciled")))],
    ["progressing: Available is Degraded", prometheus(has(is("Available", "Degraded"), is("Reconciled")))],
    [
      "progressing: ReconciliationFailed",
      prometheus(has(is("Available"), no("Reconciled", "ReconciliationFailed"))),
    ],

    [UNSEEN, cluster(undefined)],
    ["ready: 3 of 3", cluster(healthy(3), { instances: 3 })],
    ["progressing: 1 of 3", cluster(healthy(1), { instances: 3 })],
    ["progressing", cluster(healthy(1), {}, asleep)],
    ["ready", cluster({ ...healthy(0), ...has(is("cnpg.io/hibernation")) }, {}, asleep)],
    ["progressing: Upgrading cluster: why", cluster({ phase: "Upgrading cluster", phaseReason: "why" })],
    ["failed", cluster({ phase: "Cluster is unrecoverable and needs manual intervention" })],
    ["ready: applied", database({ applied: true, observedGeneration: 2 })],
    [UNSEEN, database({ applied: true, ...old })],
    [
      "progressing: not applied yet: no such role",
      database({ applied: false, message: "no such role", ...old }),
    ],
    ["ready", backup({ phase: "completed" })],
    ["progressing", backup({ phase: "running" })],
    ["failed: failed: no bucket", backup({ phase: "failed", error: "no bucket" })],

    ["ready", provider(has(is("Installed"), is("Healthy")))],
    [
      "progressing: UnhealthyPackageRevision",
      provider(has(is("Installed"), no("Healthy", "UnhealthyPackageRevision"))),
    ],
    ["ready", definition(has(is("Established")))],
    ["progressing: it has no condition Offered", definition(has(is("Established")), { claimNames: {} })],
    ["ready", bucket(has(synced, is("Ready")))],
    ["ready", bucket(has(no("Synced", "ReconcilePaused"), is("Ready")))],
    ["progressing: it has no condition Ready", bucket(has(synced))],
    [UNSEEN, bucket(has({ ...synced, ...old }, is("Ready")))],
    ["progressing: ReconcileError", bucket(has(no("Synced", "ReconcileError"), is("Ready")))],
  ])("%#: %s", (expected, object) => {
    expect(said(healthOf(object)).slice(0, expected.length)).toBe(expected);
  });

  test("a route does not hold up the wave that brings its backend", () => {
    expect(healthDuring(route(a), { betweenWaves: true }).state).toBe("ready");
  });
});
