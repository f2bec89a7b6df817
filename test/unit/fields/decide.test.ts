import { expect, test } from "vitest";
import { MERGE, SET } from "../../../src/core/fields/policy.js";
import { propose } from "../../../src/core/fields/propose.js";
import { KUBECTL_CLIENT, KUBECTL_SERVER } from "../../../src/kubectl/field-policy.js";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const MEMBER = { annotations: { "trueup/member": "ns/s:/Service//a" } };

const thing = ({ metadata, ...rest } = {}) => ({
  apiVersion: "v1",
  kind: "Service",
  ...rest,
  metadata: { name: "a", ...metadata },
});

/** A manager's entry that owns each of the paths, which are separated by `>`. */
function owner(manager, ...paths) {
  const fieldsV1 = {};
  for (const path of paths) path.split(">").reduce((node, key) => (node[`f:${key}`] ??= {}), fieldsV1);
  return { manager, operation: manager === "trueup" ? "Apply" : "Update", apiVersion: "v1", fieldsV1 };
}

/** The rule and the decision for each field that `live` has and `file` lacks. */
function decide(policy, { live = { spec: { x: 1 } }, file, owners = [], annotation, ...rest }) {
  const annotations = { ...live.metadata?.annotations, [LAST_APPLIED]: JSON.stringify(annotation) };
  const metadata = { ...live.metadata, ...(annotation && { annotations }), managedFields: owners };
  const object = thing({ ...live, metadata });
  const manifest = thing(file);
  const observed = { manifest, resource: { subresources: [] }, ignored: [], live: object, ...rest };
  return propose(observed, object, rest.sent ? thing(rest.sent) : manifest, policy)
    .liveOnly.filter(({ path }) => path.at(-1) !== LAST_APPLIED || !annotation)
    .map(({ rule, decision }) => `${rule}: ${decision}`)
    .join(", ");
}

const x = (...managers) => ({ owners: managers.map((manager) => owner(manager, "spec>x")) });
const annotated = (key, value, manager) => ({
  live: { metadata: { annotations: { [key]: value } } },
  owners: [owner(manager, `metadata>annotations>${key}`)],
});
const selector = (manager, more) => ({
  live: { spec: { selector: { a: "1", b: "2" } } },
  file: { spec: { selector: { a: "1" } } },
  owners: [owner(manager, "spec>selector")],
  ...more,
});

function claim(manager, stated) {
  const sized = (storage) => ({
    kind: "PersistentVolumeClaim",
    spec: { resources: { requests: { storage } } },
  });
  return {
    live: sized("1Gi"),
    file: sized(stated),
    owners: [owner(manager, "spec>resources>requests>storage")],
  };
}

test.each([
  ["ignored: always-keep", SET, { ...x("kubectl-edit"), ignored: [["spec", "x"]] }],
  ["oneWay: report", SET, { ...x("tool"), file: { spec: { x: 0 } }, oneWay: [["spec", "x"]] }],
  ["oneWay: report", MERGE, claim("resizer", "900Mi")],
  ["", MERGE, claim("resizer", "2Gi")],
  ["", MERGE, claim("trueup", "900Mi")],
  ["", KUBECTL_SERVER, claim("resizer", "900Mi")],
  ["inReplacedValue: drop", SET, selector("trueup")],
  ["inReplacedValue: drop", KUBECTL_SERVER, selector("tool")],
  ["unknownManager: report", SET, selector("tool")],
  ["otherManager: keep", KUBECTL_CLIENT, selector("tool", { annotation: {} })],
  ["lastApplied: drop", MERGE, annotated(LAST_APPLIED, "{}", "tool")],
  ["stackMark: always-keep", SET, annotated("trueup/member", "ns/s", "trueup")],
  ["toolMarker: drop", MERGE, { ...annotated("meta.helm.sh/release-name", "r", "tool"), adopting: true }],
  ["otherManager: keep", MERGE, annotated("meta.helm.sh/release-name", "r", "tool")],
  [
    "reallocated: drop",
    MERGE,
    { live: { spec: { healthCheckNodePort: 30000 } }, file: { spec: { ports: [{ nodePort: 30000 }] } } },
  ],
  ["carriedOver: always-keep", { ...SET, exact: true }, { live: { metadata: { finalizers: ["a/b"] } } }],
  ["inLastApplied: drop", MERGE, { annotation: { spec: { x: 1 } } }],
  ["inLastApplied: drop", KUBECTL_CLIENT, { ...x("tool"), annotation: { spec: { x: 1 } } }],
  [
    "droppedFromAtomic: drop, otherManager: keep",
    MERGE,
    selector("tool", { file: {}, previous: thing({ spec: { selector: { a: "1" } } }) }),
  ],
  ["controller: keep", { ...SET, exact: true }, x("kubelet")],
  ["controller: report", SET, x("trueup", "kubelet")],
  ["nulled: drop", MERGE, { ...x("tool"), file: { spec: { x: null } }, sent: {} }],
  ["unowned: ask-server", SET, x()],
  ["unowned: ask-server", SET, x("before-first-apply")],
  ["unowned: ask-server", SET, { ...x("kubectl-client-side-apply"), annotation: {} }],
  ["noLastApplied: keep", KUBECTL_CLIENT, x("trueup")],
  [
    "stackMark: always-keep, stackField: keep",
    KUBECTL_SERVER,
    { ...x("trueup"), live: { metadata: MEMBER, spec: { x: 1 } } },
  ],
  ["otherManager: keep", MERGE, x("kubectl-edit")],
  ["otherManager: report", MERGE, x("trueup", "tool")],
  ["otherManager: keep", KUBECTL_SERVER, x("trueup", "tool")],
  ["safeguard: keep", SET, annotated("trueup/keep", "true", "kubectl-annotate")],
  ["unknownManager: report", SET, x("tool")],
  ["notInManifest: drop", { ...SET, exact: true }, x("tool")],
  ["notInManifest: drop", SET, x("trueup", "tool")],
  ["notInManifest: drop", SET, x("kubectl-edit")],
  ["notInManifest: drop", MERGE, x("trueup")],
  ["notInManifest: drop, alias: drop", MERGE, { ...x("trueup"), live: { spec: { x: "a", y: "a" } } }],
])("%s (%#)", (expected, policy, given) => {
  expect(decide(policy, given).split(", ").sort()).toEqual(expected.split(", ").sort());
});
