import { equal, type Json, type JsonObject, own } from "../objects/json.js";
import type { Path } from "../objects/path.js";

// How the server respells built-in kinds. Only a plan that cannot ask the server needs to know.

const QUANTITY_MAPS = [
  "limits",
  "requests",
  "hard",
  "capacity",
  "max",
  "min",
  "default",
  "defaultRequest",
  "podFixed",
];
const QUANTITIES = ["sizeLimit", "divisor", "averageValue", "capacity"];

/** Defaults inside lists and maps that are owned as a whole, where managedFields cannot show them. */
const INNER_DEFAULTS: readonly (readonly [parents: readonly string[], defaults: JsonObject])[] = [
  [["ports"], { protocol: "TCP", name: "" }],
  [["fieldRef"], { apiVersion: "v1" }],
  [["resourceFieldRef"], { divisor: "0" }],
  [["serviceAccountToken"], { expirationSeconds: 3600 }],
  [["rules", "resourceRules", "excludeResourceRules"], { scope: "*" }],
  [["roleRef", "subjects"], { apiGroup: "rbac.authorization.k8s.io" }],
  [
    ["volumeClaimTemplates"],
    {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      volumeMode: "Filesystem",
      phase: "Pending",
      creationTimestamp: null,
    },
  ],
];

export function isInnerDefault(path: Path, value: Json | undefined): boolean {
  const key = path.at(-1);
  return (
    typeof key === "string" &&
    INNER_DEFAULTS.some(
      ([parents, defaults]) =>
        parents.some((parent) => path.includes(parent)) && equal(own(defaults, key), value),
    )
  );
}

export function amountOf(value: Json | undefined): number {
  const text = typeof value === "object" ? "" : `${value}`;
  const [, digits, prefix = "", binary] =
    /^([-+]?[\d.]+(?:[eE][-+]?\d+)?)([numkKMGTPE]?)(i?)$/.exec(text) ?? [];
  const power = prefix ? "num kMGTPE".indexOf(prefix.replace("K", "k")) - 3 : 0;
  return Number(binary ? Number(digits) * 1024 ** power : (Number(digits) * 1000 ** power).toPrecision(15));
}

/** `1000m` and `1`, or `0.5Gi` and `512Mi`, in a place that holds a quantity. */
export function isSameQuantity(path: Path, a: Json | undefined, b: Json | undefined): boolean {
  const holds =
    QUANTITY_MAPS.some((key) => key === path.at(-2)) || QUANTITIES.some((key) => key === path.at(-1));
  return holds && path[0] !== "data" && amountOf(a) === amountOf(b);
}
